"""Runs a preview or an import over every batch of participants.

Each batch of an import is one transaction with its audit entries and the import's cursor, so nobody is half
imported, other writers wait only briefly, and an interrupted import resumes where it stopped.
"""

import contextlib
import time
from collections import Counter
from collections.abc import Sequence

from django.contrib.auth.models import User
from django.utils import timezone

from metricis.audit.models import Chain
from metricis.audit.trail import log_event, log_events
from metricis.core.errors import ConflictError
from metricis.participants.assessment_queue import sync_queues
from metricis.participants.bulk import sleep_between_batches
from metricis.participants.importing import uploads
from metricis.participants.importing.changes import Action, State, group_differences
from metricis.participants.importing.decisions import PERMISSION
from metricis.participants.importing.plan import BatchPlan
from metricis.participants.importing.source import ImportSource
from metricis.participants.importing.visit_dates import move_assessments_with_visits
from metricis.participants.models import DataImport, ImportChange, Participant
from metricis.participants.signals import data_changed
from metricis.participants.tables import KINDS_BY_DOMAIN
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import lock_and_authorize, lock_study
from metricis.studies.models import Site
from metricis.studies.services import save_site


def report_progress(upload: DataImport, progress: str) -> None:
    if upload.work:
        upload.progress = progress
        DataImport.objects.filter(pk=upload.pk).update(progress=progress)


def _require_unchanged(upload: DataImport) -> None:
    """Raises if another request or worker has discarded, advanced or undone `upload` since it was read."""
    stored = (
        DataImport.objects.filter(pk=upload.pk).values_list("imported_at", "cursor", "undo_reason").first()
    )
    if not upload._state.adding and stored != (upload.imported_at, upload.cursor, ""):
        raise ConflictError("These files have already been imported or discarded.")


def run_preview(upload: DataImport, source: ImportSource, actor: User) -> DataImport:
    uploads.delete_previewed_changes(upload)
    counts: Counter[str] = Counter()
    done, released_at = 0, 0.0
    for identifiers in source.list_batches():
        changes = BatchPlan(upload, source, source.version_history, identifiers).changes
        counts.update(changes.counts)
        done += len(identifiers)
        sleep_between_batches(time.monotonic() - released_at)
        with lock_study(upload.study_id):
            _require_unchanged(upload)
            changes.save_entries(is_preview=True)
            report_progress(upload, f"Comparing: {done:,} of {len(source.rows):,} participants")
        released_at = time.monotonic()
    with lock_and_authorize(upload.study_id, actor, PERMISSION):
        _require_unchanged(upload)
        upload.report = source.build_report(counts)
        upload.save(update_fields=["report", "mapping", "study_identifier"])
    return upload


def run_import(upload: DataImport, source: ImportSource, actor: User) -> DataImport:
    """An import of a single batch is one transaction."""
    batches = source.list_batches(after=(upload.cursor or {}).get("after", ""))
    is_atomic = len(batches) <= 1
    if upload.cursor is None and not upload._state.adding:
        uploads.delete_previewed_changes(upload)
    with lock_study(upload.study_id) if is_atomic else contextlib.nullcontext():
        if upload.cursor is None:
            _begin_import(upload, source, actor, is_atomic=is_atomic)
        done, released_at = len(source.rows) - sum(map(len, batches)), 0.0
        for identifiers in batches:
            done += len(identifiers)
            progress = f"Importing: {done:,} of {len(source.rows):,} participants"
            _import_batch(upload, source, actor, identifiers, released_at, progress)
            released_at = time.monotonic()
        _complete_import(upload, source, actor)
    uploads.delete_files(upload)
    return upload


def _begin_import(upload: DataImport, source: ImportSource, actor: User, *, is_atomic: bool) -> None:
    with lock_and_authorize(upload.study_id, actor, PERMISSION) as access:
        _require_unchanged(upload)
        if Site.objects.filter(study=access.study, code__in=[s.code for s in source.new_sites]).exists():
            raise ConflictError("A site in the files was created meanwhile. Import them again.")
        for site in source.new_sites:
            save_site(study=access.study, actor=actor, id=str(site.pk), code=site.code, country=site.country)
        upload.report, upload.imported_at, upload.error_message = source.build_report({}), timezone.now(), ""
        upload.cursor = {"after": "", "counts": {}, "kinds": []}
        upload.save()
        if not is_atomic:
            detail = {"blinded" if upload.is_unblinded else "data": {"files": upload.files}}
            log_event(upload.study_id, actor, "participant_import_start", upload, **detail)


