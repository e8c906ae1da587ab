"""The DSMB agent: a finding for each safety signal and each stopping rule met, and the blinded and unblinded
reports.
"""

from collections.abc import Iterator
from typing import Any

from ai_assistant.oversight.agents.base import AgentAssessment, AgentResult, FindingDeadline, format_term
from ai_assistant.oversight.agents.exposure import load_safety_data
from ai_assistant.oversight.agents.sites import serialize_site_rates
from ai_assistant.oversight.registry import FLAG_FOR_REVIEW, NO_SIGNAL, SIGNAL, STOPPING_RULE_MET
from ai_assistant.oversight.rules.settings_schemas import SafetySettings
from ai_assistant.oversight.rules.signals import (
    ALL_EXPOSED,
    SafetyAnalysis,
    StoppingBoundary,
    TermIncidence,
    analyze_safety_signals,
)
from ai_assistant.oversight.rules.statistics import format_p_value
from ai_assistant.oversight.rules.susar import normalize_text
from ai_assistant.oversight.study_settings import get_conduct_settings, get_safety_settings
from ai_assistant.task import TaskInputs
from metricis.studies.models import Study

MAX_LLM_ROWS = 60


def assess_safety_signals(study: Study, inputs: TaskInputs) -> AgentAssessment:
    settings = get_safety_settings(study)
    data = load_safety_data(study, settings)
    analysis = analyze_safety_signals(data.participants, data.events, settings)
    analysis.gaps += data.gaps
    results = [
        *map(_build_stopping_rule_result, (b for b in analysis.boundaries if b.met)),
        *_iter_term_results(analysis),
        *_iter_site_results(analysis),
    ]
    overall = AgentResult(
        "overall",
        "The safety data as a whole",
        FLAG_FOR_REVIEW if analysis.gaps else NO_SIGNAL,
        [f"Analysed: {analysis.events:,} treatment-emergent events in {analysis.exposed:,} participants."],
        basis=[gap.partition(":")[0] for gap in analysis.gaps],
        weight=analysis.events,
        missing=analysis.gaps,
        question=_build_llm_payload(
            analysis, include_terms=get_conduct_settings(study).send_participant_data
        ),
        escalation_verdicts=(FLAG_FOR_REVIEW,),
        quiet=bool(results),
        is_missing_data=bool(analysis.gaps),
    )
    return AgentAssessment([*results, overall], _build_report(analysis, settings))


def _serialize_term_row(row: TermIncidence) -> dict[str, Any]:
    contrasts = [vars(contrast) | {"difference": contrast.difference} for contrast in row.contrasts]
    return {
        "term": format_term(row.term),
        "overall": row.overall,
        "total": row.total,
        "by_arm": list(row.by_arm.values()),
        "contrasts": contrasts,
        "signal": any(contrast.signal for contrast in row.contrasts),
    }


def _serialize_boundary(boundary: StoppingBoundary) -> dict[str, Any]:
    rule = boundary.rule
    facts = {"arm": boundary.arm, "share": boundary.share, "chance": boundary.chance, "met": boundary.met}
    return {"subject": rule.subject, "rate": rule.rate, "probability": rule.probability, **facts}


def _build_stopping_rule_result(boundary: StoppingBoundary) -> AgentResult:
    rule = boundary.rule
    return AgentResult(
        ["stop", rule.model_dump(), boundary.arm],
        f"{rule.subject}: {boundary.arm}",
        STOPPING_RULE_MET,
        [
            f"{boundary.share} in {boundary.arm}. The probability that the true rate is above "
            f"{rule.rate:.1%} is {boundary.chance:.3f}, and the rule's limit is {rule.probability:g}."
        ],
        basis=boundary.share.hits,
        detail={"boundary": _serialize_boundary(boundary)},
        deadline=FindingDeadline(STOPPING_RULE_MET, None),
    )


