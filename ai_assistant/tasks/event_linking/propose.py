"""Links from the schedule's rows, and suggestions where it has none. No Django here."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ai_assistant.tasks.event_linking.activity_rows import LinkableActivityRow, match_battery_rows
from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.llm.evidence import format_quote
from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design
from metricis.design.formatting import format_list
from metricis.design.oids import OidGenerator
from metricis.design.proposals import Proposal, ProposalQuestion, QuestionOption, RiskFlag, SourceCitation

NAME_LENGTH = 1000


@dataclass
class LinkProposer:
    """`design` includes the batteries being proposed. Its existing links are not changed."""

    design: Design
    rows: list[LinkableActivityRow]
    proposals: list[Proposal] = field(default_factory=list)
    flags: list[RiskFlag] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.oids = OidGenerator(artifact.oid for artifact in self.design)
        self.linked = {(link.battery_oid, link.event_oid) for link in self.design.all(EventLinking)}
        self.batteries = self.design.all(BatteryVersion)
        self.rows_by_battery = {
            battery.oid: match_battery_rows(battery, self.rows) for battery in self.batteries
        }
        self._existing_links = set(self.linked)

    def propose_links(self) -> None:
        for battery in self.batteries:
            if self.rows_by_battery[battery.oid]:
                self._link_from_rows(battery)
            elif not any(oid == battery.oid for oid, _ in self._existing_links):
                self._suggest_links(battery)
        self.flags += self._flag_rows_without_battery()

    def add_link(
        self,
        battery: BatteryVersion,
        visit: StudyEventDef,
        rationale: str,
        sources: list[SourceCitation],
        questions: list[ProposalQuestion],
        **values: object,
    ) -> Proposal:
        link = EventLinking.model_validate(
            {
                "link_oid": self.oids.generate(EventLinking, f"{battery.name[:18]} {visit.name}"),
                "name": f"{battery.name} at {visit.name}"[:NAME_LENGTH],
                "event_oid": visit.oid,
                "battery_oid": battery.oid,
                **values,
            }
        )
        self.linked.add((battery.oid, visit.oid))
        self.proposals.append(
            Proposal(
                link,
                rationale,
                citations.AMBIGUOUS_CONFIDENCE if questions else citations.HIGH_CONFIDENCE,
                sources,
                questions,
            )
        )
        return self.proposals[-1]

    def _link_from_rows(self, battery: BatteryVersion) -> None:
        rows = self.rows_by_battery[battery.oid]
        other_batteries = [
            b
            for b in self.batteries
            if b is not battery and any(r in rows for r in self.rows_by_battery[b.oid])
        ]
        unmarked = []
        for visit in self.design.visits:
            marked_rows = [row for row in rows if visit.oid in row.marks]
            if (battery.oid, visit.oid) in self._existing_links:
                unmarked += [] if marked_rows else [visit.name]
            # Skips a visit that is already linked to another battery for this row.
            elif marked_rows and not any(
                (other_battery.oid, visit.oid) in self._existing_links for other_battery in other_batteries
            ):
                mandatory = any(row.marks[visit.oid].mandatory for row in marked_rows)
                self.add_link(
                    battery,
                    visit,
                    f"The schedule marks {_format_row_names(marked_rows)} at {visit.name}.",
                    [source for row in marked_rows for source in row.sources]
                    or [
                        SourceCitation(quote=row.name, locator="The design's schedule") for row in marked_rows
                    ],
                    list(self._build_link_questions(battery, marked_rows, other_batteries)),
                    mandatory=mandatory,
                    condition="" if mandatory else marked_rows[0].marks[visit.oid].condition,
                    note=marked_rows[0].marks[visit.oid].note,
                )
        if unmarked:
            message = (
                f"{battery.name} is linked to {format_list(unmarked)}, where the schedule does not mark it."
            )
            self.flags.append(RiskFlag(code="link_not_in_schedule", message=message))

    def _build_link_questions(
        self,
        battery: BatteryVersion,
        marked_rows: list[LinkableActivityRow],
        other_batteries: list[BatteryVersion],
    ) -> Iterator[ProposalQuestion]:
        named = {code for row in marked_rows for code in row.codes}
        others = [m.name for m in battery.modules if not m.follows and m.code not in named]
        if named and others:
            text = (
                f"The schedule marks only {_format_row_names(marked_rows)} here, but {battery.name} also has "
                f"{format_list(others)}."
            )
            yield build_link_question(f"part:{battery.oid}:{sorted(named)}", f"{text} Should all of it run?")
        if other_batteries:
            text = (
                f"{_format_row_names(marked_rows)} could also mean "
                f"{format_list([other_battery.name for other_battery in other_batteries])}."
            )
            yield build_link_question(
                f"rival:{battery.oid}", f"{text} Should {battery.name} run where it is marked?"
            )
        if not all(row.in_design for row in marked_rows):
            text = (
                f"The protocol has a row for {_format_row_names(marked_rows)}, "
                "but the design's schedule does not."
            )
            yield build_link_question(
                f"printed:{battery.oid}", f"{text} Should {battery.name} run where it is marked?"
            )

    def _suggest_links(self, battery: BatteryVersion) -> None:
        planned = [visit for visit in self.design.visits if visit.type == "scheduled"] or self.design.visits
        baseline = next((v for v in planned if v.is_day_zero), None) or next(
            (v for v in planned if v.target_day == 0), planned[0]
        )
        later = [
            v
            for v in self.design.visits[self.design.visits.index(baseline) + 1 :]
            if (v.target_day or 0) >= 0
        ]
        first = "the baseline" if baseline.is_day_zero or baseline.target_day == 0 else "the first visit"
        reasons: list[tuple[StudyEventDef, str, list[LinkableActivityRow]]] = [
            (baseline, f"It is {first}.", [])
        ]
        for visit in later:
            if marked_rows := [row for row in self.rows if row.is_cognitive and visit.oid in row.marks]:
                reasons.append(
                    (visit, f"The schedule marks {_format_row_names(marked_rows)} there.", marked_rows)
                )
        dated = [
            visit for visit in later if visit.target_day is not None and visit.schedule == baseline.schedule
        ]
        if len(reasons) == 1 and dated:
            reasons.append(
                (dated[-1], "No later visit has cognitive tests, and this is the last with a day.", [])
            )
        visit_names = format_list([visit.name for visit, _, _ in reasons], 12)
        question = build_link_question(
            f"no-row:{battery.oid}",
            f"The schedule has no row for {battery.name}. Should it run at {visit_names}?",
        )
        for visit, rationale, marked_rows in reasons:
            sources = [source for row in marked_rows for source in row.sources]
            sources = sources or [
                SourceCitation(quote=visit.label or visit.name, locator="The design's schedule")
            ]
            self.add_link(
                battery,
                visit,
                f"Suggested, as the schedule has no row for it. {rationale}",
                sources,
                [question],
            )

    def _flag_rows_without_battery(self) -> Iterator[RiskFlag]:
        used = [row for rows in self.rows_by_battery.values() for row in rows]
        for row in self.rows:
            if row.is_cognitive and row not in used:
                containing_batteries = [
                    b for b in self.batteries if {m.code for m in b.modules} & set(row.codes)
                ]
                if all(
                    any((b.oid, visit) in self.linked for b in containing_batteries) for visit in row.marks
                ):
                    continue
                advice = (
                    f"{containing_batteries[0].name} has it, but runs at other "
                    "visits. Give it a battery of its own."
                    if containing_batteries
                    else "If it is a battery, build one and run this again."
                )
                message = f"No battery follows the schedule's row {format_quote(row.name)}. {advice}"
                yield RiskFlag(
                    code="row_without_battery", message=message, source=next(iter(row.sources), None)
                )


def _format_row_names(rows: list[LinkableActivityRow]) -> str:
    return format_list([format_quote(row.name) for row in rows])


def build_link_question(key: str, text: str) -> ProposalQuestion:
    return ProposalQuestion(
        key=key,
        text=f"{text} Reject any link that you do not want.",
        options=[QuestionOption(label="Yes, run it")],
    )
