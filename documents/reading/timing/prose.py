"""Cycle lengths, month lengths and windows that a protocol gives in footnotes or prose."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from documents.reading.header import ScheduleHeader
from documents.reading.model import DocumentPage, DocumentSection, SourceLocation, TableNote
from documents.reading.tables.patterns import QUOTED_VERSION
from documents.reading.timing.phrases import parse_timing_phrases
from metricis.text.normalization import normalize_label
from metricis.text.tokens import DAYS_PER_SYMBOL

# Pages further than this from a schedule are not searched, which keeps the work linear in a long file.
MAX_PAGE_DISTANCE = 200
# The maximum number of characters taken on each side of a matched word.
SENTENCE_CHARACTERS = 320
CITED_WORDS = 8
MIN_CYCLE_DAYS, MAX_CYCLE_DAYS = 5, 120

SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)[.;](?=\s+[^\sa-z]|\s+[a-z]{1,2}[.)]?\s+[A-Z]|\s*$)|[•\uf0b7]"
)
# Amendment histories quote rules that no longer hold.
HISTORY = re.compile(
    r"\b(changed|added|removed|clarified|revised|updated|deleted|widen\w+|rationale)\b", re.I
)
NOT_TREATMENT = re.compile(r"menstru|sperm|sleep|prior (chemo|therap)|previous|\bdelay", re.IGNORECASE)
CYCLE_HINT = re.compile(
    r"(day|week)s?\W{1,3}(\w+ )?cycle|cycles?\W(.{0,40}\W)?\w+[- ](day|week)", re.I | re.S
)
DOSING_INTERVAL = re.compile(r"\bq ?(\d) ?w\b|\bevery (\d) weeks", re.IGNORECASE)
MONTH = re.compile(
    r"month\W{0,2} (?:is |will be |shall be )?(?:defined as|considered(?: to be| as)?|equals?(?: to)?|=|is)"
    r" (\d+(?:\.\d+)?) (?:calendar )?(d|w)",
    re.IGNORECASE,
)
SCREENING = re.compile(
    r"(?i)^\W*(?:\w+ ){0,3}screening\b[^.;]{0,80}?\b(?:within|up to|maximum of|exceed) (\d{1,2}) (d|w)"
)
COMMON_TITLE_WORDS = re.compile(
    r"schedule|activit|assessment|event|table|trial|study|chart|treatment|phase|period|cycle|protocol|initial"
    r"|participant|patient|subject|appendix|visit|during|continued|procedure"
)


@dataclass(frozen=True, slots=True)
class StatedDuration:
    """A number of days, and where the protocol states it."""

    days: float
    place: SourceLocation


class ProseIndex:
    """The text around one schedule. Nothing is searched until it is asked for."""

    def __init__(
        self, header: ScheduleHeader, pages: list[DocumentPage], sections: list[DocumentSection]
    ) -> None:
        self.header, self.sections = header, sections
        self.section_of: dict[str, str] = {}
        self.page = min(header.pages, default=1)
        self.texts: list[tuple[int | None, str]] = [
            (page.number, page.text) for page in pages if abs(page.number - self.page) <= MAX_PAGE_DISTANCE
        ] or [(section.page, section.text) for section in sections]

    @cached_property
    def notes(self) -> list[TableNote]:
        """The table's footnotes, those on its header first."""
        cells = [cell for column in self.header.columns for cell in column.cells]
        notes = [note for cell in cells for note in (*cell.row_notes, *cell.notes)] + self.header.notes
        return list({note.text: note for note in notes}.values())

    def search_notes(self, *words: str) -> Iterator[SourceLocation]:
        for note in self.notes:
            yield from self.search_note(note, *words)

    def search_note(self, note: TableNote, *words: str) -> Iterator[SourceLocation]:
        for sentence in find_sentences(note.text, words):
            yield replace(note.place, quote=sentence)

    def search_text(self, *words: str) -> Iterator[SourceLocation]:
        """The sentences that hold any of the words, the nearest to the table first."""
        for page, text in sorted(self.texts, key=lambda entry: abs((entry[0] or 0) - self.page)):
            sentences = find_sentences(text, words)
            if sentences and (len(self.texts) == 1 or not QUOTED_VERSION.search(text)):
                yield from (SourceLocation(page=page, quote=sentence) for sentence in sentences)

    def search_own_pages(self, *words: str) -> Iterator[SourceLocation]:
        """The sentences with any of the words on the table's pages and on the page after each."""
        own_pages = {page + offset for page in self.header.pages for offset in (0, 1)}
        for page, text in self.texts:
            if page in own_pages:
                yield from (SourceLocation(page=page, quote=one) for one in find_sentences(text, words))

    def add_section(self, location: SourceLocation) -> SourceLocation:
        """A copy of `location` with its section set."""
        if location.quote not in self.section_of:
            ending = re.compile(r"\s+".join(map(re.escape, location.quote.split()[-CITED_WORDS:])))
            near = (
                s
                for s in self.sections
                if (s.page or 0) <= (location.page or 0) <= (s.last_page or s.page or 0)
            )
            names = (f"{section.number} {section.title}" for section in near if ending.search(section.text))
            self.section_of[location.quote] = next(names, "").strip()
        return replace(location, section=location.section or self.section_of[location.quote])

    def count_mentions(self, phrase: str) -> int:
        pattern = re.compile(rf"{phrase[1:]}(?![\d.]?\d)")
        return sum(len(pattern.findall(text)) for _, text in self.texts)

    def find_cycle_lengths(self) -> list[StatedDuration]:
        """The candidate cycle lengths, the most likely first. A single entry is unambiguous."""
        title = SourceLocation(page=self.page, quote=self.header.title)
        beside = self.search_own_pages("ycle")
        for locations in (iter([title]), self.search_notes("ycle"), beside, self.search_text("ycle")):
            stated = [one for location in locations for one in _extract_cycle_lengths(location)]
            if stated:
                return _rank_by_frequency(self._filter_by_title(stated))
        return []

    def find_conflicting_cycle_lengths(self, printed: set[int]) -> list[StatedDuration]:
        """The lengths that the title, the footnotes or the text give in place of the header's, `printed`.

        A source that states one of `printed` beside other lengths describes several kinds of cycle, and does
        not conflict unless it ties another length to the arm or drug in the title.
        """
        title = SourceLocation(page=self.page, quote=self.header.title)
        for locations in ([title], self.search_notes("ycle"), self.search_text("ycle")):
            stated = [
                (one, before)
                for location in locations
                for one, before in _extract_cycle_lengths(location)
                if one.days not in printed or not self._is_header_text(location)
            ]
            if any(one.days not in printed for one, _ in stated):
                relevant = self._filter_by_title(stated)
                return [] if any(one.days in printed for one in relevant) else _rank_by_frequency(relevant)
        return []

    def _is_header_text(self, location: SourceLocation) -> bool:
        """Whether a sentence of the text may be the table's own header, which is no second statement."""
        if any(location.quote in note.text for note in self.notes) or location.quote == self.header.title:
            return False
        if self.header.pages:
            return location.page in self.header.pages
        cells = {" ".join(cell.text.split()) for column in self.header.columns for cell in column.cells}
        return any(text in location.quote for text in cells if parse_timing_phrases(text).cycle_days)

    def _filter_by_title(self, stated: list[tuple[StatedDuration, str]]) -> list[StatedDuration]:
        """Where arms differ, the lengths that follow the drug or arm which the title names."""
        title = self.header.title.lower()
        names = {word for word in re.findall(r"[a-z]{5,}", title) if not COMMON_TITLE_WORDS.match(word)}
        names |= set(re.findall(r"\b(?:arm|cohort|part|group) \w{1,2}\b", title))
        named = [one for one, before in stated if any(name in before for name in names)]
        # One passing mention of the name does not settle it.
        return named if len(named) > 1 else named * len(stated) + [one for one, _ in stated]

    def find_dosing_intervals(self) -> list[StatedDuration]:
        """Where no cycle length is stated, "Q3W" suggests one."""
        cells = {cell.text for column in self.header.columns for cell in column.cells if cell.span > 1}
        own = [SourceLocation(page=self.page, quote=text) for text in [self.header.title, *sorted(cells)]]
        for locations in (own, self.search_text("Q2W", "Q3W", "Q4W", "Q6W", "q2w", "q3w", "q4w")):
            matches = [(DOSING_INTERVAL.search(location.quote), location) for location in locations]
            if stated := [
                StatedDuration(7 * int(m[1] or m[2]), location)
                for m, location in matches
                if m and int(m[1] or m[2])
            ]:
                return _rank_by_frequency(stated)
        return []

    def find_screening_lengths(self) -> list[StatedDuration]:
        """How many days the text allows for screening, the likeliest first."""
        stated = [
            StatedDuration(int(match[1]) * DAYS_PER_SYMBOL[match[2].lower()], location)
            for location in self.search_text("creening")
            if (match := SCREENING.search(location.quote)) and int(match[1])
        ]
        return _rank_by_frequency(stated) if stated else []

    def find_month_length(self) -> StatedDuration | None:
        for locations in (
            self.search_notes("onth"),
            self.search_text("onth is", "onth =", "onth will", "onth equal"),
        ):
            for location in locations:
                if (match := MONTH.search(location.quote)) and 28 <= (
                    days := float(match[1]) * DAYS_PER_SYMBOL[match[2].lower()]
                ) <= 31:
                    return StatedDuration(days, location)
        return None