def _iter_term_results(analysis: SafetyAnalysis) -> Iterator[AgentResult]:
    for row in analysis.rows:
        if signals := [contrast for contrast in row.contrasts if contrast.signal]:
            yield AgentResult(
                ["term", row.overall, normalize_text(row.term)],
                format_term(row.term),
                SIGNAL,
                [
                    f"{c.share} on {c.arm}, against {c.other} on {c.against}: a difference of "
                    f"{c.difference * 100:.1f} points (95% interval {c.interval[0] * 100:.1f} to "
                    f"{c.interval[1] * 100:.1f}), p {format_p_value(c.p)}, q {format_p_value(c.q or 0)}."
                    for c in signals
                ],
                basis=[contrast.arm for contrast in signals],
                weight=row.total.hits,
                detail={"row": _serialize_term_row(row)},
            )


def _iter_site_results(analysis: SafetyAnalysis) -> Iterator[AgentResult]:
    for name, rates in analysis.sites.items():
        for rate in (rate for rate in rates if rate.level):
            yield AgentResult(
                ["site", name, rate.site],
                f"{name}: {'over' if rate.direction == 'high' else 'under'}-reporting at site {rate.site}",
                SIGNAL if rate.level == "red" else FLAG_FOR_REVIEW,
                [rate.evidence],
                basis=[rate.level, rate.direction],
                weight=rate.share.total,
            )
    for cluster in analysis.clusters:
        yield AgentResult(
            ["cluster", normalize_text(cluster.term), cluster.site],
            f"{format_term(cluster.term)}: a cluster at site {cluster.site}",
            SIGNAL,
            [
                f"{cluster.share} at site {cluster.site}, against {cluster.others} at the other sites "
                f"(corrected p {format_p_value(cluster.corrected_p)})."
            ],
            weight=cluster.share.hits,
        )


def _get_min_p_value(row: TermIncidence) -> float:
    return min((contrast.p for contrast in row.contrasts if contrast.difference > 0), default=1.0)


def _build_llm_payload(analysis: SafetyAnalysis, include_terms: bool) -> dict[str, Any]:
    """Counts only. Terms are named only with `include_terms` (the study's opt-in); arms are never named."""
    rows = sorted(analysis.rows, key=lambda row: (not row.overall, _get_min_p_value(row)))[:MAX_LLM_ROWS]
    return {
        "arms": [
            {"exposed": size, "is_control": arm == analysis.control} for arm, size in analysis.arms.items()
        ],
        "terms": [
            {
                "term": row.term if row.overall or (include_terms and row.coded) else f"Term {number}",
                "participants_by_arm": [share.hits for share in row.by_arm.values()],
                "participants": row.total.hits,
                "p": round(_get_min_p_value(row), 4),
                "is_signal": any(contrast.signal for contrast in row.contrasts),
            }
            for number, row in enumerate(rows, 1)
        ],
        "stopping_rules_met": sum(bool(boundary.met) for boundary in analysis.boundaries),
    }


def _build_report(analysis: SafetyAnalysis, settings: SafetySettings) -> dict[str, Any]:
    """The blinded report is built from pooled counts alone, so not even its order depends on an arm."""
    boundaries = [_serialize_boundary(boundary) for boundary in analysis.boundaries]
    common = {
        "exposed": analysis.exposed,
        "events": analysis.events,
        "pre_dose_events": analysis.pre_dose_event_count,
        "gaps": analysis.gaps,
        "sites": [
            {"name": name, "rows": serialize_site_rates(rates)} for name, rates in analysis.sites.items()
        ],
        "clusters": [vars(cluster) | {"term": format_term(cluster.term)} for cluster in analysis.clusters],
    }
    blinded = {
        "rows": [
            {"term": format_term(r.term), "overall": r.overall, "total": r.total} for r in analysis.rows
        ],
        "boundaries": [boundary for boundary in boundaries if boundary["arm"] == ALL_EXPOSED],
    }
    unblinded = {
        "arms": [{"name": arm, "exposed": size} for arm, size in analysis.arms.items()],
        "control": analysis.control,
        "group_by": settings.group_by,
        "false_discovery_rate": settings.false_discovery_rate,
        "rows": [
            _serialize_term_row(row)
            for row in sorted(analysis.rows, key=lambda r: (not r.overall, r.overall or _get_min_p_value(r)))
        ],
        "boundaries": boundaries,
    }
    return {"blinded": common | blinded, "unblinded": common | unblinded}
