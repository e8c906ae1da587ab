"""Deletes refused files, and the participant records in stored documents."""

import hashlib
import shutil
from uuid import UUID

from django.contrib.auth.models import User

from documents.isolation import purge_isolated
from documents.models import AgentDocument, ProcessingStatus
from documents.parse import DESIGN_SUFFIXES, TABLE_SUFFIXES
from documents.participant_records import REFUSAL
from documents.reading.model import UnreadableDocumentError
from metricis.audit.trail import log_event
from metricis.jobs.queue import JobHandler
from metricis.studies.access import lock_and_authorize, lock_study
from metricis.studies.models import Study

CHECKED_SUFFIXES = DESIGN_SUFFIXES | TABLE_SUFFIXES


def compute_file_hash(document: AgentDocument) -> str:
    with document.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def log_removed_records(document: AgentDocument, actor: User, previous_hash: str) -> None:
    """Logs it if the parser has rewritten the stored file, whose hash was `previous_hash`."""
    if (
        document.path.suffix in CHECKED_SUFFIXES
        and (stored_hash := compute_file_hash(document)) != previous_hash
    ):
        with lock_study(document.study_id):
            hashes = {"before": {"sha256": previous_hash}, "after": {"sha256": stored_hash}}
            reason = "Everything but the design was removed from the stored file."
            log_event(document.study_id, actor, "ai_document_purge", document, reason=reason, **hashes)


def delete_stored_file(document: AgentDocument) -> None:
    shutil.rmtree(document.storage_directory, ignore_errors=True)


def purge_documents(*, study: Study, actor: User) -> None:
    """Queues a check of every stored document. Each deletion is logged."""
    with lock_and_authorize(study.pk, actor, "manage_documents"):
        log_event(study.pk, actor, "ai_document_purge_start", study)
        purge_job.enqueue(f"{study.pk} {actor.pk}")


def _purge_study(subject: str) -> None:
    study_id, actor_id = subject.split()
    actor = User.objects.get(pk=actor_id)
    for document in AgentDocument.objects.filter(study=UUID(study_id)):
        if document.is_being_read or not document.path.exists():
            continue
        if document.processing_status == ProcessingStatus.FAILED:
            _delete_refused_document(document, actor, document.error_message)
        elif document.path.suffix in CHECKED_SUFFIXES:
            previous_hash = compute_file_hash(document)
            try:
                purge_isolated(document.path)
            except UnreadableDocumentError as error:
                if str(error) != REFUSAL:
                    raise
                _delete_refused_document(document, actor, REFUSAL)
            else:
                log_removed_records(document, actor, previous_hash)


def _delete_refused_document(document: AgentDocument, actor: User, message: str) -> None:
    with lock_study(document.study_id):
        AgentDocument.objects.filter(pk=document.pk).update(
            processing_status=ProcessingStatus.FAILED,
            error_message=message,
            extracted_text="",
            extracted_sections=[],
            reading_json="",
        )
        log_event(
            document.study_id, actor, "ai_document_purge", document, reason=f"The file was deleted. {message}"
        )
        delete_stored_file(document)


def _log_failure(subject: str, message: str) -> None:
    log_event(UUID(subject.split()[0]), None, "ai_document_purge_fail", reason=message)


purge_job = JobHandler(f"{__name__}.purge_job", _purge_study, _log_failure)
