"""Booking, starting and completing the entries of a participant's queue."""

import contextlib
from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Max
from django.http import Http404

from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from metricis.participants.cutover.executor import CutoverExecutor
from metricis.participants.dates import format_date
from metricis.participants.impact.schedule import get_visit_schedule
from metricis.participants.models import Assessment, AssessmentStatus, Consent
from metricis.participants.services.editing import (
    ParticipantEdit,
    assign_values,
    lock_participant,
    require_reason,
    validate_past_date,
)
from metricis.participants.version_history import get_site_today


@contextlib.contextmanager
def _lock_assessment(
    assessment: Assessment, actor: User, verb: str, *allowed: AssessmentStatus
) -> Iterator[ParticipantEdit]:
    with lock_participant(assessment.participant, actor) as edit:
        assessment.refresh_from_db()
        if edit.version_history.is_hidden(edit.access, assessment.event_oid):
            raise Http404("No such assessment.")
        if assessment.status not in allowed:
            if assessment.status == AssessmentStatus.HELD:
                raise ConflictError(f"This assessment is held until {edit.participant} re-consents.")
            if hasattr(assessment, "replaced_by"):
                raise ConflictError(
                    "An amendment has replaced this assessment. Use the one that took its place."
                )
            state = assessment.get_status_display().lower()
            raise ConflictError(f"This assessment is {state}, so it cannot be {verb}.")
        yield edit


def _save_and_log(
    edit: ParticipantEdit, assessment: Assessment, action: str, reason: str = "", **values: Any
) -> Assessment:
    before, after = assign_values(assessment, values)
    assessment.save()
    data = {
        "visit": assessment.event_oid,
        "battery": f"{assessment.battery_oid} v{assessment.battery_version}",
        "version": edit.version_history.get_version_number(assessment.version_id),
    }
    edit.log(action, assessment.event_oid, before=before, after=after, reason=reason, data=data)
    return assessment


def book_assessment(*, assessment: Assessment, actor: User, due_time: time | None) -> Assessment:
    """The time is the site's wall clock, so a clock change does not move it."""
    with _lock_assessment(
        assessment, actor, "booked", AssessmentStatus.QUEUED, AssessmentStatus.HELD
    ) as edit:
        return _save_and_log(edit, assessment, "assessment_book", due_time=due_time)


def start_assessment(*, assessment: Assessment, actor: User) -> Assessment:
    with _lock_assessment(assessment, actor, "started", AssessmentStatus.QUEUED) as edit:
        _require_current_assessment(edit, assessment)
        started: dict[str, Any] = {
            "status": AssessmentStatus.IN_PROGRESS,
            "consent_id": _require_consent(edit, assessment).pk,
        }
        return _save_and_log(edit, assessment, "assessment_start", **started)


def complete_assessment(
    *, assessment: Assessment, actor: User, completed_on: date | None = None
) -> Assessment:
    """One that is in progress finishes on the versions that it started on, whatever has gone live since.

    `completed_on` is by default the date of its visit or, if that is not recorded, today.
    """
    with _lock_assessment(assessment, actor, "completed", AssessmentStatus.IN_PROGRESS) as edit:
        completed_on = completed_on or get_default_completion_date(assessment)
        _validate_completion_date(edit, assessment, completed_on)
        done: dict[str, Any] = {"status": AssessmentStatus.COMPLETED, "completed_on": completed_on}
        _save_and_log(edit, assessment, "assessment_complete", **done)
        edit.sync_queue()
        return assessment


