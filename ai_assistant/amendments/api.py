"""Endpoints for impact reports. A report is made by starting the task `amendment_analysis`."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from ai_assistant.amendments.export import export_impact_report
from ai_assistant.amendments.filters import FILTERS, FilteredImpactReport
from ai_assistant.amendments.models import PERMISSION, ImpactReport
from ai_assistant.amendments.preview import build_amendment_preview
from ai_assistant.amendments.report_status import compute_report_status
from ai_assistant.amendments.serializers import (
    AmendmentPreviewSerializer,
    AmendmentTextSerializer,
    ImpactReportBriefSerializer,
    ImpactReportSerializer,
    ImpactRowSerializer,
)
from metricis.core.api import validate_request_body
from metricis.studies.base_views import StudyAPIView

FILTER_PARAMETERS = [OpenApiParameter(name, str, description=text) for name, text in FILTERS.items()]


class ImpactReportBaseView(StudyAPIView):
    permissions = {"get": PERMISSION}

    def get_filtered_report(self) -> FilteredImpactReport:
        return FilteredImpactReport(self.access, self.kwargs["report_id"], self.request.query_params)


@extend_schema_view(get=extend_schema(operation_id="impact_reports_list"))
class ImpactReportListView(ImpactReportBaseView, ListAPIView):
    serializer_class = ImpactReportBriefSerializer

    def get_queryset(self) -> QuerySet[ImpactReport]:
        return ImpactReport.objects.visible_to(self.access).defer("changes", "by_site")


class ImpactReportDetailView(ImpactReportBaseView):
    serializer_class = ImpactReportSerializer

    @extend_schema(parameters=FILTER_PARAMETERS[-1:])
    def get(self, request: Request, **ids: UUID) -> Response:
        selection = self.get_filtered_report()
        counts = vars(selection.counts) if selection.counts else dict.fromkeys(["totals", "by_site"])
        hidden_narratives: dict[str, Any] = {} if selection.counts else {"narratives": {}, "wording": {}}
        overrides = {"standing": compute_report_status(selection.report), **counts, **hidden_narratives}
        return Response(self.get_serializer(selection.report).data | overrides)


@extend_schema(parameters=FILTER_PARAMETERS)
class ImpactParticipantListView(ImpactReportBaseView, ListAPIView):
    serializer_class = ImpactRowSerializer

    def get_queryset(self) -> Any:
        return self.get_filtered_report().rows


class ImpactReportExportView(ImpactReportBaseView):
    """`file_type` is csv or xlsx."""

    @extend_schema(parameters=FILTER_PARAMETERS, responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, file_type: str, **ids: UUID) -> StreamingHttpResponse:
        return export_impact_report(self.get_filtered_report(), file_type)


class AmendmentPreviewView(StudyAPIView):
    """How the built-in grammar reads a description. Nothing is stored, and Claude is not asked."""

    permissions = {"post": "manage_amendments"}
    serializer_class = AmendmentPreviewSerializer

    @extend_schema(request=AmendmentTextSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        body = validate_request_body(request, AmendmentTextSerializer)
        return self.build_detail_response(build_amendment_preview(self.study, **body))
