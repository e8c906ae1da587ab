from django.contrib import admin

from metricis.core.admin import ReadOnlyAdmin
from metricis.design.models import MetadataVersion


@admin.register(MetadataVersion)
class MetadataVersionAdmin(ReadOnlyAdmin):
    list_display = fields = ("__str__", "study", "status", "content_hash", "published_at")
