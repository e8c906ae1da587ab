"""The `protocol_ingestion` task: its inputs and entry point."""

from dataclasses import replace
from functools import partial
from typing import Annotated
from uuid import UUID

from pydantic import Field

from ai_assistant.llm.service import is_model_available, link_reply, query_model_batch
from ai_assistant.task import DocumentInput, RunContext, TaskDefinition, TaskInputs, TaskResult
from ai_assistant.tasks.ingestion.build_check import (
    compare_with_build,
    find_build_format,
    link_disagreements_to_items,
)
from ai_assistant.tasks.ingestion.corrections import flag_reverted_corrections
from ai_assistant.tasks.ingestion.forms.plan import UnitLibraryEntry
from ai_assistant.tasks.ingestion.llm.evidence import strip_data_file_text
from ai_assistant.tasks.ingestion.llm.pipeline import run_ingestion_pipeline
from ai_assistant.tasks.ingestion.llm.risk_flags import build_injection_flags
from ai_assistant.tasks.ingestion.metadata import StudyMetadata, merge_study_metadata
from ai_assistant.tasks.ingestion.reconciliation import reconcile_proposals
from documents.models import AgentDocument
from documents.reading.model import ExtractedSchedule, Reading, UnreadableDocumentError
from documents.reading.prose_schedule import parse_typed_schedule
from metricis.core.errors import InvalidInputError
from metricis.design.design import Design
from metricis.design.proposals import ProposalSet, RiskFlag
from metricis.library.models import LibraryForm
from metricis.studies.models import Study

ADVICE = "If the schedule is in a separate file, upload that and choose it as the Schedule of Activities."
TYPING_ADVICE = "You can also start again and type or paste the visits."


class IngestionInputs(TaskInputs):
    protocol_document_id: Annotated[UUID, DocumentInput("protocol")] = Field(title="Protocol")
    soa_document_id: Annotated[UUID | None, DocumentInput("soa")] = Field(
        default=None,
        title="Schedule of Activities",
        description="Only if the schedule is in a file of its own.",
    )
    visits: str = Field(
        default="",
        max_length=20_000,
        title="Visits",
        description="Only if the protocol has no schedule table. Type or paste one visit on each line, "
        "such as “Week 4 ±3 days: ECG, vital signs”.",
    )
    study_metadata: StudyMetadata | None = None

    def validate_for_study(self, study: Study) -> None:
        if self.parse_visits() and self.soa_document_id:
            raise InvalidInputError("Either choose a Schedule of Activities or type the visits, not both.")

    def parse_visits(self) -> list[ExtractedSchedule]:
        try:
            return [parse_typed_schedule(self.visits)] if self.visits.strip() else []
        except UnreadableDocumentError as error:
            raise InvalidInputError(str(error)) from error


def load_unit_library() -> list[UnitLibraryEntry]:
    versions = (
        entry.version for entry in LibraryForm.objects.active().select_related("current").order_by("key")
    )
    return [UnitLibraryEntry((v.form.name, *v.aliases), v.form, tuple(v.rules)) for v in versions]


def propose_from_protocol(context: RunContext, inputs: IngestionInputs) -> ProposalSet:
    """What the study's design would need to change to match the protocol."""
    return _extract_and_reconcile(context, inputs)[1]


def _extract_and_reconcile(context: RunContext, inputs: IngestionInputs) -> tuple[Design, ProposalSet]:
    """Returns the protocol's own design, and its proposals after reconciliation with the study's."""
    protocol, reading = context.load_document(inputs.protocol_document_id)
    schedule_document, flags = protocol, build_injection_flags(reading, str(protocol.pk))
    if inputs.soa_document_id and inputs.soa_document_id != protocol.pk:
        schedule_document, separate = context.load_document(inputs.soa_document_id)
        flags += build_injection_flags(separate, str(schedule_document.pk))
        reading = replace(reading, schedules=separate.schedules, problems=separate.problems)
        _require_schedule(
            reading, schedule_document, advice="Choose the file that has the schedule, or none."
        )
    if typed := inputs.parse_visits():
        if any(not schedule.is_from_prose for schedule in reading.schedules):
            message = "The protocol has a schedule table, but the visits that you typed were used instead."
            flags.append(RiskFlag(code="typed_visits", message=message))
        problems = [problem for problem in reading.problems if problem.page]
        reading = replace(reading, schedules=typed, problems=problems)
    if protocol.path.suffix in (".xml", ".json", ".zip") and not reading.schedules:
        raise InvalidInputError(
            f"{protocol} is a design from another system, not a protocol. Use “Import a design”."
        )
    context.report_progress("Proposing visits and forms")
    combined = run_ingestion_pipeline(
        strip_data_file_text(reading, protocol.path),
        partial(query_model_batch, context) if is_model_available(context) else None,
        document_id=str(protocol.pk),
        schedule_document_id=str(schedule_document.pk),
        unit_library=load_unit_library(),
    )
    if combined.replies:
        failed = any(reply.fallback for reply in combined.replies)
        note = context.run.model_note if failed else "Claude found no visits in its text either."
        _require_schedule(combined.reading, protocol, note)
    else:
        _require_schedule(reading, protocol)
    proposed = replace(combined.proposed, risk_flags=[*flags, *combined.proposed.risk_flags])
    if inputs.study_metadata:
        proposed = merge_study_metadata(proposed, inputs.study_metadata, context.study.name)
    extracted = Design(proposal.artifact for proposal in proposed.proposals)
    proposed = flag_reverted_corrections(
        reconcile_proposals(proposed, context.design), context.design, context.study
    )
    oids = {(p.artifact.artifact_type, p.artifact.name): p.artifact.oid for p in proposed.proposals}
    for reply_index, reply in enumerate(combined.replies):
        link_reply(
            reply,
            oids=[oids[named] for named in combined.artifacts_by_reply.get(reply_index, ()) if named in oids],
        )
    return extracted, proposed


def _ingest_protocol(context: RunContext, inputs: IngestionInputs) -> TaskResult:
    extracted, proposed = _extract_and_reconcile(context, inputs)
    if (format_name := find_build_format(context.study)) is None:
        return TaskResult(proposed)
    build_check = compare_with_build(proposed, extracted, context.design, format_name)
    return TaskResult(proposed, {"build_check": build_check}, link_disagreements_to_items)


def _require_schedule(
    reading: Reading, document: AgentDocument, note: str = "", advice: str = ADVICE
) -> None:
    if not reading.schedules:
        problems = " ".join(problem.message for problem in reading.problems)
        sentences = [
            f"No Schedule of Activities was found in {document}.",
            note,
            problems or advice,
            TYPING_ADVICE,
        ]
        raise InvalidInputError(" ".join(filter(None, sentences)))


INGESTION_TASK = TaskDefinition(
    task_type="protocol_ingestion",
    name="Read a protocol",
    description="Proposes visits, forms, arms and criteria, each citing its page.",
    permission="manage_study_design",
    inputs=IngestionInputs,
    perform=_ingest_protocol,
    start_template="exchange/_check_start.html",
    result_template="exchange/_build_check.html",
)
