"""Objectives and endpoints, from the sections that state them as prose, lists or a two-column table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from documents.reading.facts.outline import parse_bullet, unwrap_lines
from documents.reading.facts.passages import Excerpt, Passage, ProtocolText

Level = Literal["primary", "secondary", "exploratory"]
Kind = Literal["objective", "endpoint"]

_OBJECTIVE = r"objective|\baims?\b"
_ENDPOINT = r"end ?-?point|outcome|estimand"
OTHER_TOPIC = re.compile(
    r"(?i)rationale|justif|analys|adjudicat|committee|reported|response|assessment|research|statistic|multiplic"
    r"|schedule|timing|event|definition|evaluation|relative|data|report|outcome of"
)
LEVEL_WORD = re.compile(r"(?i)\b(primary|main|secondary|exploratory|tertiary|other|further|additional)\b")
LEVELS: dict[str, Level] = {"primary": "primary", "main": "primary", "secondary": "secondary"}
_HEADING_WORD = (
    r"(?:(?:co-?)?primary|secondary|exploratory|tertiary|other|additional|key|major|main|efficacy|safety|study"
    r"|pharmacokinetic|corresponding|supportive|confirmatory|objectives?|end ?points?|outcomes?|measures?"
    r"|variables?|estimands?|hypothes[ie]s|and|for|the|of|\(e?s\))"
)
HEADING = re.compile(rf"(?i)(?:\d[\d.]*\s+)?(?:{_HEADING_WORD}[\s:/&-]*)+|table \S+.{{0,60}}")
ITEM_NUMBER = re.compile(r"\(?(?:\d{1,2}|[a-z])[.)]\s+")
STATEMENT = re.compile(
    rf"(?i)(?:the|an?|our) (?:[\w-]+ ){{0,4}}(?:{_OBJECTIVE}|{_ENDPOINT})s?\b.{{0,120}}?\b(?:is|are"
    rf"|will be|includes?)\b"
)
INFINITIVE = re.compile(
    r"(?:[\w ]{1,12}: )?To [a-z]+|Objective: |(?:Assess|Evaluate|Determine|Compare|Investigate"
    r"|Characteri[sz]e) "
)
# Cross-references, running headers and statistical methods, which these sections also hold.
NOT_AN_AIM = re.compile(
    r"(?i)^(?:abbreviation|note\b|see |not app|none|confidential|unless)|sample size|kaplan|estimand"
    r"|^(?:\S+ ){0,12}will be (?:analy|summar|used)|page \d+ of \d+"
)
MAX_ITEM_LENGTH = 1200
MAX_ITEMS_PER_LEVEL = 40


@dataclass(frozen=True)
class StatedAim:
    """`objective_index` is the index of the objective that an endpoint is printed under, if any."""

    kind: Kind
    level: Level
    text: str
    excerpt: Excerpt
    objective_index: int | None = None


@dataclass
class _Block:
    lines: list[str]
    start: int
    end: int
    is_list_item: bool


def find_objectives(protocol: ProtocolText) -> list[StatedAim]:
    """Each kind and level is read from the first chapter that states it, since later ones repeat it."""
    aims: list[StatedAim] = []
    chapters: dict[tuple[Kind, Level], str] = {}
    titles = {section.number.removesuffix(".0"): section.title for section in protocol.sections}
    for section in protocol.sections:
        kinds = _list_title_kinds(section.title)
        if not kinds and HEADING.fullmatch(section.title):  # such as "Primary" under "Objectives"
            kinds = _list_title_kinds(titles.get(section.number.rpartition(".")[0], ""))
        if not kinds or OTHER_TOPIC.search(section.title) or section.number[:1].isalpha():
            continue
        chapter, objective_index = section.number.split(".")[0], None
        is_statistical = bool(re.search("(?i)statist|analys", titles.get(chapter, "")))
        for kind, level, text, excerpt in _iter_section_aims(section, kinds, is_statistical):
            is_full = sum((aim.kind, aim.level) == (kind, level) for aim in aims) >= MAX_ITEMS_PER_LEVEL
            is_repeat = any((aim.kind, aim.text) == (kind, text) for aim in aims)
            if chapters.setdefault((kind, level), chapter) != chapter or is_full or is_repeat:
                continue
            if kind == "objective" or (objective_index is not None and aims[objective_index].level != level):
                objective_index = len(aims) if kind == "objective" else None
            aims.append(
                StatedAim(kind, level, text, excerpt, objective_index if kind == "endpoint" else None)
            )
    return aims


def _list_title_kinds(title: str) -> list[Kind]:
    patterns: dict[Kind, str] = {"objective": _OBJECTIVE, "endpoint": _ENDPOINT}
    return [kind for kind, pattern in patterns.items() if re.search(pattern, title, re.I)]


def _parse_level(text: str) -> Level | None:
    """None if `text` names no level, or several."""
    levels = {LEVELS.get(word.lower(), "exploratory") for word in LEVEL_WORD.findall(text)}
    return (
        "secondary"
        if levels == {"secondary", "exploratory"} and "other" in text.lower()
        else (levels.pop() if len(levels) == 1 else None)
    )


def _iter_section_aims(
    section: Passage, kinds: list[Kind], is_statistical: bool
) -> Iterator[tuple[Kind, Level, str, Excerpt]]:
    level, introduced_kind, is_first = _parse_level(section.title), None, True
    if not level and "safety" in section.title.lower():
        level = "secondary"
    for block in _split_blocks(section.text):
        text = unwrap_lines(block.lines)
        statement = STATEMENT.match(text)
        if HEADING.fullmatch(text):
            level = _parse_level(text) or level
            kinds, introduced_kind, is_first = _list_title_kinds(text) or kinds, None, True
            continue
        kind: Kind = "objective" if INFINITIVE.match(text) else introduced_kind or kinds[-1]
        if statement:
            level, kind = _parse_level(statement[0]) or level, (_list_title_kinds(statement[0]) or kinds)[0]
        if (
            not level
            and kind == "objective"
            and re.fullmatch(r"(?i)(?:study |trial )?(?:objectives?|aims?)", section.title)
        ):
            level = "primary"  # a study that ranks none of its objectives
        is_introduction = text.endswith(":") or bool(statement and len(text) < statement.end() + 15)
        if is_introduction and not block.is_list_item:
            introduced_kind = (
                "endpoint" if re.search(_ENDPOINT, text) else kind if statement else introduced_kind
            )
        is_implied = (is_first and text.endswith(".")) or len(kinds) > 1
        is_stated = (
            block.is_list_item or statement or INFINITIVE.match(text) or (is_implied and not is_statistical)
        )
        is_empty_introduction = is_introduction and not re.search(r"\b[Tt]o [a-z]+ \w+ \w+", text)
        if level and is_stated and not is_empty_introduction and not NOT_AN_AIM.search(text[:200]):
            stated_kind = "objective" if is_introduction and "objective" in text[:80].lower() else kind
            yield stated_kind, level, text[:MAX_ITEM_LENGTH], Excerpt(section, block.start, block.end)
        is_first = False


def _split_blocks(text: str) -> list[_Block]:
    """A block is a heading, a list item or a paragraph. Items of a nested list join their parent."""
    blocks: list[_Block] = []
    outer_marker = ""
    for match in re.finditer(r"(?m)^[ \t]*(\S.*?)[ \t]*$", text):
        line, number = match[1], ITEM_NUMBER.match(match[1])
        bullet = parse_bullet(line)
        marker = bullet or (number and re.sub(r"\d+", "1", re.sub("[a-z]", "a", number[0].strip()))) or ""
        previous = blocks[-1].lines[-1] if blocks else ""
        is_nested = bool(marker and blocks and blocks[-1].is_list_item and marker != outer_marker)
        starts_block = (
            not blocks
            or (marker and not is_nested)
            or (not marker and line[0].isupper() and HEADING.fullmatch(line))
            or (len(blocks[-1].lines) == 1 and HEADING.fullmatch(previous) and not line[0].islower())
            or (not marker and (INFINITIVE.match(line) or (line[0].isupper() and STATEMENT.match(line))))
            or (not marker and line[0].isupper() and previous.endswith("."))
            or (not marker and re.match(r"(?:Change|Time|Proportion|Percent\w*|Incidence|Number) ", line))
        )
        content = line[len(bullet) if bullet else number.end() if number else 0 :].strip()
        if starts_block:
            outer_marker = marker or outer_marker
            blocks.append(_Block([content or line], match.start(1), match.end(1), bool(marker)))
        elif content:
            is_next_item = is_nested and not previous.endswith((":", ";", ",", "."))
            blocks[-1].lines.append(f"; {content}" if is_next_item else content)
            blocks[-1].end = match.end(1)
    return blocks
