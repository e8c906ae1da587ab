"""Answers a `CohortQuery`: a count, a list, a breakdown or a statistic. Nothing is written."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from uuid import UUID

from metricis.cohorts.engine import compute_attrition, to_hex
from metricis.cohorts.exports import list_member_rows
from metricis.cohorts.profiles import VALUE_LABELS
from metricis.cohorts.query_schemas import CohortQuery
from metricis.cohorts.rules import Key, RuleEvaluator
from metricis.cohorts.schemas import DOMAINS, CohortDefinition, CohortRule, format_term
from metricis.cohorts.services import BLINDED, PERMISSION, check_definition, get_concept_set_domains
from metricis.cohorts.visits import query_attended_visits
from metricis.cohorts.vocabulary import list_known_values
from metricis.core.errors import PermissionDeniedError
from metricis.participants.bulk import iter_raw_rows
from metricis.participants.models import ParticipantStatus
from metricis.studies.access import StudyAccess

MAX_PARTICIPANTS_LISTED = 100
MAX_GROUPS = 200
AGE_GROUP_YEARS = 10
NOT_RECORDED = "Not recorded"
LISTED_COLUMNS = ("id", "participant_id", "site", "status", "age", "sex")
STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "mean_age": statistics.fmean,
    "median_age": statistics.median,
    "min_age": min,
    "max_age": max,
    "sd_age": statistics.stdev,
}
RECORD_GROUPINGS = {
    **{column: ("adverse_event", column) for column in ("severity", "causality", "outcome", "body_system")},
    **{domain: (domain, "coded_term") for domain in DOMAINS},
}


def check_query(access: StudyAccess, query: CohortQuery, domains: Mapping[UUID, str]) -> None:
    access.require(PERMISSION)
    if query.group_by == "arm" and not access.can_view_arms:
        raise PermissionDeniedError(BLINDED)
    for definition in query.definitions:
        check_definition(access, definition, domains)


def _format_group_label(grouping: str, value: Any) -> str:
    if value is None or value == "":
        return "Uncoded" if grouping in (*DOMAINS, "body_system") else NOT_RECORDED
    if grouping == "age":
        low = int(value // AGE_GROUP_YEARS * AGE_GROUP_YEARS)
        return f"{low} to {low + AGE_GROUP_YEARS - 1}"
    if grouping in RECORD_GROUPINGS:
        return format_term(value.upper())
    return VALUE_LABELS.get(grouping, {}).get(value, value)


def _iter_group_values(
    evaluator: RuleEvaluator, query: CohortQuery, grouping: str
) -> Iterable[tuple[Key, Any]]:
    """Rows are grouped only if they meet the definition's own rules on their domain."""
    if grouping == "visit":
        visits = query_attended_visits(evaluator.study, list_known_values(evaluator.study, "visit"))
        return iter_raw_rows(visits, "participant_id", "name")
    if grouping not in RECORD_GROUPINGS:
        return evaluator.iter_trait_values(grouping)
    domain, column = RECORD_GROUPINGS[grouping]
    required = [c for role, c in query.definition.iter_criteria() if role != "exclusion"]
    rules = [rule for criterion in required for rule in criterion.any_of if rule.kind == domain]
    return (
        (key, value)
        for rule in rules or [CohortRule.model_validate({"kind": domain})]
        for key, value, is_in_period in evaluator.iter_matching_rows(rule, column)
        if is_in_period
    )


def _group_keys(
    evaluator: RuleEvaluator, query: CohortQuery, grouping: str, keys: set[Key]
) -> dict[str, set[Key]]:
    by_value: dict[Any, set[Key]] = defaultdict(set)
    for key, value in _iter_group_values(evaluator, query, grouping):
        if key in keys:
            by_value[value].add(key)
    groups: dict[str, set[Key]] = defaultdict(set)
    is_ordinal = grouping in ("age", "site")
    for value in sorted(by_value, key=lambda value: (value is None, value or 0)) if is_ordinal else by_value:
        groups[_format_group_label(grouping, value)] |= by_value[value]
    return dict(groups if is_ordinal else sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def _compute_value(
    measure: str, keys: set[Key], ages: Mapping[Key, float | None], base: set[Key]
) -> float | None:
    """The statistic of `keys`, or None if too few values are known. A percentage is of `base`."""
    if measure == "percentage":
        return round(100 * len(keys) / len(base), 1) if base else None
    known = [age for key in keys if (age := ages[key]) is not None]
    return round(STATISTICS[measure](known), 2) if len(known) > (measure == "sd_age") else None


def answer_query(access: StudyAccess, query: CohortQuery) -> dict[str, Any]:
    """The result has no `count` if `query.is_ambiguous` and its interpretations select different people."""
    check_query(access, query, get_concept_set_domains(access.study))
    grouping, measure = query.group_by, query.measure
    traits = {"status", *["age"] * (measure in STATISTICS), *filter(None, [grouping])} - set(RECORD_GROUPINGS)
    evaluator = RuleEvaluator(access.study, query.definitions, traits)
    result: dict[str, Any] = {"total": len(evaluator.keys)}
    members = evaluator.find_members(query.definition)
    alternatives = [evaluator.find_members(one.definition) for one in query.interpretations]
    if any(keys != members for keys in alternatives):
        result["interpretations"] = [
            {"label": one.label, "participants": len(keys)}
            for one, keys in zip(query.interpretations, alternatives, strict=True)
        ]
        if query.is_ambiguous:
            return result
    base = evaluator.find_members(query.denominator or CohortDefinition())
    members &= base
    statuses = evaluator.iter_trait_values("status")
    counted = base if measure == "percentage" else members
    result |= {
        "count": len(members),
        "screen_failures": sum(
            s == ParticipantStatus.SCREEN_FAILED and key in counted for key, s in statuses
        ),
        "attrition": compute_attrition(evaluator, query.definition)[1],
    }
    ages = dict(evaluator.iter_trait_values("age")) if measure in STATISTICS else {}
    has_value = measure in (*STATISTICS, "percentage")
    if has_value:
        result["value"] = _compute_value(measure, members, ages, base)
    if measure == "percentage":
        result["denominator"] = len(base)
    if measure == "list":
        listed = [to_hex(key) for key in evaluator.keys if key in members][:MAX_PARTICIPANTS_LISTED]
        result["participants"] = [
            {name: str(row[name]) if name == "id" else row[name] for name in LISTED_COLUMNS}
            for row in list_member_rows(access, listed)
        ]
    if grouping:
        all_groups = _group_keys(evaluator, query, grouping, members)
        groups = dict(list(all_groups.items())[:MAX_GROUPS])
        is_partition = grouping not in (*RECORD_GROUPINGS, "visit")
        bases = (
            _group_keys(evaluator, query, grouping, base) if is_partition and measure == "percentage" else {}
        )
        # `group_order` is needed because PostgreSQL does not keep the order of a JSON object's members.
        result |= {
            "groups": {label: len(keys) for label, keys in groups.items()},
            "group_order": list(groups),
            "group_count": len(all_groups),
            "groups_overlap": not is_partition,
        }
        if has_value:
            result["group_values"] = {
                label: _compute_value(measure, keys, ages, bases.get(label, base))
                for label, keys in groups.items()
            }
    return result
