"""Detection of the markers of a list's top-level items, as opposed to sub-items and wrapped text."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from documents.reading.facts.outline import parse_bullet

# Amendments delete items and redaction hides them, so a list may skip this many numbers.
MAX_NUMBER_GAP = 4

_MARKERS = {
    "[1]": re.compile(r"\[(?P<label>(?P<value>\d{1,3})(?:[a-z]|\.\d)?)\]\.?(?:\s+|$|(?=[A-Z]))"),
    "I1": re.compile(
        r"(?P<label>(?:I|E|IN|EX|IC|EC|INCL?|EXCL?)[ #-]?(?P<value>\d{1,3})[a-z]?)[.:)]?(?:\s+|$)"
    ),
    "1.": re.compile(r"(?P<label>(?P<value>\d{1,3})[a-z]?) ?\.(?:\s+|$|(?=[A-Z][a-z ]|[a-z]{3}))"),
    "1:": re.compile(
        r"(?i:(?:(?:in|ex)clusion )?criterion #?)?(?P<label>(?P<value>\d{1,3}))(?::| [-–]) (?=[A-Z])"
    ),
    "1)": re.compile(r"(?P<label>(?P<value>\d{1,3})[a-z]?)\.?\)(?:\s+|$|(?=[A-Z]))"),
    "(1)": re.compile(r"\((?P<label>(?P<value>\d{1,3})[a-z]?)\)(?:\s+|$)"),
    "1": re.compile(r"(?P<label>(?P<value>\d{1,3}))\s+(?=[A-Z≥≤<>]|\d+ )"),
    "I.": re.compile(r"(?P<label>(?P<value>[IVX]{1,5}))[.)]\s+"),
    "a.": re.compile(r"\(?(?P<label>(?P<value>[a-z]))[.)](?:\s+|$)"),
    "A.": re.compile(r"\(?(?P<label>(?P<value>[A-Z]))[.)](?:\s+|$)"),
}
# Nothing else in a list looks like these, so they count in any order: amendments add numbers out of turn.
_UNAMBIGUOUS_STYLES = {"[1]", "I1"}
# Wrapped text often starts like these, so a list in such a style must have several items in strict order.
_AMBIGUOUS_STYLES = {"1", "A.", "I."}
_SUB_ITEM = re.compile(
    r"\(?(?:[a-z]|[ivx]{2,4}|\d{1,2})[.)] |\d{1,2}\.\d[a-z]?\)? [A-Z]|(?i:notes?|nb|exceptions?) ?:"
)
_NEW_LIST = re.compile(r"(?i)\b(criteri|part\b|cohort|arm\b|phase\b|sub-?study|period\b|stage\b|extension)")


@dataclass(slots=True)
class ListMarker:
    """Opens an item on line `line`, whose own text starts `width` characters in."""

    line: int
    label: str
    width: int
    value: int = 0
    style: str = ""
    skipped: bool = False


def is_sub_item_start(text: str) -> bool:
    return bool(parse_bullet(text) or _SUB_ITEM.match(text))


def parse_number_in_style(text: str, like: ListMarker) -> int | None:
    """The number that starts `text`, if it has the same style as the marker `like`."""
    match = _MARKERS[like.style].match(text) if like.style in _MARKERS.keys() - _AMBIGUOUS_STYLES else None
    return int(match["value"]) if match and match["value"].isdigit() else None


def find_top_level_markers(texts: list[str], section_number: str, headings: set[int]) -> list[ListMarker]:
    """The markers of the outermost list. `headings` are the lines known to head a subsection."""
    styles = dict(_MARKERS)
    if section_number:
        styles["3.1.1"] = re.compile(rf"(?P<label>{re.escape(section_number)}\.(?P<value>\d+))\.?\s+")
    found: dict[str, list[ListMarker]] = defaultdict(list)
    bullets: dict[str, list[ListMarker]] = defaultdict(list)
    for index, text in enumerate(texts):
        if sign := parse_bullet(text):
            bullets[sign].append(ListMarker(index, "", 1))
            continue
        for style, pattern in styles.items():
            if match := pattern.match(text):
                value = _parse_marker_value(match["value"], style)
                found[style].append(ListMarker(index, match["label"], match.end(), value, style))
                if style != "I.":  # which may be the ninth letter instead
                    break
    # Numbered like subsections, these are the items only if they are sentences with no list of their own.
    like_sections = found.pop("3.1.1", [])
    lists = [
        run
        for style, markers in found.items()
        if (run := _find_marker_sequence(style, markers, texts, headings))
    ]
    dotted = min(bullets.values(), key=lambda markers: markers[0].line, default=[])
    outer = min(lists, key=lambda markers: markers[0].line, default=[])
    if outer and len(outer) == 1:
        outer = max(lists, key=len)
    if dotted and (not outer or (dotted[0].line < outer[0].line and len(dotted) > len(outer))):
        outer = dotted
    sentences = sum(len(texts[marker.line].split()) > 7 for marker in like_sections)
    titled = sum("criteri" in texts[marker.line].lower() for marker in like_sections)
    if like_sections and (not outer or 2 * min(sentences, len(like_sections) - titled) > len(like_sections)):
        return like_sections
    return outer


def _parse_marker_value(printed: str, style: str) -> int:
    if printed.isdigit():
        return int(printed)
    if style != "I.":
        return ord(printed.lower()) - ord("a") + 1
    digit_values = [{"I": 1, "V": 5, "X": 10}[letter] for letter in printed]
    return sum(
        -digit_value if digit_value < after else digit_value
        for digit_value, after in pairwise([*digit_values, 0])
    )


def _find_marker_sequence(
    style: str, markers: list[ListMarker], texts: list[str], headings: set[int]
) -> list[ListMarker]:
    if style in _UNAMBIGUOUS_STYLES:
        return list({marker.label: marker for marker in reversed(markers)}.values())[::-1]
    # A list starts at 1 or 101, or carries on from the inclusion criteria.
    first = next(
        (
            position
            for position, marker in enumerate(markers)
            if marker.value % 100 == 1
            or (
                style != "a."
                and [marker.value + 1] == [m.value for m in markers[position + 1 : position + 2]]
            )
        ),
        None,
    )
    if first is None:
        return []
    last_seen = {marker.value: position for position, marker in enumerate(markers)}
    run = [markers[first]]
    nested = 0
    for position in range(first + 1, len(markers)):
        marker, expected = markers[position], run[-1].value + 1
        comes_later = last_seen.get(expected, 0) > position
        if nested and marker.value == nested + 1 and (marker.value != expected or comes_later):
            nested += 1
            continue
        if marker.value == 1:
            if not _is_new_list_start(texts, run[-1].line, marker.line, headings):
                nested = 1
                continue
        elif marker.value != expected:
            if style in _AMBIGUOUS_STYLES or comes_later or not 0 < marker.value - expected <= MAX_NUMBER_GAP:
                continue
            marker.skipped = True
        nested = 0
        run.append(marker)
    return run if style not in _AMBIGUOUS_STYLES or len(run) > 2 else []


def _is_new_list_start(texts: list[str], previous: int, line: int, headings: set[int]) -> bool:
    """Whether numbering that starts again is a list for another part or cohort, rather than sub-items."""
    between = range(max(previous + 1, line - 3), line)
    return any(
        index in headings or (texts[index][0].isupper() and _NEW_LIST.search(texts[index]))
        for index in between
    )
