"""What each header row holds, so that a bare "4" can be read as a visit, a week or a window."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from documents.reading.header import HeaderCell, HeaderColumn, ScheduleHeader
from documents.reading.timing.events import PREVIOUS_VISIT, find_age_anchor, is_start_anchor
from documents.reading.timing.phrases import parse_timing_phrases
from documents.reading.timing.terms import HeaderRowFormat
from metricis.text.normalization import normalize_label
from metricis.text.tokens import DAYS_PER_SYMBOL, tokenize

DURATION = "duration"
"""The unit of a row that says how long each column lasts, not when it is."""
WINDOWS = HeaderRowFormat("d", holds_windows=True)

WINDOW_WORDS = re.compile(
    r"window|toleran|deviation|allow|varia(nce|tion)|margin|leeway|flexib|permi(t|ss)|acceptab|±"
)
DURATION_WORDS = re.compile(r"duration|length|interval|between|(last|previous|prior|preceding|next) visit")
PREVIOUS = re.compile(r"(after|since|from) (the )?(last|previous|prior|preceding) visit")
COUNTED_FROM = re.compile(r"\b(after|post|following|since|from|relative to|(before|prior to))[- ]*([^()]+)")
# Pairs of rows that give a window's two ends, and how one cell would print them.
TWO_ENDS = [
    (
        r"earliest|(window|range)\W+(start|open|from|lower)",
        r"latest|(window|range)\W+(end|close|to|upper)",
        "{} to {}",
    ),
    (r"window.*(before|minus|early)", r"window.*(after|plus|late)", "-{}/+{}"),
]
NUMBERING = re.compile(r"\b(contact|encounter|session|appointment|visits?)\b")
LETTER_UNITS = {"(d)": "(days)", "(w)": "(weeks)", "(m)": "(months)", "(h)": "(hours)"}
BARE = re.compile(r"[-+≤<≥>(]? ?\.?\d")
NUMBER_ONLY = re.compile(r"-?\d+")
UNIT_HEADING = re.compile(r"(?i)(?:(?:visit|study|trial|treatment) )?(day|week|month)s?")
VISIT_AND_TIME = re.compile(r"\d+ ?[(/] ?-?\d")
WITH_WINDOW = re.compile(r"\d+ ?\(?±")
# A cell with more words than this is a remark, not the heading of the numbers under it.
HEADING_WORDS = 16
MAX_LABEL_LENGTH = 200
# Bare numbers in a row of windows that rise past this are the days themselves.
MAX_WINDOW_DAYS = 28


@lru_cache(maxsize=512)
def parse_row_label(label: str) -> HeaderRowFormat:
    """What "Study day", "Visit window (days)" or "Weeks after last dose" says of the numbers beside it."""
    text = re.sub(
        r"\(.\)",
        lambda m: LETTER_UNITS.get(m[0], m[0]),
        normalize_label(label[:MAX_LABEL_LENGTH]).lower(),
    )
    units = _parse_units(text)
    if window := WINDOW_WORDS.search(text):
        # "Day (± window)" holds days; "Visit day window" and "Window (days)" hold windows.
        before = text[: window.end()]
        if not re.search(r"(day|week|month|time).*([(/±&,]|\b(and|from|after|post)\b)", before):
            stated = next(iter(parse_timing_phrases(text).windows), None)
            unit = next((unit for unit in units if unit != "c"), "d")
            return HeaderRowFormat(unit, holds_windows=True, window=stated)
        units = _parse_units(before)
    elif PREVIOUS.search(text) and units:
        return HeaderRowFormat(units[0], anchor=PREVIOUS_VISIT, direction=1)
    elif DURATION_WORDS.search(text) and not parse_timing_phrases(text).cycle_days:
        return HeaderRowFormat(DURATION, second_unit=next((unit for unit in units if unit != "c"), "d"))
    if "c" in units and len(units) > 1 and not re.search(r"cycles? ?[/(]", text):
        units.remove("c")
    first, second = [*units, "", ""][:2]
    if NUMBERING.search(text) and (not units or re.search(r"^(study )?visits?( \w+\.?)? ?[/(]", text)):
        # "Visit (week)" may head "3 (8)" or plain "8".
        return HeaderRowFormat("v", second_unit=first)
    row = HeaderRowFormat(
        first, second_unit=second, window=next(iter(parse_timing_phrases(text).windows), None)
    )
    counted = COUNTED_FROM.search(text)
    if counted and re.search(r"day|week|month|year|hour|time", text[: counted.start()]):
        anchor = counted[3].strip(" :")
        direction = -1 if counted[2] else 1
        return row if is_start_anchor(anchor) else replace(row, anchor=anchor, direction=direction)
    age = find_age_anchor(label[:MAX_LABEL_LENGTH])
    return replace(row, anchor=age, direction=1) if age and first else row


def _parse_units(text: str) -> list[str]:
    """The units that a label names, but not those in "Cycle (28 days)" or "Weeks from Day 1"."""
    tokens = tokenize(text)
    symbols = "".join(token.symbol for token in tokens)
    units = [match[0] for match in re.finditer(r"c|(?<!n)(?<!n-)[dwmyh](?!n)", symbols)]
    if not units and not any(character.isdigit() for character in text):
        # Letter-spaced text comes with its spaces in the wrong places.
        units = [
            word[0] for word in re.findall(r"(?<!to)day|week(?!l|end)|month(?!l)", text.replace(" ", ""))
        ]
    return list(dict.fromkeys(units))


def merge_window_bound_rows(column: HeaderColumn) -> HeaderColumn:
    """The column with its "Earliest day" and "Latest day" rows, or the like, as one row of windows."""
    for index, (one, other) in enumerate(pairwise(column.cells)):
        for opens, closes, form in TWO_ENDS:
            if re.search(opens, one.row_label, re.I) and re.search(closes, other.row_label, re.I):
                ends = [
                    normalize_label(cell.text).lstrip("+-" if "+" in form else "") for cell in (one, other)
                ]
                unit = "weeks" if "week" in one.row_label.lower() else "days"
                text = form.format(*ends) if "+" in form or ends[0] != ends[1] else ""
                cell = HeaderCell(text, f"Window ({unit})", one.span)
                return replace(column, cells=[*column.cells[:index], cell, *column.cells[index + 2 :]])
    return column


def infer_row_formats(header: ScheduleHeader) -> list[list[HeaderRowFormat]]:
    """The `HeaderRowFormat` of every cell of every column."""
    members: dict[tuple[str, int], list[tuple[int, int]]] = defaultdict(list)
    for column_index, column in enumerate(header.columns):
        seen: Counter[str] = Counter()
        for row_index, cell in enumerate(column.cells):
            members[cell.row_label, seen[cell.row_label]].append((column_index, row_index))
            seen[cell.row_label] += 1
    depths = Counter(label for label, _ in members)
    result = [[HeaderRowFormat()] * len(column.cells) for column in header.columns]
    for (label, level), positions in members.items():
        # One label cell may name several rows, a line each.
        lines = [row for line in label[:MAX_LABEL_LENGTH].splitlines() if (row := parse_row_label(line)).unit]
        row = lines[level] if len(lines) == depths[label] > 1 else parse_row_label(label)
        cells = [(header.columns[column_index], row_index) for column_index, row_index in positions]
        for (column_index, row_index), own in zip(
            positions, _correct_row_format(row, cells, depths[label] > 1), strict=True
        ):
            result[column_index][row_index] = own
    return result


def _correct_row_format(
    row: HeaderRowFormat, cells: list[tuple[HeaderColumn, int]], shares_label: bool
) -> list[HeaderRowFormat]:
    """Correct the label's reading by what the cells look like, and find a unit where it gives none."""
    texts = [normalize_label(column.cells[row_index].text) for column, row_index in cells]
    bare = [text for text in texts if BARE.match(text)]
    numbers = [float(text) for text in dict.fromkeys(bare) if re.fullmatch(r"-?\d{1,4}", text)]
    if row.holds_windows and row.window and 2 * sum(map(_is_time, texts)) > len(texts):
        # The label states the window itself, and the cells are the visits that it applies to.
        row = HeaderRowFormat(window=row.window)
    # A heading that is only a unit, such as "Visit Week", outranks the row's label for the numbers under it.
    units = [
        _find_heading_unit(*cell) if NUMBER_ONLY.fullmatch(text) else ""
        for cell, text in zip(cells, texts, strict=True)
    ]
    if shares_label and row.unit in DAYS_PER_SYMBOL and any(units):
        return [HeaderRowFormat(unit) if unit else row for unit in units]
    if row.holds_windows:
        rising = len(numbers) > 2 and numbers == sorted(numbers) and numbers[-1] > MAX_WINDOW_DAYS
        if rising or sum(bool(WITH_WINDOW.match(text)) for text in bare) > 1:
            row = HeaderRowFormat(row.unit)
        else:
            # A label that stands beside the whole header is about its numbers only.
            return [HeaderRowFormat() if shares_label and text[:1].isalpha() else row for text in texts]
    if row.unit == "v" and row.second_unit and not any(VISIT_AND_TIME.match(text) for text in bare):
        row = HeaderRowFormat(row.second_unit)
    if not row.unit and sum(text.startswith("±") for text in texts) >= max(1, len(bare)):
        return [WINDOWS] * len(cells)
    mixed = row.second_unit and row.unit not in ("v", DURATION)
    if not bare or (row.unit and not mixed and (row.unit != "v" or is_visit_number_sequence(numbers))):
        return [row] * len(cells)
    headed = [
        _infer_format_from_heading(*cell) if BARE.match(text) else None
        for cell, text in zip(cells, texts, strict=True)
    ]
    if row.unit == "v":
        return [above or row for above in headed]
    # A heading over most of a row, or a unit printed once ("Week 0", "2", "4"), serves the rest of the row.
    usual = Counter(replace(above, anchor="") for above in headed if above).most_common(1)
    printed = [_find_printed_unit(text) for text in texts]
    current = row.unit or next(filter(None, printed), "")
    rows = []
    for text, above, unit in zip(texts, headed, printed, strict=True):
        current = unit or current
        if not above and any(not amount.bound for amount in parse_timing_phrases(text).amounts):
            rows.append(row)
        else:
            rows.append(above or (usual[0][0] if usual and not unit else replace(row, unit=current)))
    return rows


