"""The dataclasses that the reader returns. They are stored as JSON, so every field is plain data."""

from dataclasses import dataclass, field
from typing import Literal

BoundingBox = tuple[float, float, float, float]
"""Left, top, right and bottom in points, from the top left of the page as it is displayed."""


class UnreadableDocumentError(Exception):
    """The file cannot be read. The message states the cause and is shown to the user."""


@dataclass(slots=True)
class SourceLocation:
    """Where something is printed. Formats without pages give a `locator` such as "Sheet1!B4"."""

    page: int | None = None
    section: str = ""
    quote: str = ""
    bbox: BoundingBox | None = None
    locator: str = ""


@dataclass(slots=True)
class DocumentPage:
    number: int
    width: float
    height: float
    text: str
    scanned: bool = False
    # The first and last line number in the margin. They are not in `text`.
    line_numbers: tuple[int, int] | None = None


@dataclass(slots=True)
class DocumentSection:
    """A heading and the text up to the next heading."""

    number: str
    title: str
    page: int | None
    last_page: int | None
    text: str


@dataclass(slots=True)
class TableNote:
    """A footnote, or the text of a notes column or row."""

    mark: str
    text: str
    place: SourceLocation = field(default_factory=SourceLocation)


@dataclass(slots=True)
class AmbiguityOption:
    """One likely answer, and the fields of this visit's `ExtractedTiming` that it would set."""

    label: str
    changes: dict[str, int | str | None] = field(default_factory=dict)


@dataclass(slots=True)
class Ambiguity:
    """A question for the reviewer.

    Ambiguities with the same `key` are asked once; `answers[0]` is the value as parsed.
    """

    key: str
    text: str
    answers: list[AmbiguityOption] = field(default_factory=list)


@dataclass(slots=True)
class ExtractedTiming:
    """When a visit happens, in days from day 0. None means that the document does not say."""

    type: Literal["scheduled", "unscheduled", "common"] = "scheduled"
    target_day: int | None = None
    window_before: int | None = None
    window_after: int | None = None
    anchor: str = ""
    anchor_offset_days: int | None = None
    repeat_every_days: int | None = None
    repeat_until_day: int | None = None


@dataclass(slots=True)
class ScheduleVisit:
    """One printed visit column. `header` is its cells, top to bottom, without footnote marks."""

    header: list[str]
    name: str = ""
    number: str = ""
    label: str = ""
    period: str = ""
    timing: ExtractedTiming = field(default_factory=ExtractedTiming)
    is_day_zero: bool = False
    # When the column holds several visits ("Weeks 4, 8 and 12"): each of them, in order.
    parts: list[ScheduleVisit] = field(default_factory=list)
    explanation: str = ""
    evidence: list[SourceLocation] = field(default_factory=list)
    doubts: list[Ambiguity] = field(default_factory=list)
    notes: list[TableNote] = field(default_factory=list)
    place: SourceLocation = field(default_factory=SourceLocation)
    # Where later pages print the header again.
    repeats: list[SourceLocation] = field(default_factory=list)
    # The words that limit for whom the visit takes place. Without them it is for every participant.
    condition: str = ""
    # What the timing rests on that the protocol does not print, one sentence each.
    assumptions: list[str] = field(default_factory=list)


@dataclass(slots=True)
class ScheduleMark:
    """An activity is done at `Schedule.visits[visit]`: always, or only on `condition`."""

    visit: int
    text: str = "X"
    condition: str = ""
    notes: list[TableNote] = field(default_factory=list)


@dataclass(slots=True)
class ScheduleActivity:
    name: str
    marks: list[ScheduleMark] = field(default_factory=list)
    group: str = ""
    doubts: list[Ambiguity] = field(default_factory=list)
    notes: list[TableNote] = field(default_factory=list)
    place: SourceLocation = field(default_factory=SourceLocation)
    # Where later pages print the row again, under other visits.
    repeats: list[SourceLocation] = field(default_factory=list)


@dataclass(slots=True)
class ExtractedSchedule:
    """A Schedule of Activities. `scope` names the arm, cohort or period it is limited to, if any."""

    title: str
    pages: list[int]
    visits: list[ScheduleVisit]
    activities: list[ScheduleActivity]
    scope: str = ""
    notes: list[TableNote] = field(default_factory=list)
    # The protocol has no schedule table, so this was put together from its sentences.
    is_from_prose: bool = False


@dataclass(slots=True)
class ProtocolFact:
    text: str
    place: SourceLocation = field(default_factory=SourceLocation)
    number: str = ""
    doubts: list[Ambiguity] = field(default_factory=list)
    # The continuation of `text` on each later page.
    overleaf: list[SourceLocation] = field(default_factory=list)


@dataclass(slots=True)
class ProtocolFacts:
    title: ProtocolFact | None = None
    phase: ProtocolFact | None = None
    arms: list[ProtocolFact] = field(default_factory=list)
    inclusion: list[ProtocolFact] = field(default_factory=list)
    exclusion: list[ProtocolFact] = field(default_factory=list)


@dataclass(slots=True)
class ReadingProblem:
    """A warning about content that was not read, such as a page that looks like a schedule."""

    message: str
    page: int | None = None
    severity: Literal["info", "warning", "high"] = "high"


@dataclass(slots=True)
class Reading:
    pages: list[DocumentPage] = field(default_factory=list)
    sections: list[DocumentSection] = field(default_factory=list)
    schedules: list[ExtractedSchedule] = field(default_factory=list)
    facts: ProtocolFacts = field(default_factory=ProtocolFacts)
    problems: list[ReadingProblem] = field(default_factory=list)
