"""Stores an import's files until it is confirmed, discarded or expired, and reads them."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from datetime import timedelta
from hashlib import sha256

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone

from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.base import replace_unprintable
from metricis.participants.bulk import iter_batches, sleep_between_batches
from metricis.participants.importing.source import ImportSource
from metricis.participants.models import DataImport, ImportChange
from metricis.participants.models.imports import get_manual_visit_mapping
from metricis.participants.sdtm import UnreadableSdtmError
from metricis.participants.sdtm.domains import read_tables
from metricis.participants.sdtm.files import read_files
from metricis.participants.version_history import get_site_today
from metricis.studies.access import lock_study
from metricis.studies.models import Study

MAX_FILES = 30
MAX_BYTES = 200 * 2**20
PREVIEW_TTL = timedelta(days=1)
DELETE_BATCH_SIZE = 5000


@contextlib.contextmanager
def store_files(upload: DataImport, files: Sequence[UploadedFile]) -> Iterator[DataImport]:
    """Writes `files` to `upload.directory`. They are removed if the block fails before any row is saved."""
    if not 1 <= len(files) <= MAX_FILES:
        raise InvalidInputError(f"Choose from 1 to {MAX_FILES} files.")
    if sum(file.size or 0 for file in files) > MAX_BYTES:
        raise InvalidInputError(
            f"The files are larger than {MAX_BYTES // 2**20} MB in all. Import them in parts."
        )
    upload.directory.mkdir(mode=0o700, parents=True)
    try:
        for index, file in enumerate(files):
            digest = sha256()
            with (upload.directory / str(index)).open("wb") as stored_file:
                for chunk in file.chunks():
                    digest.update(chunk)
                    stored_file.write(chunk)
            upload.files.append(
                {"name": replace_unprintable(file.name or "file"), "sha256": digest.hexdigest()}
            )
        yield upload
    except BaseException:
        if upload.cursor is None:
            delete_files(upload)
        raise


def delete_files(upload: DataImport) -> None:
    shutil.rmtree(upload.directory, ignore_errors=True)


def is_expired(upload: DataImport) -> bool:
    return upload.created_at < timezone.now() - PREVIEW_TTL


def read_source(upload: DataImport) -> ImportSource:
    """Parses and validates the files. Sets `upload.study_identifier` from them."""
    paths = [(upload.directory / str(index), file["name"]) for index, file in enumerate(upload.files)]
    if not all(path.exists() for path, _ in paths):
        raise ConflictError("The uploaded files are no longer kept. Upload them again.")
    study = Study.objects.get(pk=upload.study_id)
    today = max([timezone.now().date(), *map(get_site_today, study.sites.all())])
    try:
        extract = read_tables(read_files(paths), upload.date_order, today, needs_site=not upload.is_unblinded)
    except UnreadableSdtmError as error:
        raise InvalidInputError(str(error)) from error
    upload.study_identifier = _validate_study_identifier(upload, extract.study_identifiers)
    mapping = get_manual_visit_mapping(study) | upload.mapping
    source = ImportSource(study, extract, mapping, is_unblinded=upload.is_unblinded)
    if unknown := sorted(set(upload.mapping.values()) - {"", *source.events}):
        raise InvalidInputError(f"The design has no visit {', '.join(unknown)}.")
    return source


def _validate_study_identifier(upload: DataImport, identifiers: set[str]) -> str:
    """The files' STUDYID must be the one that the user stated, or else that of the latest import."""
    if len({identifier.casefold() for identifier in identifiers}) > 1:
        raise InvalidInputError(
            f"The files are of more than one study: STUDYID is {' and '.join(sorted(identifiers)[:5])}."
        )
    earlier = DataImport.objects.filter(study=upload.study_id, imported_at__isnull=False, undone_at=None)
    latest = earlier.exclude(study_identifier="").order_by("imported_at").last()
    known = latest.study_identifier if latest else ""
    expected, actual = upload.stated_identifier or known, min(identifiers, default="")
    if expected and actual and expected.casefold() != actual.casefold():
        raise InvalidInputError(
            f"These are another study's files: their STUDYID is {actual}, and this study's is {expected}. "
            "If the STUDYID itself has changed, state the new one when you upload them."
        )
    return actual


def delete_previewed_changes(upload: DataImport) -> None:
    """In batches, so that no transaction is long."""
    keys = list(upload.changes.filter(state=ImportChange.State.PREVIEWED).values_list("pk", flat=True))
    for index, batch in enumerate(iter_batches(keys, DELETE_BATCH_SIZE)):
        if index:
            sleep_between_batches()
        ImportChange.objects.filter(pk__in=batch).delete()


def delete_preview(upload: DataImport, actor: User | None, reason: str = "") -> None:
    if DataImport.objects.filter(pk=upload.pk, imported_at=None).exists():
        delete_previewed_changes(upload)
    with lock_study(upload.study_id):
        if not DataImport.objects.filter(pk=upload.pk, imported_at=None).exists():
            raise ConflictError("These files have already been imported or discarded.")
        log_event(upload.study_id, actor, "participant_import_discard", upload, reason=reason)
        delete_files(upload)
        upload.delete()


def delete_expired_uploads() -> None:
    """Run by a django-q2 schedule. An interrupted import loses its files too, and can still be undone."""
    expired = DataImport.objects.filter(created_at__lt=timezone.now() - PREVIEW_TTL, work="")
    for upload in expired.filter(imported_at=None):
        with contextlib.suppress(ConflictError):
            delete_preview(upload, None, "The preview expired.")
    for upload in expired.filter(cursor__isnull=False):
        delete_files(upload)
