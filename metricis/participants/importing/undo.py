"""Reverts an import, in batches of participants. What users have entered or corrected since is kept."""

from collections.abc import Callable, Sequence
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import ProtectedError, Q, QuerySet
from django.utils import timezone

from metricis.audit.trail import AuditEvent, log_event, log_events
from metricis.participants.assessment_queue import sync_queues
from metricis.participants.bulk import iter_batches, sleep_between_batches, update_rows
from metricis.participants.importing.changes import (
    UNLISTED_FIELDS,
    Action,
    State,
    build_update,
    group_differences,
    list_differences,
)
from metricis.participants.importing.decisions import PERMISSION, load_row
from metricis.participants.importing.merge import Values, normalize_status
from metricis.participants.importing.visit_dates import move_assessments_with_visits
from metricis.participants.models import (
    Assessment,
    DataImport,
    FirstEnrolment,
    ImportChange,
    Participant,
    StruckRecord,
)
from metricis.participants.row_removal import find_externally_required, remove_rows
from metricis.participants.services import striking
from metricis.participants.tables import MODELS, decode_values
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import StudyAccess, lock_and_authorize

BATCH_SIZE = 50
FINISHED_STATES = [State.UNDONE, State.RETAINED]
IS_CORRECTED = Q(edc_values__isnull=False)


def list_serious_changes(upload: DataImport) -> QuerySet[ImportChange]:
    """The changes whose undoing would remove a death or a serious event, or make one less serious."""
    written = Q(state=State.APPLIED) | Q(state=State.ACCEPTED, action=Action.CONFLICT)
    return upload.changes.filter(written, is_serious=True).order_by("identifier", "kind", "label")


def revert_import(upload: DataImport, actor: User, report_progress: Callable[[str], None]) -> None:
    """Each batch marks its changes as undone in its own transaction, so an interrupted run can resume."""
    pending = upload.changes.exclude(state__in=FINISHED_STATES)
    identifiers = sorted(set(pending.values_list("identifier", flat=True)))
    for index, names in enumerate(iter_batches(identifiers, BATCH_SIZE)):
        if index:
            report_progress(f"Undoing: {index * BATCH_SIZE:,} of {len(identifiers):,} participants")
            sleep_between_batches()
        with lock_and_authorize(upload.study_id, actor, PERMISSION) as access:
            _revert_batch(access, upload, names)
    with lock_and_authorize(upload.study_id, actor, PERMISSION) as access:
        reopened = ImportChange.objects.filter(
            study=access.study, state=State.SUPERSEDED, superseded_by=upload.pk
        )
        reopened.update(state=State.OPEN, superseded_by=None)
        _delete_unused_sites(access, upload)
        if not (access.study.participants.exists() or access.study.struck_records.exists()):
            FirstEnrolment.objects.filter(study=access.study).delete()
        upload.undone_at, upload.cursor = timezone.now(), None
        upload.save(update_fields=["undone_at", "cursor"])
        striking.send_record_changed(access, *MODELS)


def _delete_unused_sites(access: StudyAccess, upload: DataImport) -> None:
    for site in access.study.sites.filter(code__in=upload.report["new_sites"], members=None):
        try:
            with transaction.atomic():
                log_event(access.study.pk, access.user, "site_undo", site, data={"import": upload.pk})
                site.delete()
        except ProtectedError:
            continue


def _revert_batch(access: StudyAccess, upload: DataImport, identifiers: Sequence[str]) -> None:
    changes = upload.changes.filter(identifier__in=identifiers).exclude(state__in=FINISHED_STATES)
    participants = access.study.participants.filter(identifier__in=identifiers)
    ended = set(participants.exclude(end_date=None).values_list("identifier", flat=True))
    history, reverted = VersionHistory(access.study), []
    # Decisions were made after the import's own changes, and a participant is restored before their rows.
    for change in sorted(
        changes.filter(journal__isnull=False),
        key=lambda c: (c.state == State.APPLIED, c.kind != "participants"),
    ):
        reverted += _revert_change(access, history, change, upload.undo_reason)
    participant_ids = dict(participants.values_list("identifier", "pk"))
    retained = _remove_added_rows(upload, participants)
    for identifier, kind in retained:
        changes.filter(identifier=identifier, kind=kind, action=Action.ADDED).update(state=State.RETAINED)
    changes.update(state=State.UNDONE)

    data = {"import": upload.pk}
    events = [
        AuditEvent(
            "participant_update",
            Participant(pk=participant_ids[identifier], identifier=identifier),
            before={name: pair[0] for name, pair in pairs.items()},
            after={name: pair[1] for name, pair in pairs.items()},
            reason=upload.undo_reason,
            data=data,
        )
        for identifier, pairs in group_differences(e for e in reverted if not e["is_blinded"]).items()
    ]
    removed = sorted(participant_ids.keys() - set(participants.values_list("identifier", flat=True)))
    blinded = group_differences(entry for entry in reverted if entry["is_blinded"])
    events.append(AuditEvent("participant_import_revert", upload, data={"removed": removed}, blinded=blinded))
    log_events(access.study.pk, access.user, events)
    reinstated = set(
        participants.filter(identifier__in=ended, end_date=None).values_list("identifier", flat=True)
    )
    sync_queues(VersionHistory(access.study), participants, access.user, reissue_for=reinstated)


