"""Proposes the study's description, arms and eligibility criteria."""

from collections.abc import Iterator
from typing import Literal

from ai_assistant.tasks.ingestion import citations
from documents.reading.model import ProtocolFact, ProtocolFacts, Reading
from metricis.design.artifacts import Artifact
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyInfo
from metricis.design.oids import OidGenerator
from metricis.design.proposals import Proposal, RiskFlag

NAME_LENGTH = 200
TEXT_LENGTH = 20_000
# A document with fewer sections is an excerpt or a schedule, in which no criteria are expected.
PROTOCOL_SECTIONS = 10


def propose_facts(facts: ProtocolFacts, oids: OidGenerator, document_id: str | None) -> Iterator[Proposal]:
    def build_proposal(artifact: Artifact, rationale: str, *stated: ProtocolFact) -> Proposal:
        questions = citations.build_questions(ambiguity for fact in stated for ambiguity in fact.doubts)
        sources = [
            citations.build_source(location, document_id, fact.text)
            for fact in stated
            for location in (fact.place, *fact.overleaf)
        ]
        return Proposal(
            artifact,
            rationale,
            citations.AMBIGUOUS_CONFIDENCE if questions else citations.HIGH_CONFIDENCE,
            sources,
            questions,
        )

    if stated := [fact for fact in (facts.title, facts.phase) if fact]:
        info = StudyInfo(
            name=facts.title.text[:1000] if facts.title else "Study",
            phase=facts.phase.text if facts.phase else "",
        )
        yield build_proposal(info, "As the protocol describes the study.", *stated)
    for fact in facts.arms:
        name = fact.text[:NAME_LENGTH]
        arm = Arm(
            arm_oid=oids.generate(Arm, name), name=name, description=fact.text if name != fact.text else ""
        )
        yield build_proposal(arm, "The protocol names this as a treatment group.", fact)
    kinds: dict[Literal["inclusion", "exclusion"], list[ProtocolFact]] = {
        "inclusion": facts.inclusion,
        "exclusion": facts.exclusion,
    }
    for kind, criteria in kinds.items():
        for position, fact in enumerate(criteria, 1):
            name = f"{kind.capitalize()} {fact.number or position}"
            criterion = EligibilityCriterion(
                criterion_oid=oids.generate(EligibilityCriterion, name),
                name=name,
                kind=kind,
                number=fact.number,
                text=fact.text[:TEXT_LENGTH],
            )
            yield build_proposal(criterion, f"Listed among the protocol's {kind} criteria.", fact)


def build_fact_flags(reading: Reading) -> list[RiskFlag]:
    """What a protocol should state but was not found, and what was too long to keep whole."""
    facts = reading.facts
    flags = [
        RiskFlag(
            code="unread",
            message=f"The criterion that starts “{fact.text[:60]}” was cut to {TEXT_LENGTH:,} characters.",
            severity="high",
        )
        for fact in (*facts.inclusion, *facts.exclusion)
        if len(fact.text) > TEXT_LENGTH
    ]
    lists = {"inclusion criteria": facts.inclusion, "exclusion criteria": facts.exclusion, "arms": facts.arms}
    missing = [name for name, found in lists.items() if not found]
    if missing and (facts.inclusion or facts.exclusion or len(reading.sections) >= PROTOCOL_SECTIONS):
        message = f"No {' or '.join(missing)} were found. If the protocol has any, add them to the design."
        flags.append(RiskFlag(code="not_found", message=message, severity="warning"))
    return flags
