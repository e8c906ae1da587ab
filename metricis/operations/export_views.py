"""The page and the endpoints of background exports."""

from uuid import UUID

from django import forms
from django.http import FileResponse, HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.core.api import validate_request_body
from metricis.core.forms import validate_form
from metricis.core.pages import redirect_with_message, render_page_or_fragment
from metricis.operations.exports import open_export_file, start_export
from metricis.operations.models import BackgroundExport, ExportKind
from metricis.studies.access import StudyAccess
from metricis.studies.base_views import StudyAPIView, StudyRequest, require_study_permission


class ExportForm(forms.Form):
    kind = forms.ChoiceField(choices=ExportKind.choices)


def _get_export(access: StudyAccess, background_export_id: UUID) -> BackgroundExport:
    return get_object_or_404(BackgroundExport.objects.visible_to(access), pk=background_export_id)


@require_study_permission(post="read_audit")
def export_start_view(request: StudyRequest) -> HttpResponse:
    """The audit trail's filters are in the query string."""
    kind = validate_form(ExportForm(request.POST))["kind"]
    export = start_export(study=request.study, actor=request.user, kind=kind, filters=request.GET.dict())
    return redirect_with_message(request, export)


@require_study_permission(get="read_audit")
def export_detail_view(request: StudyRequest, background_export_id: UUID) -> HttpResponse:
    context = {"export": _get_export(request.access, background_export_id)}
    return render_page_or_fragment(
        request, "operations/export.html", context, fragment="operations/export.html#state"
    )


@require_study_permission(get="read_audit")
def export_file_view(request: StudyRequest, background_export_id: UUID) -> FileResponse:
    return open_export_file(_get_export(request.access, background_export_id))


class NewBackgroundExportSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(ExportKind.choices)
    filters = serializers.DictField(
        child=serializers.CharField(max_length=300), required=False, help_text="The filters of `GET audit`."
    )


class BackgroundExportSerializer(serializers.ModelSerializer):
    class Meta:
        model = BackgroundExport
        fields = [
            "id",
            "kind",
            "filters",
            "status",
            "done",
            "total",
            "warnings",
            "error_message",
            "created_at",
        ]


class ExportStartView(StudyAPIView):
    """Starts writing the inspection package or the audit trail in the background."""

    permissions = {"post": "read_audit"}
    serializer_class = BackgroundExportSerializer

    @extend_schema(request=NewBackgroundExportSerializer, responses={202: BackgroundExportSerializer})
    def post(self, request: Request, study_id: UUID) -> Response:
        values = validate_request_body(request, NewBackgroundExportSerializer)
        return self.build_detail_response(start_export(study=self.study, actor=self.actor, **values), 202)


class ExportDetailView(StudyAPIView):
    """The progress of one of your exports. It is kept for 24 hours."""

    permissions = {"get": "read_audit"}
    serializer_class = BackgroundExportSerializer

    def get(self, request: Request, study_id: UUID, background_export_id: UUID) -> Response:
        return self.build_detail_response(_get_export(self.access, background_export_id))


class BackgroundExportFileView(StudyAPIView):
    """The file, once the export's status is `ready`."""

    permissions = {"get": "read_audit"}

    @extend_schema(responses=OpenApiTypes.BINARY)
    def get(self, request: Request, study_id: UUID, background_export_id: UUID) -> FileResponse:
        return open_export_file(_get_export(self.access, background_export_id))
