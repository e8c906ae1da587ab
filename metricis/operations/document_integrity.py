"""Checks that each document's stored file is the one that the records describe."""

from collections.abc import Iterable

from documents.models import AgentDocument, ProcessingStatus
from documents.purge import compute_file_hash
from metricis.audit.models import AuditEntry


def find_document_faults(documents: Iterable[AgentDocument]) -> list[str]:
    """One sentence for each document whose file is missing or altered."""
    return [
        f"The file of “{document}” {fault} ({document.study_id}/{document.pk}/{document.path.name})."
        for document in documents
        if (fault := _get_file_fault(document))
    ]


def _get_file_fault(document: AgentDocument) -> str:
    """A refused file is deleted on purpose, and a file that is being read may be about to be purged."""
    if document.processing_status == ProcessingStatus.FAILED:
        return ""
    if not document.path.exists():
        return "is missing"
    if document.is_being_read or compute_file_hash(document) == _get_expected_hash(document):
        return ""
    return "is altered"


def _get_expected_hash(document: AgentDocument) -> str:
    """The hash at upload or, if participant records were purged from the file, the one logged then."""
    entries = AuditEntry.objects.filter(object_pk=str(document.pk)).select_related("detail")
    purges = [entry for entry in entries.order_by("sequence") if entry.action == "ai_document_purge"]
    return purges[-1].detail.values.get("after", {}).get("sha256", "") if purges else document.sha256
