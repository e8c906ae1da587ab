"""Battery-to-visit links that Claude finds in the protocol's text. Each is proposed with a question."""

import re
from typing import Any

from ai_assistant.llm.grounding import extract_timepoint_days
from ai_assistant.llm.reply import LLMOutput
from ai_assistant.tasks.common.document_text import DocumentText, join_for_prompt
from ai_assistant.tasks.event_linking.activity_rows import ABOUT_COGNITION
from ai_assistant.tasks.event_linking.propose import LinkProposer, build_link_question
from ai_assistant.tasks.ingestion.llm.evidence import ProtocolEvidence, format_citation
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.catalogue.lookup import ModuleCatalogue, build_phrase_pattern

PROMPT = "link_batteries.v1"
MAX_LINKS = 200


class ProseLink(LLMOutput):
    battery_oid: str
    event_oid: str
    quote: str


class ProseLinks(LLMOutput):
    links: list[ProseLink]


def build_prompt_data(
    linker: LinkProposer, protocol: DocumentText, catalogue: ModuleCatalogue
) -> dict[str, Any]:
    passages = (
        s
        for s in protocol.sentences
        if ABOUT_COGNITION.search(s.quote) or catalogue.find_module_codes(s.quote)
    )
    return {
        "batteries": {b.oid: [b.name, *(module.name for module in b.modules)] for b in linker.batteries},
        "visits": {
            v.oid: {"name": v.name, "number": v.number, "timing": v.label} for v in linker.design.visits
        },
        "linked": sorted(linker.linked),
        "passages": join_for_prompt(passages),
    }


def apply_answer(answer: ProseLinks, linker: LinkProposer, protocol: DocumentText) -> tuple[list[str], int]:
    """Returns the OIDs of the added links and the number of ungrounded statements."""
    added, dropped = [], 0
    has_day_zero = ProtocolEvidence(protocol.reading).has_day_zero
    for suggested_link in answer.links[:MAX_LINKS]:
        battery = linker.design.get(BatteryVersion, suggested_link.battery_oid)
        visit, source = (
            linker.design.get(StudyEventDef, suggested_link.event_oid),
            protocol.locate_quote(suggested_link.quote),
        )
        if not (battery and visit and source and _is_visit_in_quote(visit, source.quote, has_day_zero)):
            dropped += 1
        elif (battery.oid, visit.oid) not in linker.linked:
            rationale = f"Claude found this in the text: {format_citation(source)}"
            text = (
                f"The schedule does not mark {battery.name} at {visit.name}. "
                f"{rationale}. Should it run there?"
            )
            proposal = linker.add_link(
                battery,
                visit,
                rationale,
                [source],
                [build_link_question(f"prose:{battery.oid}:{visit.oid}", text)],
            )
            proposal.origin = "model"
            added.append(proposal.artifact.oid)
    return added, dropped


def _is_visit_in_quote(visit: StudyEventDef, quote: str, has_day_zero: bool) -> bool:
    names = [
        visit.name,
        *([f"Visit {visit.number}"] if visit.number else []),
        *["baseline"] * visit.is_day_zero,
    ]
    return visit.target_day in extract_timepoint_days(quote, has_day_zero=has_day_zero) or any(
        re.search(rf"(?i)\b{build_phrase_pattern(name) or '(?!)'}\b", quote) for name in names
    )
