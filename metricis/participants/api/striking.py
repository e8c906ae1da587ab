"""Endpoints that strike out a participant, a visit or an adverse event, and restore them."""

from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.core.api import build_username_field, validate_request_body
from metricis.participants.api.participants import ParticipantBaseView
from metricis.participants.models import AdverseEvent, Participant, StruckRecord, Visit
from metricis.participants.serializers import ParticipantSerializer, ReinstateSerializer
from metricis.participants.services import striking


class StruckRecordSerializer(serializers.ModelSerializer):
    participant_id = serializers.CharField(source="identifier")
    site = serializers.CharField(source="site.code")
    actor = build_username_field("actor")

    class Meta:
        model = StruckRecord
        fields = ["id", "participant_id", "site", "kind", "label", "reason", "actor", "created_at"]


class ParticipantStrikeView(ParticipantBaseView):
    """Strikes out a participant who was entered in error, with all their records."""

    permissions = {"post": "enter_participants"}
    serializer_class = StruckRecordSerializer

    def get_row(self) -> Participant | Visit | AdverseEvent:
        return self.participant

    @extend_schema(request=ReinstateSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        row, values = self.get_row(), validate_request_body(request, ReinstateSerializer)
        return self.build_detail_response(striking.strike_out_record(row=row, actor=self.actor, **values))


class VisitStrikeView(ParticipantStrikeView):
    """Strikes out a visit that was entered in error."""

    def get_row(self) -> Visit:
        return self.participant_detail.get_visit(self.kwargs["visit_id"])


class AdverseEventStrikeView(ParticipantStrikeView):
    """Strikes out an adverse event that was entered in error."""

    def get_row(self) -> AdverseEvent:
        return get_object_or_404(self.participant.adverse_events, pk=self.kwargs["adverse_event_id"])


class StruckRecordListView(ParticipantBaseView, ListAPIView):
    permissions = {"get": "see_participants"}
    serializer_class = StruckRecordSerializer

    def get_queryset(self) -> QuerySet[StruckRecord]:
        return StruckRecord.objects.visible_to(self.access)


class StruckRecordRestoreView(ParticipantBaseView):
    """Restores a record, and answers with its participant."""

    permissions = {"post": "enter_participants"}

    @extend_schema(request=ReinstateSerializer, responses=ParticipantSerializer)
    def post(self, request: Request, study_id: UUID, struck_record_id: UUID) -> Response:
        record = get_object_or_404(StruckRecord.objects.visible_to(self.access), pk=struck_record_id)
        values = validate_request_body(request, ReinstateSerializer)
        return self.build_summary_response(striking.restore_record(record=record, actor=self.actor, **values))
