"""Endpoints for findings, reports, agreement and the oversight settings."""

from typing import Any, ClassVar
from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404, StreamingHttpResponse
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from ai_assistant.oversight import checklist, decisions, selectors, study_settings
from ai_assistant.oversight.dsmb_document import download_dsmb_report
from ai_assistant.oversight.filters import FindingFilter
from ai_assistant.oversight.models import Finding
from ai_assistant.oversight.registry import AGENT_DEFINITIONS, DSMB, ELIGIBILITY, SUPERVISION, AgentDefinition
from ai_assistant.oversight.rules.settings_schemas import ConductSettings, SafetySettings
from ai_assistant.oversight.serializers import (
    AgreementSerializer,
    ChecklistEntriesSerializer,
    ChecklistSerializer,
    ClosedCountSerializer,
    CloseLapsedSerializer,
    DecideFindingSerializer,
    EligibilityDecisionSerializer,
    OversightFindingSerializer,
    OversightReasonSerializer,
    OversightReportSerializer,
    ReportQuerySerializer,
    SafetyReportQuerySerializer,
)
from metricis.core.api import validate_request_body
from metricis.core.errors import InvalidInputError
from metricis.participants.selectors import find_participant
from metricis.studies.base_views import StudyAPIView


class FindingBaseView(StudyAPIView):
    serializer_class = OversightFindingSerializer
    queryset = Finding.objects.none()
    lookup_url_kwarg = "finding_id"

    def get_queryset(self) -> QuerySet[Finding]:
        return Finding.objects.visible_to(self.access).select_related("participant")


@extend_schema_view(get=extend_schema(operation_id="findings_list"))
class FindingListView(FindingBaseView, ListAPIView):
    """Those that your role decides. Open ones come first: the urgent, and then by deadline."""

    permissions = {"get": "see_runs"}
    filter_backends = [DjangoFilterBackend]
    filterset_class = FindingFilter

    def get_queryset(self) -> QuerySet[Finding]:
        return super().get_queryset().prefetch_related("decisions__reviewer", "safety_reports")


class FindingDetailView(FindingBaseView, RetrieveAPIView):
    permissions = {"get": "see_runs"}


