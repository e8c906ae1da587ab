"""Types shared by the exchange formats: errors, export metadata, writer output and losses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import NIL, UUID

from metricis.design.artifacts import Key

SOURCE_SYSTEM = "Metricis"
MAX_DOCUMENT_EXAMPLES = 200
"""A document's losses are a list of things to complete, so they keep more examples."""
PLURALS = {"criterion": "criteria", "battery": "batteries", "study description": "study"}

ProgressCallback = Callable[[int, int], None]
"""Receives the number of steps done and the total."""

Patches = dict[Key, dict[str, Any] | None]
"""What turns a file's standard content into the design it was written from. See `extension`."""


class ExchangeError(ValueError):
    """A file cannot be read. The message is for the person who uploaded it."""


class NotADesignError(ExchangeError):
    def __init__(self) -> None:
        super().__init__(
            "This is not a design file: ODM XML, USDM JSON, or REDCap's project XML or data dictionary."
        )


@dataclass(frozen=True)
class ExportSignature:
    name: str
    time: datetime
    meaning: str


@dataclass(frozen=True)
class ExportMetadata:
    """Identifies the exported version. An export's content does not otherwise depend on the time
    of export.
    """

    study: str
    number: int
    status: str
    content_hash: str
    time: datetime
    signatures: tuple[ExportSignature, ...] = ()
    is_blinded: bool = False
    study_id: UUID = NIL
    citations: Mapping[Key, str] = field(default_factory=dict, compare=False)
    """Where each artifact came from, for the formats that cite sources."""

    @property
    def title(self) -> str:
        return f"Version {self.number}" if self.signatures else f"DRAFT of version {self.number}"

    @property
    def lines(self) -> list[str]:
        state = self.status.replace("_", " ") if self.signatures else "not signed, not for use in a study"
        return [
            f"{self.title} of {self.study}: {state}.",
            *(
                f"Signed by {s.name} on {s.time.astimezone(UTC):%Y-%m-%d at %H:%M:%S} UTC: {s.meaning}"
                for s in self.signatures
            ),
            f"Content hash (SHA-256): {self.content_hash}",
        ]

    @property
    def notice(self) -> str:
        return "\n".join(self.lines)

    @property
    def iso_time(self) -> str:
        return f"{self.time.astimezone(UTC):%Y-%m-%dT%H:%M:%S}Z"


@dataclass
class WriterOutput:
    """A written file with standard content only.

    `oids` maps an artifact's key to its OID in the file, where that differs. `extend` returns the file with
    patches added, if the format supports the extension. `losses` is set only by a format that cannot be
    imported; `limitations` are losses that reading the file back cannot reveal.
    """

    content: bytes
    oids: dict[Key, str] = field(default_factory=dict)
    extend: Callable[[Patches], bytes] | None = None
    losses: list[ExchangeLoss] | None = None
    limitations: list[ExchangeLoss] = field(default_factory=list)


@dataclass
class ExchangeLoss:
    """One category of data that a format does not carry.

    If `in_extension` is true, only Metricis can import it.
    """

    what: str
    count: int = 0
    examples: list[str] = field(default_factory=list)
    in_extension: bool = False


class LossCollector:
    """Counts losses by category, keeping a few examples of each."""

    def __init__(self, max_examples: int = 3) -> None:
        self.max_examples = max_examples
        self.by_category: dict[str, ExchangeLoss] = {}

    def add(self, what: str, example: str) -> None:
        loss = self.by_category.setdefault(what, ExchangeLoss(what))
        loss.count += 1
        if len(loss.examples) < self.max_examples and example not in loss.examples:
            loss.examples.append(example)

    def list_entries(self) -> list[ExchangeLoss]:
        return list(self.by_category.values())
