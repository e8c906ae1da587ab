"""Lengths of time ("6 weeks", "P3D") and frequencies ("every 12 weeks", "Q3W")."""

import math
import re
from dataclasses import dataclass

from metricis.text.grammar import Grammar, Mention
from metricis.text.numbers import NUMBER, convert_digits
from metricis.text.units import DAYS_PER_UNIT, FREQUENCIES, TIME_UNIT, TIME_UNITS

# Regular expressions for canonical text.
UNIT_SUFFIX = rf"[ -]?(?:calendar |consecutive )?{TIME_UNIT}"
DURATION = rf"(?:{NUMBER}|an?(?= (?!sec)[a-z]{{3}})){UNIT_SUFFIX}"
_RANGE_JOIN = r"(?: ?[-~] ?| (?:to|through|or) )"
_ISO_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)"
_ISO_DURATION = (
    rf"([+-]?)P(?=.)(?:{_ISO_AMOUNT}Y)?(?:{_ISO_AMOUNT}M)?(?:{_ISO_AMOUNT}W)?(?:{_ISO_AMOUNT}D)?"
    rf"(?:T(?=.)(?:{_ISO_AMOUNT}H)?(?:{_ISO_AMOUNT}M)?(?:{_ISO_AMOUNT}S)?)?"
)
_CALENDAR_DAYS = {"month": (28, 31), "year": (365, 366)}


@dataclass(frozen=True, slots=True)
class Duration:
    """`unit` is a key of `DAYS_PER_UNIT`."""

    amount: float
    unit: str

    def __str__(self) -> str:
        return f"{self.amount:.12g} {self.unit}{'s' * (self.amount != 1)}"

    def convert_to(self, unit: str) -> float:
        """Return the amount in `unit`, taking a month and a year at their mean lengths."""
        return round(self.amount * DAYS_PER_UNIT[self.unit] / DAYS_PER_UNIT[unit], 9)

    @property
    def days(self) -> float:
        return self.convert_to("day")

    @property
    def exact_days(self) -> int | None:
        """None for months and years, which have no fixed length, and for a fraction of a day."""
        return int(self.days) if self.unit not in _CALENDAR_DAYS and self.days.is_integer() else None

    @property
    def day_bounds(self) -> tuple[int, int]:
        """The fewest and the most whole days that the duration can mean."""
        shortest, longest = _CALENDAR_DAYS.get(self.unit, (DAYS_PER_UNIT[self.unit],) * 2)
        low, high = sorted(round(self.amount * days, 9) for days in (shortest, longest))
        return math.floor(low), math.ceil(high)


def convert_duration(text: str, default_unit: str = "day") -> Duration:
    """Convert a match of `DURATION`, or of `NUMBER` alone, which takes `default_unit`."""
    number, unit = re.match(NUMBER, text), re.search(rf"(?<![a-z]){TIME_UNIT}$", text)
    return Duration(convert_digits(number[0]) if number else 1, TIME_UNITS[unit[0]] if unit else default_unit)


def _add_durations(parts: list[Duration]) -> Duration:
    """Return the sum of `parts` in the unit of the last."""
    return Duration(sum(part.convert_to(parts[-1].unit) for part in parts), parts[-1].unit)


_durations: Grammar[Duration] = Grammar(
    not_after=rf"[0-9](?:{UNIT_SUFFIX})?(?:{_RANGE_JOIN}| ?[±+] ?)|[0-9]-? (?:and |to )|[0-9], (?:and|or) "
    rf"|(?<![a-z0-9])(?<![a-z] )[0-9]+, |(?<![a-z])(?<![0-9] )(?:day|week|month|cycle|visit) "
    rf"|\bbetween {DURATION} and |\b(?:half|quarter of|once|twice|times) |(?<![^ (])[-+±]|± ",
    not_before=rf"{_RANGE_JOIN}[0-9]| ?\+ ?[0-9]",
)


@_durations.register(rf"between {DURATION} and {DURATION}", rf"(?:{NUMBER}, ?){{1,40}}{DURATION}(?!.)")
def _reject_duration() -> None:
    return None


@_durations.register(
    rf"(?P<text>{NUMBER} ?(?:hours?|hrs?|h),? ?(?:and )?{NUMBER} ?min(?:ute)?s?)",
    rf"(?P<text>{NUMBER} ?min(?:ute)?s?,? ?(?:and )?{NUMBER} ?sec(?:ond)?s?)",
    rf"(?P<text>{NUMBER} years? (?:and )?{NUMBER} months?)",
    rf"(?P<text>{NUMBER} weeks? (?:and )?[0-6] days?)",
    rf"(?P<text>{DURATION})",
)
def _build_duration(text: str) -> Duration:
    return _add_durations([convert_duration(part) for part in re.findall(DURATION, text)])


def parse_duration(phrase: str) -> Duration | None:
    return _durations.parse(phrase)


def find_durations(text: str) -> list[Mention[Duration]]:
    """Find single durations. The ends of a range, a window and the number of "Week 4" are not included."""
    return _durations.find_mentions(text)


def parse_iso_duration(text: str) -> Duration | None:
    """Parse an ISO 8601 duration. One with several components is returned in the smallest of their units."""
    if not (match := re.fullmatch(_ISO_DURATION, text.strip())):
        return None
    sign = -1 if match[1] == "-" else 1
    components = zip(match.groups()[1:], reversed(DAYS_PER_UNIT), strict=True)
    parts = [Duration(sign * float(amount), unit) for amount, unit in components if amount]
    return _add_durations([part for part in parts if part.amount] or parts)


_ADVERB = rf"(?:{'|'.join(FREQUENCIES)})"
FREQUENCY = (
    rf"(?:(?:every|each) (?:{DURATION}|(?:other )?{TIME_UNIT})|q ?[0-9]{{1,3}} ?(?:{TIME_UNIT}|m\b)"
    rf"|at {DURATION} intervals|at intervals of {DURATION}|(?:[0-9]{{1,3}}[ -](?=[wm]))?{_ADVERB}\b)"
)
_frequencies: Grammar[Duration] = Grammar(
    not_after=rf"\b(?:twice|thrice|times|bi|semi|half)[ -]|[0-9]x |[0-9]{_RANGE_JOIN}",
    not_before=rf"{_RANGE_JOIN}[0-9]",
)


@_frequencies.register(rf"(?:once )?(?P<text>{FREQUENCY})")
def convert_frequency(text: str) -> Duration | None:
    """Convert a match of `FREQUENCY` to its period. A period of zero gives None."""
    number = re.search(NUMBER, text)
    count = convert_digits(number[0]) if number else 2 if "other" in text else 1
    word = re.findall("[a-z]+", re.sub("intervals$", "", text))[-1]
    amount, unit = FREQUENCIES.get(word) or (1, TIME_UNITS.get(word, "month"))
    return Duration(count * amount, unit) if count else None


def parse_frequency(phrase: str) -> Duration | None:
    return _frequencies.parse(phrase)


def find_frequencies(text: str) -> list[Mention[Duration]]:
    return _frequencies.find_mentions(text)
