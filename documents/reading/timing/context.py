"""The state of one table's timing: its columns, its conventions and the questions about them."""

from dataclasses import dataclass, field

from documents.reading.timing.counting import TimingConventions
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.prose import ProseIndex, StatedDuration


@dataclass(slots=True)
class ConventionQuestion:
    """A question about an uncertain convention.

    Each answer is a label and the convention fields that it changes.
    """

    key: str
    text: str
    answers: list[tuple[str, dict[str, object]]]
    # Set when only the columns that count from this event can be affected.
    anchor: str = ""


@dataclass(slots=True)
class TimingContext:
    columns: list[ParsedColumn]
    prose: ProseIndex
    rules: TimingConventions = field(default_factory=TimingConventions)
    questions: dict[str, ConventionQuestion] = field(default_factory=dict)
    # For whom the whole table applies, if an event such as an illness starts it.
    condition: str = ""
    # Set only where days run through the cycles, for comparison with those days.
    stated_cycle_lengths: list[int] = field(default_factory=list)

    def add_question(
        self, key: str, text: str, answers: list[tuple[str, dict[str, object]]], anchor: str = ""
    ) -> None:
        self.questions.setdefault(key, ConventionQuestion(key, text, answers, anchor))

    def add_evidence(self, stated: StatedDuration, unit: str) -> None:
        location = self.prose.add_section(stated.place)
        for parsed in self.columns:
            amounts = (one.unit for one in (parsed.amount, parsed.every) if one)
            if unit in {*parsed.points, *amounts} and not (unit == "c" and parsed.get_single_value("c") == 1):
                parsed.evidence.append(location)
