"""Infers the length of a table's cycles, and whether its days restart in each."""

import re
from dataclasses import replace
from itertools import pairwise

from documents.reading.timing.context import TimingContext
from documents.reading.timing.days import MAX_PARTS
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.phrases import parse_timing_phrases
from documents.reading.timing.terms import HeaderTimepoint
from metricis.text.tokens import DAYS_PER_SYMBOL

USUAL_CYCLES = (21, 28, 14)
MIN_CONTINUOUS_STEP = 14
ALTERNATIVE_LENGTH = re.compile(r"(?i)\bor (\d{1,3})[- ]?(day|week)")


def infer_cycle_lengths(context: TimingContext) -> None:
    cycled = [parsed for parsed in context.columns if "c" in parsed.points]
    if not cycled and not any(parsed.every and parsed.every.unit == "c" for parsed in context.columns):
        return
    first = 0.0
    for parsed in cycled:
        # "Subsequent cycles" start after the last cycle that has a number, and "each cycle" at the first.
        cycle = parsed.points["c"]
        if cycle.spans:
            first = cycle.first if cycle.onward else cycle.spans[-1][1] + 1
        elif first or not cycle.onward or parsed.cycle_parity is not None:
            parsed.points["c"] = HeaderTimepoint("c", ((first or 1, first or 1),), onward=True)
        cycle = parsed.points["c"]
        if parsed.cycle_parity is not None and len(cycle.spans) == 1:
            low = cycle.first + (cycle.first % 2 != parsed.cycle_parity)
            is_range = not cycle.onward and cycle.single is None
            parsed.points["c"] = HeaderTimepoint(
                "c", ((low, cycle.spans[0][1] if is_range else low),), not is_range
            )
    own = {
        number: one.cycle_days
        for one in reversed(cycled)
        if one.cycle_days
        for low, high in one.points["c"].spans
        for number in range(int(low), int(min(high, low + MAX_PARTS)) + 1)
    }
    labels = {cell.row_label for parsed in cycled for cell in parsed.column.cells}
    printed_lengths = [one.cycle_days for one in cycled or context.columns if one.cycle_days]
    printed_lengths += [days for text in labels if (days := parse_timing_phrases(text).cycle_days)]
    through, implied = _detect_continuous_days(cycled)
    if through and implied:
        through, implied = _verify_continuous_days(context, cycled, implied, printed_lengths)
    context.rules = replace(context.rules, cycle_lengths=tuple(own.items()), days_run_through_cycles=through)
    # A cycle is at least as long as its last day.
    last = max(
        (one.points["d"].spans[-1][1] for one in cycled if "d" in one.points and not through), default=0
    )
    if length := (printed_lengths[-1] if printed_lengths else implied):
        context.rules = replace(context.rules, cycle_days=length)
        if printed_lengths:
            _check_printed_lengths(context, printed_lengths, last)
        return
    stated = [one for one in context.prose.find_cycle_lengths() if one.days + 1 >= last]
    likely = stated or [one for one in context.prose.find_dosing_intervals() if one.days + 1 >= last]
    if likely:
        context.rules = replace(context.rules, cycle_days=int(likely[0].days))
        context.add_evidence(likely[0], "c")
    if len(stated) != 1:
        lengths = dict.fromkeys([*(int(one.days) for one in likely), *(n for n in USUAL_CYCLES if n >= last)])
        answers: list[tuple[str, dict[str, object]]] = [(f"{n} days", {"cycle_days": n}) for n in lengths]
        context.add_question(
            "cycle", "How long is a cycle?", answers if likely else [("Not known", {}), *answers]
        )


def list_alternative_lengths(parsed: ParsedColumn) -> list[int]:
    """The other lengths in a header cell such as "Cycle = 21 days (or 28 days for Cohort B)"."""
    return [
        round(int(count) * DAYS_PER_SYMBOL[unit[0].lower()])
        for cell in parsed.column.cells
        for count, unit in ALTERNATIVE_LENGTH.findall(cell.text)
        if parse_timing_phrases(cell.text).cycle_days
    ]


