"""Links a row of the schedule to the notes and sections that describe it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from documents.reading.facts.passages import Passage, ProtocolText, convert_note
from documents.reading.model import ScheduleActivity
from metricis.design.library.entries import LibraryEntry
from metricis.design.library.selection import find_entry_mentions
from metricis.text.phrase_index import build_phrase_key

OTHER_TOPIC = re.compile(
    r"(?i)rationale|justif|analys[ie]s of|\banalys[ie]s$|statistic|objective|end ?point|background"
    r"|introduction"
    r"|criteria|sample size"
)
ABBREVIATION = re.compile(r"\b[A-Z][A-Za-z]?[A-Z][A-Z0-9-]*\b")
MAX_LINKED_SECTIONS = 8
# A longer section covers many topics, so that its sentences may be about another row.
MAX_SECTION_LENGTH = 12_000
MIN_NAME_KEY_LENGTH = 3


class SectionLinker:
    def __init__(self, protocol: ProtocolText) -> None:
        self.protocol = protocol
        self.sections = [
            (section, build_phrase_key(section.title))
            for section in protocol.sections
            if not OTHER_TOPIC.search(section.title) and len(section.text) <= MAX_SECTION_LENGTH
        ]
        self.sections_by_entry: dict[str, list[Passage]] = defaultdict(list)
        for section, _ in self.sections:
            for mention in find_entry_mentions(section.title, protocol.has_context):
                self.sections_by_entry[mention.value.key].append(section)

    def link_rows(self, rows: Sequence[ScheduleActivity], entries: Iterable[LibraryEntry]) -> list[Passage]:
        """The rows' notes, then the sections whose titles name them, then those that they refer to."""
        notes = {note.text: note for row in rows for note in row.notes}
        sections = [s for entry in entries if not entry.fallback for s in self.sections_by_entry[entry.key]]
        for row in rows:
            name = re.sub(r"\(.*", "", row.name).strip()
            key = build_phrase_key(name).removesuffix("s")
            if len(key) >= MIN_NAME_KEY_LENGTH:
                is_abbreviation = ABBREVIATION.fullmatch(name)
                sections += [
                    section
                    for section, title_key in self.sections
                    if (name in section.title if is_abbreviation else key in title_key)
                ]
        references = " ".join([*(row.name for row in rows), *notes])
        referenced = self.protocol.find_referenced_sections(references)
        sections += [section for section in referenced if len(section.text) <= MAX_SECTION_LENGTH]
        nested = [
            each
            for section in dict.fromkeys(sections)
            for each in (section, *(self.protocol.list_subsections(section) if section.number else ()))
        ]
        return [*map(convert_note, notes.values()), *list(dict.fromkeys(nested))[:MAX_LINKED_SECTIONS]]

    def expand_abbreviation(self, name: str) -> str:
        """The words that the protocol defines `name` as, in "Long Name (LN)", or ""."""
        if not ABBREVIATION.fullmatch(name):
            return ""
        for passage, offset in self.protocol.iter_occurrences(f"({name.lower()})"):
            words = passage.text[max(offset - 120, 0) : offset].split()[-len(name) - 2 :]
            starts = [index for index, word in enumerate(words) if word[0].upper() == name[0]]
            if starts and passage.text.startswith(name, offset + 1):
                return " ".join(words[starts[0] :])
        return ""
