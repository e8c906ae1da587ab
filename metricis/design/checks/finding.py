"""The findings that design checks report, and the registry of finding types."""

from dataclasses import dataclass
from typing import Literal

from metricis.design.artifacts import Artifact, Key

FindingSeverity = Literal["error", "warning"]


@dataclass(frozen=True)
class DesignFinding:
    """Severity "error" blocks applying a ChangeSet; "warning" only needs review."""

    code: str
    severity: FindingSeverity
    artifact_type: str
    oid: str
    message: str
    fix: str

    @property
    def key(self) -> Key:
        return self.artifact_type, self.oid


@dataclass(frozen=True)
class FindingType:
    """A type of finding. `code` is stable, because scripts depend on it."""

    code: str
    severity: FindingSeverity
    fix: str

    def build_finding(self, artifact: Artifact, message: str) -> DesignFinding:
        return DesignFinding(self.code, self.severity, *artifact.key, message, self.fix)


FINDING_TYPES: dict[str, FindingType] = {}


def register_error(code: str, fix: str) -> FindingType:
    return FINDING_TYPES.setdefault(code, FindingType(code, "error", fix))


def register_warning(code: str, fix: str) -> FindingType:
    return FINDING_TYPES.setdefault(code, FindingType(code, "warning", fix))
