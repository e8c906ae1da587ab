"""Loads a task's input documents, and builds risk flags for documents and model replies."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from ai_assistant.llm.reply import LLMReply
from ai_assistant.task import RunContext
from ai_assistant.tasks.common.document_text import DocumentText
from ai_assistant.tasks.ingestion.llm.risk_flags import (
    build_failure_flags,
    build_injection_flags,
    build_ungrounded_flag,
)
from documents.models import list_usable_documents
from metricis.design.proposals import RiskFlag, SourceCitation
from metricis.studies.models import Study

NEWEST_DOCUMENT_HELP = "If none is chosen, the newest is read."


def find_newest_document_id(study: Study, document_type: str) -> UUID | None:
    return (
        list_usable_documents(study).filter(document_type=document_type).values_list("pk", flat=True).first()
    )


def load_document_text(context: RunContext, document_id: UUID | None) -> DocumentText:
    """Returns an empty `DocumentText` if `document_id` is None."""
    if document_id is None:
        return DocumentText()
    document, reading = context.load_document(document_id)
    return DocumentText(reading, str(document.pk), document.filename)


def build_document_flags(prose: DocumentText) -> Iterator[RiskFlag]:
    """Flags injections and reading problems, for a document that no other task reads."""
    yield from build_injection_flags(prose.reading, prose.document_id)
    for problem in prose.reading.problems:
        source = SourceCitation(document_id=prose.document_id, page=problem.page) if problem.page else None
        yield RiskFlag(code="unread", message=f"{prose.name}: {problem.message}", source=source)


def build_model_flags(reply: LLMReply[Any], dropped_count: int) -> Iterator[RiskFlag]:
    if reply.configured:
        yield from build_failure_flags([reply], [reply.prompt])
    if dropped_count:
        yield build_ungrounded_flag(dropped_count)
