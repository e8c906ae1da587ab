"""Long exports, which a worker writes to a file while the page shows progress."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from django.contrib.auth.models import User
from django.db.models import F
from django.http import FileResponse, Http404
from django.utils import timezone

from metricis.audit.models import AuditEntry
from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, PermissionDeniedError
from metricis.jobs.queue import JobHandler
from metricis.operations.document_integrity import find_document_faults
from metricis.operations.inspection import iter_package_chunks
from metricis.operations.models import EXPORT_LIFETIME, BackgroundExport, ExportKind, ExportStatus
from metricis.studies import audit_trail
from metricis.studies.access import StudyAccess, get_study_access, lock_and_authorize
from metricis.studies.filters import AuditEntryFilterSet
from metricis.studies.models import Study


def start_export(
    *, study: Study, actor: User, kind: str, filters: Mapping[str, str] | None = None
) -> BackgroundExport:
    """`filters` are those of the audit trail. An identical running export is returned instead."""
    is_package = kind == ExportKind.INSPECTION_PACKAGE
    names = () if is_package else AuditEntryFilterSet.base_filters
    filters = {name: filters[name] for name in names if filters and filters.get(name)}
    with lock_and_authorize(study.pk, actor, "export_study" if is_package else "read_audit") as access:
        audit_trail.filter_audit_entries(access, filters)  # Refuses invalid filters now, not in the worker.
        running = BackgroundExport.objects.visible_to(access).filter(kind=kind, status=ExportStatus.RUNNING)
        if export := next((other for other in running if other.filters == filters), None):
            return export
        export = BackgroundExport.objects.create(
            study=study,
            created_by=actor,
            role=access.member.role,
            shows_arms=access.can_view_arms,
            kind=kind,
            filters=filters,
        )
        if is_package:
            log_event(study.pk, actor, "study_export", study)
        else:
            log_event(
                study.pk,
                actor,
                "audit_export",
                study,
                data={"format": kind.removeprefix("audit_"), **filters},
            )
        export_job.enqueue(export.pk)
        return export


def open_export_file(export: BackgroundExport) -> FileResponse:
    if export.status != ExportStatus.READY:
        raise ConflictError(export.error_message or "The export is still being written.")
    if not export.path.exists():
        raise ConflictError("The export's file has been removed. Start the export again.")
    return FileResponse(export.path.open("rb"), as_attachment=True, filename=export.filename)


def _delete_expired_exports() -> None:
    for export in BackgroundExport.objects.filter(created_at__lte=timezone.now() - EXPORT_LIFETIME):
        export.path.unlink(missing_ok=True)
        export.delete()


def _write_export(export_id: str) -> None:
    _delete_expired_exports()
    if not (export := BackgroundExport.objects.filter(pk=export_id, status=ExportStatus.RUNNING).first()):
        return
    try:
        access = get_study_access(export.study_id, export.created_by, "read_audit")
    except Http404, PermissionDeniedError:
        access = None
    if access is None or not BackgroundExport.objects.visible_to(access).filter(pk=export_id).exists():
        _fail_export(export_id, "Your access to the study changed. Start the export again.")
        return
    export.path.parent.mkdir(parents=True, exist_ok=True)
    # A job can start twice, so each attempt writes a file of its own.
    with tempfile.NamedTemporaryFile(dir=export.path.parent, delete_on_close=False) as file:
        for chunk in _build_chunks(export, access):
            file.write(chunk.encode() if isinstance(chunk, str) else chunk)
        file.close()
        Path(file.name).replace(export.path)
    BackgroundExport.objects.filter(pk=export_id).update(status=ExportStatus.READY, total=F("done"))


def _build_chunks(export: BackgroundExport, access: StudyAccess) -> Iterable[str | bytes]:
    row = BackgroundExport.objects.filter(pk=export.pk)

    def report_progress(entry_count: int) -> None:
        row.update(done=F("done") + entry_count)

    if export.kind == ExportKind.INSPECTION_PACKAGE:
        faults = find_document_faults(access.study.documents.all())
        entry_count = AuditEntry.objects.filter(chain=str(export.study_id)).count()
        row.update(done=0, total=2 * entry_count, warnings=faults)  # The trail is written as CSV and as JSON.
        return iter_package_chunks(access, faults, report_progress)
    entries = audit_trail.filter_audit_entries(access, export.filters)
    row.update(done=0, total=entries.count())
    write = (
        audit_trail.iter_csv_export if export.kind == ExportKind.AUDIT_CSV else audit_trail.iter_json_export
    )
    return write(audit_trail.iter_serialized_entries(access, entries, report_progress))


def _fail_export(export_id: str, message: str) -> None:
    running = BackgroundExport.objects.filter(pk=export_id, status=ExportStatus.RUNNING)
    running.update(status=ExportStatus.FAILED, error_message=message)


export_job = JobHandler(f"{__name__}.export_job", _write_export, _fail_export)
