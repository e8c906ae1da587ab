"""The SUSAR agent: a finding for each adverse event that may be a SUSAR."""

from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any
from uuid import UUID

from ai_assistant.oversight.agents.base import (
    AgentAssessment,
    AgentResult,
    FindingDeadline,
    format_term,
    redact_identifiers,
    to_study_days,
)
from ai_assistant.oversight.models import SafetyReportKind
from ai_assistant.oversight.registry import SUSAR
from ai_assistant.oversight.rules.susar import (
    SUSAR_REQUIRED,
    SusarCase,
    SusarEvaluation,
    evaluate_susar_case,
    normalize_text,
)
from ai_assistant.oversight.safety_reports.cases import (
    AdverseEventValues,
    PreviousAssessment,
    build_deadline_detail,
    build_susar_case,
    load_event_rows,
    parse_optional_date,
    serialize_event,
)
from ai_assistant.oversight.safety_reports.tracking import synchronize_study_reports
from ai_assistant.oversight.study_settings import get_conduct_settings, get_safety_settings
from ai_assistant.task import TaskInputs
from metricis.participants.models import AdverseEvent, Exposure
from metricis.studies.models import Study

MISSING_AWARENESS_MESSAGE = (
    "The date on which the sponsor first knew of this event. The reporting clock runs from it."
)
SITE_QUERY_MESSAGE = "Query the site: which seriousness criterion applies, or is the event not serious?"


def _load_previous_assessments(study: Study) -> dict[str, PreviousAssessment]:
    """By event id."""
    findings = study.findings.filter(task_type=SUSAR.task_type).order_by("created_at")
    return {
        detail["event_id"]: PreviousAssessment(outcome or verdict, outcome == SUSAR_REQUIRED, basis, detail)
        for outcome, verdict, basis, detail in findings.values_list("outcome", "verdict", "basis", "detail")
    }


def assess_adverse_events(study: Study, inputs: TaskInputs) -> AgentAssessment:
    settings, previous = get_safety_settings(study), _load_previous_assessments(study)
    sent_reports = study.safety_reports.filter(kind=SafetyReportKind.INITIAL, sent_on__isnull=False)
    reported = set(sent_reports.values_list("event_id", flat=True))
    events = AdverseEvent.objects.filter(study=study).order_by("participant__identifier", "start", "pk")
    results, rows, episodes = [], [], defaultdict(list)
    for row in load_event_rows(events).iterator():
        case = build_susar_case(row, row["id"] in reported)
        episodes[row["participant_id"], case.term.casefold()].append((row["id"], row["start"], row["end"]))
        if judgement := evaluate_susar_case(case, settings):
            results.append(_build_result(row, case, judgement, previous.get(str(row["id"]))))
            rows.append(row)
    if rows and get_conduct_settings(study).send_participant_data:
        doses = defaultdict(list)
        for dose in Exposure.objects.filter(study=study).order_by("start").values():
            doses[dose["participant_id"]].append(dose)
        for result, row in zip(results, rows, strict=True):
            same_term_episodes = episodes[row["participant_id"], build_susar_case(row).term.casefold()]
            result.question = _build_llm_payload(
                row, result, doses[row["participant_id"]], same_term_episodes
            )
    # Sorted so that, among undated cases raised together, the inbox lists the shorter reporting period first.
    results.sort(key=lambda result: result.detail["days"])
    return AgentAssessment(results, on_finish=lambda: synchronize_study_reports(study))


def _build_result(
    row: AdverseEventValues, case: SusarCase, judgement: SusarEvaluation, previous: PreviousAssessment | None
) -> AgentResult:
    holds, is_susar = [test.holds for test in judgement.tests], judgement.verdict == SUSAR_REQUIRED
    detail = {
        "event_id": str(row["id"]),
        "event": serialize_event(row),
        "tests": [asdict(test) for test in judgement.tests],
        **build_deadline_detail(case, judgement, previous),
    }
    # A dismissed case is raised again if its causality or seriousness changes after the decision.
    facts = [
        normalize_text(case.term),
        case.met,
        case.severity_rank,
        case.flagged,
        normalize_text(case.causality),
        [condition_holds is False for condition_holds in holds],
    ]
    result = AgentResult(
        row["id"],
        format_term(case.term),
        judgement.verdict,
        [test.why for test in judgement.tests],
        # The dates matter to a decision only if there is something to report.
        basis=[*facts, [case.aware_on, case.worsened_on] if is_susar else None],
        missing=[MISSING_AWARENESS_MESSAGE] * (is_susar and case.aware_on is None)
        + [SITE_QUERY_MESSAGE] * bool(case.flagged and case.denies_every_criterion),
        detail=detail,
        participant_id=row["participant_id"],
        # The model may dispute the reported causality, but not seriousness or expectedness.
        escalation_verdicts=(SUSAR_REQUIRED,) if False not in holds[:2] else (),
        # Once the initial report is sent, the follow-ups have the regulatory deadlines.
        deadline=None
        if case.reported
        else FindingDeadline(SUSAR_REQUIRED, parse_optional_date(detail["report_due_on"])),
        is_missing_data=is_susar and None in holds,
    )
    # Supplying the missing dates of a confirmed case sets its reports' deadlines, and needs no new decision.
    undated = replace(result, basis=[*facts, [None, None]])
    is_confirmed = previous and previous.is_confirmed and previous.basis_hash == undated.basis_hash
    return undated if is_confirmed else result


def _build_llm_payload(
    row: AdverseEventValues, result: AgentResult, doses: list[Any], episodes: list[tuple[UUID, str, str]]
) -> AdverseEventValues:
    anchor, identifier = row["participant__anchor_date"], row["participant__identifier"]

    def to_day_range(start: str, end: str) -> AdverseEventValues:
        return {"start_day": to_study_days(start, anchor), "end_day": to_study_days(end, anchor)}

    free_text = {
        name: redact_identifiers(row[name], identifier) for name in ("causality", "outcome", "action_taken")
    }
    return {
        "event": {
            "term": row["coded_term"] or redact_identifiers(row["term"], identifier),
            "grade": build_susar_case(row).grade,
            "overdose": row["overdose"],
            "seriousness_criteria": build_susar_case(row).met,
            **to_day_range(row["start"], row["end"]),
            **free_text,
        },
        "rules": {test["name"]: test["holds"] for test in result.detail["tests"]},
        "doses": [
            {"dose": dose["dose"], "unit": dose["unit"], "frequency": dose["frequency"]}
            | to_day_range(dose["start"], dose["end"])
            for dose in doses
        ],
        "other_episodes": [to_day_range(start, end) for key, start, end in episodes if key != row["id"]],
    }
