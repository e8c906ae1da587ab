"""Endpoints for participants: the list, enrolment, corrections, endings and the timeline."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django_filters.rest_framework import DjangoFilterBackend
from django_filters.utils import translate_validation
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.core.api import validate_request_body
from metricis.participants import selectors
from metricis.participants.filters import ParticipantFilterSet
from metricis.participants.models import Participant
from metricis.participants.serializers import (
    EndingSerializer,
    EnrolSerializer,
    ParticipantChangeSerializer,
    ParticipantSerializer,
    ReinstateSerializer,
    TimelineSerializer,
)
from metricis.participants.services import participants
from metricis.participants.version_history import VersionHistory
from metricis.studies.base_views import StudyAPIView


class ParticipantBaseView(StudyAPIView):
    """The base class of the views under one participant's URL."""

    @property
    def participant(self) -> Participant:
        return selectors.find_participant(self.access, self.kwargs["participant_pk"])

    @property
    def participant_detail(self) -> selectors.ParticipantDetail:
        return selectors.ParticipantDetail(self.access, self.participant)

    def get_serializer_context(self) -> dict[str, Any]:
        can_view_arms = hasattr(self, "access") and self.access.can_view_arms
        return {**super().get_serializer_context(), "can_view_arms": can_view_arms}

    def build_summary_response(self, participant: Participant, status: int = 200) -> Response:
        return self.build_detail_response(
            selectors.ParticipantDetail(self.access, participant).summary, status, ParticipantSerializer
        )


class FilteredParticipantsView(ParticipantBaseView):
    queryset = Participant.objects.none()
    filter_backends = [DjangoFilterBackend]
    filterset_class = ParticipantFilterSet

    def get_queryset(self) -> QuerySet[Participant]:
        return Participant.objects.visible_to(self.access).select_related("site")


@extend_schema_view(get=extend_schema(operation_id="participants_list"))
class ParticipantListView(FilteredParticipantsView, ListAPIView):
    """A coordinator has only their own sites' participants."""

    permissions = {"get": "see_participants", "post": "enter_participants"}
    serializer_class = ParticipantSerializer

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        page = super().paginate_queryset(queryset) or []
        return selectors.list_participant_summaries(self.access, VersionHistory(self.study), page)

    @extend_schema(request=EnrolSerializer, responses={201: ParticipantSerializer})
    def post(self, request: Request, study_id: UUID) -> Response:
        values = validate_request_body(request, EnrolSerializer)
        return self.build_summary_response(
            participants.enrol_participant(study=self.study, actor=self.actor, **values), 201
        )


class ParticipantExportView(FilteredParticipantsView):
    """The list as CSV."""

    permissions = {"get": "see_participants"}

    @extend_schema(filters=True, responses=OpenApiTypes.BINARY)
    def get(self, request: Request, study_id: UUID) -> StreamingHttpResponse:
        filterset = ParticipantFilterSet(request.query_params, self.get_queryset(), request=request)
        if not filterset.is_valid():
            raise translate_validation(filterset.errors)
        return selectors.export_participants(self.access, filterset.qs, filterset.form.cleaned_data)


class ParticipantDetailView(ParticipantBaseView, RetrieveAPIView):
    permissions = {"get": "see_participants", "patch": "enter_participants"}
    serializer_class = ParticipantSerializer

    def get_object(self) -> selectors.ParticipantSummary:
        return self.participant_detail.summary

    @extend_schema(request=ParticipantChangeSerializer)
    def patch(self, request: Request, **ids: UUID) -> Response:
        participant, values = (
            self.participant,
            validate_request_body(request, ParticipantChangeSerializer, partial=True),
        )
        return self.build_summary_response(
            participants.update_participant(participant=participant, actor=self.actor, **values)
        )


class ParticipantWithdrawView(ParticipantBaseView):
    """Records a withdrawal or, with `status`, a completion or a screen failure."""

    permissions = {"post": "enter_participants"}

    @extend_schema(request=EndingSerializer, responses=ParticipantSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        participant, values = self.participant, validate_request_body(request, EndingSerializer)
        return self.build_summary_response(
            participants.end_participation(participant=participant, actor=self.actor, **values)
        )


class ParticipantReinstateView(ParticipantBaseView):
    """Takes back an ending that was recorded in error."""

    permissions = {"post": "enter_participants"}

    @extend_schema(request=ReinstateSerializer, responses=ParticipantSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        participant, values = self.participant, validate_request_body(request, ReinstateSerializer)
        return self.build_summary_response(
            participants.reinstate_participant(participant=participant, actor=self.actor, **values)
        )


class ParticipantTimelineView(ParticipantBaseView, RetrieveAPIView):
    """Visits done and planned, in time order, and the participant's milestones."""

    permissions = {"get": "see_participants"}
    serializer_class = TimelineSerializer

    def get_object(self) -> selectors.ParticipantDetail:
        return self.participant_detail
