"""From a reading to proposals. Plain Python: no database and no model."""

import re
from collections import Counter
from collections.abc import Sequence

from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.facts import build_fact_flags, propose_facts
from ai_assistant.tasks.ingestion.forms.build import FormBuilder, is_log_event
from ai_assistant.tasks.ingestion.forms.drugs import find_study_drugs
from ai_assistant.tasks.ingestion.forms.plan import UnitLibraryEntry
from ai_assistant.tasks.ingestion.objectives import propose_objectives
from ai_assistant.tasks.ingestion.schedules import ScheduleProposer
from ai_assistant.tasks.ingestion.study_info import complete_study_info
from documents.reading.facts.passages import ProtocolText
from documents.reading.model import Reading, ScheduleActivity, ScheduleMark, ScheduleVisit
from documents.reading.tables.locations import format_page_list
from metricis.design.artifacts.schedule import Arm
from metricis.design.oids import OidGenerator
from metricis.design.proposals import Proposal, ProposalSet, RiskFlag, SourceCitation

# Lists of abbreviations, and notes of a few words ("X = done at this visit"), only explain the print.
GLOSSARY = re.compile(r"(?i)abbreviation|[^=]{1,40}=[^=]+=[^=]+=")
BRIEF_NOTE = 4
SUMMARY_NOUNS = {
    "study_event_def": ("visit", "visits"),
    "form_def": ("form", "forms"),
    "rule": ("edit check", "edit checks"),
    "arm": ("arm", "arms"),
    "eligibility_criterion": ("eligibility criterion", "eligibility criteria"),
    "objective": ("objective", "objectives"),
    "endpoint": ("endpoint", "endpoints"),
}


def propose_design(
    reading: Reading,
    *,
    document_id: str | None = None,
    schedule_document_id: str | None = None,
    unit_library: Sequence[UnitLibraryEntry] = (),
) -> ProposalSet:
    """`schedule_document_id` is cited for the schedules when they came from a file of their own.

    The entries of `unit_library` are matched before the shipped library's, the earlier ones first.
    """
    oids, schedule_document_id = OidGenerator(), schedule_document_id or document_id
    protocol = ProtocolText(reading)
    drugs = find_study_drugs(reading, protocol)
    facts = list(propose_facts(reading.facts, oids, document_id))
    facts = complete_study_info(facts, reading, protocol, drugs, document_id)
    arms = [proposal.artifact for proposal in facts if isinstance(proposal.artifact, Arm)]
    schedule_proposer = ScheduleProposer(oids, arms, schedule_document_id)
    visit_proposals = schedule_proposer.propose_visits(reading.schedules)
    builder = FormBuilder(reading, protocol, facts, drugs, oids, document_id, schedule_document_id)
    build = builder.build_proposals(visit_proposals, schedule_proposer.marked_visits, unit_library)
    visits = [marked.visit for marked in schedule_proposer.marked_visits]
    proposals = [
        *build.proposals,
        *facts,
        *propose_objectives(protocol, build.forms, visits, oids, document_id),
    ]
    flags = [
        RiskFlag(
            code="unread",
            message=problem.message,
            severity=problem.severity,
            source=SourceCitation(document_id=schedule_document_id, page=problem.page)
            if problem.page
            else None,
        )
        for problem in reading.problems
    ]
    if any(page.scanned for page in reading.pages if any(page.number in s.pages for s in reading.schedules)):
        message = (
            "The schedule was read from scanned pages. Compare the grid with the page before you apply it."
        )
        flags.append(RiskFlag(code="scanned", message=message))
    flags += build_fact_flags(reading) + _flag_general_notes(reading, schedule_document_id) + build.flags
    return ProposalSet(proposals, _build_summary(reading, proposals), flags)


def _flag_general_notes(reading: Reading, document_id: str | None) -> list[RiskFlag]:
    """Notes that belong to no one visit or activity, such as those on a title or a header row's label."""
    flags: dict[str, RiskFlag] = {}
    for schedule in reading.schedules:
        marks = [mark for activity in schedule.activities for mark in activity.marks]
        owners: list[ScheduleVisit | ScheduleActivity | ScheduleMark] = [
            *schedule.visits,
            *schedule.activities,
            *marks,
        ]
        shown = {note.text for owner in owners for note in owner.notes}
        for note in schedule.notes:
            if (
                note.text not in shown
                and len(note.text.split()) > BRIEF_NOTE
                and not GLOSSARY.match(note.text)
            ):
                message, source = (
                    f"A note on the schedule: {note.text}",
                    citations.build_source(note.place, document_id),
                )
                flags.setdefault(
                    note.text, RiskFlag(code="note", message=message[:20_000], severity="info", source=source)
                )
    return list(flags.values())


def _build_summary(reading: Reading, proposals: list[Proposal]) -> str:
    counts = Counter(p.artifact.artifact_type for p in proposals if not is_log_event(p))
    found = [f"{n} {nouns[n != 1]}" for kind, nouns in SUMMARY_NOUNS.items() if (n := counts[kind])]
    visit_pages = {visit.place.page for schedule in reading.schedules for visit in schedule.visits}
    pages = (
        sorted({page for schedule in reading.schedules for page in schedule.pages})
        if any(visit_pages)
        else []
    )
    page_hint = f" The schedule is on {format_page_list(pages)}." if pages else ""
    return f"Read {', '.join(found) or 'nothing'}.{page_hint}"
