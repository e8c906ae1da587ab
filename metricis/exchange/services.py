"""Exporting a metadata version, and generating its documents in the background."""

import importlib.metadata
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from hashlib import sha256

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.module_loading import import_string

from metricis.audit.trail import log_event
from metricis.core.errors import InvalidInputError
from metricis.design.design import Design
from metricis.design.models import MetadataVersion
from metricis.exchange.formats import FORMATS, DesignExport, ExchangeFormat
from metricis.exchange.models import DocumentStatus, PreparedDocument
from metricis.exchange.types import ExchangeLoss, ExportMetadata, ExportSignature
from metricis.jobs.queue import JobHandler
from metricis.studies.access import get_study_access, lock_and_authorize, lock_study

PROGRESS_STEP_PERCENT = 5


@dataclass(frozen=True)
class ExportedFile:
    filename: str
    media_type: str
    content: bytes


def get_format(format_name: str) -> ExchangeFormat:
    if format_name not in FORMATS:
        raise Http404(f"There is no such format. Choose from: {', '.join(FORMATS)}.")
    return FORMATS[format_name]


def _get_permission(version: MetadataVersion) -> str:
    return "see_versions" if version.is_released else "see_draft_versions"


def _build_export_metadata(version: MetadataVersion, *, with_citations: bool = False) -> ExportMetadata:
    signatures = tuple(ExportSignature(s.signer_name, s.created_at, s.meaning) for s in version.signatures)
    return ExportMetadata(
        version.study.name,
        version.number,
        version.status,
        version.content_hash,
        signatures[-1].time if signatures else version.created_at,
        signatures,
        is_blinded=version.study.settings.blinded,
        study_id=version.study_id,
        citations=import_string(settings.EXPORT_CITATION_PROVIDER)(version) if with_citations else {},
    )


def _compute_fingerprint(version: MetadataVersion) -> str:
    stamp = _build_export_metadata(version)
    return sha256(f"{_get_release()} {stamp.notice} {stamp.iso_time}".encode()).hexdigest()


@cache
def _get_release() -> str:
    return importlib.metadata.version("metricis")


def list_prepared_documents(version: MetadataVersion) -> QuerySet[PreparedDocument]:
    """The documents that match the version's current content and signatures."""
    return PreparedDocument.objects.filter(version=version, fingerprint=_compute_fingerprint(version)).defer(
        "content"
    )


def _find_ready_document(version: MetadataVersion, format_name: str) -> PreparedDocument | None:
    return (
        list_prepared_documents(version).filter(format_name=format_name, status=DocumentStatus.READY).first()
    )


@lru_cache(maxsize=4 * len(FORMATS))
def _measure_losses_cached(design: Design, format_name: str, stamp: ExportMetadata) -> list[ExchangeLoss]:
    """Cached for the last few designs, because measuring losses writes the file and parses it again."""
    return DesignExport(design, format_name, stamp).losses


def list_export_losses(version: MetadataVersion, format_name: str) -> list[ExchangeLoss]:
    if get_format(format_name).is_document and (document := _find_ready_document(version, format_name)):
        return [ExchangeLoss(**loss) for loss in document.losses]
    return _measure_losses_cached(version.design, format_name, _build_export_metadata(version))


def export_version(*, version: MetadataVersion, format_name: str, actor: User | None) -> ExportedFile:
    """`actor` is None for the server's command line. The file is generated before the study is locked."""
    if actor:
        get_study_access(version.study_id, actor, _get_permission(version))
    exchange_format = get_format(format_name)
    if exchange_format.is_document and (document := _find_ready_document(version, format_name)):
        stamp, content = _build_export_metadata(version), bytes(document.content)
    else:
        stamp = _build_export_metadata(version, with_citations=exchange_format.cites_sources)
        content = DesignExport(version.design, format_name, stamp).content
    data = {
        "format": format_name,
        "status": version.status,
        "content_hash": version.content_hash,
        "file_sha256": sha256(content).hexdigest(),
    }
    with lock_study(version.study_id):
        log_event(version.study_id, actor, "version_export", version, data=data)
    return ExportedFile(exchange_format.build_filename(stamp), exchange_format.media_type, content)


def prepare_document(*, version: MetadataVersion, format_name: str, actor: User) -> PreparedDocument:
    """Starts a job that generates the document, unless it is ready or running. Only a download is audited."""
    if not get_format(format_name).is_document:
        raise InvalidInputError(f"The format {format_name} needs no preparation. Download it directly.")
    with lock_and_authorize(version.study_id, actor, _get_permission(version)):
        current = list_prepared_documents(version).filter(format_name=format_name)
        if document := current.exclude(status=DocumentStatus.FAILED).first():
            return document
        PreparedDocument.objects.filter(version=version, format_name=format_name).delete()
        document = PreparedDocument.objects.create(
            version=version, format_name=format_name, fingerprint=_compute_fingerprint(version)
        )
        DOCUMENT_JOB.enqueue(document.pk)
    return document


def _generate_document(document_id: str) -> None:
    row = PreparedDocument.objects.filter(pk=document_id, status=DocumentStatus.RUNNING)
    if (document := row.first()) is None:
        return
    version = document.version
    if document.fingerprint != _compute_fingerprint(version):  # The version changed while the job was queued
        row.delete()
        return

    def report_progress(done: int, total: int) -> None:
        if (percent := 100 * done // total) >= document.percent_done + PROGRESS_STEP_PERCENT:
            document.percent_done = percent
            row.update(percent_done=percent)

    stamp = _build_export_metadata(version, with_citations=FORMATS[document.format_name].cites_sources)
    export = DesignExport(version.design, document.format_name, stamp, report_progress)
    losses = [asdict(loss) for loss in export.losses]
    row.update(status=DocumentStatus.READY, percent_done=100, content=export.content, losses=losses)


def _fail_document(document_id: str, message: str) -> None:
    row = PreparedDocument.objects.filter(pk=document_id, status=DocumentStatus.RUNNING)
    row.update(status=DocumentStatus.FAILED, error=message)


DOCUMENT_JOB = JobHandler(f"{__name__}.DOCUMENT_JOB", _generate_document, _fail_document)


def build_download_response(file: ExportedFile) -> HttpResponse:
    disposition = content_disposition_header(True, file.filename)
    return HttpResponse(file.content, file.media_type, headers={"Content-Disposition": disposition})
