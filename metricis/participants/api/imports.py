"""Endpoints for importing from the study's EDC."""

from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import parsers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.core.api import validate_request_body
from metricis.participants.filters import ImportChangeFilterSet
from metricis.participants.importing import decisions, services
from metricis.participants.models import DataImport, ImportChange
from metricis.participants.serializers import (
    DataImportSerializer,
    ImportChangeSerializer,
    ImportDecisionResultSerializer,
    ImportDecisionSerializer,
    ImportFilesSerializer,
    ImportUndoSerializer,
    RemapSerializer,
)
from metricis.studies.base_views import StudyAPIView


class DataImportBaseView(StudyAPIView):
    serializer_class = DataImportSerializer
    lookup_url_kwarg = "import_id"

    def get_queryset(self) -> QuerySet[DataImport]:
        return DataImport.objects.visible_to(self.access)


class DirectImportView(DataImportBaseView):
    """Imports SDTM files at once. Bad rows are left out, and named under `errors`.

    Conflicts, less serious values and missing rows wait for a decision, and `open_changes` counts them.
    """

    permissions = {"post": "use_imports"}
    parser_classes = [parsers.MultiPartParser]

    @extend_schema(request=ImportFilesSerializer, responses={201: DataImportSerializer})
    def post(self, request: Request, study_id: UUID) -> Response:
        values = validate_request_body(request, ImportFilesSerializer)
        return self.build_detail_response(
            services.import_files(study=self.study, actor=self.actor, **values), 201
        )


@extend_schema_view(get=extend_schema(operation_id="participant_imports_list"))
class DataImportListView(DataImportBaseView, ListAPIView):
    """Past imports and open previews. A POST previews files, and imports nothing."""

    permissions = {"get": "use_imports", "post": "use_imports"}
    parser_classes = [parsers.MultiPartParser]

    @extend_schema(request=ImportFilesSerializer, responses={201: DataImportSerializer})
    def post(self, request: Request, study_id: UUID) -> Response:
        values = validate_request_body(request, ImportFilesSerializer)
        return self.build_detail_response(
            services.preview_import(study=self.study, actor=self.actor, **values), 201
        )


class DataImportDetailView(DataImportBaseView, RetrieveAPIView):
    """A PATCH maps a preview's visits, and a DELETE discards it."""

    permissions = dict.fromkeys(["get", "patch", "delete"], "use_imports")

    @extend_schema(request=RemapSerializer)
    def patch(self, request: Request, study_id: UUID, import_id: UUID) -> Response:
        upload = self.get_object()
        return self.build_detail_response(
            services.update_import_mapping(
                upload=upload, actor=self.actor, **validate_request_body(request, RemapSerializer)
            )
        )

    def delete(self, request: Request, study_id: UUID, import_id: UUID) -> Response:
        services.discard_import(upload=self.get_object(), actor=self.actor)
        return Response(status=204)


class DataImportConfirmView(DataImportBaseView):
    permissions = {"post": "use_imports"}

    @extend_schema(request=None)
    def post(self, request: Request, study_id: UUID, import_id: UUID) -> Response:
        return self.build_detail_response(services.confirm_import(upload=self.get_object(), actor=self.actor))


class DataImportUndoView(DataImportBaseView):
    """Reverts the latest import. 409 names the serious events at stake, unless `confirm_less_serious`."""

    permissions = {"post": "use_imports"}

    @extend_schema(request=ImportUndoSerializer)
    def post(self, request: Request, study_id: UUID, import_id: UUID) -> Response:
        upload, values = self.get_object(), validate_request_body(request, ImportUndoSerializer)
        return self.build_detail_response(services.undo_import(upload=upload, actor=self.actor, **values))


class ImportChangeBaseView(StudyAPIView, ListAPIView):
    serializer_class = ImportChangeSerializer
    queryset = ImportChange.objects.none()
    filter_backends = [DjangoFilterBackend]
    filterset_class = ImportChangeFilterSet


class ImportChangeListView(ImportChangeBaseView):
    """What a preview would do, or an import did, by participant and value."""

    permissions = {"get": "use_imports"}

    def get_queryset(self) -> QuerySet[ImportChange]:
        upload = get_object_or_404(DataImport.objects.visible_to(self.access), pk=self.kwargs["import_id"])
        return ImportChange.objects.visible_to(self.access).filter(data_import=upload)


class ImportDecisionView(ImportChangeBaseView):
    """The changes that wait for a decision. A POST decides some of them."""

    permissions = {"get": "use_imports", "post": "use_imports"}

    def get_queryset(self) -> QuerySet[ImportChange]:
        return decisions.list_open_changes(self.access)

    @extend_schema(request=ImportDecisionSerializer, responses=ImportDecisionResultSerializer)
    def post(self, request: Request, study_id: UUID) -> Response:
        values = validate_request_body(request, ImportDecisionSerializer)
        return Response({"decided": decisions.decide_changes(study=self.study, actor=self.actor, **values)})
