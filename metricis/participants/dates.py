"""Day arithmetic. Days are offsets from the anchor, which is 0, counted on the site's calendar."""

import calendar
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo


def to_site_date(timestamp: datetime, zone: str) -> date:
    """The date of `timestamp` in `zone`. A naive `timestamp` is already in the site's time."""
    return (timestamp.astimezone(ZoneInfo(zone)) if timestamp.tzinfo else timestamp).date()


def to_site_datetime(day: date, at: time, zone: str) -> datetime:
    """A wall-clock time at the site, whichever side of a clock change it is on."""
    return datetime.combine(day, at, ZoneInfo(zone))


def compute_study_day(anchor: date, day: date) -> int:
    """The day as most protocols print it: the anchor is Day 1, and the day before it Day -1."""
    offset = (day - anchor).days
    return offset + 1 if offset >= 0 else offset


def parse_date_range(text: str) -> tuple[date, date] | None:
    """The first and last day that a stored date, perhaps partial ("2013", "2013-07"), could be.

    None if the year is unknown.
    """
    if not text or text.startswith("--"):
        return None
    if "/" in text:
        bounds = [day for part in text.split("/") for day in parse_date_range(part) or ()]
        return bounds[0], bounds[-1]
    year, *rest = map(int, text.partition("--")[0][:10].split("-"))  # SDTM's 2013---15 has no month
    if len(rest) == 2:
        return date(year, *rest), date(year, *rest)
    first, last = (rest[0], rest[0]) if rest else (1, 12)
    return date(year, first, 1), date(year, last, calendar.monthrange(year, last)[1])


def format_date(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


class DateWindow(NamedTuple):
    """When a visit is due. Both ends are included, and an end of None is unknown, not zero."""

    target: date
    opens: date | None
    closes: date | None

    @classmethod
    def from_target(cls, target: date, before: int | None, after: int | None) -> DateWindow:
        return cls(
            target,
            None if before is None else target - timedelta(before),
            None if after is None else target + timedelta(after),
        )

    @property
    def last_day(self) -> date:
        """The last day that is known to be on time."""
        return self.closes or self.target

    @property
    def span(self) -> str:
        """The window in words."""
        if self.opens and self.closes:
            return f"{format_date(self.opens)} to {format_date(self.closes)}"
        if self.opens:
            return f"from {format_date(self.opens)}"
        return f"until {format_date(self.closes)}" if self.closes else "not stated"

    def contains(self, day: date) -> bool | None:
        """None, for "not applicable", when the protocol states no limit on that side of the target."""
        if day == self.target:
            return None if self.opens is None and self.closes is None else True
        if day < self.target:
            return None if self.opens is None else day >= self.opens
        return None if self.closes is None else day <= self.closes
