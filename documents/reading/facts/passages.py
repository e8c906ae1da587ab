"""A protocol's prose as passages that can be searched and cited. Superseded text is left out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from documents.reading.model import DocumentSection, Reading, SourceLocation, TableNote
from metricis.text.sentences import find_sentence_spans

IGNORED_TITLE = re.compile(
    r"(?i)amendment|summary of (?:\w+ )?changes|(?:document|version|revision) history|abbreviation|glossary"
    r"|^references?$|bibliography|table of contents|^contents$|^list of (?:tables|figures)"
)
SUPERSEDED_TEXT = re.compile(r"(?i)previously read|formerly read|(?:old|previous) (?:text|wording)\s*:")
SECTION_REFERENCE = re.compile(
    r"(?i)\b(?:appendix|attachment) \w{1,4}\b|(?<![\w.])\d{1,2}(?:\.\d{1,2}){1,4}\b"
)
MAX_QUOTE_LENGTH = 600
# A quotation's page is the one that has this many of its first characters.
PAGE_PROBE_LENGTH = 60


@dataclass(frozen=True, eq=False)
class Passage:
    """A section, a page that is in no section, or a note of a schedule."""

    text: str
    title: str = ""
    number: str = ""
    page: int | None = None
    last_page: int | None = None
    location: SourceLocation | None = None

    @cached_property
    def lower_text(self) -> str:
        # "İ" becomes two characters in lower case, which would shift every later offset.
        return self.text.replace("İ", "I").lower()

    @cached_property
    def sentence_spans(self) -> list[tuple[int, int]]:
        return find_sentence_spans(self.text)

    def find_sentence(self, offset: int) -> Excerpt:
        start, end = next(
            (span for span in self.sentence_spans if span[1] > offset), (offset, len(self.text))
        )
        return Excerpt(self, max(start, offset - MAX_QUOTE_LENGTH // 2), min(end, offset + MAX_QUOTE_LENGTH))

    def iter_sentences(self) -> Iterator[Excerpt]:
        return (Excerpt(self, start, end) for start, end in self.sentence_spans)


@dataclass(frozen=True)
class Excerpt:
    passage: Passage
    start: int
    end: int

    @property
    def text(self) -> str:
        return " ".join(self.passage.text[self.start : self.end].split())


def convert_note(note: TableNote) -> Passage:
    return Passage(note.text, "Schedule note", location=note.place)


class ProtocolText:
    def __init__(self, reading: Reading) -> None:
        self.pages = {page.number: page for page in reading.pages}
        first_page = min((section.page for section in reading.sections if section.page), default=None)
        self.opening_pages = [
            Passage(page.text, page=page.number, last_page=page.number)
            for page in reading.pages
            if not reading.sections or (first_page and page.number < first_page)
        ]
        self.sections = list(_iter_current_sections(reading.sections))
        self.passages = self.sections or self.opening_pages
        self._context_results: dict[str, bool] = {}

    @cached_property
    def lower_text(self) -> str:
        return "\n".join(passage.lower_text for passage in self.passages)

    def has_context(self, phrases: str) -> bool:
        """Whether one of `phrases`, which are separated by semicolons, starts a word at least twice."""
        if phrases not in self._context_results:
            self._context_results[phrases] = any(
                sum(self.lower_text.count(before + phrase) for before in " (\n") >= 2
                for phrase in phrases.split("; ")
            )
        return self._context_results[phrases]

    def iter_occurrences(
        self, word: str, passages: Iterable[Passage] | None = None
    ) -> Iterator[tuple[Passage, int]]:
        """Yields the passage and offset of each occurrence of `word`, which is in lower case."""
        for passage in self.passages if passages is None else passages:
            offset = passage.lower_text.find(word)
            while offset >= 0:
                yield passage, offset
                offset = passage.lower_text.find(word, offset + len(word))

    def find_referenced_sections(self, text: str) -> list[Passage]:
        numbers = {reference.lower() for reference in SECTION_REFERENCE.findall(text)}
        return [section for section in self.sections if section.number.lower() in numbers]

    def list_subsections(self, section: Passage) -> list[Passage]:
        prefix = section.number.removesuffix(".0") + "."
        return [each for each in self.sections if each is not section and each.number.startswith(prefix)]

    def locate_excerpt(self, excerpt: Excerpt) -> SourceLocation:
        passage, quote = excerpt.passage, excerpt.text[:MAX_QUOTE_LENGTH]
        if passage.location:
            return passage.location
        probe, page = "".join(quote.split())[:PAGE_PROBE_LENGTH], passage.page
        if page and passage.last_page and passage.last_page > page:
            numbers = [n for n in range(page, passage.last_page + 1) if n in self.pages]
            page = next(
                (
                    number
                    for length in (PAGE_PROBE_LENGTH, PAGE_PROBE_LENGTH // 3)
                    for number in numbers
                    if probe[:length] in "".join(self.pages[number].text.split())
                ),
                page,
            )
        return SourceLocation(page, f"{passage.number} {passage.title}".strip(), quote)


def _iter_current_sections(sections: list[DocumentSection]) -> Iterator[Passage]:
    for section in sections:
        if not IGNORED_TITLE.search(section.title):
            lower_text = section.text.lower()
            has_cue = any(cue in lower_text for cue in ("ly read", "text:", "wording:"))
            text = SUPERSEDED_TEXT.split(section.text, maxsplit=1)[0] if has_cue else section.text
            yield Passage(text, section.title, section.number, section.page, section.last_page)
