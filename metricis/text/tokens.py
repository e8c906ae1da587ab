"""The tokenizer. Each token has a one-character symbol, so that a grammar is a regex over symbols.

n number      o ordinal     v visit        c cycle        d w m y h  day, week, month, year, hour
e every       r weekly...   i intervals    z and beyond   W window   x any other word
t to          u up to       l at most      g at least     p ±        & and     | or
a after       b before      f from         k of           + - , / = ( ) ;  themselves
"""

import re
from typing import NamedTuple

from metricis.text.normalization import normalize_with_offsets
from metricis.text.numbers import ORDINALS, SMALL_NUMBERS
from metricis.text.units import DAYS_PER_UNIT, FREQUENCIES

TOKEN = re.compile(
    r"(?P<number>\d+(?:\.\d+)?|(?<![^\W\d])\.\d+)(?P<ordinal>(?:st|nd|rd|th)\b)?"
    r"|(?:up to|prior to|at least|at most|no (?:more|later|less|earlier) than|relative to)\b"
    r"|(?:post|pre)(?=dos|op\b|operat|partum|treat|inf|inj|vacc|rando|transpl|disc)"
    r"|follow[- ]{0,2}up|[<>]=|[^\W\d_]+|[-+±,/=()\[\];&<>≤≥~→]",
    re.IGNORECASE,
)

UNIT_BY_SYMBOL = {"h": "hour", "d": "day", "w": "week", "m": "month", "y": "year", "c": "cycle", "v": "visit"}
DAYS_PER_SYMBOL = {symbol: DAYS_PER_UNIT[UNIT_BY_SYMBOL[symbol]] for symbol in "hdwmy"}
# No study lasts this many days: a larger number is an identifier or a date.
MAX_NUMBER = 9999

SPELLINGS = {
    "d": "day, days, dy, pod",
    "w": "week, weeks, wk, wks",
    "m": "month, months, mo, mos, mth, mths",
    "y": "year, years, yr, yrs",
    "h": "hour, hours, hr, hrs",
    "c": "cycle, cycles, cyc, cy",
    "v": "visit, visits",
    "e": "every, each",
    "i": "interval, intervals",
    "z": "beyond, thereafter, onward, onwards, etc, subsequent, subsequently, later, higher, greater, above",
    "W": "window, windows",
    "t": "to, through, thru, →",
    "u": "up to, until, till",
    "l": "within, at most, no more than, no later than, max, maximum, ≤, <, <=",
    "g": "at least, no less than, no earlier than, minimum, ≥, >, >=",
    "a": "after, post, following",
    "b": "before, prior to, prior, pre, preceding",
    "f": "from, since, relative to",
    "k": "of",
    "p": "±",
    "&": "and, &",
    "|": "or",
    "=": "=, is, equals, lasts",
    "(": "(, [",
    ")": "), ]",
}
SYMBOLS = {word: symbol for symbol, words in SPELLINGS.items() for word in words.split(", ")}
SYMBOLS |= {sign: sign for sign in "+-,/;"}
STOP_WORDS = frozenset(["the", "at", "on", "approximately", "approx", "about", "calendar", "study", "no"])
VALUES = (
    {word: ("n", float(count)) for word, count in SMALL_NUMBERS.items() if count}
    | {word: ("o", float(count)) for word, count in ORDINALS.items()}
    | {"other": ("o", 2.0), "min": ("h", 1 / 60), "mins": ("h", 1 / 60), "minutes": ("h", 1 / 60)}
)
# Letters that mean something only against a number: C2D1, Q3W, V4, P5 (by phone), T2 (time point), 24h.
BEFORE_NUMBER = {letter: letter for letter in "cdwmyv"} | {"q": "e", "p": "v", "t": "v", "tc": "v"}
AFTER_NUMBER = frozenset("dwmyh")
NUMBER_NEXT = re.compile(r" ?[-+≥]? ?\d")


class Token(NamedTuple):
    symbol: str
    value: float
    start: int
    end: int


def tokenize(text: str) -> list[Token]:
    """Tokenize the output of `normalize_text`. Offsets index `text`."""
    tokens: list[Token] = []
    for match in TOKEN.finditer(text):
        word, value = match[0].lower(), 1.0
        follows_number = bool(tokens) and tokens[-1].symbol == "n"
        if match["number"]:
            value = float(match["number"])
            symbol = "x" if value > MAX_NUMBER else "o" if match["ordinal"] else "n"
        elif word in STOP_WORDS or (word == "~" and not follows_number):
            continue
        elif word in VALUES:
            symbol, value = VALUES[word]
        elif word in BEFORE_NUMBER and NUMBER_NEXT.match(text, match.end()):
            symbol = BEFORE_NUMBER[word]
        elif word in AFTER_NUMBER and follows_number:
            symbol = word
        else:
            symbol = "t" if word == "~" else "r" if word in FREQUENCIES else SYMBOLS.get(word, "x")
        tokens.append(Token(symbol, value, match.start(), match.end()))
    return tokens


def tokenize_source(source: str) -> list[Token]:
    """Tokenize text that is not normalized. Offsets index `source`."""
    mapped = normalize_with_offsets(source)
    return [
        Token(token.symbol, token.value, *mapped.get_source_span(token.start, token.end))
        for token in tokenize(mapped.text)
    ]
