"""Numbered sections and appendices, from page text.

Any line that starts with a number may be a heading, a list item or a cross-reference. The headings are the
heaviest rising chain of such lines, where a line weighs more if it looks like a heading, is listed in the
table of contents, and follows directly from the number before it.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

from documents.reading.lines import BodyLine, extract_body_lines
from documents.reading.model import DocumentPage, DocumentSection

SectionNumber = tuple[int, ...]

MAX_TITLE_LENGTH = 140
# A page is part of the table of contents when this many of its lines end in a leader and a page number.
CONTENTS_LINES = 4
# Titles are compared on their first letters only, since long ones wrap in different places.
COMPARED_LETTERS = 24
# An appendix that the contents do not list must start this near the top of a page.
TOP_ROWS = 2
LISTED_WEIGHT = 4.0
SKIP_PENALTY = 1.5
# A numbered line within LIST_ITEM_LINES of the number before it and of the number after it may be a list
# item.
LIST_ITEM_PENALTY = 0.1
LIST_ITEM_LINES = 8

_NUMBERED = re.compile(r"(\d{1,2}(?:\.\d{1,2}){0,5})(?:\.\s*|\s+)([A-Za-z(“\"].*|\d+-?[A-Za-z].*)")
_APPENDIX = re.compile(
    r"(?:(?i:protocol) )?((?i:appendix|attachment|annex|addendum) "
    r"(?:[A-Z]{2,6}\.)?(?:\d{1,2}(?:\.\d{1,2})*|[IVX]{1,5}|[A-Z]))"
    r"(?:\s*[.:–—-]\s*|\s+|$)(.*)"
)
_LEADER = re.compile(r"[.…_·] ?[.…_·] ?[.…_·][ .…_·]{0,3}\d{1,4}$")
_PAGE_NUMBER = re.compile(r"[A-Za-z)]\s+\d{1,3}$")
_CAPTION = re.compile(r"(?i)(table|figure) \S*\d")
_DECLARED = re.compile(r"#{1,6} +(.+)")
_NOT_LETTERS = re.compile(r"[^a-z]+")


@dataclass(slots=True)
class SectionHeading:
    """`line` indexes the document's lines."""

    line: int
    number: str
    title: str


@dataclass(slots=True)
class _HeadingChainNode:
    heading: SectionHeading
    weight: float
    previous: _HeadingChainNode | None


def find_sections(pages: list[DocumentPage]) -> list[DocumentSection]:
    """The document's sections in order. Text before the first heading belongs to none."""
    lines = extract_body_lines(pages)
    declared, inferred = _find_declared_headings(lines), _infer_headings(lines)
    # A writer may have used heading styles here and there, and typed the rest.
    headings = declared if 2 * len(declared) >= len(inferred) else inferred
    ends = [heading.line for heading in headings[1:]] + [len(lines)]
    return [
        DocumentSection(
            number=heading.number,
            title=heading.title,
            page=lines[heading.line].page,
            last_page=lines[end - 1].page,
            text="\n".join(line.text for line in lines[heading.line + 1 : end]),
        )
        for heading, end in zip(headings, ends, strict=False)
    ]


def find_section_starts(lines: list[BodyLine], sections: list[DocumentSection]) -> list[int]:
    """Where each section's heading is among the lines that `find_sections` divided up, to their end."""
    starts = []
    start = len(lines)
    for section in reversed(sections):
        start -= 1 + (section.text.count("\n") + 1 if section.text else 0)
        starts.append(start)
    return starts[::-1]


def _find_declared_headings(lines: list[BodyLine]) -> list[SectionHeading]:
    """Headings marked as such with "#": Markdown's, and those that Word's styles declare."""
    headings = []
    for index, line in enumerate(lines):
        if line.page is None and (match := _DECLARED.fullmatch(line.text)):
            split = _NUMBERED.fullmatch(match[1]) or _APPENDIX.fullmatch(match[1])
            headings.append(SectionHeading(index, *(split.group(1, 2) if split else ("", match[1]))))
    return headings


