"""The tool that answers a question about participants."""

from typing import Any

from ai_assistant.plans.models import ToolRisk
from ai_assistant.plans.tools.base import PlanningScope, PlanTool, ToolResult
from metricis.cohorts.engine import format_cautions
from metricis.cohorts.queries import answer_query, check_query
from metricis.cohorts.query_schemas import GROUPING_LABELS, MEASURE_LABELS, CohortQuery
from metricis.cohorts.services import PERMISSION
from metricis.design.formatting import format_count
from metricis.studies.access import StudyAccess

QUESTION_TOOL = "answer_question"


def _explain_query(scope: PlanningScope, query: CohortQuery) -> list[str]:
    check_query(scope.access, query, scope.domains)
    breakdown = f" by {GROUPING_LABELS[query.group_by].lower()}" if query.group_by else ""
    lines = query.definition.format_lines(scope.names)
    if query.denominator:
        lines += [f"As a percentage of: {'; '.join(query.denominator.format_lines(scope.names))}"]
    return [f"{MEASURE_LABELS[query.measure]} of participants{breakdown}", *lines]


def _format_summary(query: CohortQuery, answer: dict[str, Any]) -> str:
    if "count" not in answer:
        counts = "; ".join(f"{one['label']}: {one['participants']:,}" for one in answer["interpretations"])
        return f"The answer depends on what you mean. {counts}."
    participants = format_count(answer["count"], "participant")
    if "value" not in answer:
        return f"{participants} of {answer['total']:,}."
    if answer["value"] is None:
        return f"{participants}, which is too few with a known value for this statistic."
    if query.measure == "percentage":
        return f"{answer['value']:g}%: {participants} of {answer['denominator']:,}."
    return f"{MEASURE_LABELS[query.measure]} {answer['value']:g} years, among {participants}."


def _answer_question(access: StudyAccess, query: CohortQuery) -> ToolResult:
    answer = answer_query(access, query)
    return ToolResult(
        _format_summary(query, answer), {}, answer, format_cautions(answer.get("attrition", []))
    )


tools = [
    PlanTool(
        QUESTION_TOOL,
        "Answers a question about participants with a count, list, breakdown or statistic. It saves nothing.",
        CohortQuery,
        PERMISSION,
        ToolRisk.READ_ONLY,
        _explain_query,
        _answer_question,
        reads_participants=True,
    )
]
