"""The `battery_config` task: its inputs and entry point."""

import json
from typing import Annotated, Any
from uuid import UUID

from pydantic import BeforeValidator, Field

from ai_assistant.llm.service import link_reply, query_model
from ai_assistant.task import DocumentInput, RunContext, TaskDefinition, TaskInputs, TaskResult
from ai_assistant.tasks.batteries import llm
from ai_assistant.tasks.batteries.propose import (
    BatteryProposer,
    build_confirmation_question,
    build_request_questions,
    describe_battery,
)
from ai_assistant.tasks.batteries.request_parser import (
    BatteryRequest,
    find_cognitive_sentences,
    parse_document_request,
    parse_typed_request,
)
from ai_assistant.tasks.batteries.vocabulary import CORE_DOMAINS
from ai_assistant.tasks.common.ages import ParsedAgeRange, find_study_ages
from ai_assistant.tasks.common.document_text import DocumentText, join_for_prompt
from ai_assistant.tasks.common.inputs import (
    NEWEST_DOCUMENT_HELP,
    build_document_flags,
    build_model_flags,
    find_newest_document_id,
    load_document_text,
)
from ai_assistant.tasks.common.versions import get_published_design
from ai_assistant.tasks.ingestion.llm.evidence import format_quote
from metricis.core.errors import InvalidInputError
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.catalogue.models import load_catalogue
from metricis.design.catalogue.services import validate_specification
from metricis.design.catalogue.specification import BatterySpecification
from metricis.design.formatting import format_count, format_list
from metricis.design.models import get_working_design
from metricis.design.proposals import Proposal, ProposalQuestion, ProposalSet, SourceCitation
from metricis.studies.models import Study

EXAMPLE = "attention and working memory, under 20 minutes, ages 8 to 17"


def _decode_json(value: Any) -> Any:
    """The builder's form sends the specification as JSON text."""
    return json.loads(value) if isinstance(value, str) else value


class BatteryInputs(TaskInputs):
    description: str | None = Field(
        default=None,
        max_length=2000,
        title="What the battery must do",
        description=f"Such as “{EXAMPLE}”. With no description and no plan, the protocol is followed.",
    )
    document_id: Annotated[UUID | None, DocumentInput("battery_plan")] = Field(
        default=None, title="Battery plan"
    )
    specification: Annotated[BatterySpecification | None, BeforeValidator(_decode_json)] = None
    protocol_document_id: Annotated[UUID | None, DocumentInput("protocol")] = Field(
        default=None, title="Protocol", description=NEWEST_DOCUMENT_HELP
    )

    def validate_for_study(self, study: Study) -> None:
        self.description = replace_unprintable(self.description or "").strip() or None
        self.protocol_document_id = self.protocol_document_id or find_newest_document_id(study, "protocol")
        given = [value for value in (self.description, self.document_id, self.specification) if value]
        if len(given) > 1:
            raise InvalidInputError("Give only one of a description, a battery plan and a specification.")
        if not (given or self.protocol_document_id):
            raise InvalidInputError(
                f"Describe the battery, as in “{EXAMPLE}”, or upload a battery plan or a protocol."
            )
        if self.specification:
            validate_specification(self.specification, load_catalogue(), get_working_design(study))


def build_battery(context: RunContext, inputs: BatteryInputs) -> TaskResult:
    protocol = load_document_text(context, inputs.protocol_document_id)
    plan = load_document_text(context, inputs.document_id)
    context.report_progress("Selecting modules")
    proposer = BatteryProposer(
        load_catalogue(), protocol, context.design, get_published_design(context.study)
    )
    if specification := inputs.specification:
        validate_specification(specification, proposer.catalogue, context.design)
        context.run.model_note = "Claude was not used: a form leaves nothing to interpret."
        source = SourceCitation(
            quote=_describe_specification(specification, proposer), locator="Battery builder"
        )
        proposals = [
            proposer.propose_battery(specification, "As specified in the battery builder.", [source])
        ]
    elif inputs.description:
        typed = DocumentText.from_text(inputs.description)
        proposals = _propose_from_text(
            context, proposer, typed, inputs.description, parse_typed_request(typed, proposer.catalogue)
        )
    elif inputs.document_id and inputs.document_id != inputs.protocol_document_id:
        proposer.flags += build_document_flags(plan)
        request = parse_document_request(plan.sentences, proposer.catalogue)
        proposals = _propose_from_text(context, proposer, plan, join_for_prompt(plan.sentences), request)
    else:
        proposals = _propose_from_protocol(context, proposer)
    batteries = [p.artifact for p in proposals if isinstance(p.artifact, BatteryVersion)]
    descriptions = (
        f"{b.name}: {describe_battery(b)}." if len(b.modules) > 1 else f"{describe_battery(b)}."
        for b in batteries
    )
    summary = " ".join(descriptions)
    flags = [*proposer.flags, *proposer.flag_omitted_modules(proposals)]
    return TaskResult(ProposalSet(proposals, f"{summary} Times are planning estimates.", flags))


