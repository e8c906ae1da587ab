from django.contrib import admin

from ai_assistant.models import AgentRun
from metricis.core.admin import ReadOnlyAdmin


@admin.register(AgentRun)
class RunAdmin(ReadOnlyAdmin):
    list_display = ("task_name", "study", "status", "created_by", "created_at")
    list_filter = ("status", "task_type")
    fields = (*list_display, "completed_at", "error_message", "model_id", "usage_stats")
