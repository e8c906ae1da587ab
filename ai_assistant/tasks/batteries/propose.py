"""From a specification to a proposed battery, with its citations and questions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ai_assistant.tasks.batteries.request_parser import BatteryRequest, find_cognitive_sentences
from ai_assistant.tasks.common.document_text import DocumentText
from ai_assistant.tasks.common.versions import assign_version_number
from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.llm.evidence import format_quote
from metricis.core.errors import InvalidInputError
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.ordering import compute_duration
from metricis.design.catalogue.specification import BatterySpecification, format_age_range
from metricis.design.catalogue.suggestion import suggest_battery
from metricis.design.design import Design
from metricis.design.formatting import format_count, format_list
from metricis.design.oids import OidGenerator
from metricis.design.proposals import Proposal, ProposalQuestion, QuestionOption, RiskFlag, SourceCitation
from metricis.text.normalization import fold_case

MAX_SOURCES = 20


@dataclass
class BatteryProposer:
    catalogue: ModuleCatalogue
    protocol: DocumentText
    working: Design
    published: Design

    def __post_init__(self) -> None:
        self.oids = OidGenerator(artifact.oid for artifact in (*self.working, *self.published))
        self.flags: list[RiskFlag] = []
        self.module_sources = self._find_module_sources()

    def _find_module_sources(self) -> dict[str, SourceCitation]:
        """Maps each module code to its mention in the protocol, preferring the schedule."""
        rows = [(a.place, a.name) for s in self.protocol.reading.schedules for a in s.activities]
        named: dict[str, SourceCitation] = {}
        for source in (
            *(self.protocol.build_source(*row) for row in rows),
            *find_cognitive_sentences(self.protocol),
        ):
            for code in self.catalogue.find_module_codes(source.quote):
                named.setdefault(code, source)
        # Outside cognitive passages "vigilance" is an ordinary word, but a licensed instrument's name is
        # unambiguous.
        for source in self.protocol.sentences:
            for module, _ in self.catalogue.iter_mentions(source.quote):
                if module.needs_licence:
                    named.setdefault(module.code, source)
        return named

    def propose_battery(
        self,
        specification: BatterySpecification,
        rationale: str,
        sources: Iterable[SourceCitation] = (),
        initial_questions: Iterable[ProposalQuestion] = (),
    ) -> Proposal:
        suggestion = suggest_battery(self.catalogue, specification)
        conflict_text = " ".join(conflict.message for conflict in suggestion.conflicts)
        if not suggestion.choices:
            raise InvalidInputError(
                f"{conflict_text} The catalogue's domains are {format_list(self.catalogue.domains, 30)}."
            )
        oid = specification.battery_oid or self._resolve_oid(suggestion.choices[0].battery.name)
        batteries = [
            assign_version_number(
                choice.battery.model_copy(update={"battery_oid": oid}), self.working, self.published
            )
            for choice in suggestion.choices
        ]
        battery, questions = batteries[0], list(initial_questions)
        if suggestion.conflicts:
            options = [
                QuestionOption(
                    label=f"{choice.label}: {describe_battery(other)}",
                    changes=_diff_batteries(battery, other),
                )
                for choice, other in zip(suggestion.choices, batteries, strict=True)
            ]
            text = f"Not every limit can be met. {conflict_text} Which of the nearest batteries do you want?"
            questions.insert(0, ProposalQuestion(key=f"limits:{oid}", text=text, options=options))
            self.flags += [RiskFlag(code="limits_conflict", message=c.message) for c in suggestion.conflicts]
        if not specification.battery_oid and self.working.get(BatteryVersion, oid) not in (None, battery):
            message = (
                f"This replaces the design's {battery.name}. To have both, name this one in the builder."
            )
            self.flags.append(RiskFlag(code="battery_replaced", message=message))
        if licensed := [module.name for module in battery.modules if module.needs_licence]:
            message = (
                f"A licence is needed for {format_list(licensed)}. Only "
                "the name and total score are recorded."
            )
            self.flags.append(RiskFlag(code="licence_needed", message=message, severity="info"))
        self.flags += _flag_open_age_range(battery)
        cited = [
            *sources,
            *(self.module_sources[m.code] for m in battery.modules if m.code in self.module_sources),
        ]
        lines = [rationale, *(f"{n}. {m.name}: {m.reason}" for n, m in enumerate(battery.modules, 1))]
        return Proposal(
            battery,
            "\n".join(lines),
            citations.AMBIGUOUS_CONFIDENCE if questions else citations.HIGH_CONFIDENCE,
            list({source.quote: source for source in cited}.values())[:MAX_SOURCES],
            questions,
        )

    def propose_instrument_battery(self, codes: list[str], row: str) -> Proposal:
        """Proposes a separate battery for the instruments of one schedule row, because the row has its own
        visits.
        """
        name = format_list([self.catalogue.modules[code].name for code in codes])
        rationale = f"The schedule has a row for it, {format_quote(row)}, so it is a battery of its own."
        return self.propose_battery(
            BatterySpecification(name=name, include=codes), rationale, self.protocol.locate_schedule_row(row)
        )

    def _resolve_oid(self, name: str) -> str:
        same = [
            battery
            for battery in self.working.all(BatteryVersion)
            if fold_case(battery.name) == fold_case(name)
        ]
        return same[0].oid if same else self.oids.generate(BatteryVersion, name)

    def flag_omitted_modules(self, proposals: list[Proposal]) -> Iterator[RiskFlag]:
        after = self.working.with_changes(proposal.artifact for proposal in proposals)
        used = {module.code for battery in after.all(BatteryVersion) for module in battery.modules}
        for code, source in self.module_sources.items():
            if code not in used:
                message = f"The protocol names {self.catalogue.modules[code].name}, which is in no battery."
                yield RiskFlag(code="instrument_left_out", message=message, severity="info", source=source)


def _flag_open_age_range(battery: BatteryVersion) -> Iterator[RiskFlag]:
    """Flags a range with one bound: selection checks only stated bounds, so "under 12" is not checked at age
    4.
    """
    if (battery.minimum_age is None) == (battery.maximum_age is None):
        return
    end = "minimum_age" if battery.minimum_age is None else "maximum_age"
    bounded = [
        f"{module.name} is for ages {format_age_range(module.minimum_age, module.maximum_age)}"
        for module in battery.modules
        if getattr(module, end)
    ]
    if bounded:
        message = (
            f"The battery is for ages {format_age_range(battery.minimum_age, battery.maximum_age)}, but "
        )
        yield RiskFlag(code="ages_open", message=f"{message}{format_list(bounded, 12)}. Give both ages.")


def describe_battery(battery: BatteryVersion) -> str:
    names = format_list([module.name for module in battery.modules], 12)
    return f"{names}, about {format_count(compute_duration(battery.modules), 'minute')}"


def _diff_batteries(proposed: BatteryVersion, other: BatteryVersion) -> dict[str, object]:
    before = proposed.dump_state()
    return {name: value for name, value in other.dump_state().items() if value != before[name]}


def build_request_questions(
    request: BatteryRequest, specification: BatterySpecification, catalogue: ModuleCatalogue
) -> Iterator[ProposalQuestion]:
    """Yields questions about unparsed phrases and contradictory values in `request`."""
    if request.unknown:
        text = (
            "Not understood, so the battery takes no account of it: "
            f"{format_list(list(map(format_quote, request.unknown)), 40)}. "
            "Is the battery right all the same? If not, reject it and use the battery builder, or have the "
            "instrument added to the catalogue."
        )
        yield build_confirmation_question("unknown", text)
    if len(limits := request.get_values("minutes")) > 1:
        stated = format_list([f"{limit:g}" for limit in limits])
        yield build_confirmation_question(
            "minutes", f"Times of {stated} minutes are given. Is {specification.max_minutes:g} the limit?"
        )
    if len(ranges := request.get_values("ages")) > 1 and specification.ages:
        stated = format_list([format_age_range(*ages) for ages in ranges])
        yield build_confirmation_question(
            "ages", f"Several ages are given: {stated}. Is the battery for ages {specification.ages}?"
        )
    for kind in ("module", "domain", "language"):
        for value in request.get_values(kind):
            if value in request.get_values(f"not {kind}"):
                name = catalogue.modules[value].name if kind == "module" else value
                yield build_confirmation_question(
                    f"both:{value}", f"The text both asks for {name} and rules it out. Leave it out?"
                )


def build_confirmation_question(key: str, text: str) -> ProposalQuestion:
    return ProposalQuestion(key=key, text=text, options=[QuestionOption(label="Yes, as proposed")])
