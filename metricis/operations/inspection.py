"""A study's inspection package: its documents, versions, signatures, ChangeSets and trail in one zip."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.http import StreamingHttpResponse
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from changesets.comments.models import CommentThread
from changesets.comments.serializers import CommentThreadSerializer
from changesets.serializers import ChangeSetItemSerializer, ChangeSetSerializer
from metricis.audit.checkpoints import format_checkpoint
from metricis.audit.models import AuditEntry
from metricis.audit.trail import log_event
from metricis.audit.verify import verify_chain
from metricis.core.errors import ConflictError
from metricis.core.spreadsheets import build_download_response
from metricis.design.serializers import VersionSerializer
from metricis.operations.document_integrity import find_document_faults
from metricis.studies import audit_trail
from metricis.studies.access import StudyAccess, lock_and_authorize
from metricis.studies.base_views import StudyAPIView, StudyRequest, require_study_permission
from metricis.studies.models import Study
from metricis.studies.serializers import MemberSerializer, SignatureSerializer

FILENAME = "inspection-package.zip"
README = """Inspection package for {study}
Exported by {actor} at {time:%Y-%m-%d %H:%M} UTC.

documents/        every stored file, archived ones too; documents.json describes them
versions/         each version's stored text. Its SHA-256 is the content hash that a signature names
versions.json     each version's status and the signatures that hold for it
signatures.json   every signature ever made in the study, voided ones too
changesets/       each proposal, its sources, and who decided what
comments.json     every comment thread
members.json      who has which role now
audit-trail.csv   the trail, oldest first; audit-trail.json is the same
SHA256SUMS        check the files with: sha256sum -c SHA256SUMS

The trail was checked as this package was written: {verdict}
"""

ArchiveMember = tuple[str, Iterable[str | bytes]]


def export_inspection_package(*, study: Study, actor: User) -> Iterator[bytes]:
    """Logs the export at once, and yields the zip as it is written.

    A stream cannot warn its reader, so a missing or altered document raises `ConflictError`.
    """
    if faults := find_document_faults(study.documents.all()):
        advice = (
            "Ask your administrator to restore it, or use a background export, which lists what it lacks."
        )
        raise ConflictError(" ".join([*faults, advice]))
    with lock_and_authorize(study.pk, actor, "export_study") as access:
        log_event(study.pk, actor, "study_export", study)
    return iter_package_chunks(access)


def iter_package_chunks(
    access: StudyAccess, faults: Sequence[str] = (), report_progress: Callable[[int], None] | None = None
) -> Iterator[bytes]:
    """`faults` describe the documents that are missing or altered, for the README."""
    return _stream_zip(_iter_archive_members(access, faults, report_progress))


def _build_json_member(name: str, value: Any) -> ArchiveMember:
    return name, [json.dumps(value, indent=1, default=str, ensure_ascii=False)]


def _iter_archive_members(
    access: StudyAccess, faults: Sequence[str], report_progress: Callable[[int], None] | None
) -> Iterator[ArchiveMember]:
    study = access.study
    document_index = []
    for document in study.documents.select_related("uploaded_by"):
        name = f"documents/{document.pk}{document.path.suffix}"
        field_names = ("filename", "document_type", "sha256", "uploaded_by", "created_at", "archived_at")
        document_index.append(
            {"file": name, **{field_name: getattr(document, field_name) for field_name in field_names}}
        )
        if not document.path.exists():
            continue
        with document.path.open("rb") as file:
            yield name, iter(file.read1, b"")
    yield _build_json_member("documents.json", document_index)
    version_index = []
    for version_id in list(study.versions.values_list("pk", flat=True)):
        version = study.versions.get(pk=version_id)
        version_index.append(VersionSerializer(version).data)
        yield f"versions/{version.number}.json", [version.content]
    yield _build_json_member("versions.json", version_index)
    signatures = study.signatures.select_related("user")
    yield _build_json_member(
        "signatures.json", [SignatureSerializer(s).data | {"signed": s.subject_id} for s in signatures]
    )
    for changeset in study.changesets.all():
        items = ChangeSetItemSerializer(changeset.items.select_related("reviewed_by"), many=True).data
        yield _build_json_member(
            f"changesets/{changeset.pk}.json", ChangeSetSerializer(changeset).data | {"items": items}
        )
    threads = CommentThread.objects.visible_to(access)
    yield _build_json_member("comments.json", CommentThreadSerializer(threads, many=True).data)
    yield _build_json_member("members.json", MemberSerializer(study.members.all(), many=True).data)

    verification = verify_chain(str(study.pk))
    entries = AuditEntry.objects.filter(chain=verification.chain)
    if not verification.error:
        entries = entries.filter(sequence__lte=verification.length)
    for suffix, write in (("csv", audit_trail.iter_csv_export), ("json", audit_trail.iter_json_export)):
        yield (
            f"audit-trail.{suffix}",
            write(audit_trail.iter_serialized_entries(access, entries, report_progress)),
        )
    state = (
        f"BROKEN. {verification.error}."
        if verification.error
        else f"intact.\n{format_checkpoint(verification)}"
    )
    readme = README.format(study=study, actor=access.user, time=timezone.now(), verdict=state)
    yield "README.txt", [readme, *(f"INCOMPLETE: {fault}\n" for fault in faults)]


class _ChunkBuffer(io.RawIOBase):
    """The zip's output stream. `read_chunks` empties it, so memory use stays constant."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self.chunks.append(bytes(data))
        return len(data)

    def read_chunks(self) -> list[bytes]:
        chunks, self.chunks = self.chunks, []
        return [b"".join(chunks)] if chunks else []


def _stream_zip(members: Iterator[ArchiveMember]) -> Iterator[bytes]:
    buffer, checksums = _ChunkBuffer(), []
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in members:
            digest = hashlib.sha256()
            with archive.open(name, "w", force_zip64=True) as member:
                for chunk in chunks:
                    data = chunk.encode() if isinstance(chunk, str) else chunk
                    digest.update(data)
                    member.write(data)
                    yield from buffer.read_chunks()
            checksums.append(f"{digest.hexdigest()}  {name}\n")
        archive.writestr("SHA256SUMS", "".join(checksums))
    yield from buffer.read_chunks()


@require_study_permission(get="export_study")
def inspection_package_view(request: StudyRequest) -> StreamingHttpResponse:
    return build_download_response(
        FILENAME, export_inspection_package(study=request.study, actor=request.user), "application/zip"
    )


class InspectionPackageView(StudyAPIView):
    """The study's documents, versions, signatures, ChangeSets and trail, as a zip file."""

    permissions = {"get": "export_study"}

    @extend_schema(responses=OpenApiTypes.BINARY)
    def get(self, request: Request, study_id: UUID) -> StreamingHttpResponse:
        return build_download_response(
            FILENAME, export_inspection_package(study=self.study, actor=self.actor), "application/zip"
        )
