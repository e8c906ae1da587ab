"""Dates, numbers and flags as people type them. Each parser raises ValueError with the reason."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:n]: i for i, name in enumerate(MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
UNKNOWN = {"un", "unk", "uk", "nk", "xx", "xxx", "unkn"}
MISSING = {"", ".", "-", "na", "n/a", "#n/a", "null", "nan", "nat", "unk", "unknown", "nk"}
YEARS = range(1880, 2200)
FLAGS = {"y": True, "yes": True, "true": True, "1": True, "n": False, "no": False, "false": False, "0": False}

_TIME = re.compile(
    r"(?:T|,?\s+|(?<=\d{4}):)(\d{1,2}):(\d\d)(?::(\d\d)(?:\.\d+)?)?\s*([AP]M)?\s*(Z|UTC|[+-]\d\d:?\d\d)?$",
    re.I,
)
_PARTIAL_TIME = re.compile(r"T[\d:-]*$")
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d\d)\b")
_NO_MONTH_OR_YEAR = re.compile(
    r"(\d{4}---(?:0[1-9]|[12]\d|3[01])|--(?:0[1-9]|1[0-2]|-)-(?:0[1-9]|[12]\d|3[01])|--(?:0[1-9]|1[0-2]))"
    r"(?:T[\d:-]*)?"
)
_INTERVAL = re.compile(r"(\d{4}-\d\d(?:-\d\d)?)(?:T[\d:]+)?/(\d{4}-\d\d(?:-\d\d)?)(?:T[\d:]+)?")


class DateOrderError(ValueError):
    """A date such as 03/04/2024, where nothing says which is the month."""


def detect_date_order(texts: Iterable[str]) -> str:
    """ "dmy" or "mdy" if these dates show which, as 25/03/2024 does, and none shows the other."""
    orders = set()
    for text in texts:
        if match := _DAY_AND_MONTH.match(text):
            first, second = int(match[1]), int(match[2])
            if (first > 12) != (second > 12):
                orders.add("dmy" if first > 12 else "mdy")
    return orders.pop() if len(orders) == 1 else ""


def _parse_year(text: str) -> int:
    if len(text) == 4:
        return int(text)
    if len(text) != 2:
        raise ValueError
    # Records are of the past, so a two-digit year is the latest one that is not well ahead.
    year = 2000 + int(text)
    return year if year <= datetime.now(UTC).year + 1 else year - 100


def _split_date(text: str, order: str) -> tuple[int, str, str]:
    """Year, month and day; the last two as written."""
    if re.fullmatch(r"\d{8}", text):
        return int(text[:4]), text[4:6], text[6:]
    words = re.findall(r"\d+|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower()))
    if not 1 <= len(words) <= 3 or re.search(r"[^\w\s,./-]", text):
        raise ValueError
    if len(words[0]) == 4 and words[0].isdigit():
        year, month, day = [*words, "un", "un"][:3]
        return int(year), month, day
    if len(words) == 2 and len(words[1]) == 4:
        return int(words[1]), words[0], "un"
    first, second, year = words
    if first.isdigit() and second.isdigit():
        if not order and int(first) != int(second) and max(int(first), int(second)) <= 12:
            raise DateOrderError
        month_first = order == "mdy" if order else int(second) > 12
    else:
        month_first = first in MONTHS or (first.isdigit() and second in UNKNOWN and order == "mdy")
        if first.isdigit() and second in UNKNOWN and not order and int(first) <= 12:
            return _parse_year(year), "un", "un"
    return (_parse_year(year), first, second) if month_first else (_parse_year(year), second, first)


def _format_time(match: re.Match[str]) -> str:
    hour, minute, second, meridiem, zone = int(match[1]), *match.groups()[1:]
    if meridiem:
        hour = hour % 12 + (12 if meridiem.upper() == "PM" else 0)
    seconds = f":{second}" if second and second != "00" else ""
    zone = "+00:00" if zone and zone.isalpha() else zone or ""
    clock = f"T{hour:02}:{minute}{seconds}{zone}"
    datetime.fromisoformat(f"2000-01-01{clock}")  # refuses an impossible time or offset
    return "" if clock == "T00:00" else clock  # spreadsheets add midnight to plain dates


def parse_date(text: str, order: str = "") -> str:
    """ISO 8601 with as much as is known: "2013", "2013-07", "2013-07-01" or "2013-07-01T09:30".

    SDTM's "2013---01", "--07-01" and "2013-07-01/2013-07-10", an interval of uncertainty, are kept too.
    """
    if text.lower() in MISSING:
        return ""
    if (match := _NO_MONTH_OR_YEAR.fullmatch(text)) and (text[0] == "-" or int(text[:4]) in YEARS):
        return match[1]
    if match := _INTERVAL.fullmatch(text):
        first, last = parse_date(match[1]), parse_date(match[2])
        if last < first[: len(last)]:
            raise ValueError("is an interval that ends before it begins")
        return first if first == last else f"{first}/{last}"
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):  # Excel and SAS count from different days
        raise ValueError("is a count of days, not a date; give the column a date format and save it again")
    try:
        timed = _TIME.search(text)
        year, month, day = _split_date(text[: timed.start()] if timed else _PARTIAL_TIME.sub("", text), order)
        if year not in YEARS:
            raise ValueError
        if month in UNKNOWN:
            return str(year)
        number = MONTHS.get(month) or int(month)
        if day in UNKNOWN:
            return f"{date(year, number, 1):%Y-%m}"
        return date(year, number, int(day)).isoformat() + (_format_time(timed) if timed else "")
    except DateOrderError:
        raise
    except ValueError, OverflowError:
        raise ValueError("is not a date; write it as 2024-03-25, or 2024-03 if the day is unknown") from None


def to_complete_date(text: str) -> date | None:
    """The date of what `parse_date` gave, unless it is partial."""
    return date.fromisoformat(text[:10]) if len(text) >= 10 and "/" not in text else None


def parse_number(text: str) -> float | None:
    if text.lower() in MISSING:
        return None
    normalized = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", text).replace("−", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", normalized):
        raise ValueError("could have a decimal comma or a thousands comma; write it with a point, or plainly")
    if re.fullmatch(r"[+-]?\d{1,3}(,\d{3})+\.\d+|[+-]?\d{1,3}(,\d{3}){2,}", normalized):
        normalized = normalized.replace(",", "")
    elif re.fullmatch(r"[+-]?\d{1,3}(\.\d{3})+,\d+", normalized):
        normalized = normalized.replace(".", "")
    if not re.fullmatch(r"[+-]?(\d{1,15}([.,]\d*)?|[.,]\d+)([eE][+-]?\d\d?)?", normalized):
        raise ValueError("is not a number")
    return float(normalized.replace(",", "."))


def try_parse_number(text: str) -> float | None:
    """None for what is not plainly a number, such as "<7"."""
    try:
        return parse_number(text)
    except ValueError:
        return None


def parse_flag(text: str) -> bool | None:
    if text.lower() in MISSING or text.lower() == "u":
        return None
    if text.lower() not in FLAGS:
        raise ValueError("is not Y or N")
    return FLAGS[text.lower()]


def to_site_time(timestamp: str, zone: str) -> str:
    """A time with an offset from UTC, as the site's wall clock showed it."""
    if len(timestamp) <= len("2013-07-01T09:30:00") or "/" in timestamp:
        return timestamp
    return datetime.fromisoformat(timestamp).astimezone(ZoneInfo(zone)).strftime("%Y-%m-%dT%H:%M")
