"""Inclusion and exclusion criteria: where each list is, and the text of each item."""

import re
from dataclasses import dataclass
from itertools import groupby

from documents.reading.facts import ambiguities
from documents.reading.facts.numbering import find_top_level_markers, is_sub_item_start
from documents.reading.facts.outline import DocumentOutline, estimate_wrap_width, unwrap_lines
from documents.reading.model import Ambiguity, DocumentSection, ProtocolFact, ProtocolFacts, ReadingProblem
from metricis.text.normalization import squash_text

MAX_SUBHEADING_LENGTH = 80
# With no heading to end it, a list is taken to end within this many lines.
MAX_LIST_LINES = 600

_TITLE = re.compile(r"(?i)\b(in|ex)clusion(?:ary)?(?: criteri|s?:?$)|criteria for (?:\w+ )?(in|ex)clusion")
_BOTH = re.compile(r"(?i)inclusion.{0,14}exclusion")
_HEADING = re.compile(
    r"(?i)[#*_ ]*(?:\d[\d.]* *|[A-Z]\. )?(?:(?:key|main|major|principal|subject|patient|participant"
    r"|study|general) ){0,2}"
    r"(?:(in|ex)clusion(?: criteria(?: (?:for|[-–(])[^.]{1,50})?|s?(?=:))|criteria for (in|ex)clusion)[*_: ]*"
)
_HEADING_WORDS = re.compile(
    r"(?i)\b(?:(?:in|ex)clusion(?:ary|s)?|criteri\w+(?: for)?|additional|general|subject"
    r"|participant|patient)\b ?"
)
_ENTRY_TITLE = re.compile(r"(?i)\b(?:(?:in|ex)clusion|eligibility|entry|enrol+ment|randomi[sz]ation) criteri")
_LIST_ITEM = re.compile(r"(?m)^(?:[•●▪–-]|[(\[]?\d{1,2}[.)\]]) *(\w.+)")
_ELIGIBILITY = re.compile(r"(?i)(\w+ )?(eligibility|entry|selection)( criteria| requirements)?")
_NOT_CRITERIA = re.compile(
    r"(?i)rationale|justification|violat|deviat|waiver|re-?screen|change|amendment|analys"
)
_OTHER_LIST = re.compile(
    r"(?i)[#\d. ]*((randomi[sz]ation|withdrawal|discontinuation|stopping) criteria|lifestyle \w+"
    r"|screen failures?)\W*"
)
_SUMMARY = re.compile(r"(?i)synopsis|summary|\b(key|main|major|principal)\b")
_SCOPE = re.compile(r"(?i)\b(parts?|cohorts?|arms?|phase|sub-?study|extension|only|eye|randomi[sz]ation)\b")
# Where no full stop ends an item, only such words show that the next line heads what follows.
_TOPIC = re.compile(
    r"(?i)^(?:age|sex|weight|general|other|laboratory|informed consent|study eye|part \w|cohort \w)\W*$"
    r"|\b(?:criteri|exclusions|inclusions|conditions|characteristics|related|assessments|experience"
    r"|therap(?:y|ies)"
    r"|treatments|medications|medical history|population|status)"
)
_LEAD_IN = re.compile(
    r"(?i)\b(following|below|additional)\b.*\bcriteri|\bcriteri.*\b(following|below|apply)\b"
)
_CLOSING = re.compile(
    r"(?i)\b(inclusion|exclusion|eligibility|enrol+ment|entry|the|these|above) criteria\b"
    r"|country.specific|incorrectly enrolled|re-?screen"
)


@dataclass(slots=True)
class _CriteriaBlock:
    """Lines `start` to `end` hold one list, whose heading is the line before them."""

    kind: str
    start: int
    end: int
    number: str = ""
    # Whom or where the list is for, if the protocol has other lists of its kind.
    scope: str = ""


def find_criteria(outline: DocumentOutline) -> tuple[list[ProtocolFact], list[ProtocolFact]]:
    """The inclusion and the exclusion criteria, from the protocol's body rather than its synopsis."""
    sections = _find_section_blocks(outline)
    headed = _find_headed_blocks(outline)
    inclusion, exclusion = (
        _parse_section_blocks(outline, [block for block in sections if block.kind == kind], headed)
        or _parse_headed_blocks(outline, [block for block in headed if block.kind == kind])
        for kind in ("inclusion", "exclusion")
    )
    inclusion = inclusion or ([] if exclusion else _parse_eligibility_list(outline))
    ambiguities.flag_list_ambiguities(outline, inclusion, exclusion)
    return inclusion, exclusion


