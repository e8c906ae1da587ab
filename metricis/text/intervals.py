"""Comparisons and ranges with units: "7.0 to 10.5%", "not less than 18 years of age"."""

import math
import re
from dataclasses import dataclass

from metricis.text.durations import Duration
from metricis.text.grammar import CONTEXT_LENGTH, Grammar, Mention, canonicalize_text
from metricis.text.normalization import MappedText
from metricis.text.numbers import NUMBER, convert_digits
from metricis.text.rules import NoMatchError
from metricis.text.units import DAYS_PER_UNIT, MEASUREMENT_UNIT, TIME_UNIT, normalize_unit

MAX_AGE_YEARS = 130
_MORE = r"(?:(?:greater|more|higher|older|longer|larger)(?: than)?|above|over|exceed(?:s|ing)?|in excess of)"
_LESS = r"(?:(?:less|lower|younger|shorter|fewer|smaller)(?: than)?|below|under)"
_EXTREME = r"(?: age)?(?: of| is|:)?"
_COMPARATORS = {
    "≥": rf"> ?/? ?=|=>|(?:{_MORE}|>) or (?:equal to|=)|(?:equal to|at) or {_MORE}|at least"
    rf"|(?:an? )?(?:minimum|youngest){_EXTREME}",
    "≤": rf"< ?/? ?=|=<|(?:{_LESS}|<) or (?:equal to|=)|(?:equal to|at) or {_LESS}|at most"
    rf"|up to(?: and including| a maximum of)?|(?:an? )?(?:max(?:imum)?|oldest){_EXTREME}",
    ">": rf"(?!(?:greater|more|higher|older|longer|larger) (?!than)){_MORE}|>",
    "<": rf"(?!(?:less|lower|younger|shorter|fewer|smaller) (?!than)){_LESS}|<",
}
_NEGATED_SIGNS = {"<": "≥", "≤": ">", ">": "≤", "≥": "<"}
_AGE = r"(?:(?:the )?(?:age[ds]?)(?: range)?(?: of| is| are| must be|:)? ?)"
_NEGATION = r"(?:not?|never|neither|cannot|[a-z]+n't)(?: to| be| have| aged?| any| an?){0,3} ?"
_COMPARATOR = rf"(?:{'|'.join(_COMPARATORS.values())}|[≤≥])"
_COMPARISON = (
    rf"(?:(?<![a-z])|(?=[<>≤≥=]))(?P<negation>{_NEGATION})?"
    rf"(?P<comparator>{_COMPARATOR})(?:(?<=[a-z])-| )?(?={_AGE}?-?\.?[0-9])"
)
_UNIT = rf"(?:{MEASUREMENT_UNIT}|{TIME_UNIT})"
_QUANTITY = rf"{_AGE}?-?{NUMBER}(?:[ -]?{_UNIT})?(?:[ -]olds?\b| of age\b)?"
_OR_MORE = (
    r"(?: ?\+(?! ?[0-9])"
    r"|,? (?:or|and) (?:older|over|above|more|up|greater|higher|longer)\b(?! ?[0-9]| than| to))"
)
_OR_LESS = r"(?:,? (?:or|and) (?:younger|under|below|less|lower|fewer|shorter)\b(?! ?[0-9]| than))"
_SUFFIX = rf"(?:{_OR_MORE}|{_OR_LESS})(?: ?{_UNIT})?(?: old\b| of age\b)?"
_SIGNED = rf"(?:[<>≤≥]{_QUANTITY}(?:{_SUFFIX})?|{_QUANTITY}{_SUFFIX})"
_LOW, _HIGH = rf"(?P<low>[>≥]?{_QUANTITY})", rf"(?P<high>[<≤]?{_QUANTITY})"
_ENDS = r"(?:,? \(?(?:both )?(?P<ends>inclusive|exclusive)(?:(?<=\(inclusive)\)|(?<=\(exclusive)\))?)?"
# "100.000/mm3" is a hundred thousand in much of Europe.
_DOTTED_THOUSANDS = r"(?<![0-9.,])[1-9][0-9]{0,2}\.[0-9]00(?![0-9])"


