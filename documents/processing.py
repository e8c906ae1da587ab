"""The background job that parses a document, and the rendering of its page images."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path

from django.db.models import QuerySet

from documents.isolation import read_isolated, render_isolated
from documents.models import IN_PROGRESS_STATUSES, AgentDocument, ProcessingStatus
from documents.purge import delete_stored_file, log_removed_records
from documents.reading.model import Reading, UnreadableDocumentError
from documents.stored_reading import READING_ADAPTER, serialize_reading
from metricis.audit.trail import log_event
from metricis.core.errors import InvalidInputError
from metricis.jobs.queue import JobHandler, RetryJob
from metricis.studies.access import lock_study

WAIT_TIMEOUT_SECONDS = 3
POLL_SECONDS = 0.03
MAX_PRERENDERED_PAGES = 12


def _filter_in_progress(document_id: str) -> QuerySet[AgentDocument]:
    return AgentDocument.objects.filter(pk=document_id, processing_status__in=IN_PROGRESS_STATUSES)


def _process_document(document_id: str) -> None:
    row = _filter_in_progress(document_id)
    if not row.update(processing_status=ProcessingStatus.PROCESSING):
        return
    document = AgentDocument.objects.get(pk=document_id)

    def save_progress(text: str) -> None:
        row.update(progress=text[:200])

    try:
        data = read_isolated(document.path, save_progress)
    except UnreadableDocumentError as error:
        _mark_failed(document_id, str(error))
        return
    log_removed_records(document, document.uploaded_by, document.sha256)
    reading = READING_ADAPTER.validate_python(data)
    row.update(
        processing_status=ProcessingStatus.READY,
        progress="",
        reading_json=serialize_reading(data),
        extracted_text="\n\n".join(page.text for page in reading.pages),
        extracted_sections=[
            {"number": s.number, "title": s.title, "page": s.page, "last_page": s.last_page}
            for s in reading.sections
        ],
        page_sizes=[[page.width, page.height] for page in reading.pages if page.width],
    )
    cited = sorted({page for schedule in reading.schedules for page in schedule.pages})[
        :MAX_PRERENDERED_PAGES
    ]
    if cited and any(page.width for page in reading.pages):
        # A rendering error is reported when the page is requested.
        with contextlib.suppress(UnreadableDocumentError):
            render_isolated(document.path, cited)


def _mark_failed(document_id: str, message: str) -> None:
    document = AgentDocument.objects.get(pk=document_id)
    with lock_study(document.study_id):
        if _filter_in_progress(document_id).update(
            processing_status=ProcessingStatus.FAILED, error_message=message
        ):
            log_event(document.study_id, document.uploaded_by, "ai_document_fail", document, reason=message)
            delete_stored_file(document)  # it may hold anything, such as participants' records


reading_job = JobHandler(f"{__name__}.reading_job", _process_document, _mark_failed)


def wait_for_reading(document: AgentDocument, progress: Callable[[str], None]) -> Reading:
    """For jobs. Waits up to `WAIT_TIMEOUT_SECONDS` for `document` to be parsed, then raises so that the job
    is retried and the worker is released.
    """
    deadline, last_progress = time.monotonic() + WAIT_TIMEOUT_SECONDS, None
    while document.is_being_read:
        if last_progress != document.progress:
            last_progress = document.progress
            progress(last_progress or f"Reading {document}")
        if time.monotonic() > deadline:
            raise RetryJob
        time.sleep(POLL_SECONDS)
        document.refresh_from_db(fields=["processing_status", "progress", "error_message"])
    if document.processing_status == ProcessingStatus.FAILED:
        raise InvalidInputError(f"{document} could not be read. {document.error_message}")
    return document.load_reading()


def ensure_page_image(document: AgentDocument, page: int) -> Path:
    image = document.storage_directory / f"{page}.png"
    if not image.exists():
        try:
            render_isolated(document.path, [page])
        except UnreadableDocumentError as error:
            raise InvalidInputError(f"Page {page} cannot be drawn. {error}") from error
    return image