def report_unread_criteria(sections: list[DocumentSection], facts: ProtocolFacts) -> list[ReadingProblem]:
    """Reports each section titled as criteria for entry that has a list and gave none of the criteria in
    `facts`.
    """
    criteria = [*facts.inclusion, *facts.exclusion]
    cited = {fact.place.section for fact in criteria}
    known = squash_text(" ".join(fact.text for fact in criteria))
    problems = []
    for section in sections:
        name = f"{section.number} {section.title}".strip()
        if name in cited or not _ENTRY_TITLE.search(section.title) or _NOT_CRITERIA.search(section.title):
            continue
        items = [
            squash_text(item)[: ambiguities.COMPARED_LETTERS] for item in _LIST_ITEM.findall(section.text)
        ]
        if 2 * sum(item not in known for item in items) > len(items):
            message = f"“{name}” lists criteria that were not read. Add those that apply."
            problems.append(ReadingProblem(message, section.page, "warning"))
    return problems


def _parse_eligibility_list(outline: DocumentOutline) -> list[ProtocolFact]:
    """Some protocols have only "Eligibility criteria", all of which must be met."""
    lists = [
        _parse_items(
            outline, _CriteriaBlock("inclusion", start + 1, outline.find_next_heading(start), section.number)
        )
        for section, start in zip(outline.sections, outline.starts, strict=True)
        if _ELIGIBILITY.fullmatch(section.title)
    ]
    items = max(lists, key=len, default=[])
    for item in items:
        item.doubts.append(
            Ambiguity("eligibility", "The protocol has one list of criteria. Must all of them be met?")
        )
    return items


def _parse_criteria_kind(match: re.Match[str]) -> str:
    return f"{(match[1] or match[2]).lower()}clusion"


def _find_section_blocks(outline: DocumentOutline) -> list[_CriteriaBlock]:
    """Sections titled as criteria, each with its subsections."""
    kinds = [
        _parse_criteria_kind(match)
        if (match := _TITLE.search(section.title))
        and not (_BOTH.search(section.title) or _NOT_CRITERIA.search(section.title))
        else ""
        for section in outline.sections
    ]
    if "inclusion" not in kinds and "exclusion" in kinds:
        before = kinds.index("exclusion")
        for position, section in enumerate(outline.sections[:before]):
            if _ELIGIBILITY.fullmatch(section.title) and len(section.number) == len(
                outline.sections[before].number
            ):
                kinds[position] = "inclusion"
    blocks: list[_CriteriaBlock] = []
    for section, start, kind in zip(outline.sections, outline.starts, kinds, strict=True):
        last = blocks[-1] if blocks and blocks[-1].end == start else None
        if last and kind in ("", last.kind) and last.number and section.number.startswith(f"{last.number}."):
            if not (_NOT_CRITERIA.match(section.title) or _OTHER_LIST.fullmatch(section.title)):
                last.end = outline.find_next_heading(start)
        elif kind:
            blocks.append(_CriteriaBlock(kind, start + 1, outline.find_next_heading(start), section.number))
    return blocks


def _find_headed_blocks(outline: DocumentOutline) -> list[_CriteriaBlock]:
    """Lists under a line that reads as their heading, whether or not it starts a section."""
    blocks: list[_CriteriaBlock] = []
    for index, line in enumerate(outline.lines):
        if len(line.text) > MAX_SUBHEADING_LENGTH or line.text[0].islower():
            continue
        match = _HEADING.fullmatch(line.text) if "clusion" in line.text.lower() else None
        if blocks and index < blocks[-1].end and (match or _OTHER_LIST.fullmatch(line.text)):
            blocks[-1].end = index
        if match:
            blocks.append(
                _CriteriaBlock(
                    _parse_criteria_kind(match),
                    index + 1,
                    min(outline.find_next_heading(index), index + MAX_LIST_LINES),
                )
            )
    return blocks


