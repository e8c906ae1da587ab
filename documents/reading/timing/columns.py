"""Merges the phrases in the header cells above each column. The most specific cell takes precedence."""

import re
from dataclasses import replace

from documents.reading.header import HeaderCell, HeaderColumn, ScheduleHeader
from documents.reading.tables.patterns import MANNER_LABEL
from documents.reading.timing import events
from documents.reading.timing.counting import MONTH_TOLERANCE
from documents.reading.timing.parsed_column import ParsedCell, ParsedColumn
from documents.reading.timing.phrases import parse_timing_phrases
from documents.reading.timing.rows import (
    DURATION,
    infer_row_formats,
    is_visit_number_sequence,
    merge_window_bound_rows,
    parse_row_label,
)
from documents.reading.timing.terms import (
    HeaderDuration,
    HeaderRowFormat,
    HeaderTimepoint,
    HeaderWindow,
    TimingPhrases,
)
from metricis.text.normalization import normalize_label, strip_references
from metricis.text.tokens import DAYS_PER_SYMBOL

# A spanning cell with more words than this is a remark: "Shaded columns are Weeks 0-16 of ...".
REMARK_WORDS = 12
PERIOD_LABEL = re.compile(r"period|phase|epoch|stage", re.IGNORECASE)
PERIOD_WORDS = re.compile(r"period|phase|run-?in|lead-?in|wash-?out|treatment|duration|screen", re.IGNORECASE)
WASHOUT = re.compile(r"wash[- ]?out", re.IGNORECASE)
# Expressions that whole calendar days cannot hold.
INEXACT = re.compile(
    r"(?i)± ?\d+(?: ?%|,\d|-\d)|\b(twice|times) (a |per )?(week|month)|\bevery \d+ ?(-|to|or) ?\d"
    r"|\bbi-?(week|month|annual)"
    r"|\b(working|business) days?|(week|month|dai)ly [x×] ?\d"
    r"|\d\)? \(?or (at |on |hospital |ICU )*(discharge|death|delivery|relapse|recovery)|(discharge"
    r"|delivery) or \w+ \d"
)
COUNTED_FROM = re.compile(
    r"(?i)\b(?:calculated|counted|timed|measured|scheduled) (?:from|relative to) ([^(),.;]+)"
)
OWN_PERIOD = re.compile(r"(?i)\bperiod \d\b")
EMPTY = re.compile(r"[-\s]*|n/?a|x", re.IGNORECASE)
UNITS_ONLY = re.compile(r"(study |trial )?(days?|weeks?|months?|visits?|cycles?)", re.IGNORECASE)
VISIT_CODE = re.compile(r"(?:visit )?([a-z]{0,2} ?-?\d[\w.]*)", re.IGNORECASE)


def read_columns(header: ScheduleHeader) -> list[ParsedColumn]:
    phrase_cache: dict[tuple[str, HeaderRowFormat], TimingPhrases] = {}
    columns = []
    joined = replace(header, columns=[merge_window_bound_rows(column) for column in header.columns])
    for original, column, rows in zip(header.columns, joined.columns, infer_row_formats(joined), strict=True):
        for cell, row in zip(column.cells, rows, strict=True):
            if (cell.text, row) not in phrase_cache:
                phrase_cache[cell.text, row] = parse_timing_phrases(
                    cell.text, row if row.unit != DURATION else HeaderRowFormat()
                )
        cells = [
            (cell, row, phrase_cache[cell.text, row]) for cell, row in zip(column.cells, rows, strict=True)
        ]
        columns.append(_read_column(original, [c for c in cells if not EMPTY.fullmatch(c[2].text)]))
    _find_visit_numbers(columns)
    return columns