def _revert_change(
    access: StudyAccess, history: VersionHistory, change: ImportChange, reason: str
) -> list[Values]:
    """Returns the differences that were written, for the audit trail."""
    journal: Any = change.journal
    kind, row_id, label = change.kind, change.row_id, change.label
    if "struck_id" in journal:
        record = StruckRecord.objects.filter(pk=journal["struck_id"]).first()
        if record and striking.is_restorable(record):
            striking.reinsert_record(access, record, reason)
        if not (journal := journal.get("participant")):
            return []
        kind, row_id, label = "participants", journal["row_id"], ""
    if (row := load_row(kind, row_id)) is None:
        return []
    update, written = build_update(kind, row, *_compute_reverted_values(kind, row, journal))
    if not update:
        return []
    update_rows(MODELS[kind], [update])
    if kind == "visits":
        move_assessments_with_visits(access, history, {row_id: written})
    entry = {"identifier": change.identifier, "label": label}
    is_blinded = change.is_blinded and kind == change.kind
    return [
        entry | {"differences": [each], "is_blinded": is_blinded or each["field"] in Participant.BLINDED}
        for each in list_differences(kind, row, written["after"])
    ]


def _compute_reverted_values(kind: str, row: Values, journal: Values) -> tuple[Values, Values]:
    """The values and the merge base of `row` without the journalled change. A field that a user has
    corrected since keeps its value, and gets back its earlier base."""
    before, after, old_bases, new_bases = (
        normalize_status(decode_values(MODELS[kind], journal[name]))
        for name in ("before", "after", "edc_values", "new_edc_values")
    )
    current, bases = normalize_status(row), normalize_status(row["edc_values"])
    unmerged = UNLISTED_FIELDS - {"end_date"} if kind == "participants" else UNLISTED_FIELDS
    values = {name: before[name] for name in before if name in unmerged or current[name] == after[name]}
    values = {
        name: value for name, value in values.items() if name not in unmerged & {"start_date", "end_date"}
    }
    rebased = {name for name, _ in old_bases.items() ^ new_bases.items()}
    for name in (before.keys() - unmerged) | rebased:
        bases[name] = (current | before | old_bases)[name]
        if bases[name] == (current | values)[name]:
            del bases[name]
    return values, bases


def _remove_added_rows(upload: DataImport, participants: QuerySet[Participant]) -> set[tuple[str, str]]:
    """Removes the rows that `upload` added. Returns the identifier and kind of those that must stay."""
    keys = list(participants.values_list("pk", flat=True))
    started = Assessment.objects.filter(participant__in=keys, consent__isnull=False)
    tables = {
        k: model.objects.filter(participant__in=keys) for k, model in MODELS.items() if k != "participants"
    }
    edited = {
        *started.values_list("participant_id", flat=True),
        *participants.filter(IS_CORRECTED).values_list("pk", flat=True),
    }
    for rows in tables.values():
        edited.update(rows.filter(IS_CORRECTED | Q(is_manual=True)).values_list("participant_id", flat=True))
    added = participants.filter(import_id=upload.pk)
    remove_rows(added.exclude(pk__in=edited | find_externally_required(keys)))
    kept = dict(added.values_list("pk", "identifier"))
    retained = {(identifier, kind) for identifier in kept.values() for kind in MODELS}
    for kind, rows in tables.items():
        added_rows = rows.filter(import_id=upload.pk).exclude(participant__in=list(kept))
        is_in_use = IS_CORRECTED | Q(pk__in=started.values("consent")) if kind == "consents" else IS_CORRECTED
        names = added_rows.filter(is_in_use).values_list("participant__identifier", flat=True)
        retained.update((identifier, kind) for identifier in names)
        remove_rows(added_rows.exclude(is_in_use))
    return retained
