"""Accounts for every time expression in a column's header and footnotes.

The check is on the result, whichever rule produced it: an expression is accounted for if the column's timing
uses it or agrees with it. Any other is returned, with the timing that it would give, to become a question.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from documents.reading.model import ExtractedTiming
from documents.reading.timing import events
from documents.reading.timing.columns import is_period_duration
from documents.reading.timing.counting import TimingConventions, is_equivalent_day
from documents.reading.timing.days import ResolvedTiming, resolve_timing
from documents.reading.timing.labels import find_finest_point
from documents.reading.timing.parsed_column import ParsedCell, ParsedColumn
from documents.reading.timing.phrases import parse_timing_phrases
from documents.reading.timing.prose import ProseIndex
from documents.reading.timing.rows import DURATION
from documents.reading.timing.terms import HeaderDuration, HeaderTimepoint, HeaderWindow
from documents.reading.timing.windows import ABOUT_VISITS, find_note_windows
from metricis.text.tokens import DAYS_PER_SYMBOL

MAX_QUOTE_LENGTH = 160
MAX_HEADING_WORDS = 8
# A footnote times the visit itself if its subject is the visit.
ABOUT_THIS_VISIT = re.compile(
    r"(?i)^\W*(?:(?:this|the|a) (?:[\w-]+ ){0,4}(?:visit|call|contact) (?:will|should|must|is|occurs|takes)"
    r"|(?:to be (?:\w+ ){1,2})?(?:approximately |within |at )?\d+ )"
)
CONDITIONAL = re.compile(r"(?i)\b(?:if|unless|who|in case|for (?:subjects|patients|participants))\b")


@dataclass(frozen=True, slots=True)
class UnusedExpression:
    """`timings` are what the visit's timing would be if `text` were the expression that counts."""

    text: str
    timings: tuple[ExtractedTiming, ...] = ()
    in_footnote: bool = False


def find_unused_expressions(
    parsed: ParsedColumn, resolved: ResolvedTiming, conventions: TimingConventions, prose: ProseIndex
) -> list[UnusedExpression]:
    audit = _ColumnAudit(parsed, resolved, conventions)
    unused = [expression for cell in parsed.cells for expression in audit.check_cell(cell)]
    return [*unused, *audit.check_notes(prose)]


