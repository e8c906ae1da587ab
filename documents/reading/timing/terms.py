"""The value types that the timing phrase parser produces."""

from dataclasses import dataclass, field

from metricis.text.tokens import UNIT_BY_SYMBOL

NumberRange = tuple[float, float]


@dataclass(frozen=True, slots=True)
class HeaderTimepoint:
    """Numbered times: "Week 4", "Days -28 to -1", "Days 1, 8 and 15", "Cycle 3 and beyond".

    The unit is "" for bare numbers, and there are no spans in "each cycle".
    """

    unit: str
    spans: tuple[NumberRange, ...]
    onward: bool = False
    # "After Week 48" leaves Week 48 out.
    exclusive: bool = False

    @property
    def first(self) -> float:
        return self.spans[0][0]

    @property
    def single(self) -> float | None:
        """The number, if there is exactly one."""
        alone = len(self.spans) == 1 and not self.onward and self.first == self.spans[0][1]
        return self.first if alone else None

    def contains_number(self, number: float) -> bool:
        if self.exclusive:
            return number > self.first
        return any(low <= number and (number <= high or self.onward) for low, high in self.spans)

    def __str__(self) -> str:
        name = UNIT_BY_SYMBOL.get(self.unit, "time").title()
        if not self.spans:
            return f"{'Later' if self.onward else 'All'} {name.lower()}s"
        if self.exclusive:
            return f"After {name} {self.first:g}"
        spans = [
            f"{a:g}" if a == b else f"{a:g} to {b:g}" if a < 0 else f"{a:g}-{b:g}" for a, b in self.spans
        ]
        return f"{name}{'s' * (self.single is None)} {', '.join(spans)}{'+' * self.onward}"


@dataclass(frozen=True, slots=True)
class HeaderDuration:
    """A length of time, perhaps from an event: "6 months", "within 28 days before randomisation"."""

    unit: str
    low: float
    high: float
    bound: str = ""
    direction: int = 0
    anchor: str = ""
    text: str = ""
    # Each count of a list such as "3, 6 and 9 months". `low` and `high` are then the first.
    series: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class HeaderWindow:
    """Days early and late. `unitless` when the text gives numbers only."""

    before: int
    after: int
    unitless: bool = False


@dataclass(frozen=True, slots=True)
class HeaderRowFormat:
    """What a row's label says of the bare numbers in it: their unit, and the event they count from."""

    unit: str = ""
    holds_windows: bool = False
    anchor: str = ""
    direction: int = 0
    second_unit: str = ""
    window: HeaderWindow | None = None


@dataclass(slots=True)
class TimingPhrases:
    text: str = ""
    points: list[HeaderTimepoint] = field(default_factory=list)
    amounts: list[HeaderDuration] = field(default_factory=list)
    windows: list[HeaderWindow] = field(default_factory=list)
    every: HeaderDuration | None = None
    # A second interval, as in "every 3 months, then yearly".
    then_every: str = ""
    until: HeaderTimepoint | None = None
    cycle_days: int | None = None
    moment: str = ""
    has_or: bool = False
    # The remainder of each cycle number that "odd cycles" (1) or "even cycles" (0) stands for.
    cycle_parity: int | None = None
    # Whether the nth cycle in `points` goes with the nth day, as in "C2D15, C3D1".
    is_paired: bool = False
    # The options after the first in "Week 12 or 16".
    alternatives: list[HeaderTimepoint] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    @property
    def timed(self) -> bool:
        return bool(self.amounts or self.every or any(point.unit != "v" for point in self.points))
