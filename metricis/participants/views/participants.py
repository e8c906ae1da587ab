"""The participant list, one participant's page, and changes to their record."""

from typing import Any
from uuid import UUID

from django.db.models import Count
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import reverse

from metricis.core.forms import validate_form
from metricis.core.pages import paginate_rows, redirect_with_message, render_page_or_fragment
from metricis.design.artifacts.schedule import Arm
from metricis.participants import forms, selectors
from metricis.participants.dates import compute_study_day
from metricis.participants.filters import ParticipantPageFilterSet
from metricis.participants.importing.decisions import list_open_changes
from metricis.participants.models import ImportChange, Participant, ParticipantStatus, StruckRecord, Todo
from metricis.participants.services import participants
from metricis.participants.services.assessments import get_default_completion_date
from metricis.participants.version_history import VersionHistory, get_site_today
from metricis.participants.views.timeline_chart import build_timeline_chart
from metricis.studies.base_views import StudyRequest, require_study_permission

ENTRY_PERMISSIONS = {"get": "enter_participants", "post": "enter_participants"}


def _list_site_choices(request: StudyRequest) -> forms.Choices:
    return [(site.code, str(site)) for site in request.access.list_sites()]


def _list_arm_names(request: StudyRequest, version_history: VersionHistory) -> list[str]:
    arms = (
        version_history.newest.design.all(Arm)
        if version_history.newest and request.access.can_view_arms
        else []
    )
    return [arm.name for arm in arms]


@require_study_permission(get="see_participants")
def participant_list_view(request: StudyRequest) -> HttpResponse:
    access, version_history = request.access, VersionHistory(request.study)
    filterset = ParticipantPageFilterSet(request, version_history)
    validate_form(filterset.form)
    page = paginate_rows(request, filterset.qs)
    counts = dict(
        Participant.objects.visible_to(access).order_by().values_list("status").annotate(Count("status"))
    )
    context = {
        "form": filterset.form,
        "page": page,
        "rows": selectors.list_participant_summaries(access, version_history, list(page)),
        "total": sum(counts.values()),
        "statuses": [(status, counts[status]) for status in ParticipantStatus if status in counts],
        "version_history": version_history,
        "has_struck_records": StruckRecord.objects.visible_to(access).exists(),
        "open_count": list_open_changes(access).count() if access.can("use_imports") else 0,
        "no_sites": not (counts or access.can("see_all_sites") or access.list_sites()),
    }
    return render_page_or_fragment(
        request, "participants/list.html", context, fragment="participants/list.html#rows"
    )


@require_study_permission(get="see_participants")
def participant_export_view(request: StudyRequest) -> StreamingHttpResponse:
    filterset = ParticipantPageFilterSet(request, VersionHistory(request.study))
    return selectors.export_participants(request.access, filterset.qs, validate_form(filterset.form))


@require_study_permission(**ENTRY_PERMISSIONS)
def participant_enrol_view(request: StudyRequest) -> HttpResponse:
    def save_form(values: dict[str, Any]) -> HttpResponse:
        enrolled = participants.enrol_participant(study=request.study, actor=request.user, **values)
        return redirect_with_message(request, enrolled, message=f"{enrolled} is enrolled.")

    today = min(map(get_site_today, request.access.list_sites()), default=None)
    context = {"title": "Enrol a participant", "submit": "Enrol", "no_sites": today is None}
    options: dict[str, Any] = {
        "sites": _list_site_choices(request),
        "arms": _list_arm_names(request, VersionHistory(request.study)),
    }
    return forms.handle_form_page(
        request, forms.EnrolForm, save_form, context, initial={"enrolled_on": today}, **options
    )


@require_study_permission(get="see_participants")
def participant_detail_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    access = request.access
    participant = selectors.find_participant(access, participant_pk)
    detail = selectors.ParticipantDetail(access, participant)
    values = {value.name: value for value in participant.screening_values.all()}
    context = {
        "participant": participant,
        "chart": detail,
        "summary": detail.summary,
        "version": detail.version_history.get_version(participant.version_id),
        "day": compute_study_day(participant.anchor_date, detail.today)
        if participant.anchor_date and participant.is_active
        else None,
        "timeline_chart": build_timeline_chart(detail),
        "queue": [
            (entry, get_default_completion_date(entry) if entry.status == "in_progress" else None)
            for entry in detail.assessments
            if entry.status != "cancelled"
        ],
        "open_change_count": ImportChange.objects.visible_to(access)
        .filter(state=ImportChange.State.OPEN, identifier=participant.identifier)
        .count(),
        "cancelled": [entry for entry in detail.assessments if entry.status == "cancelled"],
        "todos": Todo.objects.visible_to(access)
        .filter(participant=participant, done_at=None)
        .exclude(kind="reconsent"),
        "events": participant.adverse_events.order_by("-start", "-created_at"),
        "values": list(values.values()),
        "conditions": participant.conditions.order_by("start", "pk"),
        "medications": participant.medications.order_by("start", "pk"),
        "exposures": participant.exposures.order_by("start", "pk") if access.can_view_arms else [],
    }
    return render(request, "participants/participant.html", context)


@require_study_permission(**ENTRY_PERMISSIONS)
def participant_edit_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    participant, arms = (
        selectors.find_participant(request.access, participant_pk),
        _list_arm_names(request, VersionHistory(request.study)),
    )

    def save_form(values: dict[str, Any]) -> HttpResponse:
        saved = participants.update_participant(participant=participant, actor=request.user, **values)
        message = forms.choose_save_message(participant, saved, "The record is saved.")
        return redirect_with_message(request, participant, message=message)

    initial = {
        name: getattr(participant, name) for name in ("enrolled_on", "anchor_date", "age", "sex", "arm")
    }
    context = {"participant": participant, "title": "Edit details", "submit": "Save"}
    context["strike_url"] = reverse(
        "participants:participant-strike", args=[request.study.pk, participant.pk]
    )
    return forms.handle_form_page(
        request, forms.ParticipantCorrectionForm, save_form, context, initial=initial, arms=arms
    )


@require_study_permission(**ENTRY_PERMISSIONS)
def participant_withdraw_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    participant = selectors.find_participant(request.access, participant_pk)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        participants.end_participation(participant=participant, actor=request.user, **values)
        return redirect_with_message(request, participant, message=f"{participant} has left the study.")

    context = {
        "participant": participant,
        "title": "Withdraw or finish",
        "lead": "Open assessments are cancelled, but a withdrawal keeps those of early termination. "
        "Adverse events can still be added.",
        "submit": "End their participation",
    }
    initial = {"status": ParticipantStatus.WITHDRAWN, "end_date": get_site_today(participant.site)}
    return forms.handle_form_page(request, forms.EndParticipationForm, save_form, context, initial=initial)


@require_study_permission(**ENTRY_PERMISSIONS)
def participant_reinstate_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    participant = selectors.find_participant(request.access, participant_pk)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        participants.reinstate_participant(participant=participant, actor=request.user, **values)
        return redirect_with_message(request, participant, message=f"{participant} is back in the study.")

    lead = "For an ending that was recorded in error."
    context = {"participant": participant, "title": "Reinstate", "lead": lead, "submit": "Reinstate"}
    return forms.handle_form_page(request, forms.ReinstateForm, save_form, context)
