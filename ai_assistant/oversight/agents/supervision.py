"""The trial supervision agent: a finding for each conduct indicator out of limits.

It uses no arm-specific data.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.utils import timezone

from ai_assistant.oversight.agents.base import AgentAssessment, AgentResult
from ai_assistant.oversight.agents.sites import serialize_site_rates
from ai_assistant.oversight.registry import ON_TRACK, REVIEW_REQUIRED
from ai_assistant.oversight.rules import conduct
from ai_assistant.oversight.rules.conduct import (
    INDICATORS,
    ConductIndicator,
    EnrolmentProgress,
    ParticipantConduct,
)
from ai_assistant.oversight.rules.settings_schemas import ConductSettings
from ai_assistant.oversight.rules.statistics import Proportion
from ai_assistant.oversight.study_settings import get_conduct_settings
from ai_assistant.task import TaskInputs
from metricis.participants.bulk import iter_raw_rows
from metricis.participants.impact.schedule import get_visit_schedule
from metricis.participants.impact_loader import load_participant_states
from metricis.participants.models import AdverseEvent, ParticipantStatus, Visit
from metricis.participants.timeline import AttendedVisit, build_timeline
from metricis.participants.version_history import VersionHistory, get_site_today
from metricis.studies.models import Study


def _iter_participant_conduct(study: Study, version_history: VersionHistory) -> Iterator[ParticipantConduct]:
    arm_specific_oids, today = (
        version_history.arm_specific,
        {site.code: get_site_today(site) for site in study.sites.all()},
    )
    schedules = {
        number: get_visit_schedule(design) for number, design in version_history.get_designs().items()
    }
    numbers = dict(iter_raw_rows(study.versions.all(), "id", "number")) | {
        None: version_history.get_version_number(None)
    }
    attended = defaultdict(list)
    visits = Visit.objects.filter(study=study).exclude(event_oid__in=["", *arm_specific_oids])
    for name, oid, start, day, version in iter_raw_rows(
        visits, "participant__identifier", "event_oid", "start", "start_date", "version_id"
    ):
        attended[name].append(AttendedVisit(0, oid, "", start, day, numbers[version]))
    with_event = set(
        AdverseEvent.objects.filter(study=study).values_list("participant", flat=True).distinct()
    )
    facts = {key: rest for key, *rest in study.participants.values_list("pk", "status", "excused_visits")}
    for person in load_participant_states(version_history, study.participants.all()):
        status, excused = facts.get(person.id, (ParticipantStatus.SCREENING, ()))
        if status == ParticipantStatus.SCREEN_FAILED or person.site not in today:
            continue
        if not (person.has_started(today[person.site]) or status == ParticipantStatus.COMPLETED):
            continue
        done = attended[person.identifier]
        rows = build_timeline(
            schedules,
            person.to_blinded(arm_specific_oids),
            done,
            today[person.site],
            set(excused),
            arm_specific_oids,
        )
        missed = sum(row.status == "missed" for row in rows)
        attended_count = len(
            {(row.event_oid, row.window) for row in rows if row.attended and row.window and row.window.closes}
        )
        window_results = [row.in_window for row in rows if row.in_window is not None]
        yield ParticipantConduct(
            person.site,
            person.anchor,
            status == ParticipantStatus.WITHDRAWN,
            person.id in with_event,
            Proportion(missed, missed + attended_count),
            Proportion(window_results.count(False), len(window_results)),
        )


def assess_trial_conduct(study: Study, inputs: TaskInputs) -> AgentAssessment:
    settings, version_history = get_conduct_settings(study), VersionHistory(study)
    conduct_records = list(_iter_participant_conduct(study, version_history))
    enrolment = conduct.compute_enrolment_progress(conduct_records, settings, timezone.localdate())
    indicators = conduct.compute_indicators(conduct_records, settings)
    gaps = []
    if not conduct_records:
        gaps.append("No participant has started. Enrol some, or import them.")
    if study.participants.filter(status=ParticipantStatus.ENDED).exists():
        gaps.append("Some participants ended for an unknown reason, so dropout may be higher. Load DS.")
    if enrolment.expected is None:
        gaps.append("There is no enrolment plan. Set one in the oversight settings.")
    if not version_history.start:
        gaps.append("No design is published, so no visit can be judged.")
    elif conduct_records and not Visit.objects.filter(study=study).exclude(event_oid="").exists():
        gaps.append("No visit of the design is on record. Check that the visits are loaded.")
    results = [
        *_iter_enrolment_results(enrolment, settings),
        *(r for indicator in indicators for r in _iter_indicator_results(indicator)),
    ]
    overall = AgentResult(
        "overall",
        "The trial's conduct as a whole",
        REVIEW_REQUIRED if gaps else ON_TRACK,
        [f"{len(conduct_records):,} participants who have started were checked."],
        basis=gaps,
        weight=len(conduct_records),
        missing=gaps,
        question=_build_llm_payload(enrolment, indicators),
        escalation_verdicts=(REVIEW_REQUIRED,),
        quiet=bool(results),
        is_missing_data=bool(gaps),
    )
    return AgentAssessment([*results, overall], _build_report(enrolment, indicators, settings, gaps))


def _iter_enrolment_results(enrolment: EnrolmentProgress, settings: ConductSettings) -> Iterator[AgentResult]:
    if enrolment.behind and enrolment.expected:
        reason = f"{enrolment.started:,} have started, where the plan expects {enrolment.expected:,} by now."
        shortfall = enrolment.expected - enrolment.started
        yield AgentResult("behind", "Enrolment is behind plan", REVIEW_REQUIRED, [reason], weight=shortfall)
    if enrolment.over_target and settings.enrolment_target:
        reason = f"{enrolment.started:,} have started, and the target is {settings.enrolment_target:,}."
        excess = enrolment.started - settings.enrolment_target
        yield AgentResult("over", "Enrolment is past its target", REVIEW_REQUIRED, [reason], weight=excess)


def _iter_indicator_results(indicator: ConductIndicator) -> Iterator[AgentResult]:
    name, meaning = INDICATORS[indicator.key]
    if indicator.over_limit:
        reason = f"{meaning}: {indicator.overall}. The study's limit is {indicator.limit:.0%}."
        title = f"{name}: above the study's limit"
        yield AgentResult(indicator.key, title, REVIEW_REQUIRED, [reason], weight=indicator.overall.hits)
    for rate in (rate for rate in indicator.sites if rate.level):
        yield AgentResult(
            [indicator.key, rate.site],
            f"{name}: {rate.direction} at site {rate.site}",
            REVIEW_REQUIRED,
            [f"{meaning}: {rate.evidence}"],
            basis=[rate.level, rate.direction],
            weight=rate.share.total,
            detail={"site": rate.site, "level": rate.level},
        )


def _build_llm_payload(enrolment: EnrolmentProgress, indicators: list[ConductIndicator]) -> dict[str, Any]:
    """Counts only, with sites numbered instead of named."""
    codes = sorted({rate.site for indicator in indicators for rate in indicator.sites})
    number = {code: n for n, code in enumerate(codes, 1)}
    return {
        "enrolment": {"started": enrolment.started, "expected_by_now": enrolment.expected},
        "indicators": [
            {
                "meaning": INDICATORS[indicator.key][1],
                "overall": indicator.overall._asdict(),
                "limit": indicator.limit,
                "sites": [
                    {"site": number[r.site], **r.share._asdict(), "flag": r.level} for r in indicator.sites
                ],
            }
            for indicator in indicators
        ],
    }


def _build_report(
    enrolment: EnrolmentProgress,
    indicators: list[ConductIndicator],
    settings: ConductSettings,
    gaps: list[str],
) -> dict[str, Any]:
    plan = {
        "target": settings.enrolment_target,
        "start": settings.enrolment_start,
        "end": settings.enrolment_end,
    }
    return {
        "as_of": timezone.localdate(),
        "enrolment": vars(enrolment) | plan,
        "indicators": [
            {
                "key": indicator.key,
                "name": INDICATORS[indicator.key][0],
                "meaning": INDICATORS[indicator.key][1],
                "overall": indicator.overall,
                "limit": indicator.limit,
                "over_limit": indicator.over_limit,
                "rows": serialize_site_rates(indicator.sites),
            }
            for indicator in indicators
        ],
        "gaps": gaps,
    }
