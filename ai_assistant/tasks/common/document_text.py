"""Splits a document into sentences, each a citable `Source`. Does not import Django."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from ai_assistant.llm.grounding import QuoteIndex
from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.llm.evidence import ProtocolEvidence
from documents.reading.model import DocumentPage, Reading, SourceLocation
from metricis.design.proposals import SourceCitation
from metricis.text.sentences import find_sentence_spans

# Symbol fonts' bullets and boxes come through as private-use characters, or as "!".
BULLET = re.compile(
    r"(?:[•●○◦▪■□☐☑☒❑❏\ue000-\uf8ff]|[-–*!o] |\[ ?[xX]? ?\]|_{3,}|\(?(?:\d{1,2}|[a-z])[.)] )\s*"
)
# A sentence stays joined to a heading's number before it, and to check boxes after it.
SENTENCE_BREAK = re.compile(r"(?<=\D[.?]) +(?=[A-Z“\"(])")
SKIPPED_SECTION = re.compile(r"(?i)abbreviations|glossary|contents|(amendment|revision) (history|summary)")
# A line of the contents, or of the references: what follows those may be an appendix with no heading.
CONTENTS_OR_REFERENCE = re.compile(r"\.{6}|(?:\. ){6}|\bet al\.|\d{4}; ?\d+[(:]")
# A printed line this long was most likely wrapped, not ended.
WRAPPED_LINE_LENGTH = 70
MAX_SENTENCE_LENGTH = 1200
# The most text that one call to the model is given.
MAX_PROMPT_CHARACTERS = 90_000


@dataclass
class DocumentText:
    reading: Reading = field(default_factory=Reading)
    document_id: str | None = None
    name: str = ""

    @classmethod
    def from_text(cls, text: str) -> DocumentText:
        return cls(Reading([DocumentPage(1, 0, 0, text)]), name="the request")

    @cached_property
    def _lines(self) -> list[SourceLocation]:
        return ProtocolEvidence(self.reading).lines

    @cached_property
    def sentences(self) -> list[SourceCitation]:
        """Headings, list items and table rows count as sentences."""
        found = []
        for lines in _group_paragraphs(
            line for line in self._lines if not CONTENTS_OR_REFERENCE.search(line.quote)
        ):
            if SKIPPED_SECTION.search(lines[0].section):
                continue
            text = " ".join(line.quote for line in lines)
            ends = iter(lines)
            breaks = [gap for _, end in find_sentence_spans(text) if (gap := SENTENCE_BREAK.match(text, end))]
            line, line_end = lines[0], 0
            for offset, end in pairwise([0, *(gap.end() for gap in breaks), len(text)]):
                sentence = text[offset:end].rstrip()
                while line_end <= offset:
                    line = next(ends)
                    line_end += len(line.quote) + 1
                for start in range(0, len(sentence), MAX_SENTENCE_LENGTH):
                    quote = sentence[start : start + MAX_SENTENCE_LENGTH].lstrip("# ")
                    found.append(self.build_source(SourceLocation(line.page, line.section, quote)))
        return found

    def build_source(self, location: SourceLocation, quote: str = "") -> SourceCitation:
        return citations.build_source(location, self.document_id, quote)

    def find_sentences(self, pattern: re.Pattern[str]) -> list[SourceCitation]:
        return [sentence for sentence in self.sentences if pattern.search(sentence.quote)]

    @cached_property
    def _quotes(self) -> QuoteIndex:
        return QuoteIndex(self._lines)

    def locate_quote(self, quote: str) -> SourceCitation | None:
        """Returns the source of a model's `quote`, spelled as in the document, or None if it is absent."""
        location = self._quotes.find_quote(quote)
        return self.build_source(location) if location else None

    def locate_schedule_row(self, name: str) -> list[SourceCitation]:
        """Returns the source of the first schedule row called `name`, as a list of at most one."""
        rows = (activity for schedule in self.reading.schedules for activity in schedule.activities)
        return [self.build_source(row.place, row.name) for row in rows if row.name == name][:1]


def _group_paragraphs(lines: Iterable[SourceLocation]) -> Iterator[list[SourceLocation]]:
    paragraph: list[SourceLocation] = []
    for line in lines:
        if paragraph and not _is_continuation(paragraph[-1], line):
            yield paragraph
            paragraph = []
        paragraph.append(line)
    if paragraph:
        yield paragraph


def _is_continuation(last: SourceLocation, line: SourceLocation) -> bool:
    if last.section != line.section or BULLET.match(line.quote) or last.quote.startswith("#"):
        return False
    is_open = not last.quote.endswith((".", ":", "?", ";"))
    return is_open and (
        line.quote[0].islower() or (bool(last.page) and len(last.quote) >= WRAPPED_LINE_LENGTH)
    )


def join_for_prompt(sentences: Iterable[SourceCitation]) -> str:
    return "\n".join(sentence.quote for sentence in sentences)[:MAX_PROMPT_CHARACTERS]
