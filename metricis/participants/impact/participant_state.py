"""The participant state that the impact engine takes as input."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal, NamedTuple

ParticipantStage = Literal["not_enrolled", "screening", "on_study", "left"]
SiteState = Literal["approved", "hazard", "waiting"]
DAYS_PER_YEAR = 365.25


class SignedConsent(NamedTuple):
    """A dated consent, signed under design `version`. A blank OID stands for any consent of its kind."""

    version: int
    consent_oid: str = ""
    kind: str = "main"


class QueuedAssessment(NamedTuple):
    """An assessment that is queued, held, in progress or completed."""

    id: Any
    event_oid: str
    battery_oid: str
    battery_version: int
    status: str
    due_on: date | None = None


@dataclass(slots=True)
class ParticipantState:
    """`done` has the latest date of each visit that took place, or None if the date is partial.

    `arm` is the arm's name and code as the EDC spells them. `site_state` says whether the site may use the
    new design: "hazard" is ahead of its approval, to remove an immediate hazard.
    """

    identifier: str
    site: str
    version: int
    anchor: date | None = None
    enrolled_on: date | None = None
    end_date: date | None = None
    ended: bool = False
    arm: tuple[str, ...] = ()
    age: float | None = None
    site_state: SiteState = "approved"
    done: dict[str, date | None] = field(default_factory=dict)
    consents: list[SignedConsent] = field(default_factory=list)
    queue: list[QueuedAssessment] = field(default_factory=list)
    id: Any = None
    started_undated: bool = False
    is_withdrawn: bool = False  # and alive, so an early termination visit may follow
    off_treatment_on: date | None = None
    live_on: date | None = None  # when the new design went live at their site, if it has
    moves: tuple[tuple[int, date], ...] = ()  # each version that they left, and when

    def has_started(self, on: date) -> bool:
        return self.anchor <= on if self.anchor else self.started_undated

    def get_stage(self, on: date) -> ParticipantStage:
        """Someone whose last day is `on` has left. So has someone who left on an unknown date."""
        started = self.has_started(on)
        if not started and self.enrolled_on and self.enrolled_on > on:
            return "not_enrolled"
        if self.end_date <= on if self.end_date else self.ended:
            return "left"
        return "on_study" if started else "screening"

    def to_blinded(self, hidden: Set[str]) -> ParticipantState:
        """A copy with no arm, and no trace of the `hidden` visits."""
        done = {oid: day for oid, day in self.done.items() if oid not in hidden}
        return replace(self, arm=(), done=done, queue=[e for e in self.queue if e.event_oid not in hidden])

    def compute_age(self, day: date) -> int | None:
        """In whole years. No birth date is kept, so this can lag the true age by up to a year."""
        if self.age is None:
            return None
        since = self.enrolled_on or self.anchor or day
        return int(self.age + max((day - since).days, 0) / DAYS_PER_YEAR)


CompletedVisits = Mapping[str, date | None]
AssessmentQueue = Sequence[QueuedAssessment]
