"""The result that a format's reader accumulates while parsing a design file."""

import math
from collections import defaultdict
from typing import Any

from pydantic import ValidationError

from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.base import ArtifactPart
from metricis.design.design import Design
from metricis.design.oids import OidGenerator
from metricis.design.proposals import ProposalQuestion, RiskFlag, SourceCitation
from metricis.exchange.identifiers import NameAllocator
from metricis.exchange.tree import SourceNode
from metricis.exchange.types import ExchangeError, LossCollector, Patches

# A small file can reference one group or code list many times, so the expanded result is limited too.
MAX_PARTS = 300_000


class ParsedDesignFile:
    """A file's artifacts with their sources, and the questions, risk flags, losses and repairs for the
    reviewer.
    """

    def __init__(self, format_name: str, title: str) -> None:
        self.format_name, self.title = format_name, title
        self.artifacts: dict[Key, Artifact] = {}
        self.sources: dict[Key, SourceCitation] = {}
        self.questions: dict[Key, list[ProposalQuestion]] = defaultdict(list)
        self.flags: list[RiskFlag] = []
        self.losses = LossCollector()
        self.repairs = LossCollector()
        self.patches: Patches = {}
        self.tables: list[str] = []  # The REDCap table name of each CSV file, in input order
        self._oids: dict[str, NameAllocator] = defaultdict(NameAllocator)
        self._parts = 0
        self.oid_from = OidGenerator().generate

    @property
    def design(self) -> Design:
        return Design(self.artifacts.values())

    def count_parts(self, parts: int) -> None:
        self._parts += parts
        if self._parts > MAX_PARTS:
            raise ExchangeError(f"The design has more than {MAX_PARTS:,} fields, choices and other parts.")

    def build_part[P: ArtifactPart](self, model: type[P], node: SourceNode, /, **values: Any) -> P:
        self.count_parts(1)
        try:
            return model(**values)
        except ValidationError as error:
            first_error = error.errors()[0]
            title = model.model_fields[str(first_error["loc"][0])].title
            raise ExchangeError(
                f"{title} cannot be used ({node.tag}, {node.location}): {first_error['msg']}."
            ) from error

    def add_artifact[A: Artifact](self, model: type[A], node: SourceNode, oid: str, /, **values: Any) -> A:
        """If `oid` is a duplicate, the first artifact keeps it and references resolve to that one; this one
        gets a new OID.
        """
        unique = self._oids[model.artifact_type].allocate(oid or f"{model.oid_prefix}.UNNAMED")
        artifact = self.build_part(model, node, **{model.oid_field: unique}, **values)
        if unique != oid:
            self.repairs.add(
                f"A {model.noun} had no OID of its own, and was given one; references mean the first holder",
                f"{artifact.name} is now {unique}",
            )
        self.artifacts[artifact.key] = artifact
        self.sources[artifact.key] = SourceCitation(section=node.tag, quote=node.quote, locator=node.location)
        return artifact

    def update_artifact(self, key: Key, /, **changes: Any) -> None:
        artifact, source = self.artifacts[key], self.sources[key]
        node = SourceNode(source.section, {}, source.locator)
        self.artifacts[key] = self.build_part(type(artifact), node, **dict(artifact) | changes)

    def add_flag(self, code: str, message: str, *, info: bool = False) -> None:
        self.flags.append(RiskFlag(code=code, message=message, severity="info" if info else "warning"))


def to_number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def consume_number(node: SourceNode, name: str) -> float | None:
    """A non-numeric value is left unconsumed, so that it is reported as a loss."""
    value = to_number(str(node.attrs.get(name)))
    if value is not None:
        node.get(name)
    return value


def consume_integer(node: SourceNode, name: str) -> int | None:
    value = to_number(str(node.attrs.get(name)))
    if value is None or not value.is_integer():
        return None
    node.get(name)
    return int(value)
