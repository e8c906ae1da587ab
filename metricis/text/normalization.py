"""Text normalization, from the lightest (`normalize_text`) to the most lossy (`squash_text`)."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
FOOTNOTE_MARKS = str.maketrans("", "", f"{SUPERSCRIPTS}*†‡§")
# Symbol fonts put their signs in the private use area; PDFium marks a line-end hyphen with U+FFFE or U+0002.
GLYPHS = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\uf02d\ufffe\x02", "-")
    | dict.fromkeys("\xad\u200b\u200c\u200d\u2060\ufeff", "")
    | {"\uf0b1": "±", "\uf0a3": "≤", "\uf0b3": "≥", "\uf02b": "+", "\uf03d": "=", "⩽": "≤", "⩾": "≥"}
    | {"≦": "≤", "≧": "≥", "∓": "±", "〜": "~", "½": ".5", "’": "'", "‘": "'"}
)
# NFKC would turn "Day 28¹" into "Day 281", so superscripts are left out of it.
NON_ASCII = re.compile(rf"[a-zA-Z]?[\u0300-\u036f]+|[^\x00\x01\x03-\x7f{SUPERSCRIPTS}][\u0300-\u036f]*")
WHITESPACE = re.compile(r"\s{2,}|[^\S ]")
PLUS_MINUS = re.compile(r"\+ ?/? ?-|- ?/ ?\+|plus (?:or |/ ?)?minus", re.IGNORECASE)
REFERENCE = re.compile(
    r"\[[a-z]\]|\(?\b(?:(?:see|refer to) )?(?:sections?|tables?|appendix|figure|(?:foot)?note) [\d.-]*\d\)?",
    re.IGNORECASE,
)

type Replacement = str | Callable[[re.Match[str]], str]


def _normalize_glyph(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0].translate(GLYPHS))


STEPS: list[tuple[re.Pattern[str], Replacement]] = [
    (NON_ASCII, _normalize_glyph),
    (WHITESPACE, " "),
    (PLUS_MINUS, "±"),
]


def normalize_text(text: str, *, strip_footnote_marks: bool = False) -> str:
    """Return `text` on one line, in NFKC, with one spelling of each sign. Letter case is kept.

    Superscripts are kept, since "10⁹/L" needs its exponent, unless `strip_footnote_marks` is set.
    """
    if strip_footnote_marks:
        text = text.translate(FOOTNOTE_MARKS)
    for pattern, replacement in STEPS:
        text = pattern.sub(replacement, text)
    return text.strip()


def normalize_label(text: str) -> str:
    """Return `normalize_text(text)` without footnote marks, for table cells and names."""
    return normalize_text(text, strip_footnote_marks=True)


def fold_case(text: str) -> str:
    """Return a comparison key that ignores letter case and spacing, and nothing else."""
    return " ".join(text.casefold().split())


def strip_accents(text: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))


def squash_text(text: str) -> str:
    """Return only the letters and digits of `text`, case-folded. Signs are lost: "Day -1" equals "Day 1"."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def strip_references(text: str) -> str:
    """Remove cross-references such as "(see Section 9.1)", whose numbers are not quantities."""
    return " ".join(REFERENCE.sub(" ", text).split())


@dataclass(frozen=True, slots=True)
class MappedText:
    """Rewritten text, where `text[i]` came from `source[starts[i]:ends[i]]`."""

    source: str
    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    def substitute(self, pattern: re.Pattern[str], replacement: Replacement) -> MappedText:
        """Apply `pattern.sub`, keeping the source offsets. `pattern` must not match the empty string."""
        parts: list[str] = []
        starts: list[int] = []
        ends: list[int] = []
        position = 0
        for match in pattern.finditer(self.text):
            new = replacement if isinstance(replacement, str) else replacement(match)
            if new != match[0]:
                start, end = match.span()
                parts += self.text[position:start], new
                starts += [*self.starts[position:start], *[self.starts[start]] * len(new)]
                ends += [*self.ends[position:start], *[self.ends[end - 1]] * len(new)]
                position = end
        if not parts:
            return self
        text = "".join(parts) + self.text[position:]
        return MappedText(
            self.source, text, [*starts, *self.starts[position:]], [*ends, *self.ends[position:]]
        )

    def get_source_span(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.ends[end - 1]


def normalize_with_offsets(source: str) -> MappedText:
    """Return `normalize_text(source)` with the source offset of each character."""
    mapped = MappedText(source, source, range(len(source)), range(1, len(source) + 1))
    for pattern, replacement in STEPS:
        mapped = mapped.substitute(pattern, replacement)
    return mapped.substitute(re.compile(r"^ | $"), "")