def _parse_section_blocks(
    outline: DocumentOutline, blocks: list[_CriteriaBlock], headed: list[_CriteriaBlock]
) -> list[ProtocolFact]:
    """Merges lists in the same chapter (one per part or cohort) and returns those of the chapter with the
    most items.
    """
    chapters: dict[str, list[ProtocolFact]] = {}
    _set_block_scopes(outline, blocks)
    for block in blocks:
        others = (
            other.start - 1 for other in headed if other.kind != block.kind and other.start > block.start
        )
        block.end = min(block.end, next(others, block.end))
        if not _SUMMARY.search(outline.lines[block.start - 1].text):
            chapter = block.number.partition(".")[0] or f"line {block.start}"
            chapters.setdefault(chapter, []).extend(
                _parse_items(outline, block) or _parse_unnumbered_block(outline, block)
            )
    chosen = max(reversed(chapters.values()), key=len, default=[])
    if chosen:
        ambiguities.flag_omitted_lists(blocks[0].kind, chosen, list(chapters.values()))
    return chosen


def _set_block_scopes(outline: DocumentOutline, blocks: list[_CriteriaBlock]) -> None:
    """Names each of several lists in a chapter after its own heading or, failing that, its parent's."""
    titles = {section.number: section.title for section in outline.sections if section.number}
    for _, group in groupby(blocks, lambda block: block.number.partition(".")[0]):
        siblings = [block for block in group if block.number]
        own = [_HEADING_WORDS.sub("", titles[block.number]).strip(" :-–()") for block in siblings]
        parents = [titles.get(block.number.rpartition(".")[0], "") for block in siblings]
        scopes = next((names for names in (own, parents) if len(set(names)) > 1), [])
        for block, scope in zip(siblings, scopes, strict=False):
            block.scope = scope


def _parse_headed_blocks(outline: DocumentOutline, blocks: list[_CriteriaBlock]) -> list[ProtocolFact]:
    lists: list[list[ProtocolFact]] = []
    for position, block in enumerate(blocks):
        items = _parse_items(outline, block)
        if position and blocks[position - 1].end == block.start - 1:
            lists[-1] += items
        else:
            lists.append(items)
        section = outline.find_section(block.start - 1)
        if _SUMMARY.search(f"{outline.lines[block.start - 1].text} {section.title if section else ''}"):
            text = f"These {block.kind} criteria come from a summary. Does the protocol list more elsewhere?"
            for item in items:
                item.doubts.append(Ambiguity(f"{block.kind}:summary", text))
    chosen = max(reversed(lists), key=len, default=[])
    if chosen:
        ambiguities.flag_omitted_lists(
            blocks[0].kind, chosen, [each for each in lists if each and not each[0].doubts]
        )
    return chosen


def _parse_unnumbered_block(outline: DocumentOutline, block: _CriteriaBlock) -> list[ProtocolFact]:
    if block.start >= block.end:
        return []
    text = unwrap_lines([line.text for line in outline.lines[block.start : block.end]])
    question = f"The {block.kind} criteria have no numbers or bullets. Where does each one begin?"
    return [
        ProtocolFact(
            text,
            outline.locate_lines(block.start, block.end),
            doubts=[Ambiguity(f"{block.kind}:undivided", question)],
        )
    ]


