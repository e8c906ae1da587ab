"""Striking out a record that was entered in error, and restoring it."""

from typing import Any

from django.contrib.auth.models import User
from django.shortcuts import get_object_or_404

from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.participants.importing.changes import UNLISTED_FIELDS
from metricis.participants.models import AdverseEvent, ImportChange, Participant, StruckRecord, Visit
from metricis.participants.row_removal import remove_rows, restore_rows
from metricis.participants.services import visits
from metricis.participants.services.editing import ParticipantEdit, lock_participant
from metricis.participants.signals import data_changed
from metricis.participants.tables import KINDS_BY_MODEL, MODELS, format_row_label, get_row_values
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import StudyAccess, lock_and_authorize

UNLOGGED_FIELDS = UNLISTED_FIELDS | {"id", "study_id", "participant_id", "import_id", "site_id"}
UNLOGGED_FIELDS |= {"excused_visits", "version_moves"}  # an excused visit may reveal an arm


def strike_out_record(*, row: Participant | Visit | AdverseEvent, actor: User, reason: str) -> StruckRecord:
    """A participant takes all their records with them. While the EDC has the row unchanged, imports leave
    it out."""
    with lock_participant(row if isinstance(row, Participant) else row.participant, actor) as edit:
        if not reason.strip():
            raise InvalidInputError("Give the reason for striking it out.")
        row = get_object_or_404(MODELS[KINDS_BY_MODEL[type(row)]], pk=row.pk)
        if isinstance(row, Visit):
            visits.require_visible_visit(edit, row.event_oid)
        record = remove_record(edit, row, reason, is_in_edc=not row.is_manual)
        if isinstance(row, Visit):
            visits.clear_start_date(edit, row, reason)
            edit.sync_queue()
        send_record_changed(edit.access, record.kind)
        return record


def remove_record(edit: ParticipantEdit, row: Any, reason: str, *, is_in_edc: bool) -> StruckRecord:
    """Moves `row`, of `edit`'s participant, into a `StruckRecord`, and logs its values."""
    kind, values, participant = KINDS_BY_MODEL[type(row)], get_row_values(row), edit.participant
    is_blinded = kind == "exposures" or (
        kind == "visits" and edit.version_history.is_arm_specific(row.event_oid)
    )
    logged = {
        name: v for name, v in values.items() if name not in UNLOGGED_FIELDS and v not in (None, "", [])
    }
    arms = {name: logged.pop(name) for name in Participant.BLINDED if name in logged}
    detail: dict[str, Any] = {"before": logged, "reason": reason, "data": {"record": kind, "id": row.pk}}
    if is_blinded:
        log_event(
            edit.access.study.pk,
            edit.access.user,
            "record_strike",
            edit.access.study,
            blinded={participant.identifier: detail},
        )
    else:
        edit.log("record_strike", blinded=arms, **detail)
    questions = ImportChange.objects.filter(
        study=edit.access.study, state=ImportChange.State.OPEN, identifier=participant.identifier
    )
    if kind != "participants":
        questions = questions.filter(kind=kind, row_id=str(row.pk))
    questions.update(state=ImportChange.State.SUPERSEDED)
    return StruckRecord.objects.create(
        study=edit.access.study,
        site=participant.site,
        identifier=participant.identifier,
        kind=kind,
        row_id=str(row.pk),
        label=format_row_label(kind, values),
        is_blinded=is_blinded,
        reason=reason.strip(),
        actor=edit.access.user,
        edc_row=values | (row.edc_values or {}) if is_in_edc else None,
        snapshot=remove_rows(type(row).objects.filter(pk=row.pk), with_snapshot=True),
    )


def restore_record(*, record: StruckRecord, actor: User, reason: str) -> Participant:
    """Returns the participant whom `record` belongs to."""
    with lock_and_authorize(record.study_id, actor, "enter_participants") as access:
        record = get_object_or_404(StruckRecord.objects.visible_to(access), pk=record.pk)
        if not reason.strip():
            raise InvalidInputError("Give the reason for restoring it.")
        participant = reinsert_record(access, record, reason)
        edit = ParticipantEdit(access, participant, VersionHistory(access.study))
        if record.kind == "visits":
            visit = Visit.objects.get(pk=record.row_id)
            visits.require_unique_visit(edit, visit)
            visits.set_start_date(edit, visit, reason)
        edit.sync_queue()
        send_record_changed(access, record.kind)
        return participant


def reinsert_record(access: StudyAccess, record: StruckRecord, reason: str) -> Participant:
    participants = access.study.participants.filter(identifier__iexact=record.identifier)
    if record.kind == "participants" and participants.exists():
        raise ConflictError(f"The study has another participant {record.identifier} now.")
    if not is_restorable(record):
        raise ConflictError(f"{record.identifier} is no longer in the study. Restore the participant first.")
    restore_rows(record.snapshot)
    participant = access.study.participants.get(identifier=record.identifier)
    detail: dict[str, Any] = {"reason": reason, "data": {"record": record.kind, "label": record.label}}
    if record.is_blinded:
        log_event(
            access.study.pk, access.user, "record_restore", access.study, blinded={record.identifier: detail}
        )
    else:
        log_event(access.study.pk, access.user, "record_restore", participant, **detail)
    record.delete()
    return participant


def is_restorable(record: StruckRecord) -> bool:
    """Whether a participant's ID is still free, or another record's participant is still there."""
    participants = Participant.objects.filter(study=record.study_id)
    if record.kind == "participants":
        return not participants.filter(identifier=record.identifier).exists()
    (values,) = record.snapshot["rows"][MODELS[record.kind]._meta.label]
    return participants.filter(pk=values["participant_id"]).exists()


def send_record_changed(access: StudyAccess, *kinds: str) -> None:
    """A participant's rows in every table come and go with them."""
    changed_kinds = set(MODELS) if "participants" in kinds else set(kinds)
    data_changed.send(
        Participant, study=access.study, actor=access.user, kinds=changed_kinds, participant=None
    )