@dataclass(frozen=True, slots=True)
class Interval:
    """A bound of None is unbounded. `unit` is a key from `normalize_unit`, and is blank if none is stated."""

    low: float | None = None
    high: float | None = None
    unit: str = ""
    low_inclusive: bool = True
    high_inclusive: bool = True

    def __contains__(self, value: float) -> bool:
        is_above = self.low is None or value > self.low or (self.low_inclusive and value == self.low)
        is_below = self.high is None or value < self.high or (self.high_inclusive and value == self.high)
        return is_above and is_below

    @property
    def completed_years(self) -> tuple[int | None, int | None]:
        """The youngest and oldest age in completed years. "Over 18" starts at 18; "under 18" ends at 17."""
        low, high = (
            None if bound is None else Duration(bound, self.unit or "year").convert_to("year")
            for bound in (self.low, self.high)
        )
        if high is not None and not self.high_inclusive:
            high = math.ceil(high) - 1
        return None if low is None else int(low), None if high is None else int(high)


def _convert_comparator(match: re.Match[str]) -> str:
    signs = (sign for sign, pattern in _COMPARATORS.items() if re.fullmatch(pattern, match["comparator"]))
    sign = next(signs, match["comparator"])
    return _NEGATED_SIGNS[sign] if match["negation"] else sign


def _distribute_negation(match: re.Match[str]) -> str:
    """Rewrite the "or" of "not under 18 or over 65" as "and not"."""
    negated = re.compile(rf"\b{_NEGATION}{_COMPARATOR} ?{_QUANTITY},? $")
    is_negated = negated.search(match.string, max(match.start() - 2 * CONTEXT_LENGTH, 0), match.start())
    return "and not" if is_negated else match[0]


def canonicalize_comparisons(source: str) -> MappedText:
    """Apply `canonicalize_text`, and write each comparator before a number as one of < ≤ > ≥."""
    mapped = canonicalize_text(source).substitute(
        re.compile(rf"\bn?or(?= {_COMPARATOR})"), _distribute_negation
    )
    return mapped.substitute(re.compile(_COMPARISON), _convert_comparator)


def _read_bound(text: str) -> tuple[str, float, str]:
    """Return the sign, value and unit in a match of `_QUANTITY` or `_SIGNED`."""
    prefix, number, rest = re.split(rf"(-?{NUMBER})", text, maxsplit=1)
    suffix_sign = "≥" if re.search(_OR_MORE, rest) else "≤" if re.search(_OR_LESS, rest) else ""
    unit = re.search(rf"(?<![a-z]){_UNIT}", rest)
    sign = prefix[0] if prefix.startswith(tuple("<>≤≥=")) else suffix_sign
    return sign, convert_digits(number), normalize_unit(unit[0]) if unit else ""


def _is_contradictory(bound: str) -> bool:
    """Whether the comparator and the suffix point in opposite directions, as in "<18 or older"."""
    opposite_suffix = {"<": _OR_MORE, "≤": _OR_MORE, ">": _OR_LESS, "≥": _OR_LESS}.get(bound[:1])
    return bool(opposite_suffix and re.search(opposite_suffix, bound))


def _create_grammar(*included: Grammar[Interval]) -> Grammar[Interval]:
    return Grammar(
        *included,
        not_after=r"(?:\b(?:not|never|outside(?: of)?)|n't)(?: be)? |[0-9] ?(?:-|to|±) ?|[a-z]-|[<>≤≥]",
        not_before=r"(?: ?[-±] ?| to )[0-9]|(?:(?<=day)|(?<=days)|(?<=week)) [0-9]",
        canonicalize=canonicalize_comparisons,
    )


_intervals = _create_grammar()


@_intervals.register(
    rf"{_AGE}?between {_LOW}(?: and | to | ?- ?){_HIGH}{_ENDS}",
    rf"{_AGE}{_LOW},? (?:and|but) (?=<){_HIGH}",
    rf"{_AGE}\({_LOW}(?: ?- ?| to ){_HIGH}\)?",
    rf"{_AGE}?(?:from )?{_LOW}(?: ?[-~] ?|-? (?:to|through) |,? (?:and |but )?(?=≤)){_HIGH}{_ENDS}",
)
def _build_range(low: str, high: str, ends: str = "") -> Interval | None:
    (low_sign, minimum, low_unit), (high_sign, maximum, high_unit) = _read_bound(low), _read_bound(high)
    if low_unit and high_unit and low_unit != high_unit:
        if not {low_unit, high_unit} <= DAYS_PER_UNIT.keys():
            if low_sign and high_sign:
                raise NoMatchError
            return None
        minimum = Duration(minimum, low_unit).convert_to(high_unit)
    if minimum > maximum and low_sign and high_sign:
        raise NoMatchError
    if minimum > maximum or re.search(_DOTTED_THOUSANDS, f"{low} {high}"):
        return None
    if _is_contradictory(low) or _is_contradictory(high):
        return None
    is_closed = ends != "exclusive"
    unit = high_unit or low_unit
    return Interval(minimum, maximum, unit, is_closed and low_sign != ">", is_closed and high_sign != "<")


