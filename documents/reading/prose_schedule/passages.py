"""Splits a protocol into the sentences and list items that may describe its visits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from documents.reading.lines import BodyLine, extract_body_lines
from documents.reading.model import DocumentPage, DocumentSection, SourceLocation
from documents.reading.sections import find_section_starts
from metricis.text.sentences import find_sentence_spans

BULLET = re.compile(r"(?:[•●○◦▪■□\ue000-\uf8ff]|[-–*o] |\(?(?:\d{1,2}|[a-z])[.)] )\s*")
SKIPPED_SECTION = re.compile(
    r"(?i)background|rationale|references|bibliography|literature|preliminary|abbreviations|contents"
    r"|sample size|adverse event report"
)
# A heading that was not recognized can leave later text in this section, so only its list items are skipped.
CRITERIA_SECTION = re.compile(r"(?i)inclusion|exclusion|eligib")
# A sentence about another study, or about who may enrol.
OFF_TOPIC = re.compile(
    r"(?i)\bet al\b|\b(?:showed|demonstrated|reported that|found that|previous(?:ly)? (?:stud|trial)"
    r"|pilot (?:stud|trial|data)|excluded?|ineligible)|\.{6}"
)
# A printed line this long was most likely wrapped, not ended.
WRAPPED_LINE_LENGTH = 60
MAX_PASSAGE_LENGTH = 1000


@dataclass(frozen=True)
class ProsePassage:
    text: str
    location: SourceLocation
    is_list_item: bool = False


def split_passages(pages: list[DocumentPage], sections: list[DocumentSection]) -> Iterator[ProsePassage]:
    for section, lines in _group_paragraphs(extract_body_lines(pages), sections):
        if SKIPPED_SECTION.search(section) or (
            CRITERIA_SECTION.search(section) and BULLET.match(lines[0].text)
        ):
            continue
        text = " ".join(line.text for line in lines)
        line_ends = list(accumulate(len(line.text) + 1 for line in lines))
        bullet = BULLET.match(text)
        offset, line_index = bullet.end() if bullet else 0, 0
        for start, end in find_sentence_spans(text[offset:]):
            while line_ends[line_index] <= offset + start:
                line_index += 1
            sentence = text[offset + start : offset + end].lstrip("# ")[:MAX_PASSAGE_LENGTH]
            if not OFF_TOPIC.search(sentence):
                yield ProsePassage(
                    sentence, SourceLocation(lines[line_index].page, section, sentence), bool(bullet)
                )


def _group_paragraphs(
    lines: list[BodyLine], sections: list[DocumentSection]
) -> Iterator[tuple[str, list[BodyLine]]]:
    """Yields the section's name and the lines of each paragraph, heading and list item."""
    headings = dict(zip(find_section_starts(lines, sections), sections, strict=True))
    name = ""
    paragraph: list[BodyLine] = []
    for index, line in enumerate(lines):
        if paragraph and (index in headings or not _is_continuation(paragraph[-1], line)):
            yield name, paragraph
            paragraph = []
        if section := headings.get(index):
            name = f"{section.number} {section.title}".strip()
        paragraph.append(line)
    if paragraph:
        yield name, paragraph


def _is_continuation(previous: BodyLine, line: BodyLine) -> bool:
    if BULLET.match(line.text) or previous.text.endswith((".", ":")):
        return False
    return line.text[0].islower() or (bool(previous.page) and len(previous.text) >= WRAPPED_LINE_LENGTH)