def _infer_headings(lines: list[BodyLine]) -> list[SectionHeading]:
    contents = _find_contents_lines(lines)
    listed: dict[str, set[str]] = defaultdict(set)
    for index in contents:
        if match := _NUMBERED.fullmatch(lines[index].text) or _APPENDIX.fullmatch(lines[index].text):
            listed[_normalize_number(match[1])].add(_normalize_title(match[2]))
    numbered = _find_heaviest_chain(_list_heading_candidates(lines, contents, listed))
    start = numbered[len(numbered) // 2].line if numbered else 0
    appendices = _find_appendices(lines, start, contents, listed)
    headings = numbered + appendices
    return sorted(
        headings + _find_unnumbered_headings(lines, contents, headings), key=lambda heading: heading.line
    )


def _find_unnumbered_headings(
    lines: list[BodyLine], contents: set[int], headings: list[SectionHeading]
) -> list[SectionHeading]:
    """Headings that the contents list with no number, each between the neighbours it has there."""
    entries = [lines[index].text for index in sorted(contents)]
    titles = {_parse_entry_title(entry) for entry in entries if entry[0].isupper()}
    printed: dict[str, list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        if line.text.lower() in titles and line.text[0].isupper() and index not in contents:
            printed[line.text.lower()].append(index)
    line_of = {_normalize_number(heading.number): heading.line for heading in headings}
    starts = [*sorted(line_of.values()), len(lines)]
    found = []
    cursor = -1
    for entry in entries:
        if match := _NUMBERED.fullmatch(entry) or _APPENDIX.fullmatch(entry):
            cursor = line_of.get(_normalize_number(match[1]), cursor)
        elif not _CAPTION.match(entry):
            line_indexes = printed.get(_parse_entry_title(entry), [])
            after = bisect_right(line_indexes, cursor)
            if after < len(line_indexes) and line_indexes[after] < starts[bisect_right(starts, cursor)]:
                cursor = line_indexes[after]
                found.append(SectionHeading(cursor, "", lines[cursor].text))
    return list({heading.line: heading for heading in found}.values())


def _parse_entry_title(entry: str) -> str:
    return entry.rstrip("0123456789").rstrip(" .…_·").lower()


def _find_contents_lines(lines: list[BodyLine]) -> set[int]:
    """Indexes of the lines that make up a table of contents."""
    contents: set[int] = set()
    for _, group in groupby(range(len(lines)), key=lambda index: lines[index].page):
        indexes = list(group)
        ending = [index for index in indexes if lines[index].text[-1].isdigit()]
        entries = [index for index in ending if _LEADER.search(lines[index].text[-16:])]
        if len(entries) < CONTENTS_LINES:
            entries = [
                index
                for index in ending
                if _NUMBERED.match(lines[index].text) and _PAGE_NUMBER.search(lines[index].text[-16:])
            ]
            if len(entries) < CONTENTS_LINES or 2 * len(entries) < entries[-1] - entries[0]:
                continue
        contents.update(range(entries[0], entries[-1] + 1))
    return contents


def _normalize_number(number: str) -> str:
    return number.lower().removesuffix(".0")


def _normalize_title(title: str) -> str:
    return _NOT_LETTERS.sub("", title[: 3 * COMPARED_LETTERS].lower())[:COMPARED_LETTERS]


def _is_listed(number: str, title: str, listed: dict[str, set[str]]) -> bool:
    letters = _normalize_title(title)
    return any(
        letters == entry
        or (min(len(letters), len(entry)) >= COMPARED_LETTERS // 2 and entry.startswith(letters))
        for entry in listed.get(_normalize_number(number), ())
    )


def _list_heading_candidates(
    lines: list[BodyLine], contents: set[int], listed: dict[str, set[str]]
) -> list[tuple[SectionHeading, float]]:
    # Some writers draw heading numbers as pictures; the contents still give the number for the title.
    numbers_of: dict[str, list[str]] = defaultdict(list)
    for number, titles in listed.items():
        if number[0].isdigit():
            for title in titles:
                numbers_of[title].append(number)
    has_chapters = sum(number.isdigit() for number in listed) >= CONTENTS_LINES
    found = []
    for index, line in enumerate(lines):
        text = line.text
        if len(text) > MAX_TITLE_LENGTH or index in contents:
            continue
        if text[0].isdigit() and (match := _NUMBERED.fullmatch(text)):
            number, title = match.groups()
            if _is_listed(number, title, listed):
                found.append((SectionHeading(index, number, title), LISTED_WEIGHT))
            elif weight := _score_heading(_normalize_number(number), title, has_chapters):
                weight -= LIST_ITEM_PENALTY * _is_list_item(lines, index, number)
                found.append((SectionHeading(index, number, title), weight))
        elif (
            numbers_of and len(text) < MAX_TITLE_LENGTH // 2 and text[0].isupper() and text[-1] not in ".,:;"
        ):
            found += [
                (SectionHeading(index, number, text), 0.75)
                for number in numbers_of.get(_normalize_title(text), ())
            ]
    return found


def _is_list_item(lines: list[BodyLine], index: int, number: str) -> bool:
    if not number.isdigit():
        return False
    before, after = lines[max(index - LIST_ITEM_LINES, 0) : index], lines[index + 1 : index + LIST_ITEM_LINES]
    return any(line.text.startswith(f"{int(number) - 1}. ") for line in before) and any(
        line.text.startswith(f"{int(number) + 1}. ") for line in after
    )


def _score_heading(number: str, title: str, has_chapters: bool) -> float:
    """How much a numbered line that the contents do not list looks like a heading; 0 if not at all."""
    if number.startswith("0") or not title[0].isupper() or title[-1] in ".,;" or len(title) < 3:
        return 0
    if "." in number:
        return 1 if len(title.split()) <= 10 else 0.25
    if title.isupper():
        return 0.25 if has_chapters else 2
    # Most such lines are list items: one counts only by leading on to its own subsections.
    return -0.25 if has_chapters or len(title.split()) > 6 else 0.25


def _find_heaviest_chain(candidates: list[tuple[SectionHeading, float]]) -> list[SectionHeading]:
    at: dict[SectionNumber, _HeadingChainNode] = {}
    under: dict[SectionNumber, _HeadingChainNode] = {}
    for heading, weight in candidates:
        number = tuple(int(part) for part in _normalize_number(heading.number).split("."))
        parent, last = number[:-1], number[-1]
        direct = at.get(parent) if last == 1 else under.get((*parent, last - 1))
        options = [
            (0.0 if number == (1,) else -SKIP_PENALTY, None),
            *([(direct.weight, direct)] if direct else []),
        ]
        for depth, part in enumerate(number):
            earlier = [at.get(number[:depth]), *(under.get((*number[:depth], n)) for n in range(part))]
            options += [(link.weight - SKIP_PENALTY, link) for link in earlier if link]
        before, previous = max(
            (option for option in options if not option[1] or option[1].heading.line < heading.line),
            key=lambda option: option[0],
        )
        link = _HeadingChainNode(heading, before + weight, previous)
        for best, key in [(at, number), *((under, number[:depth]) for depth in range(len(number) + 1))]:
            if key not in best or link.weight > best[key].weight:
                best[key] = link
    chain = []
    end = under.get(())
    if end and end.weight <= 0:
        return []
    while end:
        chain.append(end.heading)
        end = end.previous
    return chain[::-1]


def _find_appendices(
    lines: list[BodyLine], start: int, contents: set[int], listed: dict[str, set[str]]
) -> list[SectionHeading]:
    found: dict[str, SectionHeading] = {}
    for index in range(start, len(lines)):
        line = lines[index]
        if line.text[0] not in "AP" or index in contents or not (match := _APPENDIX.fullmatch(line.text)):
            continue
        number, title = match.groups()
        if not title and line.text[-1] != "." and index + 1 < len(lines):
            title = lines[index + 1].text
        if not title or not title[0].isupper() or title[-1] in ".,;" or len(title) > MAX_TITLE_LENGTH:
            continue
        if line.row < TOP_ROWS or line.page is None or _is_listed(number, title, listed):
            found.setdefault(_normalize_number(number), SectionHeading(index, number, title))
    return list(found.values())
