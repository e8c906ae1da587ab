"""Endpoints for a participant's consents, visits, assessments, adverse events and screening values."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.core.api import validate_request_body
from metricis.participants.api.participants import ParticipantBaseView
from metricis.participants.models import AdverseEvent, Assessment, ScreeningValue
from metricis.participants.serializers import (
    AdverseEventChangeSerializer,
    AdverseEventSerializer,
    AssessmentCorrectionSerializer,
    AttendedVisitSerializer,
    BookingSerializer,
    CompletionSerializer,
    ConsentCorrectionSerializer,
    NewConsentSerializer,
    NewVisitSerializer,
    QueueEntrySerializer,
    ScreeningValueSerializer,
    SignedConsentSerializer,
    VisitCorrectionSerializer,
)
from metricis.participants.services import assessments, clinical, consents, visits

READ_AND_ADD = {"get": "see_participants", "post": "enter_participants"}


class ParticipantConsentListView(ParticipantBaseView, ListAPIView):
    """The signature that settles a re-consent moves the participant to their site's version."""

    permissions = READ_AND_ADD
    serializer_class = SignedConsentSerializer

    def get_queryset(self) -> Any:
        return self.participant_detail.consents

    @extend_schema(request=NewConsentSerializer, responses={201: SignedConsentSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        participant, values = self.participant, validate_request_body(request, NewConsentSerializer)
        return self.build_detail_response(
            consents.record_consent(participant=participant, actor=self.actor, **values), 201
        )


class ParticipantConsentDetailView(ParticipantBaseView):
    permissions = {"patch": "enter_participants"}
    serializer_class = SignedConsentSerializer

    @extend_schema(request=ConsentCorrectionSerializer)
    def patch(self, request: Request, signature_id: UUID, **ids: UUID) -> Response:
        consent = get_object_or_404(self.participant.consents, pk=signature_id)
        values = validate_request_body(request, ConsentCorrectionSerializer)
        return self.build_detail_response(
            consents.correct_consent(consent=consent, actor=self.actor, **values)
        )


class ParticipantVisitListView(ParticipantBaseView, ListAPIView):
    """The visits that took place. The timeline also has those that are planned."""

    permissions = READ_AND_ADD
    serializer_class = AttendedVisitSerializer

    def get_queryset(self) -> Any:
        return self.participant_detail.attended

    @extend_schema(request=NewVisitSerializer, responses={201: AttendedVisitSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        participant, values = self.participant, validate_request_body(request, NewVisitSerializer)
        return self.build_detail_response(
            visits.record_visit(participant=participant, actor=self.actor, **values), 201
        )


class ParticipantVisitDetailView(ParticipantBaseView):
    permissions = {"patch": "enter_participants"}
    serializer_class = AttendedVisitSerializer

    @extend_schema(request=VisitCorrectionSerializer)
    def patch(self, request: Request, visit_id: int, **ids: UUID) -> Response:
        visit, values = (
            self.participant_detail.get_visit(visit_id),
            validate_request_body(request, VisitCorrectionSerializer),
        )
        return self.build_detail_response(visits.correct_visit(visit=visit, actor=self.actor, **values))


class AssessmentBaseView(ParticipantBaseView):
    serializer_class = QueueEntrySerializer

    @property
    def assessment(self) -> Assessment:
        return self.participant_detail.get_assessment(self.kwargs["assessment_id"])


class AssessmentListView(AssessmentBaseView, ListAPIView):
    """Every entry, cancelled ones too. A reissued entry names the one that it `replaces`."""

    permissions = {"get": "see_participants"}

    def get_queryset(self) -> Any:
        return self.participant_detail.assessments


class AssessmentBookView(AssessmentBaseView):
    permissions = {"post": "enter_participants"}

    @extend_schema(request=BookingSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        entry, values = self.assessment, validate_request_body(request, BookingSerializer)
        return self.build_detail_response(
            assessments.book_assessment(assessment=entry, actor=self.actor, **values)
        )


class AssessmentStartView(AssessmentBaseView):
    """409 while a consent is owed, or if an amendment has changed the assessment."""

    permissions = {"post": "enter_participants"}

    @extend_schema(request=None)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(
            assessments.start_assessment(assessment=self.assessment, actor=self.actor)
        )


class AssessmentCompleteView(AssessmentBaseView):
    permissions = {"post": "enter_participants"}

    @extend_schema(request=CompletionSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        entry, values = self.assessment, validate_request_body(request, CompletionSerializer)
        return self.build_detail_response(
            assessments.complete_assessment(assessment=entry, actor=self.actor, **values)
        )


class AssessmentCorrectView(AssessmentBaseView):
    """Corrects the date of a completed assessment."""

    permissions = {"patch": "enter_participants"}

    @extend_schema(request=AssessmentCorrectionSerializer)
    def patch(self, request: Request, **ids: UUID) -> Response:
        entry, values = self.assessment, validate_request_body(request, AssessmentCorrectionSerializer)
        return self.build_detail_response(
            assessments.correct_assessment(assessment=entry, actor=self.actor, **values)
        )


class AdverseEventListView(ParticipantBaseView, ListAPIView):
    """An event is accepted whatever the participant's consent or status."""

    permissions = READ_AND_ADD
    serializer_class = AdverseEventSerializer

    def get_queryset(self) -> QuerySet[AdverseEvent]:
        return self.participant.adverse_events.order_by("start", "created_at", "pk")

    @extend_schema(responses={201: AdverseEventSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        participant, values = self.participant, validate_request_body(request, AdverseEventSerializer)
        return self.build_detail_response(
            clinical.record_adverse_event(participant=participant, actor=self.actor, **values), 201
        )


class AdverseEventDetailView(ParticipantBaseView):
    """The safety officer may set `aware_on` and `worsened_on`, and nothing else."""

    permissions = {"patch": "record_awareness"}
    serializer_class = AdverseEventSerializer

    @extend_schema(request=AdverseEventChangeSerializer)
    def patch(self, request: Request, adverse_event_id: UUID, **ids: UUID) -> Response:
        event = get_object_or_404(self.participant.adverse_events, pk=adverse_event_id)
        values = validate_request_body(request, AdverseEventChangeSerializer, partial=True)
        return self.build_detail_response(
            clinical.update_adverse_event(event=event, actor=self.actor, **values)
        )


class ScreeningValueListView(ParticipantBaseView, ListAPIView):
    """Oldest first. The newest of each name is the current one."""

    permissions = READ_AND_ADD
    serializer_class = ScreeningValueSerializer

    def get_queryset(self) -> QuerySet[ScreeningValue]:
        return self.participant.screening_values.all()

    @extend_schema(responses={201: ScreeningValueSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        participant, values = (
            self.participant,
            validate_request_body(request, ScreeningValueSerializer),
        )
        return self.build_detail_response(
            clinical.record_screening_value(participant=participant, actor=self.actor, **values), 201
        )
