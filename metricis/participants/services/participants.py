"""Enrolling a participant, correcting their record, and ending their part in the study."""

from datetime import date
from typing import Any

from django.contrib.auth.models import User

from metricis.core.errors import ConflictError, InvalidInputError, PermissionDeniedError
from metricis.participants.dates import format_date
from metricis.participants.models import Participant, ParticipantStatus
from metricis.participants.sdtm.subjects import DEATH, MAX_AGE_YEARS
from metricis.participants.services import date_queries
from metricis.participants.services.editing import (
    ParticipantEdit,
    Values,
    assign_values,
    lock_participant,
    require_reason,
    require_version,
    validate_past_date,
)
from metricis.participants.signals import participant_starting
from metricis.participants.version_history import VersionHistory, get_site_today
from metricis.studies.access import StudyAccess, lock_and_authorize
from metricis.studies.models import Study

END_STATUSES = [ParticipantStatus.WITHDRAWN, ParticipantStatus.COMPLETED, ParticipantStatus.SCREEN_FAILED]
SEXES = [("F", "Female"), ("M", "Male"), ("INTERSEX", "Intersex"), ("U", "Unknown")]
LATE_ENTRY_REASON = "They were entered after they had started."


def enrol_participant(
    *,
    study: Study,
    actor: User,
    identifier: str,
    site: str,
    version: int | None = None,
    reason: str = "",
    **values: Any,
) -> Participant:
    """`site` is a code. They join on the version that was live there on `enrolled_on`, by default today."""
    with lock_and_authorize(study.pk, actor, "enter_participants") as access:
        enrolment_site = access.list_sites().filter(code=site).first()
        if enrolment_site is None:
            raise InvalidInputError(f"You have no site {site} in this study.")
        if not (identifier := " ".join(identifier.split())):
            raise InvalidInputError("Give the participant an ID.")
        if access.study.participants.filter(identifier__iexact=identifier).exists():
            raise ConflictError(f"The study already has a participant {identifier}.")
        version_history = VersionHistory(access.study)
        require_version(version, version_history.get_site_version(enrolment_site.pk))
        values["enrolled_on"] = (
            values.get("enrolled_on") or values.get("anchor_date") or get_site_today(enrolment_site)
        )
        participant = Participant(
            study=access.study, site=enrolment_site, identifier=identifier, is_manual=True
        )
        participant.version = version_history.get_site_version(enrolment_site.pk, values["enrolled_on"])
        edit = ParticipantEdit(access, participant, version_history)
        _, after = _validate_and_save(edit, values)
        arm = {"arm": after.pop("arm")} if "arm" in after else {}
        assignment = {
            "site": enrolment_site.code,
            "version": version_history.get_version_number(participant.version_id) or None,
        }
        edit.log("participant_enrol", after=after | assignment, blinded=arm)
        if participant.anchor_date:
            reason = reason.strip() or (LATE_ENTRY_REASON if participant.anchor_date < edit.today else "")
            participant_starting.send(Participant, participant=participant, actor=actor, reason=reason)
        edit.sync_queue(reissue=True)
        edit.send_data_changed("participants")
        return participant


def update_participant(
    *, participant: Participant, actor: User, reason: str = "", query_response: str = "", **values: Any
) -> Participant:
    with lock_participant(participant, actor) as edit:
        if values.get("anchor_date") and edit.participant.status == ParticipantStatus.SCREENING:
            participant_starting.send(Participant, participant=edit.participant, actor=actor, reason=reason)
        before, after = _validate_and_save(edit, values)
        if after:
            require_reason({name: old for name, old in before.items() if name != "status"}, reason)
            edit.query_dates(
                date_queries.list_enrolment_queries(edit, after.get("enrolled_on")), query_response
            )
            arm = {name: [before.pop(name), after.pop(name)] for name in Participant.BLINDED if name in after}
            edit.log("participant_update", before=before, after=after, reason=reason, blinded=arm)
            edit.sync_queue()
            edit.send_data_changed("participants")
        return edit.participant


def _require_unblinded(access: StudyAccess, values: Values) -> None:
    if "arm" in values and not access.can_view_arms:
        raise PermissionDeniedError("The study is blinded, so arms come only from an import.")


