"""Conventions that hold across a protocol's tables: the unit of bare numbers, Day 0 and the first week."""

from dataclasses import replace

from documents.reading.timing.context import TimingContext
from documents.reading.timing.conventions import UNIT_NAMES

MIN_SERIES_LENGTH = 2


def apply_sibling_conventions(context: TimingContext, previous: TimingContext) -> None:
    """Applies what `previous` settled to a table whose numbers continue its own."""
    for unit in UNIT_NAMES:
        earlier = _list_numbers(previous, unit)
        if len(earlier) < MIN_SERIES_LENGTH:
            continue
        bare, own = _list_printed_numbers(context, ""), _list_printed_numbers(context, unit)
        if bare and _is_next_in_series(earlier, bare[0]) and "unit" not in previous.questions:
            context.rules = replace(context.rules, bare_unit=unit)
            context.questions.pop("unit", None)
            own = bare
        if own and own[0] >= earlier[-1] > 1:
            _copy_origin(context, previous, unit)
        elif not own:
            _check_unit_change(context, earlier, unit)


def _list_printed_numbers(context: TimingContext, unit: str) -> list[float]:
    numbers = (parsed.get_single_value(unit) for parsed in context.columns if "c" not in parsed.points)
    return [number for number in numbers if number is not None]


def _list_numbers(context: TimingContext, unit: str) -> list[float]:
    bare = _list_printed_numbers(context, "") if unit == context.rules.bare_unit else []
    return _list_printed_numbers(context, unit) or bare


def _is_next_in_series(earlier: list[float], number: float) -> bool:
    """Whether `number` repeats the last of `earlier`, or follows it by at most twice the last interval."""
    return earlier[-1] <= number <= earlier[-1] + 2 * (earlier[-1] - earlier[-2])


def _copy_origin(context: TimingContext, previous: TimingContext, unit: str) -> None:
    """A table that starts late shows neither Day 0 nor Week 0. An open question about them covers it too."""
    if unit == "d":
        key, context.rules = "day-zero", replace(context.rules, has_day_zero=previous.rules.has_day_zero)
    elif unit == "w":
        key, starts = "weeks", previous.rules.starts_in_week_one
        context.rules = replace(context.rules, starts_in_week_one=starts)
    else:
        return
    context.questions.pop(key, None)
    if key in previous.questions:
        context.questions[key] = previous.questions[key]


def _check_unit_change(context: TimingContext, earlier: list[float], unit: str) -> None:
    """Asks about bare numbers that continue the series `earlier`, but were not read in `unit`."""
    step = earlier[-1] - earlier[-2]
    for other in UNIT_NAMES.keys() - {unit}:
        columns = [parsed for parsed in context.columns if parsed.points.keys() == {other}]
        numbers = [parsed.points[other].first for parsed in columns if parsed.points[other].spans]
        is_bare = all(any(cell.text.isdigit() for cell in parsed.column.cells) for parsed in columns)
        if is_bare and numbers[:2] == [earlier[-1] + step, earlier[-1] + 2 * step]:
            for parsed in columns:
                parsed.points = {"": replace(parsed.points[other], unit="")}
            context.rules = replace(context.rules, bare_unit=unit)
            text = (
                f"This table's numbers continue the {UNIT_NAMES[unit].lower()} of the table before it, "
                f"but are labelled as {UNIT_NAMES[other].lower()}. Which are they?"
            )
            context.add_question(
                "unit", text, [(UNIT_NAMES[one], {"bare_unit": one}) for one in (unit, other)]
            )
