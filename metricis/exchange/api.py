"""Endpoints for exporting a version."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.design.api import VersionAPIView
from metricis.exchange import services
from metricis.exchange.formats import FORMATS
from metricis.exchange.serializers import DocumentJobSerializer, LossSerializer

FORMAT_PARAMETER = OpenApiParameter("format_name", str, OpenApiParameter.PATH, enum=list(FORMATS))
DOCUMENT_PARAMETER = OpenApiParameter(
    "format_name", str, OpenApiParameter.PATH, enum=[name for name in FORMATS if FORMATS[name].is_document]
)


class ExportFileView(VersionAPIView):
    """The version as a file. One that is not signed is marked as a draft."""

    permissions = {"get": "see_versions"}

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """The URL selects the format, so any Accept header is allowed."""
        return super().perform_content_negotiation(request, force=True)

    @extend_schema(
        parameters=[FORMAT_PARAMETER], responses={(200, "application/octet-stream"): OpenApiTypes.BINARY}
    )
    def get(self, request: Request, format_name: str, **ids: UUID) -> HttpResponse:
        export = services.export_version(version=self.get_object(), format_name=format_name, actor=self.actor)
        return services.build_download_response(export)


class ExportLossListView(VersionAPIView):
    """What this format does not carry of this version."""

    permissions = {"get": "see_versions"}
    serializer_class = LossSerializer  # type: ignore[assignment]

    @extend_schema(parameters=[FORMAT_PARAMETER], responses=LossSerializer(many=True))
    def get(self, request: Request, format_name: str, **ids: UUID) -> Response:
        return self.build_list_response(services.list_export_losses(self.get_object(), format_name))


class DocumentJobView(VersionAPIView):
    """Generates a document in the background. Once it is ready, its download is immediate."""

    permissions = {"get": "see_versions", "post": "see_versions"}
    serializer_class = DocumentJobSerializer  # type: ignore[assignment]

    @extend_schema(parameters=[DOCUMENT_PARAMETER])
    def get(self, request: Request, format_name: str, **ids: UUID) -> Response:
        documents = services.list_prepared_documents(self.get_object())
        return Response(DocumentJobSerializer(get_object_or_404(documents, format_name=format_name)).data)

    @extend_schema(parameters=[DOCUMENT_PARAMETER], request=None, responses={202: DocumentJobSerializer})
    def post(self, request: Request, format_name: str, **ids: UUID) -> Response:
        document = services.prepare_document(
            version=self.get_object(), format_name=format_name, actor=self.actor
        )
        return Response(DocumentJobSerializer(document).data, status=202)
