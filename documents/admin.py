from django.contrib import admin

from documents.models import AgentDocument
from metricis.core.admin import ReadOnlyAdmin


@admin.register(AgentDocument)
class DocumentAdmin(ReadOnlyAdmin):
    list_display = ("filename", "study", "document_type", "processing_status", "created_at")
    fields = (*list_display, "file_size", "sha256", "uploaded_by", "error_message")