def _parse_items(outline: DocumentOutline, block: _CriteriaBlock) -> list[ProtocolFact]:
    lines = outline.lines[block.start : block.end]
    texts = [line.text.lstrip("# ") or line.text for line in lines]
    headings = {start - block.start for start in outline.starts if block.start <= start < block.end}
    markers = find_top_level_markers(texts, block.number, headings)
    if not markers:
        return []
    headings -= {marker.line for marker in markers}
    width = estimate_wrap_width(outline.lines[max(0, block.start - 40) : block.end + 40])
    opening = min(headings | {markers[0].line})
    opening = (
        _find_item_end(texts, -1, markers[0].line, width, headings) if opening == markers[0].line else opening
    )
    scope = _parse_scope([outline.lines[block.start - 1].text.lstrip("# ")]) or block.scope
    subheading = above = texts[opening : markers[0].line]
    lead_in = texts[: markers[0].line]
    facts = []
    for marker, following in zip(markers, [*markers[1:], None], strict=True):
        limit = following.line if following else _find_last_item_end(texts, marker.line, width)
        end = _find_item_end(texts, marker.line, limit, width, headings) if following else limit
        text = _join_paragraphs(
            [texts[marker.line][marker.width :].strip(), *texts[marker.line + 1 : end]], width
        )
        applies_to = _parse_scope(subheading) or scope
        after = [] if following else texts[end:]
        item = ambiguities.ParsedCriterion(
            marker, texts[marker.line : end], text, lead_in, [] if _parse_scope(above) else above, after
        )
        facts.append(
            ProtocolFact(
                text=f"{applies_to}: {text}" if applies_to else text,
                place=outline.locate_lines(block.start + marker.line, block.start + end),
                number=marker.label,
                doubts=ambiguities.check_criterion(block.kind, item, block.start),
                overleaf=outline.locate_continuations(block.start + marker.line, block.start + end),
            )
        )
        above = lead_in = texts[end:limit]
        subheading = above or subheading
    facts[-1].doubts += ambiguities.check_list_extent(
        block.kind, outline, block.start, block.end, markers[-1]
    )
    return facts


def _find_item_end(texts: list[str], start: int, limit: int, width: int, headings: set[int]) -> int:
    """Where an item's own text ends, before any subheading or lead-in of the next item."""
    end = next((index for index in range(start + 1, limit) if index in headings), limit)
    while end - 1 > start:
        text, before = texts[end - 1], texts[end - 2] if end > 1 else "."
        if not text[0].isupper() or is_sub_item_start(text) or text[-1] in ",;":
            break
        if text[-1] == ":" and start >= 0 and (len(text) <= MAX_SUBHEADING_LENGTH or _LEAD_IN.search(text)):
            end -= 1
            continue
        has_ended = before[-1] == "." or (
            len(before) < width and before[-1] not in ":," and _TOPIC.search(text)
        )
        if not (has_ended or (before[-1] == ":" and start < 0)) or not _is_subheading(text):
            break
        end -= 1
    return end


def _is_subheading(text: str) -> bool:
    if text[-1] == "." or len(text) > MAX_SUBHEADING_LENGTH or text in ("OR", "AND", "CCI"):
        return False
    # Thresholds and statements are part of a criterion, however short.
    return not re.search(r"[<>≤≥=%]|\b(is|are|must|may|will|should|have|has|or)\b", text)


def _find_last_item_end(texts: list[str], start: int, width: int) -> int:
    """The index at which the last item ends and remarks about the whole list begin."""
    for index in range(start + 1, len(texts)):
        text, before = texts[index], texts[index - 1]
        opens_paragraph = text[0].isupper() and (
            before[-1] == "." or len(before) < width or text[:4] == "The "
        )
        if opens_paragraph and (_CLOSING.search(text) or _OTHER_LIST.fullmatch(text)):
            return index
    return len(texts)


def _parse_scope(subheading: list[str]) -> str:
    """A subheading that limits whom its criteria apply to. Without it they would read as applying to all."""
    for position, text in enumerate(subheading):
        if _SCOPE.search(text) and not re.search(r"(?i)\bonly if\b|\bfor all\b", text):
            wrapped = subheading[
                position : position + (2 if re.search(r"\b(the|and|for|of|in)$", text) else 1)
            ]
            return unwrap_lines(wrapped).lstrip("0123456789. ").rstrip(":")
    return ""


def _join_paragraphs(texts: list[str], width: int) -> str:
    """The item's text, with each sub-item, note or further paragraph on a line of its own."""
    paragraphs: list[list[str]] = []
    for text in filter(None, texts):
        if paragraphs and not (
            is_sub_item_start(text) or _is_paragraph_start(paragraphs[-1][-1], text, width)
        ):
            paragraphs[-1].append(text)
        else:
            paragraphs.append([text])
    return "\n".join(unwrap_lines(paragraph) for paragraph in paragraphs)


def _is_paragraph_start(before: str, text: str, width: int) -> bool:
    """Whether `text` starts with a capital and `before` ends well short of `width`."""
    is_short = len(before) + len(text.partition(" ")[0]) < width
    return is_short and text[0].isupper() and not re.search(r"(,|\b(of|the|and|or|in|to|by|per))$", before)