def _propose_from_protocol(context: RunContext, proposer: BatteryProposer) -> list[Proposal]:
    protocol, catalogue = proposer.protocol, proposer.catalogue
    names = (activity.name for schedule in protocol.reading.schedules for activity in schedule.activities)
    rows = {tuple(codes): name for name in names if (codes := catalogue.find_module_codes(name))}
    sentences = find_cognitive_sentences(protocol)
    request = parse_document_request(sentences, catalogue)
    for code in {code for codes in rows for code in codes}:
        request.terms.get("module", {}).pop(code, None)
    instrument_proposals = [
        proposer.propose_instrument_battery(list(codes), name) for codes, name in rows.items()
    ]
    if not (instrument_proposals or sentences):
        raise InvalidInputError(
            f"{protocol.name} describes no cognitive testing, and its schedule names no instrument of the "
            f"catalogue. Describe the battery, as in “{EXAMPLE}”."
        )
    # Where the schedule names its instruments, the prose mostly says what those measure.
    if instrument_proposals and not (
        request.get_included_values("module") or any("batter" in s.quote.casefold() for s in sentences)
    ):
        context.run.model_note = "Claude was not used: the schedule names the instruments."
        return instrument_proposals
    return [
        *_propose_from_text(
            context,
            proposer,
            protocol,
            join_for_prompt(sentences),
            request,
            optional=bool(instrument_proposals),
        ),
        *instrument_proposals,
    ]


def _propose_from_text(
    context: RunContext,
    proposer: BatteryProposer,
    prose: DocumentText,
    text: str,
    request: BatteryRequest,
    optional: bool = False,
) -> list[Proposal]:
    catalogue = proposer.catalogue
    questions = list(build_request_questions(request, request.build_specification(catalogue), catalogue))
    reply = query_model(
        context, llm.PROMPT, llm.build_prompt_data(text, request, catalogue), llm.BatteryRequirementsOutput
    )
    added, dropped = llm.apply_answer(reply.answer, request, prose, catalogue) if reply.answer else ([], 0)
    proposer.flags += build_model_flags(reply, dropped)
    if added:
        unknown = [
            p
            for p in request.unknown
            if not any(p.casefold() in descriptions.casefold() for descriptions in added)
        ]
        rest = BatteryRequest(unknown={phrase: request.unknown[phrase] for phrase in unknown})
        questions = [
            build_confirmation_question("claude", f"Claude read {format_list(added, 40)}. Is that right?"),
            *build_request_questions(rest, BatterySpecification(), catalogue),
            *(question for question in questions if question.key != "unknown"),
        ]
    specification = request.build_specification(catalogue)
    if not (specification.domains or specification.include):
        if optional:
            return []
        specification = _add_core_domains(specification, request, prose, proposer, questions)
    sources, rationale = [*request.sources, *request.unknown.values()], ""
    ages = find_study_ages(context.design, proposer.protocol)
    if (bounded := _apply_study_ages(specification, ages)) != specification:
        which = "The age that it leaves open is that" if specification.ages else "The ages are those"
        specification, sources, rationale = (
            bounded,
            sources + ages.sources,
            f" {which} of the inclusion criteria.",
        )
    if prose.document_id:
        specification = specification.copy_with(name="Cognitive battery")
    rationale = f"Read from {prose.name}: {_describe_specification(specification, proposer)}.{rationale}"
    proposal = proposer.propose_battery(specification, rationale, sources, questions)
    proposal.origin = "both" if added else "code"
    link_reply(reply, oids=[proposal.artifact.oid])
    return [proposal]


def _apply_study_ages(specification: BatterySpecification, study: ParsedAgeRange) -> BatterySpecification:
    """Fills unset age bounds from the study: "under 18" in a study from age 5 must suit a child of 5."""
    youngest = study.youngest if specification.minimum_age is None else specification.minimum_age
    oldest = study.oldest if specification.maximum_age is None else specification.maximum_age
    if oldest is not None and oldest < (youngest or 0):
        return specification
    return specification.copy_with(minimum_age=youngest, maximum_age=oldest)


def _add_core_domains(
    specification: BatterySpecification,
    request: BatteryRequest,
    prose: DocumentText,
    proposer: BatteryProposer,
    questions: list[ProposalQuestion],
) -> BatterySpecification:
    known = proposer.catalogue.domains
    core = [
        domain
        for domain in CORE_DOMAINS
        if domain in known and domain not in request.get_values("not domain")
    ]
    if not (core and request.terms):
        unknown = (
            f" Not understood: {format_list(list(map(format_quote, request.unknown)))}."
            if request.unknown
            else ""
        )
        raise InvalidInputError(
            f"No domain or module was found in {prose.name}.{unknown} "
            f"Which of these should the battery cover: {format_list(known, 30)}?"
        )
    questions.append(
        build_confirmation_question(
            "domains", f"No domain or module is named. Should it cover {format_list(core)}?"
        )
    )
    return specification.copy_with(domains=core)


def _describe_specification(specification: BatterySpecification, proposer: BatteryProposer) -> str:
    def format_names(codes: list[str]) -> str:
        return format_list([proposer.catalogue.modules[code].name for code in codes], 30)

    descriptions = {
        f"covers {format_list(specification.domains, 30)}": specification.domains,
        f"includes {format_names(specification.include)}": specification.include,
        f"leaves out {format_names(specification.exclude)}": specification.exclude,
        f"at most {format_count(specification.max_minutes or 0, 'minute')}": specification.max_minutes,
        f"ages {specification.ages}": specification.ages,
        f"in {format_list(specification.languages, 30)}": specification.languages,
        "licensed instruments allowed": specification.allow_licensed,
    }
    return "; ".join(text for text, applies in descriptions.items() if applies)


BATTERY_TASK = TaskDefinition(
    task_type="battery_config",
    name="Build a battery",
    description=("Selects and orders the cognitive modules that best cover your domains within your limits."),
    permission="manage_batteries",
    inputs=BatteryInputs,
    perform=build_battery,
)
