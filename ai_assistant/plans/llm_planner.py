"""The LLM planner. Claude receives the tools' schemas and the study's coded terms, and no participant-level
data.
"""

import json
from typing import Any

from ai_assistant.llm.reply import LLMOutput, LLMReply
from ai_assistant.llm.service import LLMCaller, query_model
from ai_assistant.models import AgentRun
from ai_assistant.plans.graph import ToolCall
from ai_assistant.plans.tools import list_permitted_tools
from ai_assistant.plans.tools.base import PlanTool
from changesets.models import CLOSED_STATUSES
from metricis.cohorts.models import list_cohorts, list_concept_sets
from metricis.cohorts.schemas import DOMAINS, RECORD_COLUMNS
from metricis.cohorts.services import get_outdated_reason
from metricis.cohorts.vocabulary import get_vocabulary, list_known_values
from metricis.core.errors import InvalidInputError
from metricis.studies.access import StudyAccess

MAX_RECORDS_SENT = 50
MAX_TERMS_SENT = 1500


class PlannedStep(LLMOutput):
    """The parameters are JSON text: all the tools' schemas together are more than the API can enforce."""

    key: str
    tool: str
    parameters: str


class PlannedWork(LLMOutput):
    steps: list[PlannedStep]
    notes: list[str]
    question: str


def describe_tool(tool: PlanTool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters.model_json_schema(),
        "permission": tool.permission,
        "risk": tool.risk.value,
        "rollback": tool.rollback_description,
        "gives": tool.gives,
    }


def _list_coded_terms(access: StudyAccess, domain: str) -> dict[str, list[str]]:
    """Verbatim text is left out, as it is free text about a participant."""
    terms = get_vocabulary(access.study, domain).terms.values()
    coded = sorted((t for t in terms if t.level not in ("verbatim", "lowest_term")), key=lambda t: -t.rows)
    levels: dict[str, list[str]] = {}
    for term in coded[:MAX_TERMS_SENT]:
        levels.setdefault(term.level, []).append(term.term)
    return levels


def _describe_study(access: StudyAccess) -> dict[str, Any]:
    study, traits = (
        access.study,
        ["site", "sex", "status", "race", "ethnicity", "country", "end_reason", "visit", "missed_visit"],
    )
    querysets = {
        "concept_sets": list_concept_sets(study).values("id", "name", "domain", "concepts"),
        "documents": study.documents.filter(archived_at=None).values("id", "filename", "document_type"),
        "open_changesets": study.changesets.exclude(status__in=CLOSED_STATUSES).values("id", "title"),
        "runs": AgentRun.objects.visible_to(access).values("id", "task_type", "task_name", "status"),
        "versions": study.versions.values("number", "status"),
    }
    cohorts = list_cohorts(study).order_by("-created_at")[:MAX_RECORDS_SENT]
    return {
        "order": "Each list has the newest first.",
        **{name: list(rows.order_by("-created_at")[:MAX_RECORDS_SENT]) for name, rows in querysets.items()},
        "cohorts": [
            {"id": c.pk, "name": c.name, **c.criteria, "up_to_date": not get_outdated_reason(c)}
            for c in cohorts
        ],
        "values": {
            kind: list_known_values(study, kind) for kind in [*traits, *["arm"] * access.can_view_arms]
        },
        "adverse_event_values": {
            name: list_known_values(study, "adverse_event", column) for name, column in RECORD_COLUMNS.items()
        },
    }


def request_llm_plan(
    access: StudyAccess, request: str, conversation: list[dict[str, Any]]
) -> LLMReply[PlannedWork]:
    shared = {
        "tools": [describe_tool(tool) for tool in list_permitted_tools(access)],
        "terms": {domain: _list_coded_terms(access, domain) for domain in DOMAINS},
    }
    data = {"study": _describe_study(access), "conversation": conversation, "request": request}
    return query_model(LLMCaller(access.study, access.user), "plan.v2", data, PlannedWork, shared=shared)


def parse_tool_calls(answer: PlannedWork) -> list[ToolCall]:
    calls = []
    for step in answer.steps:
        try:
            parameters = json.loads(step.parameters)
        except ValueError, RecursionError:
            parameters = None
        if not isinstance(parameters, dict):
            raise InvalidInputError("A step's parameters are not a JSON object.")
        calls.append(ToolCall(step.key, step.tool, parameters))
    return calls
