"""The task registry. To add a task, declare a `TaskDefinition` and list its dotted path here."""

from functools import cache
from typing import TYPE_CHECKING

from django.utils.module_loading import import_string

if TYPE_CHECKING:
    from ai_assistant.task import TaskDefinition

# In display order. These are paths because the tasks import the models and services that read the registry.
TASK_PATHS = [
    "ai_assistant.tasks.ingestion.task.INGESTION_TASK",
    "ai_assistant.tasks.batteries.task.BATTERY_TASK",
    "ai_assistant.tasks.design_import.DESIGN_IMPORT_TASK",
    "ai_assistant.tasks.event_linking.task.EVENT_LINKING_TASK",
    "ai_assistant.tasks.consent.task.CONSENT_TASK",
    "ai_assistant.amendments.task.AMENDMENT_TASK",
    "ai_assistant.oversight.task.ELIGIBILITY_TASK",
    "ai_assistant.oversight.task.SUSAR_TASK",
    "ai_assistant.oversight.task.DSMB_TASK",
    "ai_assistant.oversight.task.SUPERVISION_TASK",
    "ai_assistant.oversight.task.ADVICE_TASK",
]


@cache
def get_task_registry() -> dict[str, TaskDefinition]:
    return {task.task_type: task for task in map(import_string, TASK_PATHS)}