@lru_cache(maxsize=1024)
def find_sentences(text: str, words: tuple[str, ...]) -> tuple[str, ...]:
    """The sentences of the text that hold any of the words, each on one line and otherwise verbatim."""
    found: dict[int, str] = {}
    for word in words:
        end = 0
        while (hit := text.find(word, end)) >= 0:
            left, right = max(end, hit - SENTENCE_CHARACTERS), hit + SENTENCE_CHARACTERS
            stops = [stop.end() for stop in SENTENCE_END.finditer(text, left, right)]
            start = max((stop for stop in stops if stop <= hit), default=left)
            end = min((stop for stop in stops if stop > hit), default=right)
            found[start] = " ".join(text[start:end].split())
    return tuple(found[start] for start in sorted(found) if not HISTORY.search(found[start]))


def _extract_cycle_lengths(location: SourceLocation) -> list[tuple[StatedDuration, str]]:
    """Each length in a sentence, with the words since the one before it."""
    return [(StatedDuration(days, location), before) for days, before in _parse_cycle_lengths(location.quote)]


@lru_cache(maxsize=1024)
def _parse_cycle_lengths(sentence: str) -> tuple[tuple[int, str], ...]:
    if not CYCLE_HINT.search(sentence) or NOT_TREATMENT.search(sentence):
        return ()
    found, text = [], normalize_label(sentence)
    for clause in re.split(
        r"(?<=cycle\))|(?<=cycles\))|(?<=cycle,)|(?<=cycles,)|(?<=cycle)(?= and | or )", text
    ):
        days = parse_timing_phrases(clause).cycle_days
        if days and MIN_CYCLE_DAYS <= days <= MAX_CYCLE_DAYS:
            found.append((days, clause.lower()))
    return tuple(found)


def _rank_by_frequency(stated: list[StatedDuration]) -> list[StatedDuration]:
    """One statement of each length, the most often stated first, less those that are rare beside it."""
    counts = Counter(one.days for one in stated).most_common()
    return [next(one for one in stated if one.days == days) for days, n in counts if 4 * n > counts[0][1]]
