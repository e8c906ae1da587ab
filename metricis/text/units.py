"""Units of time and of measurement, and their spellings."""

import re

DAYS_PER_UNIT = {
    "second": 1 / 86400,
    "minute": 1 / 1440,
    "hour": 1 / 24,
    "day": 1.0,
    "week": 7.0,
    "month": 365.25 / 12,
    "year": 365.25,
}
_SPELLINGS = {
    "second": "seconds second secs sec",
    "minute": "minutes minute mins min",
    "hour": "hours hour hrs hr h",
    "day": "days day dy d",
    "week": "weeks week wks wk w",
    "month": "months month mths mth mos mo",
    "year": "years year yrs yr y",
}
TIME_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
# Each adverb of frequency, as the amount and unit of its period.
FREQUENCIES = {
    "daily": (1, "day"),
    "weekly": (1, "week"),
    "fortnightly": (2, "week"),
    "monthly": (1, "month"),
    "quarterly": (3, "month"),
    "annually": (1, "year"),
    "annual": (1, "year"),
    "yearly": (1, "year"),
}
# Regular expressions for lower-case text. A bare "m" is no time unit: it may be minutes, months or metres.
TIME_UNIT = rf"(?:{'|'.join(TIME_UNITS)})(?![a-z])"
MEASUREMENT_UNIT = (
    r"(?:(?:[x×*] ?10(?:\^|\*\*?|e)?(?:[0-9]{1,2}|[¹²³⁶⁹]{1,2}) ?(?:cells)?|[a-zμ]{0,6})"
    r"(?:/[a-zμ]{1,6}(?:\^?[23]|[²³])?)+(?:(?:/| per )1\.73 ?m(?:\^?2|²))?"
    r"|(?:(?:[x×*]|times) ?)?(?:the )?(?:[ul]ln|upper limit of (?:the )?normal(?: range)?(?: \(uln\))?)"
    r"|%|percent|points?|mm ?hg|[kmμn]?g|mcg|lbs?|[cm]?m|[md]?l|ms(?:ec)?|bpm|beats per minute|i?u|° ?[cf]"
    r")(?![a-z])"
)
_UNIT_ALIASES = {
    "points": "",
    "point": "",
    "score": "",
    "percent": "%",
    "beatsperminute": "bpm",
    "msec": "ms",
}
_UNIT_CHARACTERS = str.maketrans("¹²³⁶⁹×*μµ", "12369xxuu", " ^.")


def normalize_unit(unit: str) -> str:
    """Return a comparison key: "× 10⁹/L" equals "x10^9/l", and "yrs" equals "year". Nothing is converted."""
    key = unit.casefold().translate(_UNIT_CHARACTERS).replace("per173", "/173")
    key = re.sub(
        r"^(?:x|times)?(?:the)?(?:uln|upperlimitof(?:the)?normal(?:range)?(?:\(uln\))?)$", "uln", key
    )
    return TIME_UNITS.get(key) or _UNIT_ALIASES.get(key, key)
