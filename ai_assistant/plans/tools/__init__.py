"""The registry of plan tools. No tool accepts items, applies, signs, publishes or runs SQL."""

from functools import cache

from ai_assistant.plans.tools import cohorts, questions, tasks, versions
from ai_assistant.plans.tools.base import PlanTool
from ai_assistant.registry import get_task_registry
from ai_assistant.services import get_disabled_reason
from metricis.studies.access import StudyAccess


@cache
def get_tool_registry() -> dict[str, PlanTool]:
    return {
        tool.name: tool
        for tool in [*questions.tools, *cohorts.tools, *tasks.build_task_tools(), *versions.tools]
    }


def list_permitted_tools(access: StudyAccess) -> list[PlanTool]:
    """Return the tools that the user's role and the study's settings allow."""
    disabled_names = {
        tasks.build_tool_name(task)
        for task in get_task_registry().values()
        if get_disabled_reason(access.study, task)
    }
    return [
        tool
        for tool in get_tool_registry().values()
        if access.can(tool.permission) and tool.name not in disabled_names
    ]
