"""A study's settings."""

from typing import Annotated, Literal

from django.conf import settings
from django.utils.module_loading import import_string
from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def get_task_names() -> dict[str, str]:
    """Maps each registered task type to its display name."""
    return {task_type: task.name for task_type, task in import_string(settings.AI_TASK_REGISTRY)().items()}


def _validate_task_type(task_type: str) -> str:
    if task_type not in (names := get_task_names()):
        raise ValueError(f"There is no task {task_type!r}. Choose from: {', '.join(names)}.")
    return task_type


TaskType = Annotated[
    str,
    AfterValidator(_validate_task_type),
    Field(json_schema_extra=lambda schema: schema.update(enum=list(get_task_names()))),
]


class StudyConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ai_assistant_enabled: bool = True
    ai_allowed_tasks: list[TaskType] | None = Field(default=None, description="Null allows every task.")
    ai_require_approval: Literal[True] = True
    ai_monthly_token_limit: int = Field(default=5_000_000, ge=0, le=10**12)
    max_visit_minutes: int = Field(
        default=90, ge=1, le=1440, description="Testing time allowed at one visit."
    )
    blinded: bool = True
