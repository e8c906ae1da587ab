"""Endpoints for documents."""

from uuid import UUID

from django.db.models import QuerySet
from django.http import FileResponse
from django.shortcuts import get_object_or_404
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import parsers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from documents import services
from documents.filters import DocumentFilterSet
from documents.models import AgentDocument
from documents.purge import purge_documents
from documents.serializers import DocumentSerializer, UploadSerializer
from documents.views import build_file_response
from metricis.core.api import validate_request_body
from metricis.studies.base_views import StudyAPIView


@extend_schema_view(get=extend_schema(operation_id="documents_list"))
class DocumentListView(StudyAPIView, ListAPIView):
    permissions = {"get": "see_changesets", "post": "manage_documents"}
    serializer_class = DocumentSerializer
    parser_classes = [parsers.MultiPartParser]
    queryset = AgentDocument.objects.none()
    filter_backends = [DjangoFilterBackend]
    filterset_class = DocumentFilterSet

    def get_queryset(self) -> QuerySet[AgentDocument]:
        return self.study.documents.select_related("uploaded_by").defer(None).defer("reading_json")

    @extend_schema(request=UploadSerializer, responses={201: DocumentSerializer})
    def post(self, request: Request, study_id: UUID) -> Response:
        values = validate_request_body(request, UploadSerializer)
        return self.build_detail_response(
            services.upload_document(study=self.study, actor=self.actor, **values), 201
        )


class DocumentDetailView(StudyAPIView, RetrieveAPIView):
    permissions = {"get": "see_changesets", "delete": "manage_documents"}
    serializer_class = DocumentSerializer
    lookup_url_kwarg = "document_id"

    def get_queryset(self) -> QuerySet[AgentDocument]:
        return self.study.documents.all()

    def delete(self, request: Request, study_id: UUID, document_id: UUID) -> Response:
        """Archives the document. Whatever cites it still resolves."""
        services.archive_document(document=self.get_object(), actor=self.actor)
        return Response(status=204)


class DocumentPurgeView(StudyAPIView):
    """Deletes refused files, and participants' records in the others, in the background."""

    permissions = {"post": "manage_documents"}

    @extend_schema(request=None, responses={202: None})
    def post(self, request: Request, study_id: UUID) -> Response:
        purge_documents(study=self.study, actor=self.actor)
        return Response(status=202)


class DocumentFileView(StudyAPIView):
    """The file, once it has been read. A design file is kept without its clinical data."""

    permissions = {"get": "see_changesets"}

    @extend_schema(responses=OpenApiTypes.BINARY)
    def get(self, request: Request, study_id: UUID, document_id: UUID) -> FileResponse:
        return build_file_response(get_object_or_404(self.study.documents, pk=document_id))
