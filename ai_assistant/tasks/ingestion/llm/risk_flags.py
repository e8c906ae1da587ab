"""Document-level risk flags: prompt injection, redacted identifiers, failed calls and
ungrounded statements.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from ai_assistant.llm.grounding import find_unsupported_numbers
from ai_assistant.llm.input_filters import INJECTION_KIND, find_identifiers, find_prompt_injections
from ai_assistant.llm.reply import LLMReply
from ai_assistant.tasks.ingestion.llm.evidence import ProtocolEvidence, format_quote
from ai_assistant.tasks.ingestion.llm.schemas import ProtocolReviewOutput
from documents.reading.model import Reading
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.formatting import format_list
from metricis.design.proposals import RiskFlag, SourceCitation

MAX_FLAGS = 8


def build_injection_flags(reading: Reading, document_id: str | None) -> list[RiskFlag]:
    """Built even when no model is used, because a reviewer may paste the document into one."""
    found = {hit.text.strip(): page for page in reading.pages for hit in find_prompt_injections(page.text)}
    return [
        RiskFlag(
            code="prompt_injection",
            message=replace_unprintable(
                f"The document has text that gives orders to an AI: {format_quote(text)}. It was not obeyed, "
                "and no status changed. Check where this file came from."
            ),
            severity="high",
            source=SourceCitation(
                document_id=document_id, page=page.number if page.width else None, quote=text
            ),
        )
        for text, page in list(found.items())[:MAX_FLAGS]
    ]


def build_identifier_flags(
    evidence: ProtocolEvidence, replies: Sequence[LLMReply[Any]]
) -> Iterator[RiskFlag]:
    """Reports the kinds and pages of redacted identifiers, without their values."""
    kinds = {kind for reply in replies for kind in reply.withheld} - {INJECTION_KIND}
    if not kinds:
        return
    printed = (page for page in evidence.reading.pages if page.width)
    pages = [p.number for p in printed if any(hit.kind in kinds for hit in find_identifiers(p.text))]
    page_hint = f" See page{'s' * (len(pages) > 1)} {format_list(list(map(str, pages)))}." if pages else ""
    yield RiskFlag(
        code="identifiers_withheld",
        message=(
            f"Likely personal identifiers were not sent to Claude: {format_list(sorted(kinds))}.{page_hint}"
        ),
        source=SourceCitation(document_id=evidence.document_id, page=pages[0]) if pages else None,
    )


def build_failure_flags(replies: Sequence[LLMReply[Any]], labels: Sequence[str]) -> Iterator[RiskFlag]:
    """`labels` says what each reply was for."""
    failed = [(reply, label) for reply, label in zip(replies, labels, strict=True) if reply.fallback]
    if failed:
        reasons = "; ".join(dict.fromkeys(reply.reason for reply, _ in failed))
        failed_labels = format_list(list(dict.fromkeys(label for _, label in failed)))
        scope = f" for {failed_labels}" if len(failed) < len(replies) else ""
        message = f"Claude was not used{scope}: {reasons}. Only what code read stands in its place."
        yield RiskFlag(code="model_not_used", message=message)


def verify_review(
    review: ProtocolReviewOutput, evidence: ProtocolEvidence, sent: str
) -> tuple[str, list[RiskFlag], int]:
    """Returns the grounded summary and risks, and the number of ungrounded statements."""
    flags = []
    for risk in review.risks[:MAX_FLAGS]:
        source = evidence.locate_quote(risk.quote)
        if source and not find_unsupported_numbers(risk.message, f"{source.section} {source.quote}"):
            message = f"Claude: {risk.message}"
            flags.append(RiskFlag(code="model_risk", message=message, severity=risk.severity, source=source))
    is_summary_ungrounded = bool(find_unsupported_numbers(review.summary, sent))
    return (
        "" if is_summary_ungrounded else review.summary.strip(),
        flags,
        len(review.risks[:MAX_FLAGS]) - len(flags) + is_summary_ungrounded,
    )


def build_ungrounded_flag(count: int) -> RiskFlag:
    message = f"Left out: {count} of Claude's statements, which did not match the document."
    return RiskFlag(code="model_ungrounded", message=message)
