"""Endpoints for expedited reports."""

from collections.abc import Callable
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from ai_assistant.oversight import serializers
from ai_assistant.oversight.filters import SafetyReportFilter
from ai_assistant.oversight.models import SafetyReport
from ai_assistant.oversight.registry import SUSAR
from ai_assistant.oversight.safety_reports import listing, services
from metricis.core.api import validate_request_body
from metricis.studies.base_views import StudyAPIView


class ReportBaseView(StudyAPIView):
    permissions = {"get": SUSAR.permission}
    serializer_class = serializers.ExpeditedReportSerializer
    queryset = SafetyReport.objects.none()
    lookup_url_kwarg = "report_pk"

    def get_queryset(self) -> QuerySet[SafetyReport]:
        return SafetyReport.objects.visible_to(self.access)


class FilteredReportsBaseView(ReportBaseView):
    filter_backends = [DjangoFilterBackend]
    filterset_class = SafetyReportFilter

    def get_queryset(self) -> QuerySet[SafetyReport]:
        return listing.list_safety_reports(self.access)


@extend_schema_view(get=extend_schema(operation_id="safety_reports_list"))
class ReportListView(FilteredReportsBaseView, ListAPIView):
    """Each expedited report that is owed or sent. Owed ones come first, by deadline."""


class ReportExportView(FilteredReportsBaseView):
    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR}, filters=True)
    def get(self, request: Request, **ids: UUID) -> StreamingHttpResponse:
        return listing.export_safety_reports(self.filter_queryset(self.get_queryset()))


class ReportTimelinessView(FilteredReportsBaseView):
    @extend_schema(responses=serializers.ReportTimelinessSerializer, filters=True)
    def get(self, request: Request, **ids: UUID) -> Response:
        figures = listing.compute_timeliness(self.filter_queryset(self.get_queryset()))
        return self.build_detail_response(figures, serializer_class=serializers.ReportTimelinessSerializer)


class ReportDetailView(ReportBaseView, RetrieveAPIView):
    pass


class ReportActionBaseView(ReportBaseView):
    permissions = {"post": SUSAR.permission}

    def call_service(self, service: Callable[..., SafetyReport], body_class: type[Serializer]) -> Response:
        report = self.get_object()
        body = validate_request_body(self.request, body_class)
        return self.build_detail_response(service(report=report, actor=self.actor, **body))


class ReportSendView(ReportActionBaseView):
    """Records that the report was sent. Metricis itself sends nothing."""

    @extend_schema(request=serializers.ReportSubmissionSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.call_service(services.record_submission, serializers.ReportSubmissionSerializer)


class ReportRetractView(ReportActionBaseView):
    """Makes a report that was recorded as sent by mistake owed again."""

    @extend_schema(request=serializers.OversightReasonSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.call_service(services.retract_submission, serializers.OversightReasonSerializer)


class ReportReceiptView(ReportActionBaseView):
    """Sets the date from which a follow-up's deadline is counted."""

    @extend_schema(request=serializers.ReportReceiptSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.call_service(services.record_receipt, serializers.ReportReceiptSerializer)


class ReportWaiveView(ReportActionBaseView):
    """Records that a follow-up is not needed."""

    @extend_schema(request=serializers.OversightReasonSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.call_service(services.waive_follow_up, serializers.OversightReasonSerializer)