def _read_column(column: HeaderColumn, cells: list[ParsedCell]) -> ParsedColumn:
    parsed = ParsedColumn(column, cells)
    # The narrowest cell is the most specific and, among equals, the lowest.
    specific = sorted(cells, key=lambda entry: -entry[0].span)[::-1]
    # "Phone" says less about a visit than its other headings do.
    specific.sort(key=lambda entry: bool(MANNER_LABEL.fullmatch(entry[0].row_label)))
    for cell, row, phrases in specific:
        parsed.cycle_days = parsed.cycle_days or phrases.cycle_days
        if cell.span > 1 and len(phrases.text.split()) > REMARK_WORDS:
            continue
        _add_words(parsed, cell, row, phrases)
        if parsed.hours is None and row.unit != DURATION and not row.holds_windows and row.direction >= 0:
            hours = (a.low for a in phrases.amounts if a.unit == "h" and not a.bound and a.direction >= 0)
            parsed.hours = next(hours, None)
        if row.unit != DURATION and not row.holds_windows and not row.anchor:
            _add_times(parsed, cell, phrases)
    for cell, row, phrases in specific:
        if row.anchor and parsed.timed:
            # "Days since last dose" under a row of study days only restates them.
            parsed.moment = parsed.moment or phrases.moment
        elif row.anchor:
            _add_times(parsed, cell, phrases)
        elif row.holds_windows or row.unit == DURATION:
            _add_window_row(parsed, row, phrases)
    for cell, row, phrases in specific:
        if not parsed.window and (
            window := row.window if phrases.timed else _find_remark_window(cell, phrases)
        ):
            parsed.window, parsed.window_is_general = window, True
    if events.END_OF_TREATMENT in events.find_visit_kinds(parsed.title) and _has_cycle_day_only(parsed):
        parsed.points.clear()
    if WASHOUT.match(parsed.title) and not parsed.points:
        parsed.amount = None
    for cell, _, phrases in cells:
        # "Time since last dose", over other rows of the header.
        if cell.span > 1 and not phrases.timed and (heading := parse_row_label(cell.text)).anchor:
            parsed.anchor = (
                events.normalize_anchor(heading.anchor) if parsed.points and heading.direction > 0 else ""
            )
            if parsed.amount and not parsed.amount.anchor:
                parsed.amount = replace(parsed.amount, anchor=heading.anchor, direction=heading.direction)
        if counted := COUNTED_FROM.search(cell.text):
            anchor = events.normalize_anchor(counted[1].strip())
            parsed.counts_from_start = anchor == events.DAY_ZERO
            parsed.anchor = anchor if parsed.points and not parsed.counts_from_start else ""
        if (
            phrases.timed
            and (age := events.find_age_anchor(phrases.text))
            and phrases.points == [*parsed.points.values()]
        ):
            _set_age_anchor(parsed, age)
    parsed.unread += [
        phrases.text for cell, _, phrases in cells if cell.span == 1 and _has_alternatives(phrases)
    ]
    parsed.period = _find_period(cells)
    return parsed


def _find_remark_window(cell: HeaderCell, phrases: TimingPhrases) -> HeaderWindow | None:
    """The window in a long heading such as "Follow-up period (all visits have a ±28 day window)"."""
    is_general = cell.span > 1 and len(phrases.windows) == 1 and "visit" in phrases.text.lower()
    return phrases.windows[0] if is_general and not events.PROCEDURE.search(phrases.text) else None


def _has_alternatives(phrases: TimingPhrases) -> bool:
    """Whether one cell gives several weeks, windows or intervals, of which only the first is kept."""
    weeks = {point for point in phrases.points if point.unit in ("w", "m") and point.single}
    return (
        (len(weeks) > len({point.unit for point in weeks}) and not phrases.every)
        or len(set(phrases.windows)) > 1
        or bool(INEXACT.search(phrases.text))
    )


def _set_age_anchor(parsed: ParsedColumn, event: str) -> None:
    if parsed.amount and not parsed.amount.anchor:
        parsed.amount = replace(parsed.amount, anchor=event, direction=1)
    elif not parsed.amount and parsed.points.keys() <= {"w", "m", "y"}:
        parsed.anchor = event


def _has_cycle_day_only(parsed: ParsedColumn) -> bool:
    """Whether the column has only a "1" in the day-of-cycle row and no cycle, which determines no day."""
    in_row = any("cycle" in cell.row_label.lower() and cell.text == "1" for cell in parsed.column.cells)
    return in_row and parsed.points.keys() == {"d"}


