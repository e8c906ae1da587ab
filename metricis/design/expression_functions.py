"""The values, arithmetic and functions of the expression language. Function names are REDCap's."""

import math
import operator
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

Value = float | str | bool | None
"""Dates and times are ISO 8601 text."""

ValueType = Literal["number", "text", "date", "time", "any"]

CURRENT_TIME_FORMATS: dict[Value, str] = {"today": "%Y-%m-%d", "now": "%Y-%m-%dT%H:%M"}
SECONDS_PER_UNIT = {"y": 365.2425 * 86400, "M": 30.44 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
DATE_FORMAT_NAMES = ("ymd", "mdy", "dmy")
MAX_ARGUMENTS = 10_000
# Arithmetic is rounded to this many significant digits, so that 0.1 + 0.2 <= 0.3 holds.
SIGNIFICANT_DIGITS = 14

_DATETIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?")
_TIME = re.compile(r"([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?")
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}


def as_number(value: Value) -> float | None:
    try:
        number = float("" if value is None else value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def as_datetime(value: Value) -> datetime | None:
    try:
        return (
            datetime.fromisoformat(value) if isinstance(value, str) and _DATETIME.fullmatch(value) else None
        )
    except ValueError:
        return None


def as_minutes(value: Value) -> float | None:
    """Returns a time of day as minutes after midnight."""
    match = _TIME.fullmatch(value) if isinstance(value, str) else None
    return int(match[1]) * 60 + int(match[2]) + int(match[3] or 0) / 60 if match else None


def as_text(value: Value) -> str:
    if isinstance(value, float | int):
        return f"{value:.15g}"
    return value or ""


def to_boolean(value: Value) -> bool | None:
    if value in (None, ""):
        return None
    return as_number(value) != 0


def apply_arithmetic(symbol: str, left: Value, right: Value) -> Value:
    """Returns None if an operand is blank or the result is undefined."""
    first, second = as_number(left), as_number(right)
    try:
        if first is not None and second is not None:
            return as_number(f"{_ARITHMETIC[symbol](first, second):.{SIGNIFICANT_DIGITS}g}")
        if symbol == "-" and (seconds := _subtract_times(left, right)) is not None:
            return seconds / SECONDS_PER_UNIT["d" if as_datetime(left) else "m"]
        if symbol == "+" and first is not None:
            left, second = right, first
        if symbol in "+-" and second is not None and (start := as_datetime(left)):
            end = start + timedelta(days=second if symbol == "+" else -second)
            return end.isoformat(timespec="minutes") if ":" in str(left) else end.date().isoformat()
    except ArithmeticError, ValueError:
        return None
    return None


def _subtract_times(left: Value, right: Value) -> float | None:
    """Returns `left - right` in seconds, for two dates or two times of day."""
    if (end := as_datetime(left)) and (start := as_datetime(right)):
        return (end - start).total_seconds()
    end_minutes, start_minutes = as_minutes(left), as_minutes(right)
    return None if end_minutes is None or start_minutes is None else (end_minutes - start_minutes) * 60


def _compute_datediff(start: Value, end: Value, unit: Value, *options: Value) -> float | None:
    """The result is absolute unless an option is true. A date format among `options` is ignored."""
    if (seconds := _subtract_times(end, start)) is None or unit not in SECONDS_PER_UNIT:
        return None
    is_signed = any(option in (True, "true") for option in options)
    return (seconds if is_signed else abs(seconds)) / SECONDS_PER_UNIT[str(unit)]


@dataclass(frozen=True)
class Function:
    """`implementation` gets its arguments converted to `argument_type`."""

    implementation: Callable[..., Any]
    min_arguments: int = 1
    max_arguments: int = 1
    argument_type: ValueType = "number"
    result_type: ValueType = "number"
    skips_blanks: bool = False


def _define_rounding(round_to_integer: Callable[[float], float]) -> Function:
    return Function(lambda x, digits=0: round_to_integer(round(x * 10.0**digits, 9)) / 10.0**digits, 1, 2)


def _define_aggregate(aggregate: Callable[[list[float]], float]) -> Function:
    return Function(lambda *numbers: aggregate(list(numbers)), 1, MAX_ARGUMENTS, skips_blanks=True)


def _define_text_test(test: Callable[[str, str], bool]) -> Function:
    return Function(lambda text, part: test(text.lower(), part.lower()), 2, 2, "text")


FUNCTIONS = {
    "-": Function(operator.neg),
    "not": Function(lambda x: None if to_boolean(x) is None else not to_boolean(x), argument_type="any"),
    "if": Function(lambda test, then, otherwise: then if to_boolean(test) else otherwise, 3, 3, "any", "any"),
    "abs": Function(abs),
    "sqrt": Function(math.sqrt),
    "log": Function(math.log, 1, 2),
    "exponential": Function(math.exp),
    "mod": Function(math.fmod, 2, 2),
    "round": _define_rounding(lambda x: math.copysign(math.floor(abs(x) + 0.5), x)),
    "rounddown": _define_rounding(math.floor),
    "roundup": _define_rounding(math.ceil),
    "sum": _define_aggregate(math.fsum),
    "min": _define_aggregate(min),
    "max": _define_aggregate(max),
    "mean": _define_aggregate(statistics.fmean),
    "median": _define_aggregate(statistics.median),
    "stdev": _define_aggregate(statistics.stdev),
    "datediff": Function(_compute_datediff, 3, 5, "any"),
    "year": Function(operator.attrgetter("year"), argument_type="date"),
    "month": Function(operator.attrgetter("month"), argument_type="date"),
    "day": Function(operator.attrgetter("day"), argument_type="date"),
    "isblankormissingcode": Function(operator.not_, argument_type="text"),
    "isnumber": Function(lambda text: as_number(text) is not None, argument_type="text"),
    "isinteger": Function(lambda text: bool(re.fullmatch(r"[-+]?\d+", text)), argument_type="text"),
    "length": Function(len, argument_type="text"),
    "contains": _define_text_test(operator.contains),
    "not_contain": _define_text_test(lambda text, part: part not in text),
    "starts_with": _define_text_test(str.startswith),
    "ends_with": _define_text_test(str.endswith),
    "left": Function(lambda text, count: text[: int(count)], 2, 2, "text", "any"),
    "lower": Function(str.lower, 1, 1, "text", "text"),
    "upper": Function(str.upper, 1, 1, "text", "text"),
    "trim": Function(str.strip, 1, 1, "text", "text"),
}
"""Other functions parse, so that imported logic is kept, but their value is unknown."""

_CONVERTERS: dict[ValueType, Callable[[Value], Any]] = {
    "number": as_number,
    "text": as_text,
    "date": as_datetime,
    "any": lambda value: value,
}


def call_function(name: str, values: list[Value]) -> Value:
    """Returns None if the function is unknown or its result is undefined."""
    function = FUNCTIONS.get(name)
    if function is None or not function.min_arguments <= len(values) <= function.max_arguments:
        return None
    arguments = [_CONVERTERS[function.argument_type](value) for value in values]
    if function.skips_blanks:
        arguments = [argument for argument in arguments if argument is not None]
    if not arguments or (function.argument_type != "any" and None in arguments):
        return None
    try:
        result = function.implementation(*arguments)
    except ArithmeticError, ValueError:
        return None
    return as_number(result) if type(result) in (int, float) else result
