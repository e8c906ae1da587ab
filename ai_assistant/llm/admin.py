from django.contrib import admin

from ai_assistant.llm.models import ModelCall, ModelPrice
from metricis.core.admin import ReadOnlyAdmin


@admin.register(ModelPrice)
class ModelPriceAdmin(admin.ModelAdmin):
    list_display = ("model_id", "input", "output", "cache_write", "cache_read", "source")


@admin.register(ModelCall)
class ModelCallAdmin(ReadOnlyAdmin):
    """Omits `raw_output`: only the study's members may read it, and it may contain blinded data."""

    list_display = ("created_at", "study", "model_id", "prompt", "outcome", "counted_tokens", "cost")
    list_filter = ("outcome", "model_id")
    fields = (*list_display, "reason", "input_hash", "seconds", "fallback")

    def cost(self, call: ModelCall) -> str:
        return "unknown" if call.cost_usd is None else f"${call.cost_usd}"
