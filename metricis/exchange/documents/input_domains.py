"""The candidate test values of a field, derived from its type, its range and the constants in the logic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from metricis.design.artifacts.forms import FormField
from metricis.design.expression_functions import Value, as_datetime, as_minutes, as_number, as_text

MINUTES_PER_DAY = 1440
MAX_DATE_OFFSET_DAYS = 45_000
MAX_DECIMALS = 6
DEFAULT_NUMBERS = (1, 2, 0, 10, 100, 1000, 100_000, -1)
DEFAULT_DAY_OFFSETS = (-30, -31, -29, 0, 1, -400, 400, -11_000, -40_000)
SAMPLE_TEXT = "Test"


@dataclass(frozen=True)
class InputDomain:
    """`points` are the candidates, most typical first, and `decode` turns one into the field's value.

    The points of an ordinal domain are integers, in steps of the field's precision, so they can be bisected.
    """

    points: Sequence[Any]
    decode: Callable[[Any], Any] = lambda point: point
    is_ordinal: bool = False


def build_domain(field: FormField, constants: Sequence[Value], today: date) -> InputDomain:
    numbers = [number for constant in constants if (number := as_number(constant)) is not None]
    codes = [choice.code for choice in field.choices]
    match field.data_type:
        case "multi_choice":
            return InputDomain([*((code,) for code in codes), tuple(codes)], list)
        case "choice" | "boolean":
            return InputDomain(codes or (["1", "0"] if field.data_type == "boolean" else []))
        case "integer" | "float" | "calculated":
            return _build_numeric_domain(field, numbers)
        case "date" | "datetime":
            return _build_date_domain(field, constants, numbers, today)
        case "time":
            minutes = [int(m) for constant in constants if (m := as_minutes(constant)) is not None]
            points = [720, 0, MINUTES_PER_DAY - 1, *minutes, *(720 + int(n) for n in numbers if abs(n) < 720)]
            return InputDomain(_remove_duplicates(points), lambda m: f"{m // 60:02}:{m % 60:02}", True)
    texts = [text for constant in constants if (text := as_text(constant))]
    nearby = [as_text(number + step) for number in numbers for step in (-1, 1)]
    lengths = ["x" * (int(number) + step) for number in numbers if 1 <= number <= 500 for step in (0, 1)]
    candidates = [*texts, *nearby, SAMPLE_TEXT, *lengths] if numbers else [SAMPLE_TEXT, *texts]
    return InputDomain(_remove_duplicates([text[: max(field.length or 0, 0) or None] for text in candidates]))


def _build_numeric_domain(field: FormField, numbers: list[float]) -> InputDomain:
    limits = [limit for limit in (field.minimum, field.maximum) if limit is not None]
    exponents = (int(Decimal(as_text(number)).as_tuple().exponent) for number in (*limits, *numbers))
    decimals = 0 if field.data_type == "integer" else min(max(1, -min(exponents, default=0)), MAX_DECIMALS)
    scale = 10**decimals
    typical = [round(sum(limits) / 2)] if len(limits) == 2 else []
    boundaries = [round(Decimal(as_text(number)) * scale) for number in (*limits, *numbers)]
    points = [number * scale for number in typical]
    points += [boundary + step for step in (0, 1, -1) for boundary in boundaries]
    points += [-boundary for boundary in boundaries[len(limits) :]] + [n * scale for n in DEFAULT_NUMBERS]
    return InputDomain(_remove_duplicates(points), (lambda point: point / scale) if decimals else int, True)


def _build_date_domain(
    field: FormField, constants: Sequence[Value], numbers: list[float], today: date
) -> InputDomain:
    offsets = list(DEFAULT_DAY_OFFSETS)
    offsets += [(moment.date() - today).days for c in constants if (moment := as_datetime(c))]
    offsets += [offsets[0] + sign * int(number) for number in numbers for sign in (1, -1)]
    offsets += [-int(number * 365.25) - 100 for number in numbers]  # A constant may be an age in years
    offsets = _remove_duplicates([offset for offset in offsets if abs(offset) <= MAX_DATE_OFFSET_DAYS])
    if field.data_type == "date":
        return InputDomain(offsets, lambda days: (today + timedelta(days)).isoformat(), True)
    noon = datetime.combine(today, time(12))
    return InputDomain(
        [offset * MINUTES_PER_DAY for offset in offsets],
        lambda minutes: (noon + timedelta(minutes=minutes)).isoformat(timespec="minutes"),
        True,
    )


def _remove_duplicates[T](items: list[T]) -> list[T]:
    return list(dict.fromkeys(items))
