"""Pages that record consents, visits, assessments, adverse events and screening values."""

import copy
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from metricis.core.forms import validate_form
from metricis.core.pages import redirect_with_message
from metricis.design.artifacts.consent import ConsentVersion
from metricis.design.models import MetadataVersion
from metricis.participants import forms
from metricis.participants.models import Assessment
from metricis.participants.selectors import ParticipantDetail, find_participant
from metricis.participants.services import assessments, clinical, consents, visits
from metricis.participants.views.participants import ENTRY_PERMISSIONS
from metricis.studies.base_views import StudyRequest, require_study_permission


def _load_participant_detail(request: StudyRequest, key: UUID) -> ParticipantDetail:
    return ParticipantDetail(request.access, find_participant(request.access, key))


def _get_consent_choices(detail: ParticipantDetail) -> dict[str, tuple[int, ConsentVersion]]:
    """Those of the site's version, the owed ones first, and then those of earlier versions."""
    version_history, summary = detail.version_history, detail.summary
    earlier = [
        version for version in reversed(version_history.versions) if version.number <= summary.site_version
    ]
    choices = {f"{summary.site_version}:{c.oid}": (summary.site_version, c) for c in summary.owed}
    for version in list[MetadataVersion | None](earlier) or [None]:
        rules, number = version_history.build_evaluator(version).consent, version.number if version else 0
        choices |= {f"{number}:{c.oid}": (number, c) for c in (*rules.entry, *rules.others)}
    return choices


@require_study_permission(**ENTRY_PERMISSIONS)
def consent_create_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    """The form posts to a URL that names the consent it showed, so a newer consent is never recorded in its
    place.
    """
    detail = _load_participant_detail(request, participant_pk)
    participant, choices, live = detail.participant, _get_consent_choices(detail), detail.summary.site_version
    chosen = request.GET.get("consent") or next(iter(choices))
    if chosen not in choices:
        if request.method == "GET":
            raise Http404("No such consent.")
        return redirect_with_message(
            request, "participants:participant-consent", request.study.pk, participant.pk
        )
    number, signed = choices[chosen]

    def save_form(values: dict[str, Any]) -> HttpResponse:
        answers = {o.code: values.pop(f"option_{i}") == "yes" for i, o in enumerate(signed.options)}
        consents.record_consent(
            participant=participant,
            actor=request.user,
            consent_oid=signed.oid,
            version=number,
            options=answers,
            **values,
        )
        previous_version_id = participant.version_id
        participant.refresh_from_db()
        moved = (
            f" {participant} is now on version {live}."
            if participant.version_id != previous_version_id
            else ""
        )
        return redirect_with_message(request, participant, message=f"The consent is recorded.{moved}")

    context = {
        "participant": participant,
        "title": "Record a consent",
        "submit": "Record consent",
        "selected_key": chosen,
        "consent": signed,
        "number": number,
        "current_version_number": live,
        "others": [(key, *value) for key, value in choices.items() if key != chosen],
    }
    options = {"initial": {"signed_on": detail.today}, "consent": signed, "outdated": number < live}
    return forms.handle_form_page(
        request, forms.ParticipantConsentForm, save_form, context, "participants/consent.html", **options
    )


@require_study_permission(**ENTRY_PERMISSIONS)
def consent_correct_view(request: StudyRequest, participant_pk: UUID, signature_id: UUID) -> HttpResponse:
    participant = find_participant(request.access, participant_pk)
    consent = get_object_or_404(participant.consents, pk=signature_id)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        saved = consents.correct_consent(consent=consent, actor=request.user, **values)
        message = forms.choose_save_message(consent, saved, "The consent is corrected.")
        return redirect_with_message(request, participant, message=message)

    context = {"participant": participant, "title": f"Correct {consent.title}", "submit": "Save"}
    initial = {"signed_on": consent.signed_on}
    return forms.handle_form_page(request, forms.ConsentCorrectionForm, save_form, context, initial=initial)


def _list_visit_choices(detail: ParticipantDetail, included_oid: str = "") -> forms.Choices:
    schedule, person = detail.version_history.get_schedule(detail.participant), detail.summary.person
    return [
        (oid, visit.name)
        for oid, visit in schedule.visits.items()
        if oid not in detail.hidden and schedule.is_applicable(oid, person.arm) is not False
        if oid == included_oid or visit.type != "scheduled" or not schedule.is_done(oid, person.done)
    ]


@require_study_permission(**ENTRY_PERMISSIONS)
def visit_create_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    detail = _load_participant_detail(request, participant_pk)
    participant, upcoming, choices = (
        detail.participant,
        detail.summary.next_visit,
        _list_visit_choices(detail),
    )

    def save_form(values: dict[str, Any]) -> HttpResponse:
        recorded = visits.record_visit(participant=participant, actor=request.user, **values)
        return redirect_with_message(request, participant, message=f"{recorded.name} is recorded.")

    requested_oid = request.GET.get("visit")
    initial = {
        "event_oid": requested_oid if requested_oid in dict(choices) else upcoming and upcoming.event_oid,
        "visit_date": detail.today,
        "version": detail.summary.person.version,
    }
    context = {"participant": participant, "title": "Record a visit", "submit": "Record visit"}
    return forms.handle_form_page(
        request, forms.ParticipantVisitForm, save_form, context, initial=initial, visits=choices
    )


