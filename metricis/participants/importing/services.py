"""Uploading, previewing, confirming, discarding and undoing an import. Pages leave the work to a worker."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.http import Http404

from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError, ServiceError
from metricis.jobs import queue
from metricis.participants.importing import runs, undo, uploads
from metricis.participants.importing.decisions import PERMISSION
from metricis.participants.models import DataImport
from metricis.studies.access import StudyAccess, get_study_access, lock_and_authorize
from metricis.studies.models import Study


def import_files(
    *,
    study: Study,
    actor: User,
    files: Sequence[UploadedFile],
    mapping: Mapping[str, str] | None = None,
    date_order: str = "",
    study_identifier: str = "",
) -> DataImport:
    """Imports the good rows at once. `mapping` gives the design's OID for visit names, or "" for none.
    `study_identifier` is needed only if the study's STUDYID has changed."""
    with uploads.store_files(
        _build_upload(study, actor, mapping, date_order, study_identifier), files
    ) as upload:
        return runs.run_import(upload, uploads.read_source(upload), actor)


def preview_import(
    *,
    study: Study,
    actor: User,
    files: Sequence[UploadedFile],
    mapping: Mapping[str, str] | None = None,
    date_order: str = "",
    study_identifier: str = "",
    in_background: bool = False,
) -> DataImport:
    """Keeps the files for a day, and reports what importing them would do."""
    with uploads.store_files(
        _build_upload(study, actor, mapping, date_order, study_identifier), files
    ) as upload:
        source = None if in_background else uploads.read_source(upload)
        with lock_and_authorize(study.pk, actor, PERMISSION):
            upload.save()
            detail = {"blinded" if upload.is_unblinded else "data": {"files": upload.files}}
            log_event(study.pk, actor, "participant_import_preview", upload, **detail)
            if source is None:
                return _enqueue_work(upload, actor, DataImport.Work.PREVIEW)
        return runs.run_preview(upload, source, actor)


def _build_upload(
    study: Study, actor: User, mapping: Mapping[str, str] | None, date_order: str, study_identifier: str
) -> DataImport:
    access = get_study_access(study.pk, actor, PERMISSION)
    return DataImport(
        study=study,
        actor=actor,
        mapping=dict(mapping or {}),
        date_order=date_order,
        stated_identifier=study_identifier.strip(),
        is_unblinded=not access.can("import_participants"),
    )


def update_import_mapping(
    *, upload: DataImport, actor: User, mapping: Mapping[str, str], in_background: bool = False
) -> DataImport:
    """Previews again with these visits mapped. The import's own audit entry will record them."""
    _require_idle(upload, actor, "previewed", "failed")
    upload.mapping |= mapping
    if in_background:
        return _enqueue_work(upload, actor, DataImport.Work.PREVIEW)
    return runs.run_preview(upload, uploads.read_source(upload), actor)


def discard_import(*, upload: DataImport, actor: User) -> None:
    _require_own_role(upload, actor)
    uploads.delete_preview(upload, actor)


def confirm_import(*, upload: DataImport, actor: User, in_background: bool = False) -> DataImport:
    """Imports a preview, or resumes an interrupted import."""
    _require_idle(upload, actor, "previewed", "failed", "interrupted")
    if in_background:
        return _enqueue_work(upload, actor, DataImport.Work.IMPORT)
    return runs.run_import(upload, uploads.read_source(upload), actor)


def undo_import(
    *,
    upload: DataImport,
    actor: User,
    reason: str,
    confirm_less_serious: bool = False,
    in_background: bool = False,
) -> DataImport:
    """Reverts the study's latest import, with the decisions made on it."""
    with lock_and_authorize(upload.study_id, actor, PERMISSION):
        _require_idle(upload, actor, "imported", "interrupted")
        upload.refresh_from_db()
        if not is_latest_import(upload):
            raise ConflictError("A later import builds on this one. Whoever made it must undo it first.")
        if not upload.is_reversible:
            raise ConflictError("This import was made before imports could be undone.")
        if not reason.strip():
            raise InvalidInputError("Give the reason for undoing the import.")
        serious_changes = undo.list_serious_changes(upload)
        if not confirm_less_serious and (count := serious_changes.count()):
            names = [f"{change.identifier} {change.label}".strip() for change in serious_changes[:20]]
            raise ConflictError(
                f"Undoing it removes or lowers deaths or serious events in {count:,} records: "
                f"{'; '.join(names)}. Confirm that to go on."
            )
        upload.undo_reason = reason.strip()
        upload.save(update_fields=["undo_reason"])
        detail: dict[str, Any] = {"reason": upload.undo_reason}
        if upload.is_unblinded:  # the safety officer's reason may name an arm
            detail = {"blinded": detail}
        log_event(upload.study_id, actor, "participant_import_undo", upload, **detail)
        if in_background:
            return _enqueue_work(upload, actor, DataImport.Work.UNDO)
    _run_undo(upload, actor)
    return upload


