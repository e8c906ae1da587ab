from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from metricis.audit.models import SYSTEM, AuditEntry
from metricis.core.admin import ReadOnlyAdmin

admin.site.unregister(AuditEntry)  # django-auditlog's own admin reads fields that live in the detail


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    """Shows the system's chain only: a study's is for the roles that may read it."""

    list_display = ("sequence", "timestamp", "actor_name", "label", "object_type", "values")
    fields = (*list_display, "hash")
    search_fields = ("=actor_name", "=action")
    ordering = ("-sequence",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditEntry]:
        return super().get_queryset(request).filter(chain=SYSTEM).select_related("detail")

    def values(self, entry: AuditEntry) -> str:
        return entry.detail.body
