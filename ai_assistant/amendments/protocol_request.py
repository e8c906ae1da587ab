"""Compares an amended protocol with the protocol that was last applied to the design."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any
from uuid import UUID

from ai_assistant.amendments.change_summary import compare_with_summary, find_summary_text
from ai_assistant.amendments.cutover_plan import MAX_SECTIONS_LISTED
from ai_assistant.amendments.protocol_merge import merge_protocols
from ai_assistant.amendments.section_diff import find_changed_sections
from ai_assistant.task import RunContext
from ai_assistant.tasks.ingestion.llm.risk_flags import build_injection_flags
from ai_assistant.tasks.ingestion.task import IngestionInputs, propose_from_protocol
from changesets.models import ChangeSetStatus
from documents.reading.model import Reading
from metricis.design.formatting import format_list
from metricis.design.proposals import ProposalSet, RiskFlag


@dataclass
class ProtocolComparison:
    """`report` is stored as `ImpactReport.comparison`."""

    filename: str
    proposed: ProposalSet
    changed_sections: list[str] = field(default_factory=list)
    report: dict[str, Any] = field(default_factory=dict)


def _load_earlier_protocol(context: RunContext) -> tuple[str, Reading] | None:
    """Returns its name and its reading, with the schedule's own file if it had one."""
    runs = context.study.runs.filter(
        input_artifacts__has_key="protocol_document_id",
        task_type__in=["protocol_ingestion", "amendment_analysis"],
        output_changeset__status=ChangeSetStatus.APPLIED,
    ).order_by("-output_changeset__applied_at")
    applied = [
        inputs for inputs in runs.values_list("input_artifacts", flat=True) if inputs["protocol_document_id"]
    ]
    if not applied:
        return None
    document, reading = context.load_document(applied[0]["protocol_document_id"])
    for inputs in applied:
        # A later protocol may have left the schedule, or the prose, as an earlier file has it.
        _, other = context.load_document(inputs.get("soa_document_id") or inputs["protocol_document_id"])
        if not reading.schedules or (inputs is applied[0] and inputs.get("soa_document_id")):
            reading = replace(reading, schedules=other.schedules, problems=other.problems)
        if reading.schedules:
            break
    return str(document), reading


def compare_protocol(context: RunContext, document_id: UUID, summary_of_changes: str) -> ProtocolComparison:
    """Without an earlier protocol, the new one is matched with the design itself."""
    document, reading = context.load_document(document_id)
    earlier = _load_earlier_protocol(context)
    is_readable = reading.schedules or reading.facts.inclusion or reading.facts.exclusion
    if not earlier or not is_readable:
        proposed = propose_from_protocol(context, IngestionInputs(protocol_document_id=document_id))
        proposed.risk_flags.append(_build_text_flag("There is no earlier protocol to compare its text with."))
        unread = [flag.message for flag in proposed.risk_flags if flag.code == "not_compared"]
        return ProtocolComparison(document.filename, proposed, report={"not_compared": unread})
    earlier_name, earlier_reading = earlier
    context.report_progress("Comparing the two protocols")
    merge = merge_protocols(earlier_reading, reading, context.design, str(document.pk))
    merge.proposed.risk_flags += build_injection_flags(reading, str(document.pk))
    changed_sections = []
    if reading.facts.inclusion or reading.facts.exclusion or not earlier_reading.facts.inclusion:
        changed_sections = find_changed_sections(earlier_reading.sections, reading.sections)
    if changed_sections:
        sections = format_list(changed_sections, MAX_SECTIONS_LISTED)
        merge.proposed.risk_flags.append(
            _build_text_flag(f"Its text differs from that of {earlier_name} in {sections}.")
        )
    summary = summary_of_changes.strip() or find_summary_text(reading, earlier_reading)
    stated, unstated = compare_with_summary(summary, merge.differences, context.design, merge.names)
    report = {
        "earlier_protocol": earlier_name,
        "not_compared": merge.not_compared,
        "stated": [asdict(statement) for statement in stated],
        "unstated": unstated,
    }
    return ProtocolComparison(document.filename, merge.proposed, changed_sections, report)


def _build_text_flag(note: str) -> RiskFlag:
    message = f"Only the protocol's schedule, forms, arms and criteria are assessed. {note}"
    return RiskFlag(code="text_not_assessed", message=message)
