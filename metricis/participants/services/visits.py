"""Recording that a visit took place, and correcting that record."""

from datetime import date
from uuid import UUID

from django.contrib.auth.models import User
from django.shortcuts import get_object_or_404
from django.utils import timezone

from metricis.core.errors import ConflictError, InvalidInputError, PermissionDeniedError
from metricis.design.models import MetadataVersion
from metricis.participants.dates import format_date
from metricis.participants.impact.schedule import get_visit_schedule
from metricis.participants.impact_loader import load_participant_states
from metricis.participants.models import Participant, Visit
from metricis.participants.services.assessments import move_completion_dates
from metricis.participants.services.date_queries import list_visit_queries
from metricis.participants.services.editing import (
    ParticipantEdit,
    assign_values,
    lock_participant,
    require_reason,
    require_version,
    validate_past_date,
)
from metricis.participants.services.participants import update_participant


def record_visit(
    *,
    participant: Participant,
    actor: User,
    visit_date: date,
    event_oid: str = "",
    name: str = "",
    version: int | None = None,
    reason: str = "",
    query_response: str = "",
) -> Visit:
    """A visit of their version of the design or, with only a `name`, one that it does not have.

    The day 0 visit starts a participant who has no start date, and `reason` is recorded with that start.
    """
    with lock_participant(participant, actor) as edit:
        participant, version_history = edit.participant, edit.version_history
        participant_version = version_history.get_version(participant.version_id)
        require_version(version, participant_version)
        name, number = _resolve_name_and_number(edit, event_oid, name)
        _validate_visit(edit, Visit(event_oid=event_oid, name=name, start_date=visit_date))
        edit.query_dates(list_visit_queries(edit, event_oid, visit_date), query_response, event_oid)
        visit_version = _find_visit_version(edit, event_oid, visit_date, participant.version_id)
        visit = participant.visits.create(
            study=edit.access.study,
            version=visit_version,
            event_oid=event_oid,
            name=name,
            number=number,
            start=visit_date.isoformat(),
            start_date=visit_date,
            recorded_at=timezone.now(),
            is_manual=True,
            edc_values={"start": ""},
        )
        after = {"visit": name, "date": visit_date, "version": visit_version and visit_version.number}
        edit.log("visit_record", event_oid, after=after)
        set_start_date(edit, visit, reason)
        edit.sync_queue(reissue=_is_day_zero(edit, event_oid))
        edit.send_data_changed("visits")
        return visit


def correct_visit(
    *,
    visit: Visit,
    actor: User,
    reason: str,
    visit_date: date | None = None,
    event_oid: str | None = None,
    query_response: str = "",
) -> Visit:
    """Changes its date, or which visit it was. A start date and completion dates that came from it follow."""
    with lock_participant(visit.participant, actor) as edit:
        visit = get_object_or_404(edit.participant.visits, pk=visit.pk)
        require_visible_visit(edit, visit.event_oid)
        anchored = _is_day_zero(edit, visit.event_oid) and visit.start_date == edit.participant.anchor_date
        values: dict[str, object] = {}
        if visit_date and visit_date != visit.start_date:
            values |= {"start": visit_date.isoformat(), "start_date": visit_date}
        if event_oid is not None and event_oid != visit.event_oid:
            name, number = _resolve_name_and_number(edit, event_oid, "Unscheduled")
            values |= {"event_oid": event_oid, "name": name, "number": number}
        before, after = assign_values(visit, values)
        if not after:
            return visit
        require_reason({"visit": visit.name}, reason)
        _validate_visit(edit, visit)
        edit.query_dates(
            list_visit_queries(edit, visit.event_oid, after.get("start_date")),
            query_response,
            visit.event_oid,
        )
        visit.save()
        if before.get("start_date") and "event_oid" not in after:
            move_completion_dates(edit, visit.event_oid, before["start_date"], after["start_date"], reason)
        arm_specific_oid = next(
            filter(edit.version_history.is_arm_specific, [before.get("event_oid", visit.event_oid)]), None
        )
        detail = {"before": before, "after": after, "reason": reason, "data": {"visit": visit.name}}
        edit.log("visit_correct", visit.event_oid if arm_specific_oid is None else arm_specific_oid, **detail)
        if _is_day_zero(edit, visit.event_oid) and (anchored or not edit.participant.anchor_date):
            update_participant(
                participant=edit.participant, actor=actor, reason=reason, anchor_date=visit.start_date
            )
        edit.sync_queue()
        edit.send_data_changed("visits")
        return visit