def _add_words(parsed: ParsedColumn, cell: HeaderCell, row: HeaderRowFormat, phrases: TimingPhrases) -> None:
    """The column's kind, its own title and its number."""
    words = phrases.text
    for amount in [*phrases.amounts, phrases.every]:
        if amount and amount.anchor:
            words = words.replace(amount.anchor, "")
    kinds = events.find_visit_kinds(words)
    parsed.kinds += [kind for kind in kinds if kind not in parsed.kinds]
    visit = next((point for point in phrases.points if point.unit == "v"), None)
    if visit and not parsed.number:
        code = VISIT_CODE.fullmatch(phrases.text)
        parsed.number = code[1] if code else str(visit).partition(" ")[2]
    if cell.span == 1 and not row.holds_windows and row.unit != DURATION:
        named = kinds or not (phrases.timed or phrases.points or phrases.windows)
        # A full name replaces its abbreviation in the row below.
        existing = events.find_visit_kinds(parsed.title)
        if named and (
            not parsed.title or (kinds and (not existing or (len(parsed.title) < 7 and existing[0] in kinds)))
        ):
            parsed.title = phrases.text


def _add_times(parsed: ParsedColumn, cell: HeaderCell, phrases: TimingPhrases) -> None:
    # A wider cell says how long the period lasts, or how often it doses, unless nothing narrower is timed.
    background = cell.span > 1 and parsed.timed
    for point in phrases.points:
        if point.unit == "v" or (cell.span > 1 and not _is_applicable(point, parsed, background)):
            continue
        existing = parsed.points.setdefault(point.unit, point)
        if existing is point:
            parsed.is_paired |= phrases.is_paired
        if point.unit == "d" and existing != point and cell.span == 1:
            _add_second_day(parsed, existing, point)
    for amount in phrases.amounts:
        if amount.unit in "dw" and not amount.anchor and "cycle" in phrases.text.lower() and not amount.bound:
            parsed.cycle_days = parsed.cycle_days or round(amount.low * DAYS_PER_SYMBOL[amount.unit]) or None
        elif background or (
            not amount.anchor and not amount.bound and amount.low >= 0 and is_period_duration(cell, phrases)
        ):
            continue
        elif around := _compute_enclosing_window(parsed, amount):
            parsed.window = parsed.window or around
        elif parsed.amount and _is_restatement_in_days(amount, parsed.amount):
            parsed.amount = replace(parsed.amount, unit=amount.unit, low=amount.low, high=amount.high)
        elif not parsed.amount or _is_more_specific(amount, parsed.amount):
            parsed.amount, parsed.either = amount, phrases.has_or
    if parsed.cycle_parity is None:
        parsed.cycle_parity = phrases.cycle_parity
    if phrases.every and phrases.every.unit == "c" and not phrases.every.low > 1:
        parsed.points.setdefault("c", HeaderTimepoint("c", ()))
    elif phrases.every and "c" in parsed.points and phrases.every.unit != "c" and not phrases.points:
        # "Q3W" over cycles is their length, which the conventions look for.
        pass
    elif phrases.every and (not background or phrases.every.unit == "c"):
        parsed.every = parsed.every or phrases.every
    if not background or parsed.every:
        parsed.until = parsed.until or phrases.until
    if phrases.windows and not parsed.window:
        parsed.window = phrases.windows[0]
        parsed.window_is_general = cell.span > 1 and not phrases.timed and phrases.text[0].isalpha()
    parsed.moment = parsed.moment or phrases.moment
    is_own_time = cell.span == 1 or not any(map(str.isalpha, cell.text)) or (phrases.timed and not background)
    if is_own_time and not phrases.moment:
        parsed.unread += phrases.unread
    if phrases.then_every and parsed.every is phrases.every:
        parsed.unread.append(phrases.then_every)