def is_latest_import(upload: DataImport) -> bool:
    imports = DataImport.objects.filter(study=upload.study_id, imported_at__isnull=False, undone_at=None)
    return imports.order_by("imported_at").last() == upload


def is_managed_by(upload: DataImport, access: StudyAccess) -> bool:
    """The unblinded role manages its own imports, and the data manager the others."""
    return upload.is_unblinded != access.can("import_participants")


def _run_undo(upload: DataImport, actor: User) -> None:
    undo.revert_import(upload, actor, partial(runs.report_progress, upload))
    uploads.delete_files(upload)


def _enqueue_work(upload: DataImport, actor: User, work: DataImport.Work) -> DataImport:
    with lock_and_authorize(upload.study_id, actor, PERMISSION):
        upload.work, upload.progress, upload.error_message = work, "Waiting for a worker", ""
        idle = DataImport.objects.filter(pk=upload.pk, work="", imported_at=upload.imported_at)
        if not idle.update(work=work, progress=upload.progress, error_message="", mapping=upload.mapping):
            raise ConflictError("These files are being worked on. Wait for that to finish.")
        handler.enqueue(f"{upload.pk} {actor.pk}")
    return upload


def _run_import_job(subject: str) -> None:
    upload_id, actor_id = subject.split()
    if (upload := DataImport.objects.filter(pk=upload_id).exclude(work="").first()) is None:
        return
    actor = User.objects.get(pk=actor_id)
    try:
        if upload.work == DataImport.Work.UNDO:
            _run_undo(upload, actor)
        elif upload.imported_at and upload.cursor is None:  # the worker stopped after the last transaction
            uploads.delete_files(upload)
        else:
            runs.report_progress(upload, "Reading the files")
            run = runs.run_import if upload.work == DataImport.Work.IMPORT else runs.run_preview
            run(upload, uploads.read_source(upload), actor)
    except ServiceError as error:
        if upload.work == DataImport.Work.PREVIEW and not upload.report["tables"]:
            uploads.delete_files(upload)
        _finish_job(subject, error.message)
    except Http404:
        _finish_job(subject, f"{actor} is no longer a member of the study.")
    else:
        _finish_job(subject, "")


def _finish_job(subject: str, error: str) -> None:
    DataImport.objects.filter(pk=subject.split()[0]).update(work="", progress="", error_message=error)


# An import may hold adverse events, whose assessment must not wait behind documents.
handler = queue.JobHandler(f"{__name__}.handler", _run_import_job, _finish_job, queue.SAFETY_QUEUE)


def _require_own_role(upload: DataImport, actor: User) -> None:
    if not is_managed_by(upload, get_study_access(upload.study_id, actor, PERMISSION)):
        role = "safety officer" if upload.is_unblinded else "data manager"
        raise ConflictError(f"This import is the {role}'s, so only they can change it.")


def _require_idle(upload: DataImport, actor: User, *allowed_statuses: str) -> None:
    _require_own_role(upload, actor)
    stored = DataImport.objects.filter(pk=upload.pk).first()
    if stored and stored.work:
        raise ConflictError("These files are being worked on. Wait for that to finish.")
    if stored is None or stored.status not in allowed_statuses:
        raise ConflictError(
            f"That is not possible, as the import's status is {stored.status if stored else 'discarded'}."
        )
    if stored.imported_at is None and uploads.is_expired(stored):
        raise ConflictError("This preview has expired. Upload the files again.")
