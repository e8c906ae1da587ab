"""Splits a protocol into passages for prompts, and locates the model's quotes in it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from ai_assistant.llm.grounding import QuoteIndex
from ai_assistant.llm.request import estimate_tokens
from ai_assistant.tasks.ingestion import citations
from documents.reading.lines import extract_body_lines
from documents.reading.model import ExtractedSchedule, Reading, SourceLocation, TableNote
from documents.reading.sections import find_section_starts
from metricis.design.proposals import SourceCitation

# In characters: a passage ends at the first sentence end past the minimum, or at the maximum.
PASSAGE_SIZE = (350, 1500)
NOT_PROSE = re.compile(r"(?i)(?:\bx\b\W{1,6}){3}|\.{6}|(?:\. ){6}")
SKIPPED_SECTION = re.compile(
    r"(?i)references|bibliography|abbreviations|contents|amendment|statistic|analys[ie]s"
)
MAX_QUOTE_DISPLAY_LENGTH = 300
DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xml", ".json")


@dataclass(frozen=True)
class ProtocolPassage:
    position: int
    section: str
    text: str

    @property
    def tokens(self) -> int:
        return estimate_tokens(f"## {self.section}\n{self.text}\n")


def strip_data_file_text(reading: Reading, path: Path) -> Reading:
    """Keeps only the schedules of a file type that may contain participant records."""
    return replace(reading, pages=[], sections=[]) if path.suffix.lower() in DATA_SUFFIXES else reading


def iter_schedule_notes(schedule: ExtractedSchedule) -> Iterator[TableNote]:
    yield from schedule.notes
    for visit in schedule.visits:
        yield from visit.notes
    for activity in schedule.activities:
        yield from activity.notes
        yield from (note for mark in activity.marks for note in mark.notes)


@dataclass
class ProtocolEvidence:
    """If the schedules come from a separate file, quotes from them cite `schedule_document_id`."""

    reading: Reading
    document_id: str | None = None
    schedule_document_id: str | None = None

    def __post_init__(self) -> None:
        # Only parsed schedules are sources: one that Claude generated must not ground its later quotes.
        self._tables = list(self.reading.schedules)

    @cached_property
    def lines(self) -> list[SourceLocation]:
        lines, sections = extract_body_lines(self.reading.pages), self.reading.sections
        headings = dict(zip(find_section_starts(lines, sections), sections, strict=True))
        locations, name = [], ""
        for index, line in enumerate(lines):
            if section := headings.get(index):
                name = f"{section.number} {section.title}".strip()
            locations.append(SourceLocation(line.page, name, line.text))
        return locations

    @cached_property
    def tokens(self) -> int:
        return sum(estimate_tokens(page.text) for page in self.reading.pages)

    @cached_property
    def has_day_zero(self) -> bool:
        headers = [" ".join(v.header) + v.label for s in self._tables for v in s.visits]
        texts = headers or [page.text for page in self.reading.pages]
        return any(re.search(r"(?i)\b(?:day|d) ?0\b", text) for text in texts)

    @cached_property
    def passages(self) -> list[ProtocolPassage]:
        """The running text, without the contents and without what the grid and its notes already give."""
        passages: list[ProtocolPassage] = []
        for section, lines in groupby(self.lines, key=lambda line: line.section):
            for text in _split_into_passages(line.quote for line in lines):
                middle = " ".join(text.split()[10:22])
                if not (
                    NOT_PROSE.search(text)
                    or SKIPPED_SECTION.search(section)
                    or self._table_index.find_quote(middle)
                ):
                    passages.append(ProtocolPassage(len(passages), section, text))
        return passages

    @cached_property
    def _text_index(self) -> QuoteIndex:
        return QuoteIndex(self.lines)

    @cached_property
    def _table_index(self) -> QuoteIndex:
        schedules = self._tables
        printed = [
            (note.place, note.text) for schedule in schedules for note in iter_schedule_notes(schedule)
        ]
        printed += [(v.place, " ".join(v.header)) for schedule in schedules for v in schedule.visits]
        distinct = {text: location for location, text in reversed(printed)}
        return QuoteIndex(
            SourceLocation(p.page, p.section, text, p.bbox, p.locator) for text, p in distinct.items()
        )

    def locate_quote(self, quote: str) -> SourceCitation | None:
        """Returns the source of `quote`, spelled as in the document, or None if it is absent."""
        if location := self._table_index.find_quote(quote):
            return citations.build_source(location, self.schedule_document_id or self.document_id)
        location = self._text_index.find_quote(quote)
        return citations.build_source(location, self.document_id) if location else None

    def rank_passages(self, score: Callable[[ProtocolPassage], float]) -> list[ProtocolPassage]:
        """The passages that score above 0, best first. One that is printed twice comes once."""
        scored = {passage.text: (score(passage), passage) for passage in reversed(self.passages)}
        best = sorted(scored.values(), key=lambda entry: (-entry[0], entry[1].position))
        return [passage for points, passage in best if points > 0]


def _split_into_passages(lines: Iterable[str]) -> Iterator[str]:
    text = ""
    # A Word paragraph is one line, however long.
    for piece in (piece for line in lines for piece in re.split(r"(?<=[a-z]{3}\.) (?=[A-Z])", line)):
        text += piece + "\n"
        if len(text) >= PASSAGE_SIZE[not piece.endswith(".")]:
            yield text.strip()
            text = ""
    if text:
        yield text.strip()


def select_within_budget(passages: Iterable[ProtocolPassage], tokens: float) -> list[ProtocolPassage]:
    """As many whole passages as fit, in the order of preference."""
    chosen = []
    for passage in passages:
        if passage.tokens <= tokens:
            tokens -= passage.tokens
            chosen.append(passage)
    return chosen


def format_passages(passages: Iterable[ProtocolPassage]) -> str:
    """In the document's order, under their headings, with a blank line where text was skipped."""
    blocks: list[str] = []
    last = None
    for passage in sorted(set(passages), key=lambda passage: passage.position):
        if last is None or last.section != passage.section:
            blocks.append(f"## {passage.section}")
        elif last.position + 1 != passage.position:
            blocks.append("")
        blocks.append((last := passage).text)
    return "\n".join(blocks)


def format_quote(quote: str) -> str:
    text = " ".join(quote.split())
    return f"“{text if len(text) <= MAX_QUOTE_DISPLAY_LENGTH else text[:MAX_QUOTE_DISPLAY_LENGTH] + '…'}”"


def format_citation(source: SourceCitation) -> str:
    return format_quote(source.quote) + (f" (page {source.page})" if source.page else "")


def describe_missing_quote(quote: str) -> str:
    return f"Its quote, {format_quote(quote)}, is not in the document."
