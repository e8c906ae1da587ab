"""Runs a set of rules over canonical text, either on a whole phrase or to find every mention."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from metricis.text.normalization import MappedText, normalize_with_offsets
from metricis.text.numbers import NUMBER_IN_WORDS, convert_number_words
from metricis.text.rules import NoMatchError, RuleSet, get_named_groups

MAX_PHRASE_LENGTH = 1000
CONTEXT_LENGTH = 60
UPPER_CASE = re.compile(r"[^\W\d_a-z]")
IDIOMS = {
    "half an hour": "30 minutes",
    "a half hour": "30 minutes",
    "half-hour": "30 minutes",
    "a quarter of an hour": "15 minutes",
    "quarter of an hour": "15 minutes",
    "an hour and a half": "90 minutes",
    "1 hour and a half": "90 minutes",
    "a fortnight": "2 weeks",
}
IDIOM = re.compile(rf"\b(?:{'|'.join(IDIOMS)})\b")
AND_A_HALF = re.compile(r"(?<=[0-9])(?: and a half\b| \.5(?![0-9]))")
EXPRESSION_START = re.compile(r"(?<![^\W_])[^\s,;:]|[-+±<>≤≥=]")
# Context in which a match is part of a longer number, a date, a ratio or a product.
NUMBER_BEFORE = re.compile(r"[0-9](?:[.,:]| ?[/⁄^×*] ?| ?x ?)$")
NUMBER_AFTER = re.compile(
    r"(?<=[0-9])(?:[.,:/⁄^-][0-9]| [0-9]{3}\b| [0-9][/⁄]| ?[x×*] ?[0-9]|[^\W_]| (?:hundred|thousand|million))"
    r"|(?<=[a-z])[a-z]| and a half"
)


@dataclass(frozen=True, slots=True)
class Mention[T]:
    """A value, and the slice `text == source[start:end]` that states it."""

    value: T
    start: int
    end: int
    text: str


def canonicalize_text(source: str) -> MappedText:
    """Normalize `source`, put it in lower case and write its numbers in digits."""
    return (
        normalize_with_offsets(source)
        .substitute(UPPER_CASE, lambda match: match[0].lower())
        .substitute(NUMBER_IN_WORDS, convert_number_words)
        .substitute(IDIOM, lambda match: IDIOMS[match[0]])
        .substitute(AND_A_HALF, ".5")
    )


class Grammar[T](RuleSet[T | None]):
    """Rules whose handlers build a value from named groups.

    A handler returns None for an expression that is invalid, and no part of that expression is read again.
    A mention is dropped if the text before it ends with `not_after` or the text after it starts with
    `not_before`. A lookahead in `not_after` sees only the first character of the mention.
    """

    def __init__(
        self,
        *included: RuleSet[T | None],
        not_after: str = "(?!)",
        not_before: str = "(?!)",
        canonicalize: Callable[[str], MappedText] = canonicalize_text,
    ) -> None:
        super().__init__(*included, flags=re.NOFLAG)
        self.not_after, self.not_before, self.canonicalize = not_after, not_before, canonicalize

    def parse(self, phrase: str) -> T | None:
        if len(phrase) > MAX_PHRASE_LENGTH:
            return None
        try:
            return self.dispatch(self.canonicalize(phrase).text.removesuffix("."))
        except NoMatchError:
            return None

    def find_mentions(self, source: str) -> list[Mention[T]]:
        """Return the leftmost, longest, non-overlapping mentions."""
        mapped, mentions, position = self.canonicalize(source), [], 0
        for candidate in EXPRESSION_START.finditer(mapped.text):
            if candidate.start() >= position and (
                result := self._match_longest(mapped.text, candidate.start())
            ):
                value, position = result
                if value is not None and not self._is_fragment(mapped.text, candidate.start(), position):
                    start, end = mapped.get_source_span(candidate.start(), position)
                    mentions.append(Mention(value, start, end, source[start:end]))
        return mentions

    def _match_longest(self, text: str, start: int) -> tuple[T | None, int] | None:
        matches = [(match, rule) for rule in self.rules if (match := rule.regex.match(text, start))]
        for match, rule in sorted(matches, key=lambda pair: -pair[0].end()):
            try:
                return rule.handler(**get_named_groups(match)), match.end()
            except NoMatchError:
                continue
        return None

    def _is_fragment(self, text: str, start: int, end: int) -> bool:
        context_start = max(start - CONTEXT_LENGTH, 0)
        return bool(
            (text[start] in ".0123456789" and NUMBER_BEFORE.search(text, context_start, start))
            or NUMBER_AFTER.match(text, end)
            or re.compile(rf"(?:{self.not_after}).$").search(text, context_start, start + 1)
            or re.compile(self.not_before).match(text, end)
        )
