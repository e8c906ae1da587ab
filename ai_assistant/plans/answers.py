"""Builds the card that shows an answer, and applies the card's edits to its query."""

from collections.abc import Mapping
from typing import Any

from ai_assistant.plans.conversation import load_step_query
from ai_assistant.plans.models import Plan, Step, StepStatus
from ai_assistant.plans.services import get_visible_result
from ai_assistant.plans.tools.questions import QUESTION_TOOL
from metricis.cohorts.forms import remove_criterion
from metricis.cohorts.models import ConceptSet
from metricis.cohorts.query_schemas import GROUPING_LABELS, MEASURE_LABELS, CohortQuery
from metricis.core.errors import InvalidInputError
from metricis.studies.access import StudyAccess


def is_answered(step: Step) -> bool:
    return step.tool == QUESTION_TOOL and step.status == StepStatus.COMPLETED


def get_answered_step(plan: Plan, key: str) -> Step:
    for step in plan.steps.all():
        if step.key == key and is_answered(step):
            return step
    raise InvalidInputError("This plan has no such answer.")


def _list_group_rows(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """`bar` is the length of the row's bar: its statistic if there is one, or else its count."""
    values = result.get("group_values")
    return [
        {
            "label": label,
            "count": count,
            "value": values and values[label],
            "bar": (values[label] or 0) if values else count,
        }
        for label in result.get("group_order", [])
        for count in [result["groups"][label]]
    ]


def build_answer_context(access: StudyAccess, step: Step) -> dict[str, Any]:
    query, result = load_step_query(step), get_visible_result(access, step) or {}
    set_ids = query.definition.concept_set_ids
    names = dict(ConceptSet.objects.filter(pk__in=set_ids).values_list("pk", "name")) if set_ids else {}
    groups = _list_group_rows(result)
    return {
        "step": step,
        "result": result,
        "query": query,
        "criteria": [
            {"role": role, "labels": [rule.format_label(names) for rule in criterion.any_of]}
            for role, criterion in query.definition.iter_criteria()
        ],
        "groups": groups,
        "bar_maximum": max((row["bar"] for row in groups), default=0) or 1,
        "measures": MEASURE_LABELS,
        "measure_label": MEASURE_LABELS[query.measure],
        "group_label": GROUPING_LABELS.get(query.group_by or ""),
        "groupings": {
            name: label for name, label in GROUPING_LABELS.items() if name != "arm" or access.can_view_arms
        },
    }


def replace_definition(query: CohortQuery, definition: Mapping[str, Any]) -> dict[str, Any]:
    """`query` with `definition`, and without the interpretations, which were of the earlier definition."""
    return query.to_json() | {"definition": definition, "interpretations": [], "is_ambiguous": False}


def apply_card_action(query: CohortQuery, data: Mapping[str, Any]) -> dict[str, Any]:
    """The query after the card's `remove` or `interpretation` button, or its measure and breakdown form."""
    if "remove" in data:
        return replace_definition(query, remove_criterion(query.definition, data["remove"]))
    if "interpretation" in data:
        options = {str(index): one for index, one in enumerate(query.interpretations)}
        if data["interpretation"] not in options:
            raise InvalidInputError("This answer has no such interpretation.")
        return replace_definition(query, options[data["interpretation"]].definition.to_json())
    measure = data.get("measure", query.measure)
    denominator = query.denominator.to_json() if query.denominator and measure == "percentage" else None
    return query.to_json() | {
        "measure": measure,
        "group_by": data.get("group_by") or None,
        "denominator": denominator,
    }