def _is_applicable(point: HeaderTimepoint, parsed: ParsedColumn, background: bool) -> bool:
    """Whether a time in a cell over several columns is this column's own."""
    own = set(events.find_visit_kinds(parsed.title))
    if own and own <= {events.UNSCHEDULED, events.EARLY_TERMINATION}:
        return False
    if point.unit == "c":
        return point.single is not None or own.isdisjoint(events.AFTER_TREATMENT | events.BEFORE_START)
    if point.single is None:
        return not background and events.END_OF_TREATMENT not in own
    return point.unit != "y" or not (background or own & (events.BEFORE_START | events.AT_START))


def _is_more_specific(amount: HeaderDuration, existing: HeaderDuration) -> bool:
    """Whether `amount` should replace `existing`: an anchored amount outranks an unanchored one, and days
    outrank months, as in "6 months (180 days)".
    """
    return bool(amount.anchor) > bool(existing.anchor) or (
        bool(amount.anchor) == bool(existing.anchor) and amount.unit in "dw" and existing.unit in "my"
    )


def _is_restatement_in_days(amount: HeaderDuration, existing: HeaderDuration) -> bool:
    """Whether `amount` is the "28 days" of "1 month after the last dose (28 days)"."""
    days, nominal = (one.low * DAYS_PER_SYMBOL[one.unit] for one in (amount, existing))
    is_finer = amount.unit in "dw" and existing.unit in "my" and not (amount.anchor or amount.bound)
    return is_finer and bool(existing.anchor) and abs(days - nominal) <= MONTH_TOLERANCE * nominal


def is_period_duration(cell: HeaderCell, phrases: TimingPhrases) -> bool:
    """Whether "12 weeks" is the length of a period, not the time of a visit."""
    return bool(PERIOD_WORDS.search(phrases.text)) and (cell.span > 1 or "follow" not in phrases.text.lower())


def _add_second_day(parsed: ParsedColumn, existing: HeaderTimepoint, point: HeaderTimepoint) -> None:
    """Two cells print days: a day and the days allowed for it, or a day of the cycle and of the study."""
    day, days = (existing, point) if point.single is None else (point, existing)
    if day.single is not None and days.single is None and len(days.spans) == 1:
        parsed.points["d"], parsed.allowed_days = day, days
    elif day.single is not None and days.single is not None:
        early, parsed.points["d"] = sorted((day, days), key=lambda one: one.first)
        if any("cycle" in f"{cell.row_label} {cell.text}".lower() for cell in parsed.column.cells):
            parsed.day_of_cycle = early
        elif early.first > 1:
            parsed.unread.append(str(early))


def _add_window_row(parsed: ParsedColumn, row: HeaderRowFormat, phrases: TimingPhrases) -> None:
    """A row of windows also holds whole ranges ("-28 to -1") and times ("28 to 35 days after Visit 1")."""
    point = next((point for point in phrases.points if point.unit != "v" and point.spans), None)
    amount = next(iter(phrases.amounts), None)
    window = next(iter(phrases.windows), None)
    if row.unit == DURATION:
        parsed.window = parsed.window or window
        count, unit = (amount.low, amount.unit) if amount else (point and point.single, row.second_unit)
        if "c" in parsed.points and count and count > 0 and unit in "dw":
            parsed.cycle_days = parsed.cycle_days or round(count * DAYS_PER_SYMBOL[unit])
        return
    bare = not re.match(r"[a-z]", phrases.text, re.IGNORECASE)
    later = any(one.single and one.single > 1 for one in parsed.points.values() if one.unit != "c")
    if later and amount and not amount.anchor and phrases.text.lower().startswith("within"):
        amount, bare = replace(amount, bound=""), True
    if parsed.timed and bare and not window and (size := _as_window(parsed, point, amount)):
        window = size
    elif (
        window
        and not parsed.timed
        and not point
        and not amount
        and phrases.text.startswith("-")
        and not window.after
    ):
        parsed.amount, window = (
            HeaderDuration("d", window.before, window.before, "most", -1, text=phrases.text),
            None,
        )
    elif point and point.unit in parsed.points and point.unit != "d":
        pass
    elif point and parsed.timed and point.unit == "d" and point.single is None and "c" not in parsed.points:
        parsed.allowed_days, parsed.window = point, None
    elif amount and (around := _compute_enclosing_window(parsed, amount)):
        window = around
    elif point:
        parsed.points.setdefault(point.unit, point)
    elif amount and not (parsed.amount and parsed.amount.anchor and not amount.anchor):
        parsed.amount = amount
    if phrases.every and phrases.every.unit == "c":
        parsed.points.setdefault("c", HeaderTimepoint("c", ()))
    else:
        parsed.every = parsed.every or phrases.every
    if window:
        parsed.window, parsed.window_is_general = window, False
    parsed.unread += phrases.unread