@_intervals.register(rf"{_AGE}?(?P<first>{_SIGNED}),? (?:and |but )?(?P<second>{_SIGNED}){_ENDS}")
def _build_two_comparisons(first: str, second: str, ends: str = "") -> Interval | None:
    signs = [_read_bound(bound)[0] in ">≥" for bound in (first, second)]
    if signs[0] == signs[1]:
        raise NoMatchError
    return _build_range(first, second, ends) if signs[0] else _build_range(second, first, ends)


@_intervals.register(
    rf"(?P<low>{_QUANTITY}) ?(?P<sign>[<≤]) ?[a-z][a-z0-9 ]{{0,30}}(?P<high>[<≤]{_QUANTITY})"
)
def _build_chained_comparison(low: str, sign: str, high: str) -> Interval | None:
    return _build_range({"<": ">", "≤": "≥"}[sign] + low, high)


@_intervals.register(rf"{_AGE}?(?P<bound>{_SIGNED}|= ?{_QUANTITY})")
def _build_comparison(bound: str) -> Interval | None:
    sign, value, unit = _read_bound(bound)
    if re.search(_DOTTED_THOUSANDS, bound) or _is_contradictory(bound):
        return None
    low, high = value if sign in ">≥=" else None, value if sign in "<≤=" else None
    return Interval(low, high, unit, sign != ">", sign != "<")


def parse_interval(phrase: str) -> Interval | None:
    return _intervals.parse(phrase)


def find_intervals(text: str) -> list[Mention[Interval]]:
    return _intervals.find_mentions(text)


_ages = _create_grammar(_intervals)
_AGE_WORD = r"(?i)\b(?:age[ds]?|olds?|older|younger|youngest|oldest|their)\b"
_PEOPLE = (
    r"(?i)\b(?:adults|children|adolescents|teenagers|kids|people|patients|participants|subjects|(?:wo)?men"
    r"|(?:fe)?males?)(?: who are| must be)?[ ,(]*$"
)


@_ages.register(r"in their (?P<decade>[1-9]0)'?s")
def _build_decade(decade: str) -> Interval:
    return Interval(int(decade), int(decade) + 10, "year", high_inclusive=False)


@_ages.register(rf"{_AGE}?(?P<bound>[<>][0-9]{{1,3}})s")
def _build_age_group(bound: str) -> Interval | None:
    return _build_comparison(bound)


@_ages.register(rf"{_AGE}?from (?P<bound>{_QUANTITY})")
def _build_starting_age(bound: str) -> Interval | None:
    return _build_comparison(f"≥{bound}")


def _validate_age(interval: Interval | None) -> Interval | None:
    """Return `interval`, in years if it has no unit, or None if it cannot be a range of ages."""
    if interval is None or interval.unit not in ("", "day", "week", "month", "year"):
        return None
    if any(years is not None and not 0 <= years <= MAX_AGE_YEARS for years in interval.completed_years):
        return None
    unit = interval.unit or "year"
    return Interval(interval.low, interval.high, unit, interval.low_inclusive, interval.high_inclusive)


def parse_age(phrase: str) -> Interval | None:
    """Parse a phrase that is known to be about age. "Aged 60" runs from 60 to just under 61."""
    text = canonicalize_text(phrase).text
    if re.fullmatch(rf"(?=.*(?:age|old)){_QUANTITY}", text):
        _, value, unit = _read_bound(text)
        return _validate_age(Interval(value, value + 1, unit, high_inclusive=False))
    return _validate_age(_ages.parse(phrase))


def find_ages(text: str) -> list[Mention[Interval]]:
    """Find the intervals that a word of age, or a noun for people before them, marks as ranges of ages."""
    ages = []
    for mention in _ages.find_mentions(text):
        before = text[max(mention.start - CONTEXT_LENGTH, 0) : mention.start]
        after = text[mention.end : mention.end + CONTEXT_LENGTH].lower()
        if mention.value.unit == "year":
            is_uncounted = not re.match(r"\s*(?:since|after|post|from|before|prior)\b", after)
        else:
            is_uncounted = bool(re.match(r"\s*(?:$|[,;.)]|(?:and|with|who|in)\b)", after))
        is_age = re.search(_AGE_WORD, mention.text) or (is_uncounted and re.search(_PEOPLE, before))
        if is_age and (age := _validate_age(mention.value)):
            ages.append(Mention(age, mention.start, mention.end, mention.text))
    return ages