def get_default_completion_date(assessment: Assessment) -> date:
    """The date of the recorded visit that `assessment` belongs to, unless that precedes its consent."""
    participant, due_on = assessment.participant, assessment.due_on
    signed_on = (assessment.consent and assessment.consent.signed_on) or date.min
    planned = get_visit_schedule(assessment.version.design).visits.get(assessment.event_oid)
    visits = participant.visits.filter(event_oid=assessment.event_oid, start_date__gte=signed_on)
    if planned and planned.repeat_every_days and due_on:
        half_interval = timedelta(planned.repeat_every_days // 2)
        visits = visits.filter(start_date__range=(due_on - half_interval, due_on + half_interval))
    return visits.aggregate(day=Max("start_date"))["day"] or get_site_today(participant.site)


def correct_assessment(*, assessment: Assessment, actor: User, completed_on: date, reason: str) -> Assessment:
    with _lock_assessment(assessment, actor, "corrected", AssessmentStatus.COMPLETED) as edit:
        if completed_on != assessment.completed_on:
            require_reason({"completed_on": assessment.completed_on}, reason)
            _validate_completion_date(edit, assessment, completed_on)
            _save_and_log(edit, assessment, "assessment_correct", reason, completed_on=completed_on)
        return assessment


def move_completion_dates(edit: ParticipantEdit, event_oid: str, old: date, new: date, reason: str) -> None:
    """The dates that completed assessments have from the `old` date of a corrected visit follow it to `new`.

    The `due_on` of a repeating visit identifies its occurrence, so that stays.
    """
    planned = edit.version_history.get_schedule(edit.participant).visits.get(event_oid)
    names = ["completed_on"] if planned and planned.repeat_every_days else ["completed_on", "due_on"]
    for assessment in edit.participant.assessments.filter(
        event_oid=event_oid, status=AssessmentStatus.COMPLETED
    ):
        if values := {name: new for name in names if getattr(assessment, name) == old}:
            _save_and_log(edit, assessment, "assessment_correct", reason, **values)


def _validate_completion_date(edit: ParticipantEdit, assessment: Assessment, completed_on: date) -> None:
    validate_past_date("The date of completion", completed_on, edit.today)
    signed_on = assessment.consent and assessment.consent.signed_on
    if signed_on and completed_on < signed_on:
        raise InvalidInputError(
            f"The date of completion is before their consent on {format_date(signed_on)}."
        )


def _require_current_assessment(edit: ParticipantEdit, assessment: Assessment) -> None:
    """An amendment applies as soon as the site is activated, even if no cutover has been run yet."""
    participant, live = edit.participant, edit.version_history.get_site_version(edit.participant.site_id)
    assert live is not None
    executor = CutoverExecutor(edit.version_history, live)
    outcome = executor.plan_steps(edit.row)[0].actual
    if outcome.result == "left":
        if (
            outcome.person.is_withdrawn
            and assessment.event_oid in edit.version_history.get_schedule(participant).terminations
        ):
            return
        raise ConflictError(f"{participant} has left the study.")
    if executor.actual.should_hold_assessments(outcome.person, edit.today):
        raise ConflictError(f"{live} is live at this site, and {participant} must re-consent first.")
    battery = (assessment.battery_oid, assessment.battery_version)
    for effect in outcome.queue:
        is_this_assessment = effect.entry and UUID(str(effect.entry.id)) == assessment.pk
        replaced = effect.kind == "reissued" and (effect.battery_oid, effect.battery_version) != battery
        if is_this_assessment and (replaced or effect.kind == "cancelled"):
            raise ConflictError(
                f"{live} is live at this site and changes this assessment. "
                "Ask the data manager to run the cutover."
            )


def _require_consent(edit: ParticipantEdit, assessment: Assessment) -> Consent:
    """Return the consent that `assessment` is done under. Every consent due by this visit must be
    on record.
    """
    participant, version = edit.participant, edit.version_history.get_version(assessment.version_id)
    assert version is not None
    rules, design = edit.version_history.build_evaluator(version).consent, version.design
    signatures = list(participant.consents.exclude(signed_on=None).order_by("signed_on", "created_at"))
    unsigned = rules.list_missing(edit.load_state(), edit.today)
    for trigger in design.all(ConsentTrigger):
        consent = design.get(ConsentVersion, trigger.consent_oid)
        due = trigger.when == "before_visit" and trigger.event_oid == assessment.event_oid
        if due and consent in rules.others and consent and consent.kind != "optional":
            unsigned += [consent] * all(signed.consent_oid != consent.oid for signed in signatures)
    if unsigned:
        names = ", ".join(consent.name for consent in unsigned)
        raise ConflictError(
            f"No signature is on record for {names}. Record it before this assessment starts."
        )
    later_steps = {consent.oid for consent in rules.others}
    return ([signed for signed in signatures if signed.consent_oid not in later_steps] or signatures)[-1]