def _validate_and_save(edit: ParticipantEdit, values: Values) -> tuple[Values, Values]:
    participant = edit.participant
    _require_unblinded(edit.access, values)
    if values.get("arm", participant.arm) != participant.arm:
        values["arm_code"] = ""  # the EDC's code was of the earlier arm
    before, after = assign_values(participant, values)
    enrolled, anchor, ended = participant.enrolled_on, participant.anchor_date, participant.end_date
    validate_past_date("The enrolment date", after.get("enrolled_on"), edit.today)
    validate_past_date("The start date", after.get("anchor_date"), edit.today)
    if anchor and enrolled and anchor < enrolled:
        raise InvalidInputError(f"The start date is before their enrolment on {format_date(enrolled)}.")
    if anchor and ended and anchor > ended:
        raise InvalidInputError(f"The start date is after they left, on {format_date(ended)}.")
    if participant.age is not None and not 0 <= participant.age <= MAX_AGE_YEARS:
        raise InvalidInputError(f"The age must be from 0 to {MAX_AGE_YEARS} years.")
    if "anchor_date" in after and participant.is_active:
        status_before, status_after = assign_values(participant, {"status": _get_active_status(participant)})
        before, after = before | status_before, after | status_after
    participant.save()
    return before, after


def _get_active_status(participant: Participant) -> ParticipantStatus:
    return ParticipantStatus.ON_STUDY if participant.anchor_date else ParticipantStatus.SCREENING


def end_participation(
    *,
    participant: Participant,
    actor: User,
    status: str = ParticipantStatus.WITHDRAWN,
    end_date: date | None = None,
    reason: str = "",
    died: bool = False,
    query_response: str = "",
) -> Participant:
    """Cancels their open assessments, except those of an early termination visit after a withdrawal.

    All that is recorded stays, and adverse events can still be added.
    """
    with lock_participant(participant, actor) as edit:
        participant, end_date = edit.participant, end_date or edit.today
        if not participant.is_active:
            raise ConflictError(f"{participant} has already left the study.")
        died = died or bool(DEATH.search(reason))
        reason = reason.strip() or ("Death" if died else "")
        if status == ParticipantStatus.WITHDRAWN and not reason.strip():
            raise InvalidInputError("Give the reason for the withdrawal, or say that none was given.")
        if status == ParticipantStatus.SCREEN_FAILED and participant.status == ParticipantStatus.ON_STUDY:
            raise InvalidInputError(
                f"{participant} has started, so this is a withdrawal and not a screen failure."
            )
        if status == ParticipantStatus.COMPLETED and participant.status == ParticipantStatus.SCREENING:
            raise InvalidInputError(
                f"{participant} has not started, so they cannot have completed the study."
            )
        validate_past_date("The last day", end_date, edit.today)
        if (began := participant.anchor_date or participant.enrolled_on) and end_date < began:
            raise InvalidInputError(f"The last day is before they began, on {format_date(began)}.")
        if not died:
            edit.query_dates(date_queries.list_ending_queries(edit, end_date), query_response)
        return _set_status(edit, "participant_end", reason, status, end_date, reason, died=died)


def reinstate_participant(*, participant: Participant, actor: User, reason: str) -> Participant:
    """For an ending that was recorded in error. If their site has moved on, the next cutover moves them."""
    with lock_participant(participant, actor) as edit:
        if edit.participant.is_active:
            raise ConflictError(f"{edit.participant} has not left the study.")
        require_reason({"status": edit.participant.status}, reason)
        return _set_status(
            edit, "participant_reinstate", reason, _get_active_status(edit.participant), None, ""
        )


def _set_status(
    edit: ParticipantEdit,
    action: str,
    reason: str,
    status: str,
    day: date | None,
    end_reason: str,
    died: bool = False,
) -> Participant:
    before, after = assign_values(
        edit.participant, {"status": status, "end_date": day, "end_reason": end_reason, "died": died}
    )
    edit.participant.save()
    edit.log(action, before=before, after=after, reason=reason)
    edit.sync_queue(reissue=edit.participant.is_active)
    edit.send_data_changed("participants")
    return edit.participant