def _is_time(text: str) -> bool:
    return text[:1].isalpha() and parse_timing_phrases(text).timed


def _find_heading_unit(column: HeaderColumn, row_index: int) -> str:
    match = UNIT_HEADING.fullmatch(column.cells[row_index - 1].text) if row_index else None
    return match[1][0].lower() if match else ""


def _find_printed_unit(text: str) -> str:
    phrases = parse_timing_phrases(text)
    units = {point.unit for point in phrases.points if point.spans and not point.onward}
    units |= {amount.unit for amount in phrases.amounts if not amount.anchor and not amount.bound}
    return units.pop() if len(units) == 1 else ""


def _infer_format_from_heading(column: HeaderColumn, row_index: int) -> HeaderRowFormat | None:
    """The unit that a cell above gives to bare numbers: "Treatment period (study days)"."""
    for cell in reversed(column.cells[:row_index]):
        if cell.text.isdigit():
            break
        if len(cell.text.split()) > HEADING_WORDS:
            continue
        above = parse_row_label(cell.text)
        if above.unit == "c" and any(point.unit == "c" for point in parse_timing_phrases(cell.text).points):
            return HeaderRowFormat("d")
        if above.unit == "v" and above.second_unit:
            # "Visit (day)" heads either "3 (8)" or a plain day number.
            return (
                above
                if VISIT_AND_TIME.match(normalize_label(column.cells[row_index].text))
                else HeaderRowFormat(above.second_unit)
            )
        if above.unit not in ("", DURATION, "v") or cell.text.lower() in ("visit", "visits"):
            return above
    return None


def is_visit_number_sequence(numbers: list[float]) -> bool:
    """Whether bare numbers run 1, 2, 3 as visit numbers do, allowing for a gap or two."""
    steps = [b - a for a, b in pairwise(numbers)]
    return all(number >= 0 for number in numbers) and 4 * steps.count(1) >= 3 * len(steps)