def _check_printed_lengths(context: TimingContext, printed_lengths: list[int], last_day: float) -> None:
    """Asks if the header offers another cycle length, or the text gives one that can hold `last_day`."""
    alternatives = sorted({days for parsed in context.columns for days in list_alternative_lengths(parsed)})
    conflicting = context.prose.find_conflicting_cycle_lengths({*printed_lengths, *alternatives})
    stated = [one for one in conflicting if one.days + 1 >= last_day]
    if not (stated or alternatives):
        return
    own = context.rules.cycle_lengths
    lead_in = tuple(entry for entry in own if entry[0] == 0)
    printed = " and ".join(map(str, dict.fromkeys(printed_lengths)))
    answers: list[tuple[str, dict[str, object]]] = [(f"{printed} days, as in the header", {})]
    answers += [
        (f"{days} days, the header's alternative", {"cycle_days": days, "cycle_lengths": lead_in})
        for days in alternatives
    ]
    cycled = [one for one in context.columns if "c" in one.points]
    for one in stated:
        days = int(one.days)
        source = f"page {one.place.page}" if one.place.page else "the text"
        answers.append((f"{days} days ({source})", {"cycle_days": days, "cycle_lengths": lead_in}))
        if own != lead_in and not all(parsed.cycle_days for parsed in cycled):
            answers.append((f"{days} days where the header prints no length", {"cycle_days": days}))
        context.add_evidence(one, "c")
    lengths = " or ".join(f"{days:g}" for days in [*alternatives, *(one.days for one in stated)])
    source = "also" if alternatives else "the text"
    text = f"The header gives cycles of {printed} days, and {source} {lengths}. How long is a cycle?"
    context.add_question("cycle", text, answers)


def _verify_continuous_days(
    context: TimingContext, cycled: list[ParsedColumn], implied: int, printed_lengths: list[int]
) -> tuple[bool, int | None]:
    """Days that rise from cycle to cycle are still days of the cycle if they fit its stated length."""
    days = [
        parsed.points["d"].spans[-1][1]
        for parsed in cycled
        if "d" in parsed.points and parsed.points["d"].spans
    ]
    lengths = printed_lengths or [int(one.days) for one in context.prose.find_cycle_lengths()]
    if days and lengths and implied not in lengths and max(days) <= min(lengths):
        return False, None
    context.stated_cycle_lengths = lengths
    return True, implied


def _detect_continuous_days(cycled: list[ParsedColumn]) -> tuple[bool, int | None]:
    """Whether days or weeks keep counting through the cycles (Cycle 2 is Day 22), and the cycle length."""
    for parsed in cycled:
        # "Cycles 1-4" over "Days 1, 22, 43, 64" has one evenly spaced day for each cycle.
        cycles, days = parsed.points["c"], parsed.points.get("d")
        count = sum(high - low + 1 for low, high in cycles.spans)
        if days and len(days.spans) == count > 1 and not parsed.is_paired:
            step, *others = {later[0] - earlier[0] for earlier, later in pairwise(days.spans)}
            is_long = step >= MIN_CONTINUOUS_STEP and days.spans[-1][0] > max(USUAL_CYCLES)
            if not others and is_long and days.first == (cycles.first - 1) * step + 1:
                return True, round(step)
    cycled = [parsed for parsed in cycled if not parsed.is_paired]
    for unit in "dw":
        firsts: dict[float, float] = {}
        for parsed in cycled:
            point, cycle = parsed.points.get(unit), parsed.points["c"]
            if point and point.spans and point.first >= 0 and cycle.spans and cycle.first >= 1:
                firsts.setdefault(cycle.first, point.first)
        steps = [(b - a) / (d - c) * DAYS_PER_SYMBOL[unit] for (c, a), (d, b) in pairwise(firsts.items())]
        if steps and all(step >= 7 for step in steps):
            return unit == "d" or not any("d" in one.points for one in cycled), round(steps[-1])
    return False, None