@dataclass(slots=True)
class _ColumnAudit:
    parsed: ParsedColumn
    resolved: ResolvedTiming
    conventions: TimingConventions

    def resolve_with(self, **changes: object) -> ExtractedTiming:
        return resolve_timing(replace(self.parsed, **changes), self.conventions).timing  # type: ignore[arg-type]

    def check_cell(self, entry: ParsedCell) -> Iterator[UnusedExpression]:
        cell, row, phrases = entry
        if row.unit == DURATION or (row.anchor and self.parsed.points):
            return
        # A long heading is a remark, whose times are not the column's.
        if not row.holds_windows and (cell.span == 1 or len(phrases.text.split()) <= MAX_HEADING_WORDS):
            for point in phrases.points:
                yield from self.check_point(point, is_heading=cell.span > 1)
        if cell.span > 1:
            return
        for amount in phrases.amounts if not row.holds_windows else ():
            if amount.anchor or amount.bound or not is_period_duration(cell, phrases):
                yield from self.check_amount(amount)
        for window in phrases.windows if not phrases.moment else ():
            yield from self.check_window(window, phrases.text)
        timing, every = self.resolved.timing, phrases.every
        repeats = timing.repeat_every_days or self.resolved.parts or "c" in self.parsed.points
        if every and not repeats and every.unit != "c":
            yield UnusedExpression(every.text, (self.resolve_with(every=every),))
        if phrases.until and timing.repeat_every_days and timing.repeat_until_day is None:
            yield UnusedExpression(f"until {phrases.until}")

    def check_point(self, point: HeaderTimepoint, is_heading: bool) -> Iterator[UnusedExpression]:
        parsed, day = self.parsed, self.resolved.timing.target_day
        used = (find_finest_point(parsed), parsed.points.get("c"), parsed.day_of_cycle, parsed.allowed_days)
        if point in used or point.unit in ("", "v", "h") or not point.spans:
            return
        if day is None:
            kept_point = parsed.points.get(point.unit)
            is_dropped = kept_point and kept_point.spans and not kept_point.contains_number(point.first)
            if is_dropped and not is_heading and parsed.cycle_parity is None and point.first > 1:
                yield UnusedExpression(str(point))
            return
        if point.unit == "c":
            cycle = parsed.points.get("c")
            agrees = is_heading or not cycle or not cycle.spans or point.contains_number(cycle.first)
        elif point.unit == "w" and point == parsed.points.get("w") and point.single is not None:
            agrees = True  # compared with the table's other weeks, by `checks`
        elif is_heading:
            agrees = day <= 0 or "c" in parsed.points or self.is_within_period(point, day)
        else:
            agrees = self.is_same_time(point, day)
        if agrees:
            return
        kept = {unit: one for unit, one in parsed.points.items() if "c" in (unit, point.unit)}
        timings = [self.resolve_with(points=kept | {point.unit: point}, allowed_days=None)]
        if point.unit in "my" and point.single:
            # In "Year 2 Month 3" the months may count from the start of that year.
            start = self.conventions.to_days(point.single - 1, point.unit) or 0
            timings.append(replace(self.resolved.timing, target_day=start + day))
        yield UnusedExpression(str(point), tuple(timings))

    def is_within_period(self, point: HeaderTimepoint, day: int) -> bool:
        """A heading names the period that the column is in or, by one number, the end of that period."""
        size = DAYS_PER_SYMBOL[point.unit]
        first, last = (point.first - 1) * size, point.spans[-1][1] * size
        is_after_start = day >= first or is_equivalent_day(day, round(first)) or point.single is not None
        return is_after_start and (point.onward or day <= last or is_equivalent_day(day, round(last)))

    def is_same_time(self, point: HeaderTimepoint, day: int) -> bool:
        if point.unit == "d":
            return point.first <= 1 or point.contains_number(day) or point.contains_number(day + 1)
        size = DAYS_PER_SYMBOL[point.unit]
        first, last = round((point.first - 1) * size), round(point.spans[-1][1] * size)
        return first <= day <= last or is_equivalent_day(day, last) or is_equivalent_day(day, first)

    def check_amount(self, amount: HeaderDuration) -> Iterator[UnusedExpression]:
        parsed, timing = self.parsed, self.resolved.timing
        size = round(amount.high * DAYS_PER_SYMBOL[amount.unit])
        if amount.unit == "h" or size == parsed.cycle_days or not parsed.timed:
            return
        is_used = parsed.amount is not None and amount.text == parsed.amount.text
        if is_used and not (parsed.points and (amount.bound or amount.direction < 0)):
            if amount.series and not self.resolved.parts:
                yield UnusedExpression(amount.text)
            return  # used or, beside a day, compared with that day by `checks`
        alone = self.resolve_with(points={}, allowed_days=None, amount=amount, window=None, every=None)
        day = timing.anchor_offset_days if timing.target_day is None else timing.target_day
        other = alone.anchor_offset_days if alone.target_day is None else alone.target_day
        if day is None or other is None:
            return
        is_same_origin = not amount.anchor or alone.anchor in (timing.anchor, events.DAY_ZERO)
        is_same_day = other - 1 <= day <= other + (alone.window_after or 0) + 1
        if not (is_same_origin and (is_same_day or is_equivalent_day(abs(day), abs(other)))):
            with_window = self.resolve_with(points={}, allowed_days=None, amount=amount, every=None)
            yield UnusedExpression(amount.text, (with_window,))

    def check_window(self, window: HeaderWindow, text: str) -> Iterator[UnusedExpression]:
        used = self.parsed.window
        if used and (used.before, used.after) != (window.before, window.after):
            yield UnusedExpression(text, (self.resolve_with(window=window),))

    def check_notes(self, prose: ProseIndex) -> Iterator[UnusedExpression]:
        """The column's own footnotes, where they give the visit another window or another time."""
        parsed, timing = self.parsed, self.resolved.timing
        if timing.type != "scheduled" or self.resolved.parts:
            return
        used = parsed.window and not parsed.window_source and (parsed.window.before, parsed.window.after)
        stated = find_note_windows(parsed, timing, prose) if used else []
        stated = [(window, location) for window, location in stated if ABOUT_VISITS.search(location.quote)]
        if stated and all((window.before, window.after) != used for window, _ in stated):
            timings = tuple(self.resolve_with(window=window) for window, _ in stated)
            yield UnusedExpression(stated[0][1].quote[:MAX_QUOTE_LENGTH], timings, in_footnote=True)
        cited = {location.quote for location in parsed.evidence}
        for note in parsed.own_notes:
            for sentence in (one.quote for one in prose.search_note(note, "day", "week", "month")):
                if sentence in cited or not ABOUT_THIS_VISIT.match(sentence) or CONDITIONAL.search(sentence):
                    continue
                amounts = parse_timing_phrases(sentence).amounts
                if amounts and amounts[0].anchor and not events.PROCEDURE.search(sentence):
                    yield from self.check_note_amount(amounts[0], sentence)

    def check_note_amount(self, amount: HeaderDuration, sentence: str) -> Iterator[UnusedExpression]:
        timing = self.resolved.timing
        if timing.anchor and timing.anchor_offset_days is None and not timing.repeat_every_days:
            unused = [UnusedExpression(amount.text, (self.resolve_with(amount=amount),))]
        elif timing.target_day is not None:
            unused = list(self.check_amount(amount))
        else:
            unused = []
        for expression in unused:
            yield replace(expression, text=sentence[:MAX_QUOTE_LENGTH], in_footnote=True)
