"""Proposed changes from a task, an import or a user, before they become a ChangeSet."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from metricis.design.artifacts import Artifact
from metricis.design.artifacts.base import Text

Origin = Literal["code", "model", "both", "person"]


class SourceCitation(BaseModel):
    """A citation. `bbox` is left, top, right, bottom in points; `locator` names a cell, row or element."""

    document_id: str | None = None
    page: int | None = None
    section: Text = ""
    quote: Text = ""
    bbox: tuple[float, float, float, float] | None = None
    locator: Text = ""


class QuestionOption(BaseModel):
    """A likely answer, and the fields of this item's state that choosing it sets."""

    label: Text
    changes: dict[str, Any] = {}


class ProposalQuestion(BaseModel):
    """Questions that share a key are asked once. Their options line up by position."""

    key: Text
    text: Text
    options: list[QuestionOption] = []
    binding: bool = False
    """It is about the whole ChangeSet, so rejecting or editing its item does not settle it."""


class RiskFlag(BaseModel):
    """Something about a whole ChangeSet that its reviewer must know."""

    code: str
    message: Text
    severity: Literal["info", "warning", "high"] = "warning"
    source: SourceCitation | None = None


@dataclass
class Proposal:
    """An artifact's proposed state or, if `remove` is true, its removal.

    Any `questions` give the item status `needs_input`.
    """

    artifact: Artifact
    rationale: str
    confidence: float = 1.0
    sources: list[SourceCitation] = field(default_factory=list)
    questions: list[ProposalQuestion] = field(default_factory=list)
    origin: Origin = "code"
    remove: bool = False


@dataclass
class ProposalSet:
    proposals: list[Proposal]
    summary: str
    risk_flags: list[RiskFlag] = field(default_factory=list)
