"""Checks each column's timing against the table's other columns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from documents.reading.model import ExtractedTiming
from documents.reading.timing import events
from documents.reading.timing.counting import TimingConventions
from documents.reading.timing.days import ResolvedTiming
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.restarts import SIDE_BY_SIDE

# Days are checked against the table's usual day-to-week offset when this fraction of columns has that offset.
USUAL_SHARE = 0.75


@dataclass(slots=True)
class TimingFinding:
    """Findings with one `key` are one question. `others` are the timings to offer besides the one as read."""

    column: int
    key: str
    text: str
    as_read: str
    others: list[tuple[str, ExtractedTiming]]


def check_days_against_weeks(
    columns: list[ParsedColumn], timings: list[ExtractedTiming], conventions: TimingConventions
) -> Iterator[TimingFinding]:
    gaps = {}
    for index, parsed in enumerate(columns):
        week, day = parsed.get_single_value("w"), timings[index].target_day
        printed_day = parsed.get_single_value("d")
        # "Week 4, Day 7" counts its days within the week.
        if week is not None and week > 0 and day is not None and printed_day is not None:
            if week > 1 and 1 <= printed_day <= 7 and "c" not in parsed.points:
                continue
            gaps[index] = day - conventions.to_day_offset(week, "w")
    usual, count = Counter(gaps.values()).most_common(1)[0] if gaps else (0, 0)
    regular = count > 2 and count >= USUAL_SHARE * len(gaps)
    weeks = Counter(columns[index].get_single_value("w") for index in gaps)
    for index, gap in gaps.items():
        parsed, timing = columns[index], timings[index]
        stray = regular and gap != usual and weeks[parsed.get_single_value("w")] == 1 and timing.target_day
        if abs(gap) > 7 or stray:
            by_week = (timing.target_day or 0) - gap + (usual if regular else 0)
            week_point, day_point = parsed.points["w"], parsed.points["d"]
            yield TimingFinding(
                index,
                f"contradiction:{index}",
                f"{week_point} and {day_point} disagree. Is this visit day {timing.target_day} or {by_week}?",
                f"Day {timing.target_day}, from “{day_point}”",
                [(f"Day {by_week}, from “{week_point}”", replace(timing, target_day=by_week))],
            )


def check_column_order(
    columns: list[ParsedColumn], timings: list[ExtractedTiming], names: list[str]
) -> Iterator[TimingFinding]:
    """Columns must be in chronological order.

    Of two that are not, the one that breaks the sequence is flagged.
    """
    dated = [
        (index, timing.target_day) for index, timing in enumerate(timings) if timing.target_day is not None
    ]
    for position, ((left, early), (right, late)) in enumerate(pairwise(dated)):
        if late + (timings[right].window_after or 0) >= early or SIDE_BY_SIDE.search(columns[right].period):
            continue
        floor = dated[position - 1][1] if position else late
        screening = columns[left].has_any_kind(events.BEFORE_START) and early > 0
        fits_without_left = screening or (position > 0 and floor <= late)
        index, other, day = (left, right, early) if fits_without_left else (right, left, late)
        timing = timings[index]
        others = [("It has no fixed day", replace(timing, target_day=None))]
        # The commonest causes: a footnote digit joined to the number, or a lost minus sign.
        for unit, point in columns[index].points.items():
            if fits_without_left and unit == "d" and point.single and point.single > 9:
                shorter = int(point.single) // 10 - (int(point.single) - day)
                if floor <= shorter <= late and not screening:
                    others.insert(
                        0,
                        (f"Day {shorter}: the last digit is a footnote", replace(timing, target_day=shorter)),
                    )
        if screening and (printed_day := columns[index].get_single_value("d")):
            n = int(printed_day)
            others[:0] = [
                (f"Day {-n}", ExtractedTiming(target_day=-n)),
                (f"Days {-n} to -1", ExtractedTiming("scheduled", -n, 0, n - 1)),
            ]
        side = "before" if fits_without_left else "after"
        neighbour = f"{names[other]} (day {timings[other].target_day})"
        text = f"{names[index]} reads as day {day}, but is printed {side} {neighbour}. When is it?"
        yield TimingFinding(index, f"order:{index}", text, f"Day {day}", others)


def check_repeat_starts(
    columns: list[ParsedColumn],
    resolved: list[ResolvedTiming],
    names: list[str],
    conventions: TimingConventions,
) -> Iterator[TimingFinding]:
    """ "Every 12 weeks" after Week 48 can hardly start in Week 12, but the table does not say so."""
    latest, cycle = 0, 0.0
    for index, (parsed, one) in enumerate(zip(columns, resolved, strict=True)):
        timing = one.timing
        every = timing.repeat_every_days
        if (
            timing.anchor == events.DAY_ZERO
            and timing.anchor_offset_days is None
            and every
            and latest >= every
        ):
            days = _list_next_cycle_days(parsed, cycle, conventions) or [latest + every]
            others = [(f"On day {day}", replace(timing, anchor_offset_days=day)) for day in days]
            text = f"When does “{names[index]}” first happen?"
            yield TimingFinding(index, f"first:{index}", text, "Leave it unknown", others)
        for part, part_timing in one.parts or [(parsed, one)]:
            if (day := part_timing.timing.target_day) is not None and day >= latest:
                latest, cycle = day, part.get_single_value("c") or 0


def _list_next_cycle_days(parsed: ParsedColumn, cycle: float, conventions: TimingConventions) -> list[int]:
    """A visit "every 2 cycles" keeps its own day of the cycle: a whole interval on, or in the next cycle."""
    if not cycle or not parsed.every or parsed.every.unit != "c":
        return []
    point = parsed.points.get("d")
    within = conventions.to_day_offset(point.first, "d") if point and point.spans else 0
    starts = (conventions.compute_cycle_start(cycle + step) for step in dict.fromkeys((parsed.every.low, 1)))
    return [start + within for start in starts if start is not None]
