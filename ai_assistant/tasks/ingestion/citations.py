"""Converts a reading's locations and ambiguities into a proposal's sources and questions."""

from collections.abc import Iterable

from documents.reading.model import Ambiguity, SourceLocation, TableNote
from metricis.design.proposals import ProposalQuestion, QuestionOption, SourceCitation

HIGH_CONFIDENCE = 0.95
INCOMPLETE_CONFIDENCE = 0.85
AMBIGUOUS_CONFIDENCE = 0.5


def build_source(location: SourceLocation, document_id: str | None, quote: str = "") -> SourceCitation:
    return SourceCitation(
        document_id=document_id,
        page=location.page,
        section=location.section[:1000],
        quote=(location.quote or quote)[:20_000],
        bbox=location.bbox,
        locator=location.locator,
    )


def build_note_sources(notes: Iterable[TableNote], document_id: str | None) -> list[SourceCitation]:
    return [build_source(n.place, document_id, n.text) for n in notes if n.place.page or n.place.locator]


def list_note_texts(notes: Iterable[TableNote]) -> list[str]:
    return list(dict.fromkeys(note.text[:20_000] for note in notes if note.text))


def build_questions(ambiguities: Iterable[Ambiguity]) -> list[ProposalQuestion]:
    """Deduplicates, so a row printed identically in several tables gives one question."""
    return [
        ProposalQuestion(
            key=d.key,
            text=d.text,
            options=[QuestionOption(label=a.label, changes=a.changes) for a in d.answers],
        )
        for d in {
            ambiguity.key if ambiguity.answers else ambiguity.text: ambiguity for ambiguity in ambiguities
        }.values()
    ]
