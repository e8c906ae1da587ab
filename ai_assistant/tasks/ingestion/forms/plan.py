"""The forms that are planned for a protocol, before they become proposals."""

from dataclasses import dataclass, field

from documents.reading.facts.passages import Excerpt, Passage
from documents.reading.model import ScheduleActivity, ScheduleMark
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.library.field_notation import EditCheck
from metricis.design.library.forms import FormDraft
from metricis.design.proposals import SourceCitation


@dataclass(frozen=True)
class UnitLibraryEntry:
    """A form of the installation's own library. A row that has one of `names` gets it, with its `rules`."""

    names: tuple[str, ...]
    form: FormDef
    rules: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class MarkedVisit:
    """A visit and the marks of its column. `column_visits` are all the visits that the column stands for."""

    visit: StudyEventDef
    marks: list[tuple[ScheduleActivity, ScheduleMark]]
    column_visits: list[StudyEventDef]


@dataclass(eq=False)
class PlannedForm:
    """A form with no `rows` is one that the schedule does not list."""

    draft: FormDraft
    rows: list[ScheduleActivity] = field(default_factory=list)
    oid: str = ""
    unit_entry: UnitLibraryEntry | None = None
    # The notes and sections that describe the form's rows.
    passages: list[Passage] = field(default_factory=list)
    # Each sentence that fields were taken from, with what it is cited for.
    evidence: list[tuple[str, Excerpt]] = field(default_factory=list)
    cited_checks: list[tuple[EditCheck, list[SourceCitation]]] = field(default_factory=list)
    # The rows at whose visits a form with no rows of its own is collected, and on what condition.
    companion_rows: list[ScheduleActivity] = field(default_factory=list)
    condition: str = ""
    # For a field that is not collected at every visit, the OIDs of the visits that do collect it.
    field_visits: dict[str, set[str]] = field(default_factory=dict)

    @property
    def entry_keys(self) -> set[str]:
        return {entry.key for entry in self.draft.entries}

    @property
    def row_text(self) -> str:
        return "; ".join(dict.fromkeys(row.name for row in self.rows))

    def cite_excerpt(self, subject: str, excerpt: Excerpt) -> str:
        """Records the citation, and returns the `source` for the fields that it supports."""
        self.evidence.append((subject, excerpt))
        return f"Protocol: {excerpt.passage.title or 'text'}"[:200]
