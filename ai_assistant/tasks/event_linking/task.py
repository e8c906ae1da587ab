"""The `event_linking` task: its inputs and entry point."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated
from uuid import UUID

from pydantic import Field

from ai_assistant.llm.service import is_model_available, link_reply, query_model
from ai_assistant.task import DocumentInput, RunContext, TaskDefinition, TaskInputs, TaskResult
from ai_assistant.tasks.batteries.propose import BatteryProposer
from ai_assistant.tasks.common.document_text import DocumentText
from ai_assistant.tasks.common.inputs import (
    NEWEST_DOCUMENT_HELP,
    build_model_flags,
    find_newest_document_id,
    load_document_text,
)
from ai_assistant.tasks.common.versions import get_published_design
from ai_assistant.tasks.event_linking import llm
from ai_assistant.tasks.event_linking.activity_rows import LinkableActivityRow, collect_activity_rows
from ai_assistant.tasks.event_linking.propose import LinkProposer
from metricis.core.errors import InvalidInputError
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.catalogue.burden import AssessmentBurden, compute_burden
from metricis.design.catalogue.models import load_catalogue
from metricis.design.checks.batteries import check_links
from metricis.design.checks.context import CheckContext
from metricis.design.formatting import format_count, format_list
from metricis.design.models import get_working_design
from metricis.design.proposals import Proposal, ProposalSet, RiskFlag
from metricis.studies.models import Study


class LinkingInputs(TaskInputs):
    protocol_document_id: Annotated[UUID | None, DocumentInput("protocol")] = Field(
        default=None, title="Protocol", description=NEWEST_DOCUMENT_HELP
    )
    soa_document_id: Annotated[UUID | None, DocumentInput("soa")] = Field(
        default=None, title="Schedule of Activities", description=NEWEST_DOCUMENT_HELP
    )

    def validate_for_study(self, study: Study) -> None:
        if not get_working_design(study).visits:
            raise InvalidInputError(
                "The design has no visits to link to. Read the protocol and apply its ChangeSet first."
            )
        if not self.protocol_document_id:
            self.protocol_document_id = find_newest_document_id(study, "protocol")
            self.soa_document_id = self.soa_document_id or find_newest_document_id(study, "soa")


def link_batteries(context: RunContext, inputs: LinkingInputs) -> TaskResult:
    protocol = load_document_text(context, inputs.protocol_document_id)
    schedule = load_document_text(context, inputs.soa_document_id) if inputs.soa_document_id else protocol
    context.report_progress("Linking batteries to visits")
    catalogue = load_catalogue()
    rows = collect_activity_rows(context.design, schedule, catalogue)
    proposer = BatteryProposer(catalogue, schedule, context.design, get_published_design(context.study))
    batteries = list(_propose_missing_batteries(proposer, rows))
    linker = LinkProposer(context.design.with_changes(proposal.artifact for proposal in batteries), rows)
    if not (linker.batteries and linker.design.visits):
        raise InvalidInputError(
            "The design has no battery, and no row of the schedule names an instrument of the catalogue. "
            "Build a battery and apply its ChangeSet first."
        )
    linker.propose_links()
    _add_model_links(context, linker, protocol, proposer)

    after = linker.design.with_changes(proposal.artifact for proposal in linker.proposals)
    burden = compute_burden(after, context.study.settings.max_visit_minutes)
    conflicts = [
        RiskFlag(code=finding.code, message=f"{finding.message} {finding.fix}")
        for finding in dict.fromkeys(check_links(CheckContext(after, None, {})))
    ]
    conflicts += _flag_excess_burden(burden)
    flags = [*conflicts, *linker.flags, *proposer.flags]
    report = {
        "burden": asdict(burden),
        "conflicts": [{"code": c.code, "message": c.message} for c in conflicts],
    }
    return TaskResult(
        ProposalSet([*batteries, *linker.proposals], _build_summary(linker, batteries, conflicts), flags),
        report,
    )


def _propose_missing_batteries(
    proposer: BatteryProposer, rows: list[LinkableActivityRow]
) -> Iterator[Proposal]:
    """A battery for each row that names instruments which no battery has."""
    covered_codes = {
        module.code for battery in proposer.working.all(BatteryVersion) for module in battery.modules
    }
    for row in rows:
        if codes := [code for code in row.codes if code not in covered_codes]:
            covered_codes.update(codes)
            yield proposer.propose_instrument_battery(codes, row.name)


def _add_model_links(
    context: RunContext, linker: LinkProposer, protocol: DocumentText, proposer: BatteryProposer
) -> None:
    if not is_model_available(context):
        return
    data = llm.build_prompt_data(linker, protocol, proposer.catalogue)
    if not data["passages"]:
        context.run.model_note = "Claude was not used: there is no text on cognitive testing to read."
        return
    reply = query_model(context, llm.PROMPT, data, llm.ProseLinks)
    added, dropped = llm.apply_answer(reply.answer, linker, protocol) if reply.answer else ([], 0)
    linker.flags += build_model_flags(reply, dropped)
    link_reply(reply, oids=added)


def _flag_excess_burden(burden: AssessmentBurden) -> Iterator[RiskFlag]:
    if over := [f"{visit.name} ({visit.minutes:g})" for visit in burden.visits if visit.over_limit]:
        limit = format_count(burden.limit_minutes, "minute")
        yield RiskFlag(
            code="visit_burden", message=f"Testing exceeds the study's {limit} at {format_list(over, 12)}."
        )


def _build_summary(linker: LinkProposer, batteries: list[Proposal], conflicts: list[RiskFlag]) -> str:
    suggested = sum(bool(proposal.questions) for proposal in linker.proposals)
    sentences = {
        f"Proposes {format_count(len(linker.proposals), 'link')} to visits.": linker.proposals,
        "Every battery is already linked.": not linker.proposals,
        f"Confirm {suggested} of them.": suggested,
        f"Adds a battery for {format_list([proposal.artifact.name for proposal in batteries])}.": batteries,
        f"Found {format_count(len(conflicts), 'conflict')} of timing or burden.": conflicts,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


EVENT_LINKING_TASK = TaskDefinition(
    task_type="event_linking",
    name="Link batteries to visits",
    description="Follows the schedule, and reports timing conflicts and the burden at each visit.",
    permission="manage_batteries",
    inputs=LinkingInputs,
    perform=link_batteries,
    result_template="design_editor/_linking_result.html",
)
