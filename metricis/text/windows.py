"""Visit windows: "±3 days", "-1/+2 weeks", "2 days before to 5 days after"."""

import re
from dataclasses import dataclass

from metricis.text.durations import DURATION, UNIT_SUFFIX, Duration, convert_duration
from metricis.text.grammar import Grammar, Mention
from metricis.text.numbers import NUMBER

_SIDE = rf"(?:{DURATION}|{NUMBER})"
_JOIN = r" ?(?:/|,|to|and|, and)? ?"
_EARLY, _LATE = r"(?:before|earlier|early)", r"(?:after|later|late)"
_BOTH_SIDES = r"(?:(?:on |in )?(?:either|each|both) (?:sides?|ways?|directions?)|before (?:and|or) after)"
_TARGET = r"(?:the|their|its|each) (?:scheduled|planned|target|nominal|specified)(?: visit)?(?: date| day)?"


@dataclass(frozen=True, slots=True)
class Window:
    """The time allowed on each side of a target. Without `has_unit`, the unit of days is an assumption."""

    before: Duration
    after: Duration
    has_unit: bool = True

    @property
    def exact_days(self) -> tuple[int, int] | None:
        """The days before and after, or None unless both are an exact number of days."""
        before, after = (side.exact_days if side.amount else 0 for side in (self.before, self.after))
        return None if before is None or after is None else (before, after)


_windows: Grammar[Window] = Grammar(
    not_after=r"[0-9] ?/ ?",
    not_before=r" ?(?:%|[kmμ]?g\b|mm|ml\b|sd\b|°|working|business|cycle)|(?:-| to | or |/[-+]?)[0-9]",
)
_phrase_only: Grammar[Window] = Grammar()


@_phrase_only.register(rf"- ?(?P<before>{_SIDE})", rf"\+ ?(?P<after>{_SIDE})")
@_windows.register(
    rf"± ?(?P<both>{_SIDE})",
    rf"(?:within |up to )?(?P<both>{_SIDE}) {_BOTH_SIDES}",
    rf"(?:within|up to) (?P<both>{DURATION}) of {_TARGET}",
    rf"(?:-|minus) ?(?P<before>{_SIDE}){_JOIN}(?:\+|plus) ?(?P<after>{_SIDE})",
    rf"(?:\+|plus) ?(?P<after>{_SIDE}){_JOIN}(?:-|minus) ?(?P<before>{_SIDE})",
    rf"- ?(?P<before>{_SIDE}) ?(?:to|/) ?(?P<after>0(?:{UNIT_SUFFIX})?)",
    rf"(?P<before>0) ?(?:to|/) ?\+(?P<after>{_SIDE})",
    rf"(?:up to )?(?P<before>{_SIDE}) {_EARLY},? (?:and |to |or |/ )?(?:up to )?(?P<after>{_SIDE}) {_LATE}",
    rf"(?:up to )?(?P<after>{_SIDE}) {_LATE},? (?:and |or |/ )(?:up to )?(?P<before>{_SIDE}) {_EARLY}",
    rf"up to (?P<before>{DURATION}) early",
    rf"up to (?P<after>{DURATION}) late",
    rf"(?<=\()(?:-(?P<before>{DURATION})|\+(?P<after>{DURATION}))(?=\))",
)
def _build_window(before: str = "0", after: str = "0", both: str = "") -> Window:
    sides = (both or before, both or after)
    units = [convert_duration(side).unit for side in sides if re.search("[a-z]", side)]
    unit = units[-1] if units else "day"
    return Window(convert_duration(sides[0], unit), convert_duration(sides[1], unit), bool(units))


_phrases: Grammar[Window] = Grammar(_windows, _phrase_only)


def parse_window(phrase: str) -> Window | None:
    """A bare duration gives None, since "3 days" may be each side or the whole window."""
    return _phrases.parse(re.sub(r"^\((.*)\)$", r"\1", phrase.strip()))


def find_windows(text: str) -> list[Mention[Window]]:
    """Find windows. A one-sided "+3 days" counts only in parentheses, since "EOT + 30 days" is an offset."""
    return _windows.find_mentions(text)
