"""Serializers for documents."""

from rest_framework import serializers

from documents.models import AgentDocument, DocumentType
from metricis.core.api import build_username_field


class DocumentSerializer(serializers.ModelSerializer):
    uploaded_by = build_username_field("uploaded_by")

    class Meta:
        model = AgentDocument
        fields = [
            "id",
            "document_type",
            "filename",
            "mime_type",
            "file_size",
            "sha256",
            "processing_status",
            "progress",
            "error_message",
            "extracted_text",
            "extracted_sections",
            "uploaded_by",
            "created_at",
            "archived_at",
        ]


class UploadSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True)
    document_type = serializers.ChoiceField(DocumentType.choices, default=DocumentType.PROTOCOL)
