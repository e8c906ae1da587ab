"""Uploading and archiving documents."""

import hashlib
import os
import shutil
from pathlib import Path

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone

from documents.models import AgentDocument
from documents.processing import reading_job
from documents.reading.limits import MAX_BYTES
from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.studies.access import get_study_access, lock_and_authorize
from metricis.studies.models import Study

MIME_TYPES = {
    ".pdf": "application/pdf",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".txt": "text/plain",
    ".md": "text/markdown",
    ".xml": "application/xml",
    ".json": "application/json",
    ".zip": "application/zip",
}


def upload_document(*, study: Study, actor: User, file: UploadedFile, document_type: str) -> AgentDocument:
    """Stores the file and queues its reading."""
    get_study_access(study.pk, actor, "manage_documents")
    name, size = file.name or "", file.size or 0
    suffix = Path(name).suffix.lower()
    if suffix not in MIME_TYPES:
        raise InvalidInputError(
            f"{name} is not a type of file that Metricis reads. Upload {', '.join(MIME_TYPES)}."
        )
    if not size:
        raise InvalidInputError(f"{name} is empty.")
    if size > MAX_BYTES:
        raise InvalidInputError(f"{name} is too large: the size limit is {MAX_BYTES // 2**20} MB.")
    document = AgentDocument(
        study=study,
        document_type=document_type,
        filename=name,
        mime_type=MIME_TYPES[suffix],
        file_size=size,
        uploaded_by=actor,
    )
    try:
        document.sha256 = _store_file(file, document.path)  # before the lock, as it may take a while
        with lock_and_authorize(study.pk, actor, "manage_documents"):
            document.save()
            facts = {"document_type": document_type, "file_size": size, "sha256": document.sha256}
            log_event(study.pk, actor, "ai_document_upload", document, data=facts)
            reading_job.enqueue(document.pk)
    except BaseException:
        shutil.rmtree(document.storage_directory, ignore_errors=True)
        raise
    return document


def _store_file(file: UploadedFile, path: Path) -> str:
    path.parent.mkdir(mode=0o700, parents=True)
    digest = hashlib.sha256()
    with path.open("xb") as stored:
        for chunk in file.chunks():
            digest.update(chunk)
            stored.write(chunk)
        stored.flush()
        os.fsync(stored.fileno())
    return digest.hexdigest()


def archive_document(*, document: AgentDocument, actor: User) -> None:
    """Hides it from lists and new tasks. The file stays, so that whatever cites it still resolves."""
    with lock_and_authorize(document.study_id, actor, "manage_documents"):
        if not AgentDocument.objects.filter(pk=document.pk, archived_at=None).update(
            archived_at=timezone.now()
        ):
            raise ConflictError(f"{document} is already archived.")
        log_event(document.study_id, actor, "ai_document_archive", document)
