"""How a table counts its days, weeks, months and cycles."""

from dataclasses import dataclass
from math import floor

from metricis.text.tokens import DAYS_PER_SYMBOL

# Months of 28 to 31 days differ by about this share.
MONTH_TOLERANCE = 0.12


@dataclass(frozen=True, slots=True)
class TimingConventions:
    """How one table counts. Each can be changed alone, to see which visits depend on it."""

    has_day_zero: bool = False
    starts_in_week_one: bool = False
    month_days: float = DAYS_PER_SYMBOL["m"]
    cycle_days: int | None = None
    # Cycles whose own length is printed, as (cycle, days).
    cycle_lengths: tuple[tuple[int, int], ...] = ()
    days_run_through_cycles: bool = False
    hours_run_on: bool = True
    bare_unit: str = "d"
    # Events, in lower case, that are taken to be day 0.
    starts: frozenset[str] = frozenset()
    # What the whole table counts from, when that is not day 0.
    anchor: str = ""
    ignored_anchors: frozenset[str] = frozenset()

    def to_days(self, count: float, unit: str) -> int | None:
        if unit == "c":
            return round(count * self.cycle_days) if self.cycle_days else None
        size = self.month_days if unit == "m" else DAYS_PER_SYMBOL[unit]
        return floor(count * size + 0.001) if unit == "h" else round(count * size)

    def to_day_offset(self, number: float, unit: str) -> int:
        """The offset from day 0 of "Day 8", "Week 4" or "Month 6"."""
        if number > 0 and (
            (unit == "d" and not self.has_day_zero) or (unit == "w" and self.starts_in_week_one)
        ):
            number -= 1
        return self.to_days(number, unit) or 0

    def compute_cycle_start(self, cycle: float) -> int | None:
        if cycle == 0:
            return -dict(self.cycle_lengths).get(0, 0)
        earlier = {number: days for number, days in self.cycle_lengths if 1 <= number < cycle}
        rest = max(0, int(cycle) - 1) - len(earlier)
        if rest and not self.cycle_days:
            return None
        return sum(earlier.values()) + rest * (self.cycle_days or 0)


def is_equivalent_day(one: int | None, other: int | None) -> bool:
    """Whether two days can be the same time in different units, as Week 12 and Month 3 are."""
    return one is not None and other is not None and abs(one - other) <= 1 + MONTH_TOLERANCE * abs(other)
