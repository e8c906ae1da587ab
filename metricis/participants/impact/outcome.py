"""An amendment's effects on one participant, as data and as a narrative."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from metricis.participants.dates import DateWindow, format_date
from metricis.participants.impact.participant_state import (
    ParticipantStage,
    ParticipantState,
    QueuedAssessment,
)

VisitKind = Literal[
    "added",
    "not_applicable",
    "moved",
    "window_changed",
    "forms_changed",
    "removed",
    "out_of_window",
    "arm_unknown",
]
QueueKind = Literal["issued", "reissued", "redated", "cancelled", "held", "released", "finishing"]
OutcomeStatus = Literal["moves", "awaits_consent", "awaits_site", "current", "left", "not_enrolled"]

TOTALS = {
    "participants": "Participants",
    "started": "Had started",
    "on_study": "Still on study",
    "screening": "In screening",
    "moves": "Move to the new version",
    "awaits_consent": "Move once they re-consent",
    "awaits_site": "Wait for their site",
    "current": "Already on it",
    "left": "Withdrawn or finished",
    "not_enrolled": "Not yet enrolled",
    "reconsent": "Owe re-consent",
    "notice": "Need notice",
    "consent_unknown": "No consent date on record",
    "added": "Visit added",
    "not_applicable": "New visit not applicable",
    "moved": "Visit moved",
    "window_changed": "Window changed",
    "forms_changed": "Procedures changed",
    "removed": "Visit removed",
    "out_of_window": "Visit out of window",
    "arm_unknown": "Arm needed but unknown",
    "issued": "Assessment issued",
    "reissued": "Assessment reissued",
    "redated": "Assessment kept, with a new date",
    "cancelled": "Assessment cancelled",
    "held": "Assessment held",
    "released": "Assessment released",
    "finishing": "Assessment finishes as started",
}
"""Each is a number of participants, not of visits or assessments."""


class VisitEffect(NamedTuple):
    """`done_on` is set when a visit that took place would lie outside the new window."""

    kind: VisitKind
    event_oid: str
    name: str
    old: DateWindow | None = None
    new: DateWindow | None = None
    done_on: date | None = None

    @property
    def is_excused(self) -> bool:
        """Whether the amendment itself puts the visit in the past, so that it must not count as missed."""
        return self.kind == "not_applicable" or (self.kind == "out_of_window" and self.done_on is None)

    @property
    def sentence(self) -> str:
        name, old, new = self.name, self.old, self.new
        due = format_date(new.target) if new else "no fixed date"
        match self.kind:
            case "added":
                return f"{name} is added, {'due' if new else 'with'} {due}."
            case "not_applicable":
                return f"{name} is not applicable: it would have been {f'on {due}' if new else 'earlier'}."
            case "moved":
                return f"{name} moves from {format_date(old.target) if old else 'no fixed date'} to {due}."
            case "window_changed" if new:
                return f"The window of {name} becomes {new.span}."
            case "out_of_window" if self.done_on:
                return (
                    f"{name}, done on {format_date(self.done_on)}, would be out of window; its record stands."
                )
            case "out_of_window":
                return f"{name} would now have been due on {due}, so its window has already closed."
            case "removed":
                return f"{name} is removed."
            case "arm_unknown":
                return f"{name} depends on the arm, and theirs matches none in the design."
        return f"The procedures of {name} change."


class QueueEffect(NamedTuple):
    """`entry` is the existing one, if any. For "issued" and "reissued" the rest describes the new one."""

    kind: QueueKind
    event_oid: str
    entry: QueuedAssessment | None = None
    battery_oid: str = ""
    battery_version: int = 0
    due_on: date | None = None
    held: bool = False


OPENING_SENTENCES = {
    "moves": "Moves from version {old} to version {new}.",
    "awaits_consent": "Stays on version {old} until they re-consent, then moves to version {new}.",
    "awaits_site": "Stays on version {old}: their site is not on version {new}.",
    "current": "Already on version {old}.",
    "left": "Withdrawn or finished: nothing changes.",
    "not_enrolled": "Not yet enrolled.",
}
QUEUE_LABELS = {"finishing": "left to finish as started", "redated": "kept with a new date"}


def _format_queue_effects(effects: tuple[QueueEffect, ...]) -> str:
    counts = Counter(effect.kind for effect in effects)
    return ", ".join(f"{n} {QUEUE_LABELS.get(kind, kind)}" for kind, n in sorted(counts.items()))


@dataclass(slots=True)
class ParticipantOutcome:
    """For "awaits_consent", `queue` happens now, while `visits` and `queue_on_consent` happen on signing.

    `owed` names the consents to be signed again. `anchor` differs from the person's only if day 0 moves.
    """

    person: ParticipantState
    stage: ParticipantStage
    result: OutcomeStatus
    version: int
    started: bool = False
    visits: tuple[VisitEffect, ...] = ()
    queue: tuple[QueueEffect, ...] = ()
    queue_on_consent: tuple[QueueEffect, ...] = ()
    owed: tuple[str, ...] = ()
    notice: bool = False
    consent_unknown: bool = False
    anchor: date | None = None

    @property
    def kinds(self) -> set[str]:
        """The keys of `TOTALS` that this participant counts towards."""
        kinds = {"participants", self.stage, self.result}
        kinds.update(effect[0] for effect in self.visits + self.queue)
        flags = (self.started, self.owed, self.notice, self.consent_unknown)
        kinds.update(k for k, on in zip(FLAGS, flags, strict=True) if on)
        return kinds

    @property
    def narrative(self) -> str:
        parts = [OPENING_SENTENCES[self.result].format(old=self.person.version, new=self.version)]
        if self.owed:
            parts.append(f"Must sign: {', '.join(self.owed)}.")
        if self.notice:
            parts.append("Must be told of the change.")
        if self.consent_unknown:
            parts.append("No consent date is on record, so consent is owed.")
        if self.stage == "screening" and self.result in ("moves", "awaits_consent"):
            parts.append("Has not started, and will follow the new schedule.")
        parts += [effect.sentence for effect in self.visits]
        if self.queue:
            parts.append(f"Assessments: {_format_queue_effects(self.queue)}.")
        if self.queue_on_consent:
            parts.append(f"After signing: {_format_queue_effects(self.queue_on_consent)}.")
        return " ".join(parts)


FLAGS = ("started", "reconsent", "notice", "consent_unknown")