def _compute_enclosing_window(parsed: ParsedColumn, days: HeaderDuration) -> HeaderWindow | None:
    """ "10-18 days" under "2 weeks" is the window around those two weeks."""
    existing = parsed.amount
    if not existing and len(parsed.points) == 1:
        ((unit, point),) = parsed.points.items()
        existing = HeaderDuration(unit, *point.spans[0]) if point.single and unit in ("w", "m", "y") else None
    if not existing or existing.low != existing.high or existing.bound or days.anchor or days.bound:
        return None
    # Days or weeks beside a month are exact where the month is not, so they stand as a range.
    if "h" in (existing.unit, days.unit) or (existing.unit in "my" and days.unit in "dw"):
        return None
    target, low, high = (
        round(n * DAYS_PER_SYMBOL[a.unit])
        for a, n in ((existing, existing.low), (days, days.low), (days, days.high))
    )
    return HeaderWindow(target - low, high - target) if low < high and low <= target <= high else None


def _as_window(
    parsed: ParsedColumn, point: HeaderTimepoint | None, amount: HeaderDuration | None
) -> HeaderWindow | None:
    """ "3", "0" or "-7 to 0" beside a time is a window around that time."""
    if point and point.unit in DAYS_PER_SYMBOL and len(point.spans) == 1:
        unit, (low, high) = point.unit, point.spans[0]
    elif amount and not amount.anchor and not amount.bound:
        unit, low, high = amount.unit, amount.low, amount.high
    else:
        return None
    before, after = (int(abs(end) * DAYS_PER_SYMBOL[unit]) for end in (low, high))
    if low == high:
        return (
            None
            if low == parsed.get_single_value("d") != 0 and unit == "d"
            else HeaderWindow(before, after * (high >= 0))
        )
    return HeaderWindow(before, after) if low <= 0 <= high else None


def _find_visit_numbers(columns: list[ParsedColumn]) -> None:
    """Numbers in an unlabelled row are visit numbers if they count up, or if another row gives times."""
    bare = [column for column in columns if "" in column.points]
    numbers = [column.points[""].first for column in bare]
    others = sum(len(column.points) > 1 or bool(column.amount) for column in bare)
    if 2 * others > len(bare) or is_visit_number_sequence(numbers):
        for column in bare:
            point = column.points.pop("")
            column.number = column.number or str(replace(point, unit="v")).partition(" ")[2]


def _find_period(cells: list[ParsedCell]) -> str:
    """The top cell that is words, if it spans columns or sits in a row of periods or above the rest."""
    for index, (cell, row, phrases) in enumerate(cells):
        text = strip_references(normalize_label(re.sub(r"\([^()]*\)", "", phrases.text)))
        words = text.split()
        heading = (len(words) < 3 and parse_timing_phrases(text).timed) or VISIT_CODE.fullmatch(text)
        if not text[:1].isalpha() or len(words) > REMARK_WORDS or heading or UNITS_ONLY.fullmatch(text):
            continue
        above = index == 0 and len(cells) > 1 and not row.unit and bool(PERIOD_WORDS.search(text))
        if PERIOD_LABEL.search(cell.row_label) or (cell.span > 1 and row.unit in ("", "v")) or above:
            return text
    return next((own[0] for cell, _, _ in cells if (own := OWN_PERIOD.search(cell.text))), "")
