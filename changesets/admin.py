from django.contrib import admin

from changesets.models import ChangeSet
from metricis.core.admin import ReadOnlyAdmin


@admin.register(ChangeSet)
class ChangeSetAdmin(ReadOnlyAdmin):
    list_display = ("title", "study", "status", "validation_status", "created_by", "created_at")
    fields = (*list_display, "applied_by", "applied_at", "rejected_by", "rejected_at")
