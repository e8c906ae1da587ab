"""Template tags for the model's destination, usage chart and call history."""

from decimal import Decimal
from typing import Any

from django import template

from ai_assistant.llm import selectors
from ai_assistant.llm.config import load_config
from ai_assistant.llm.models import ModelCall
from ai_assistant.llm.service import get_unavailable_reason
from ai_assistant.models import AgentRun
from ai_assistant.task import TaskDefinition
from metricis.core.errors import InvalidInputError
from metricis.studies.models import Study

register = template.Library()

# The chart's geometry, in the units of its viewBox.
BAR_STEP, BASELINE, MAX_BAR_HEIGHT, MIN_BAR_HEIGHT = 10, 84, 64, 2


@register.simple_tag
def get_model_destination(study: Study, task: TaskDefinition | None = None) -> dict[str, str]:
    """The `model` and `host` that text would go to, or the `reason` that none would."""
    try:
        config = load_config()
    except InvalidInputError as error:
        return {"reason": error.message}
    if reason := get_unavailable_reason(study, task or None):
        return {"reason": reason}
    return {"model": config.model_id, "host": config.base_url.host or ""}


@register.simple_tag
def get_model_usage(study: Study) -> dict[str, Any]:
    usage = selectors.compute_study_usage(study)
    peak = max(day["tokens"] for day in usage["days"])
    heights = [
        (n, day, max(round(MAX_BAR_HEIGHT * day["tokens"] / (peak or 1)), MIN_BAR_HEIGHT))
        for n, day in enumerate(usage["days"])
    ]
    bars = [
        day | {"x": n * BAR_STEP, "y": BASELINE - h, "height": h} for n, day, h in heights if day["tokens"]
    ]
    last = study.model_calls.values_list("outcome", flat=True).first()
    return usage | {"peak": peak, "bars": bars, "refused": last == "limit"}


@register.simple_tag
def list_model_calls(run: AgentRun) -> list[tuple[ModelCall, str]]:
    return [
        (call, selectors.summarize_call_decisions(call)) for call in run.model_calls.order_by("created_at")
    ]


@register.filter
def format_dollars(cost: Decimal | float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 1 or not cost else f"${cost:.4f}"