def _find_visit_version(
    edit: ParticipantEdit, event_oid: str, day: date, newest_id: UUID | None
) -> MetadataVersion | None:
    """The version that a visit on `day` was done under, even if it is entered late: the latest up to
    `newest_id` that the participant had reached by then, and that has the visit."""
    history, site_id = edit.version_history, edit.participant.site_id
    newest, live = history.get_version(newest_id), history.get_visit_version(site_id, newest_id, day)
    if live is None or live == history.start:
        return live if live and event_oid in get_visit_schedule(live.design).visits else newest
    person = load_participant_states(history, edit.row, (), known_on=day)[0]
    joined = history.get_site_version(site_id, edit.participant.enrolled_on or date.min)
    for activation in reversed(history.activations.get(site_id, [])):
        version = activation.version
        if version.number <= live.number and (
            version == joined
            or activation.hazard_reason
            or not history.build_evaluator(version).consent.list_reconsents(person, day)
        ):
            break
    else:
        version = history.start or live
    return version if event_oid in get_visit_schedule(version.design).visits else newest


def set_start_date(edit: ParticipantEdit, visit: Visit, reason: str) -> None:
    """The day 0 `visit` starts a participant who has no start date."""
    participant = edit.participant
    if _is_day_zero(edit, visit.event_oid) and participant.is_active and not participant.anchor_date:
        update_participant(
            participant=participant, actor=edit.access.user, reason=reason, anchor_date=visit.start_date
        )


def clear_start_date(edit: ParticipantEdit, visit: Visit, reason: str) -> None:
    """Takes back a start date that came from the struck-out `visit`, and not from DM."""
    participant, facts = edit.participant, edit.participant.edc_facts or {}
    is_from_visit = _is_day_zero(edit, visit.event_oid) and visit.start_date == participant.anchor_date
    if is_from_visit and participant.is_active and not (facts.get("started") or facts.get("first_dose")):
        update_participant(participant=participant, actor=edit.access.user, reason=reason, anchor_date=None)


def _is_day_zero(edit: ParticipantEdit, event_oid: str) -> bool:
    return event_oid == edit.version_history.get_schedule(edit.participant).day_zero


def require_visible_visit(edit: ParticipantEdit, event_oid: str) -> None:
    if edit.version_history.is_hidden(edit.access, event_oid):
        raise PermissionDeniedError(
            "That visit could tell the participant's arm, so in a blinded study it is imported."
        )


def _resolve_name_and_number(edit: ParticipantEdit, event_oid: str, name: str) -> tuple[str, str]:
    """The visit's name and printed number."""
    participant, schedule = edit.participant, edit.version_history.get_schedule(edit.participant)
    require_visible_visit(edit, event_oid)
    if not event_oid:
        if not name.strip():
            raise InvalidInputError("Choose a visit of the design, or give this one a name.")
        return name.strip(), ""
    if event_oid not in schedule.visits:
        raise InvalidInputError(f"The version that {participant} is on has no visit {event_oid}.")
    planned = schedule.visits[event_oid]
    if schedule.is_applicable(event_oid, (participant.arm, participant.arm_code)) is False:
        raise InvalidInputError(f"{planned.name} is not a visit of their arm.")
    return planned.name[:200], planned.number[:40]


def _validate_visit(edit: ParticipantEdit, visit: Visit) -> None:
    validate_past_date("The visit's date", visit.start_date, edit.today)
    enrolled = edit.participant.enrolled_on
    if enrolled and visit.start_date and visit.start_date < enrolled:
        raise InvalidInputError(f"The visit's date is before their enrolment on {format_date(enrolled)}.")
    require_unique_visit(edit, visit)


def require_unique_visit(edit: ParticipantEdit, visit: Visit) -> None:
    planned = edit.version_history.get_schedule(edit.participant).visits.get(visit.event_oid)
    duplicates = edit.participant.visits.filter(event_oid=visit.event_oid).exclude(pk=visit.pk)
    if not (planned and planned.type == "scheduled" and not planned.repeat_every_days):
        duplicates = duplicates.filter(name=visit.name, start_date=visit.start_date)
    if duplicates.exists():
        raise ConflictError(f"{visit.name} is already recorded. Correct that record if it is wrong.")