@require_study_permission(**ENTRY_PERMISSIONS)
def visit_correct_view(request: StudyRequest, participant_pk: UUID, visit_id: int) -> HttpResponse:
    detail = _load_participant_detail(request, participant_pk)
    participant, visit = detail.participant, detail.get_visit(visit_id)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        stored = participant.visits.get(pk=visit.pk)
        saved = visits.correct_visit(visit=visit, actor=request.user, **values)
        message = forms.choose_save_message(stored, saved, "The visit is corrected.")
        return redirect_with_message(request, participant, message=message)

    initial = {"event_oid": visit.event_oid, "visit_date": visit.start_date}
    context = {"participant": participant, "title": f"Correct {visit.name}", "submit": "Save"}
    context["strike_url"] = reverse(
        "participants:participant-visit-strike", args=[request.study.pk, participant.pk, visit.pk]
    )
    choices = _list_visit_choices(detail, visit.event_oid)
    return forms.handle_form_page(
        request, forms.VisitCorrectionForm, save_form, context, initial=initial, visits=choices
    )


@require_study_permission(**ENTRY_PERMISSIONS)
def assessment_book_view(request: StudyRequest, participant_pk: UUID, assessment_id: UUID) -> HttpResponse:
    detail = _load_participant_detail(request, participant_pk)
    participant, entry = detail.participant, detail.get_assessment(assessment_id)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        assessments.book_assessment(assessment=entry, actor=request.user, **values)
        return redirect_with_message(request, participant, message="The time is saved.")

    context = {
        "participant": participant,
        "title": f"{entry.battery_name} at {entry.visit_name}",
        "submit": "Save",
    }
    return forms.handle_form_page(
        request, forms.BookingForm, save_form, context, initial={"due_time": entry.due_time}
    )


@require_study_permission(post="enter_participants")
def assessment_start_view(request: StudyRequest, participant_pk: UUID, assessment_id: UUID) -> HttpResponse:
    entry = _load_participant_detail(request, participant_pk).get_assessment(assessment_id)
    assessments.start_assessment(assessment=entry, actor=request.user)
    return redirect_with_message(request, entry.participant, message=f"{entry.battery_name} is started.")


@require_study_permission(post="enter_participants")
def assessment_complete_view(
    request: StudyRequest, participant_pk: UUID, assessment_id: UUID
) -> HttpResponse:
    entry = _load_participant_detail(request, participant_pk).get_assessment(assessment_id)
    values = validate_form(forms.CompletionForm(request.POST))
    assessments.complete_assessment(assessment=entry, actor=request.user, **values)
    return _redirect_with_date_warning(request, entry, f"{entry.battery_name} is completed.")


def _redirect_with_date_warning(request: StudyRequest, entry: Assessment, message: str) -> HttpResponse:
    if entry.date_warning:
        messages.warning(request, f"{entry.date_warning} Correct the date if that is wrong.")
    return redirect_with_message(request, entry.participant, message=message)


@require_study_permission(**ENTRY_PERMISSIONS)
def assessment_correct_view(request: StudyRequest, participant_pk: UUID, assessment_id: UUID) -> HttpResponse:
    entry = _load_participant_detail(request, participant_pk).get_assessment(assessment_id)
    initial, stored = {"completed_on": entry.completed_on}, copy.copy(entry)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        saved = assessments.correct_assessment(assessment=entry, actor=request.user, **values)
        return _redirect_with_date_warning(
            request, saved, forms.choose_save_message(stored, saved, "The date is corrected.")
        )

    title = f"Correct {entry.battery_name} at {entry.visit_name}"
    context = {"participant": entry.participant, "title": title, "submit": "Save"}
    return forms.handle_form_page(
        request, forms.AssessmentCorrectionForm, save_form, context, initial=initial
    )


@require_study_permission(**ENTRY_PERMISSIONS)
def adverse_event_create_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    participant = find_participant(request.access, participant_pk)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        clinical.record_adverse_event(participant=participant, actor=request.user, **values)
        return redirect_with_message(request, participant, message="The adverse event is recorded.")

    context = {"participant": participant, "title": "Record an adverse event", "submit": "Record event"}
    return forms.handle_form_page(
        request, forms.AdverseEventForm, save_form, context, "participants/event.html"
    )


@require_study_permission(get="record_awareness", post="record_awareness")
def adverse_event_update_view(
    request: StudyRequest, participant_pk: UUID, adverse_event_id: UUID
) -> HttpResponse:
    participant = find_participant(request.access, participant_pk)
    adverse_event = get_object_or_404(participant.adverse_events, pk=adverse_event_id)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        saved = clinical.update_adverse_event(event=adverse_event, actor=request.user, **values)
        message = forms.choose_save_message(adverse_event, saved, "The adverse event is saved.")
        return redirect_with_message(request, participant, message=message)

    form_class = (
        forms.AdverseEventForm
        if request.access.can("enter_participants")
        else forms.AdverseEventAwarenessForm
    )
    initial = {name: getattr(adverse_event, name) for name in clinical.EVENT_FIELDS}
    context = {"participant": participant, "title": f"Adverse event: {adverse_event.term}", "submit": "Save"}
    context["strike_url"] = reverse(
        "participants:adverse-event-strike", args=[request.study.pk, participant.pk, adverse_event.pk]
    )
    return forms.handle_form_page(
        request, form_class, save_form, context, "participants/event.html", initial=initial
    )


@require_study_permission(**ENTRY_PERMISSIONS)
def screening_value_create_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    participant = find_participant(request.access, participant_pk)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        recorded = clinical.record_screening_value(participant=participant, actor=request.user, **values)
        return redirect_with_message(request, participant, message=f"{recorded.name} is recorded.")

    context = {"participant": participant, "title": "Record a screening value", "submit": "Record value"}
    initial = {name: request.GET.get(name, "") for name in ("name", "unit")}
    return forms.handle_form_page(request, forms.ScreeningValueForm, save_form, context, initial=initial)
