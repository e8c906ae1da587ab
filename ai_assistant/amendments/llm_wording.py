"""LLM calls for amendments: rewording clauses that the parser rejects, and writing the report's prose.

Claude receives the design's names, the changes and the study's totals, and no participant-level data.
"""

import re
from collections.abc import Mapping
from typing import Any

from ai_assistant.amendments.classification import ClassifiedChange
from ai_assistant.amendments.parser import ParsedAmendment, parse_amendment
from ai_assistant.amendments.parser.lexicon import LIMITING, NEGATED
from ai_assistant.amendments.parser.parsing import Corrections
from ai_assistant.amendments.parser.state import search_text
from ai_assistant.llm.grounding import extract_day_counts, extract_numbers, find_unsupported_numbers
from ai_assistant.llm.reply import LLMOutput
from ai_assistant.llm.service import is_model_available, link_reply, query_model
from ai_assistant.task import RunContext
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.design import Design

NAMED_ARTIFACT_TYPES = (
    "study_event_def",
    "form_def",
    "battery_version",
    "arm",
    "consent_version",
    "eligibility_criterion",
)
MAX_CHANGES_SENT = 60


class Rewording(LLMOutput):
    clause: int
    wording: str


class Rewordings(LLMOutput):
    clauses: list[Rewording]


class KindNarrative(LLMOutput):
    kind: str
    text: str


class ImpactWording(LLMOutput):
    summary: str
    narratives: list[KindNarrative]


def parse_amendment_with_llm(
    context: RunContext, text: str, published: Design | None, corrections: Corrections
) -> ParsedAmendment:
    """Parse `text`, asking Claude to reword unparsed clauses.

    Its wording is parsed too, and a person confirms it.

    Clauses with a negation or a condition are not sent, because a rewording that dropped it would still
    parse.
    """
    design = context.design
    parsed = parse_amendment(text, design, published, corrections=corrections)
    clauses = [
        unread.text
        for unread in parsed.unread
        if not search_text(f"{NEGATED}|{LIMITING}", unread.text) and unread.text not in corrections
    ]
    if not clauses or not is_model_available(context):
        return parsed
    names = {
        kind: [a.name for a in parsed.design if a.artifact_type == kind] for kind in NAMED_ARTIFACT_TYPES
    }
    data = {"design": names, "clauses": [{"clause": n, "text": clause} for n, clause in enumerate(clauses)]}
    reply = query_model(context, "reword_amendment.v1", data, Rewordings)
    reworded = {
        clauses[entry.clause]: replace_unprintable(entry.wording)
        for entry in (reply.answer.clauses if reply.answer else [])
        if 0 <= entry.clause < len(clauses)
        and _has_same_numbers(entry.wording, clauses[entry.clause], parsed.design)
    }
    parsed = parse_amendment(text, design, published, reworded, corrections)
    link_reply(
        reply, oids=[proposal.artifact.oid for proposal in parsed.proposals if proposal.origin == "model"]
    )
    return parsed


def _has_same_numbers(wording: str, clause: str, design: Design) -> bool:
    """Whether `wording` keeps every number in `clause`, and adds none except those in the design's names."""
    wording_without_names = wording
    for name in sorted((artifact.name for artifact in design if artifact.name), key=len, reverse=True):
        wording_without_names = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", " ", wording_without_names)
    added_numbers = set(find_unsupported_numbers(wording_without_names, clause)) - extract_day_counts(clause)
    missing_numbers = find_unsupported_numbers(clause, wording)
    return not added_numbers and (
        not missing_numbers
        or (bool(extract_day_counts(clause)) and extract_day_counts(clause) <= extract_day_counts(wording))
    )


def request_report_wording(
    context: RunContext,
    summary: str,
    changes: list[ClassifiedChange],
    narratives: Mapping[str, str],
    totals: Mapping[str, int],
) -> dict[str, Any]:
    """Return Claude's summary and narratives, dropping any whose numbers differ from the computed ones."""
    if not is_model_available(context) or not changes:
        return {}
    change_payload = [
        {"change": c.text, "level": c.level, "needs": c.need, "why": c.need_reason}
        for c in changes[:MAX_CHANGES_SENT]
    ]
    data = {"summary": summary, "changes": change_payload, "narratives": dict(narratives)}
    answer = query_model(context, "word_impact.v1", data, ImpactWording).answer
    if answer is None:
        return {}
    source = " ".join([summary, *(change.text for change in changes), *narratives.values()])
    required_numbers = {totals["on_study"], totals["reconsent"]} - {0}
    is_grounded = not find_unsupported_numbers(
        answer.summary, source
    ) and required_numbers <= extract_numbers(answer.summary)
    return {
        "summary": replace_unprintable(answer.summary).strip() if is_grounded else "",
        "narratives": {
            entry.kind: replace_unprintable(entry.text)
            for entry in answer.narratives
            if entry.kind in narratives
            and totals[entry.kind] in extract_numbers(entry.text)
            and not find_unsupported_numbers(entry.text, narratives[entry.kind])
        },
    }