def _import_batch(
    upload: DataImport,
    source: ImportSource,
    actor: User,
    identifiers: Sequence[str],
    released_at: float,
    progress: str,
) -> None:
    """Compares with no lock held, and again under the lock if the study's audit trail grew meanwhile."""
    chain = Chain.objects.filter(pk=str(upload.study_id)).values_list("length", flat=True)
    chain_length = chain.get()
    plan = BatchPlan(upload, source, VersionHistory(source.study), identifiers)
    sleep_between_batches(time.monotonic() - released_at)
    with lock_and_authorize(upload.study_id, actor, PERMISSION) as access:
        _require_unchanged(upload)
        if chain.get() != chain_length:
            plan = BatchPlan(upload, source, VersionHistory(access.study), identifiers)
        changes, cursor = plan.changes, upload.cursor or {}
        _supersede_open_changes(upload, source, identifiers)
        changes.save_rows()
        changes.save_entries(is_preview=False)
        if events := list(changes.iter_audit_events({name: row["id"] for name, row in plan.people.items()})):
            log_events(upload.study_id, actor, events)
        journals = {
            e["row_id"]: e["journal"] for e in changes.entries if e["kind"] == "visits" and "journal" in e
        }
        move_assessments_with_visits(access, plan.history, journals)
        if changes.queue_identifiers:
            changed = access.study.participants.filter(identifier__in=changes.queue_identifiers)
            sync_queues(plan.history, changed, actor, reissue_for=changes.reinstated_identifiers)
        upload.cursor = {
            "after": identifiers[-1],
            "counts": dict(Counter(cursor["counts"]) + changes.counts),
            "kinds": sorted(changes.kinds.union(cursor["kinds"])),
        }
        upload.save(update_fields=["cursor"])
        report_progress(upload, progress)


def _supersede_open_changes(upload: DataImport, source: ImportSource, identifiers: Sequence[str]) -> None:
    """Closes the questions that this import compares again, and lists again if they still hold."""
    changes = ImportChange.objects.filter(study=upload.study_id, state=State.OPEN, identifier__in=identifiers)
    changes = changes.filter(is_blinded=True) if upload.is_unblinded else changes
    superseded_ids = []
    for change in changes.only("identifier", "kind", "action", "proposal", "is_blinded"):
        proposal, tables = change.proposal or {}, source.rows[change.identifier]
        # The file's value is already the merge base of these, so no later import would list them.
        if proposal.get("is_written") or proposal.get("is_outranked"):
            continue
        if change.action == Action.MISSING:
            kinds = {KINDS_BY_DOMAIN[domain] for domain in source.domains}
        else:
            kinds = {KINDS_BY_DOMAIN[domain] for domain in tables}
            kinds |= {"participants", "consents"} if tables.keys() & {"DM", "DS", "SV"} else set()
        if change.kind in kinds:
            superseded_ids.append(change.pk)
    ImportChange.objects.filter(pk__in=superseded_ids).update(state=State.SUPERSEDED, superseded_by=upload.pk)


def _complete_import(upload: DataImport, source: ImportSource, actor: User) -> None:
    blinded_entries = upload.changes.filter(action=Action.CHANGED, is_blinded=True)
    blinded = group_differences(blinded_entries.values("identifier", "label", "differences"))
    with lock_and_authorize(upload.study_id, actor, PERMISSION) as access:
        _require_unchanged(upload)
        cursor, upload.cursor = upload.cursor or {}, None
        upload.report = source.build_report(cursor["counts"]) | {"new_sites": upload.report["new_sites"]}
        upload.save(update_fields=["report", "cursor"])
        summary = {name: upload.report[name] for name in ("tables", "error_count")}
        data = {"files": upload.files, "visits_mapped": upload.mapping, **summary}
        if upload.is_unblinded:  # its file names and counts may reveal arms
            log_event(
                upload.study_id, actor, "participant_import", upload, blinded=data | {"changes": blinded}
            )
        else:
            log_event(upload.study_id, actor, "participant_import", upload, data=data, blinded=blinded)
        if kinds := set(cursor["kinds"]):
            data_changed.send(Participant, study=access.study, actor=actor, kinds=kinds, participant=None)
