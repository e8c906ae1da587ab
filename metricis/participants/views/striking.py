"""Pages that strike out a participant, a visit or an adverse event, and restore them."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from metricis.core.forms import ReasonForm
from metricis.core.pages import paginate_rows, redirect_with_message
from metricis.participants.forms import handle_form_page
from metricis.participants.importing.seriousness import is_serious
from metricis.participants.models import AdverseEvent, Participant, StruckRecord, Visit
from metricis.participants.selectors import ParticipantDetail, find_participant
from metricis.participants.services import striking
from metricis.participants.tables import get_row_values
from metricis.participants.views.participants import ENTRY_PERMISSIONS
from metricis.studies.base_views import StudyRequest, require_study_permission

LEAD = "For a record that was entered in error. The audit trail keeps it, and it can be restored."


def _handle_strike_page(
    request: StudyRequest,
    participant: Participant,
    row: Participant | Visit | AdverseEvent,
    name: str,
    warning: str = "",
) -> HttpResponse:
    def save_form(values: dict[str, Any]) -> HttpResponse:
        striking.strike_out_record(row=row, actor=request.user, **values)
        target = ("participants:participants", request.study.pk) if row is participant else (participant,)
        return redirect_with_message(request, *target, message=f"{name} is struck out.")

    context = {
        "participant": participant,
        "title": f"Strike out {name}",
        "lead": LEAD,
        "submit": "Strike out",
    }
    return handle_form_page(request, ReasonForm, save_form, context | {"warning": warning})


@require_study_permission(**ENTRY_PERMISSIONS)
def participant_strike_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    participant = find_participant(request.access, participant_pk)
    warning = "Their consents, visits, assessments and clinical records are struck out with them."
    if terms := [
        event.term for event in participant.adverse_events.all() if is_serious(get_row_values(event))
    ]:
        warning += f" That includes these serious events: {'; '.join(terms)}."
    return _handle_strike_page(request, participant, participant, str(participant), warning)


@require_study_permission(**ENTRY_PERMISSIONS)
def visit_strike_view(request: StudyRequest, participant_pk: UUID, visit_id: int) -> HttpResponse:
    participant = find_participant(request.access, participant_pk)
    visit = ParticipantDetail(request.access, participant).get_visit(visit_id)
    return _handle_strike_page(request, participant, visit, visit.name)


@require_study_permission(**ENTRY_PERMISSIONS)
def adverse_event_strike_view(
    request: StudyRequest, participant_pk: UUID, adverse_event_id: UUID
) -> HttpResponse:
    participant = find_participant(request.access, participant_pk)
    event = get_object_or_404(participant.adverse_events, pk=adverse_event_id)
    warning = "This event is serious. Once struck out, it is no longer assessed or counted."
    return _handle_strike_page(
        request, participant, event, event.term, warning * is_serious(get_row_values(event))
    )


@require_study_permission(get="see_participants")
def struck_record_list_view(request: StudyRequest) -> HttpResponse:
    page = paginate_rows(request, StruckRecord.objects.visible_to(request.access))
    return render(request, "participants/struck_records.html", {"page": page})


@require_study_permission(**ENTRY_PERMISSIONS)
def struck_record_restore_view(request: StudyRequest, struck_record_id: UUID) -> HttpResponse:
    record = get_object_or_404(StruckRecord.objects.visible_to(request.access), pk=struck_record_id)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        participant = striking.restore_record(record=record, actor=request.user, **values)
        return redirect_with_message(request, participant, message="The record is restored.")

    context = {
        "title": f"Restore {record.identifier}{': ' if record.label else ''}{record.label}",
        "lead": f"{record.actor} struck it out: {record.reason}",
        "submit": "Restore",
    }
    return handle_form_page(request, ReasonForm, save_form, context)
