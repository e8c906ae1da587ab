"""Tracks Claude's contribution to each visit and form, for the proposal's origin, rationale and sources."""

from dataclasses import dataclass, field, replace

from ai_assistant.tasks.ingestion import citations
from metricis.design.proposals import Origin, Proposal, SourceCitation

# A checked quote shows that the words are there, not that they were understood.
GROUNDED_CONFIDENCE = 0.8
MODEL_ONLY_CONFIDENCE = 0.7


@dataclass
class ModelContribution:
    """`request_indexes` identifies the requests whose answers contributed."""

    sentences: list[str] = field(default_factory=list)
    sources: list[SourceCitation] = field(default_factory=list)
    parts: set[int] = field(default_factory=set)
    changed: bool = False

    def add_evidence(
        self, request_index: int, sentence: str, source: SourceCitation | None, *, changed: bool = False
    ) -> None:
        self.parts.add(request_index)
        self.changed |= changed
        if sentence and sentence not in self.sentences:
            self.sentences.append(sentence)
        if source and source not in self.sources:
            self.sources.append(source)

    def annotate_proposal(self, proposal: Proposal) -> Proposal:
        origin: Origin = "model" if proposal.origin == "model" else "both"
        ceiling = (
            citations.AMBIGUOUS_CONFIDENCE
            if proposal.questions
            else GROUNDED_CONFIDENCE
            if self.changed
            else 1.0
        )
        return replace(
            proposal,
            origin=origin,
            rationale=" ".join([proposal.rationale, *self.sentences]),
            sources=[*proposal.sources, *self.sources],
            confidence=min(proposal.confidence, ceiling),
        )
