"""Grounding checks: whether a model's quote occurs in the source, and whether it supports the numbers."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate

from ai_assistant.llm.input_filters import strip_invisible_characters
from documents.reading.model import SourceLocation
from metricis.text import normalization
from metricis.text.numbers import convert_digits, replace_number_words

MIN_QUOTE_LENGTH = 4
DAYS_PER_UNIT = {"h": [1 / 24], "d": [1.0], "w": [7.0], "m": [28.0, 30.0, 365.25 / 12], "y": [365.0, 365.25]}

_DIGITS = r"[0-9]+(?:,[0-9]{3}(?![0-9]))*(?:\.[0-9]+)?"
_TOKEN = re.compile(rf"(?:(?<![\w/+])[-−–])?{_DIGITS}|[^\W\d_]+|\+/?[-−–]|[±<>≤≥%+]")
_UNIT = r"(hour|hr|h|day|d|week|wk|w|month|mo|year|yr)s?"
_LIST = rf"-?{_DIGITS}(?:(?: ?, ?(?:and |or )?| and | or | to | through | ?- ?)-?{_DIGITS}){{0,40}}"
_AMOUNT = re.compile(rf"(?<![0-9.])({_LIST})\)?[ -]?(?:calendar )?{_UNIT}\b")
_POINT = re.compile(rf"(?<![a-z]){_UNIT} ?({_LIST})")
_ADVERBS = {"daily": "1 day", "weekly": "1 week", "monthly": "1 month", "annually": "1 year"}


def _normalize_token(token: str) -> str:
    """Returns a search key. Words concatenate, so hyphenation is ignored; numbers keep delimiters
    and sign.
    """
    if token[-1] in "0123456789":
        return f"({'-' * (token[0] in '-−–')}{token.lstrip('-−–').replace(',', '')})"
    return "±" if token[0] == "+" and len(token) > 1 else token.casefold()


class QuoteIndex:
    """Finds quotes in a string, or in a sequence of locations whose `quote` is their text.

    Case, spacing, punctuation and line breaks may differ. Words, numbers and signs may not.
    """

    def __init__(self, source: str | Iterable[SourceLocation]) -> None:
        self._locations = [SourceLocation(quote=source)] if isinstance(source, str) else list(source)
        texts = [strip_invisible_characters(location.quote) + "\n" for location in self._locations]
        self._location_offsets = [0, *accumulate(map(len, texts))]
        self._text = "".join(texts)
        tokens = list(_TOKEN.finditer(self._text))
        keys = [_normalize_token(token[0]) for token in tokens]
        self._spans = [token.span() for token in tokens]
        self._starts = [0, *accumulate(map(len, keys))]
        self._keys = "".join(keys)

    def find_quote(self, quote: str) -> SourceLocation | None:
        """Returns the first occurrence of `quote`, spelled as in the source, or None."""
        search_key = "".join(map(_normalize_token, _TOKEN.findall(strip_invisible_characters(quote))))
        offset = self._keys.find(search_key) if len(search_key) >= MIN_QUOTE_LENGTH else -1
        while offset >= 0:
            first, after = (
                bisect_left(self._starts, offset),
                bisect_left(self._starts, offset + len(search_key)),
            )
            if (self._starts[first], self._starts[after]) == (offset, offset + len(search_key)):
                start, end = self._spans[first][0], self._spans[after - 1][1]
                location = self._locations[bisect_right(self._location_offsets, start) - 1]
                return replace(location, quote=" ".join(self._text[start:end].split()))
            offset = self._keys.find(search_key, offset + 1)
        return None


def normalize_text(text: str) -> str:
    """Normalizes and case-folds `text`, and converts number words to digits."""
    return replace_number_words(normalization.normalize_text(strip_invisible_characters(text)).casefold())


def extract_numbers(text: str) -> set[float]:
    """Every number in the text, in digits or in words, without its sign."""
    return {convert_digits(number) for number in re.findall(_DIGITS, normalize_text(text))}


def _convert_to_days(numbers: str, unit: str) -> set[int]:
    return {
        round(n * factor) for n in extract_numbers(numbers) if n < 1e6 for factor in DAYS_PER_UNIT[unit[0]]
    }


def extract_duration_days(text: str) -> set[int]:
    """Every duration in `text`, in days: "every 4 weeks" gives 28."""
    text = re.sub(rf"\b(?:an?|every|each|per) (?={_UNIT}\b(?! ?-?[0-9]))", "1 ", normalize_text(text))
    text = re.sub(rf"\b(?:{'|'.join(_ADVERBS)})\b", lambda match: _ADVERBS[match[0]], text)
    return {days for numbers, unit in _AMOUNT.findall(text) for days in _convert_to_days(numbers, unit)}


def extract_timepoint_days(text: str, *, has_day_zero: bool = True) -> set[int]:
    """Every time point in `text`, in days from day 0: "Week 4" gives 28, and "Day -7" gives -7."""
    points = set()
    for unit, numbers in _POINT.findall(normalize_text(text)):
        for sign, number in re.findall(rf"((?<![0-9])-)?({_DIGITS})", numbers.replace(" - ", " to ")):
            shift = unit[0] == "d" and not has_day_zero and not sign
            points |= {-days if sign else max(days - shift, 0) for days in _convert_to_days(number, unit)}
    return points


def extract_day_counts(text: str) -> set[int]:
    """The absolute value in days of every duration or time point in `text`."""
    return extract_duration_days(text) | {abs(day) for day in extract_timepoint_days(text)}


def is_supported_by_quote(value: float, quote: str, *, days: bool = False) -> bool:
    """Whether `quote` contains `value` or, with `days`, a duration or time point of `value` days."""
    return abs(value) in (extract_day_counts(quote) if days else extract_numbers(quote))


def find_unsupported_numbers(prose: str, source: str) -> list[float]:
    """The numbers in the model's `prose` that its `source` does not have. Show the prose only if none."""
    return sorted(extract_numbers(prose) - extract_numbers(source) - {1})  # "one" is mostly a pronoun