class FindingDecideView(FindingBaseView):
    """The finding stays open after a referral, or if it needs a second reviewer."""

    permissions = {"post": "see_runs"}

    @extend_schema(request=DecideFindingSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        finding = self.get_object()
        body = validate_request_body(request, DecideFindingSerializer)
        return self.build_detail_response(decisions.decide_finding(finding=finding, actor=self.actor, **body))


class FindingReopenView(FindingBaseView):
    permissions = {"post": "see_runs"}

    @extend_schema(request=OversightReasonSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        finding = self.get_object()
        body = validate_request_body(request, OversightReasonSerializer)
        return self.build_detail_response(decisions.reopen_finding(finding=finding, actor=self.actor, **body))


class CloseLapsedFindingsView(StudyAPIView):
    """Closes open findings that the latest run no longer finds. Any other is left open."""

    permissions = {"post": "see_runs"}
    serializer_class = ClosedCountSerializer

    @extend_schema(request=CloseLapsedSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        body = validate_request_body(request, CloseLapsedSerializer)
        closed_count = decisions.close_lapsed_findings(study=self.study, actor=self.actor, **body)
        return self.build_detail_response({"closed": closed_count})


class ChecklistView(StudyAPIView):
    """A participant's eligibility checklist. POST records answers and screening values together."""

    permissions = {"get": "see_participants", "post": "enter_participants"}
    serializer_class = ChecklistSerializer

    def get(self, request: Request, study_id: UUID, participant_pk: UUID) -> Response:
        participant = find_participant(self.access, participant_pk)
        return self.build_detail_response(checklist.Checklist.load(participant))

    @extend_schema(request=ChecklistEntriesSerializer)
    def post(self, request: Request, study_id: UUID, participant_pk: UUID) -> Response:
        participant = find_participant(self.access, participant_pk)
        body = validate_request_body(request, ChecklistEntriesSerializer)
        saved = checklist.save_checklist(participant=participant, actor=self.actor, **body)
        return self.build_detail_response(saved)


class EligibilityDecideView(StudyAPIView):
    permissions = {"post": ELIGIBILITY.permission}
    serializer_class = ChecklistSerializer

    @extend_schema(request=EligibilityDecisionSerializer)
    def post(self, request: Request, study_id: UUID, participant_pk: UUID) -> Response:
        participant = find_participant(self.access, participant_pk)
        body = validate_request_body(request, EligibilityDecisionSerializer)
        decided = checklist.decide_eligibility(participant=participant, actor=self.actor, **body)
        return self.build_detail_response(decided)


class OversightReportBaseView(StudyAPIView, RetrieveAPIView):
    serializer_class = OversightReportSerializer
    agent_definition: ClassVar[AgentDefinition]
    query_serializer_class: ClassVar[type[ReportQuerySerializer]]

    def get_object(self) -> dict[str, Any]:
        query = self.query_serializer_class(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        run_id, view = map(query.validated_data.get, ("run", "view"))
        if not (report := selectors.find_oversight_report(self.access, self.agent_definition, run_id)):
            raise Http404("No such report.")
        content = report.content[view] if view else report.content
        return {"run_id": report.run_id, "created_at": report.created_at, "content": content}


@extend_schema(parameters=[SafetyReportQuerySerializer])
class SafetyReportView(OversightReportBaseView):
    permissions = {"get": DSMB.permission}
    agent_definition, query_serializer_class = DSMB, SafetyReportQuerySerializer


class SafetyReportDownloadView(StudyAPIView):
    """The whole report as a PDF: the open version if `view` is blinded, and otherwise the closed one."""

    permissions = {"get": DSMB.permission}

    @extend_schema(
        parameters=[SafetyReportQuerySerializer], responses={(200, "application/pdf"): OpenApiTypes.BINARY}
    )
    def get(self, request: Request, **ids: UUID) -> StreamingHttpResponse:
        query = SafetyReportQuerySerializer(data=request.query_params)
        query.is_valid(raise_exception=True)
        return download_dsmb_report(study=self.study, actor=self.actor, **query.validated_data)


@extend_schema(parameters=[ReportQuerySerializer])
class ConductReportView(OversightReportBaseView):
    permissions = {"get": SUPERVISION.permission}
    agent_definition, query_serializer_class = SUPERVISION, ReportQuerySerializer


class AgreementListView(StudyAPIView, ListAPIView):
    permissions = {"get": "see_runs"}
    serializer_class = AgreementSerializer

    def get_queryset(self) -> Any:
        return [decisions.compute_agreement(self.study, agent) for agent in AGENT_DEFINITIONS.values()]


class OversightSettingsBaseView(StudyAPIView):
    part: ClassVar[str]

    def patch(self, request: Request, **ids: UUID) -> Response:
        if not isinstance(request.data, dict):
            raise InvalidInputError("Send a JSON object with the settings to change.")
        values = dict(request.data.items())
        changed = study_settings.update_oversight_settings(
            study=self.study, actor=self.actor, part=self.part, values=values
        )
        return Response(changed.model_dump(mode="json"))


@extend_schema(request=SafetySettings, responses=SafetySettings)
class SafetySettingsView(OversightSettingsBaseView):
    permissions = {"get": DSMB.permission, "patch": DSMB.permission}
    part = "safety"

    def get(self, request: Request, **ids: UUID) -> Response:
        return Response(study_settings.get_safety_settings(self.study).model_dump(mode="json"))


@extend_schema(request=ConductSettings, responses=ConductSettings)
class ConductSettingsView(OversightSettingsBaseView):
    permissions = {"get": SUPERVISION.permission, "patch": SUPERVISION.permission}
    part = "conduct"

    def get(self, request: Request, **ids: UUID) -> Response:
        return Response(study_settings.get_conduct_settings(self.study).model_dump(mode="json"))
