"""Numbers in digits and in words."""

import re

from metricis.text.normalization import normalize_text

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth"
SMALL_NUMBERS = {word: value for value, word in enumerate(_SMALL.split())}
TENS = {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
ORDINALS = {word: value for value, word in enumerate(_ORDINALS.split(), 1)}

_ONES = rf"(?:{'|'.join(_SMALL.split()[1:10])})"
_BELOW_100 = rf"(?:(?:{'|'.join(TENS)})(?:[ -]{_ONES})?|{'|'.join(SMALL_NUMBERS)})\b"
# The "and" of "between one hundred and two hundred" joins two numbers.
_BELOW_1000 = rf"(?:(?:{_ONES}|a)[ -]hundred\b(?: (?:and )?{_BELOW_100}(?! hundred))?|{_BELOW_100})"
NUMBER_IN_WORDS = re.compile(
    rf"\b(?P<words>(?:{_BELOW_1000}|a) thousand\b(?: (?:and )?{_BELOW_1000}(?! thousand))?|{_BELOW_1000})"
    r"(?: \((?P<digits>[0-9]{1,6})\))?",
    re.IGNORECASE | re.ASCII,
)
# A regular expression for an unsigned number in digits.
NUMBER = r"(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,3}|[0-9]{1,12})(?:\.[0-9]{1,12})?|\.[0-9]{1,12})(?!\.?[0-9])"


def convert_number_words(match: re.Match[str]) -> str:
    """Return the digits for a match of `NUMBER_IN_WORDS`. "Six (6)" is 6; "six (7)" keeps both numbers."""
    total = 0
    for word in re.split("[ -]", match["words"].lower()):
        if word in ("hundred", "thousand"):
            total += (total % 1000 or 1) * (100 if word == "hundred" else 1000) - total % 1000
        else:
            total += SMALL_NUMBERS.get(word) or TENS.get(word, 0)
    return str(total) if match["digits"] in (None, str(total)) else f"{total} ({match['digits']})"


def replace_number_words(text: str) -> str:
    return NUMBER_IN_WORDS.sub(convert_number_words, text)


def convert_digits(digits: str) -> float:
    """Convert a match of `NUMBER`, which may be signed."""
    return float(digits.replace(",", ""))


def parse_number(text: str) -> float | None:
    """Parse "-2.5", "1,500" or "twenty-one". A decimal comma, as in "7,5", gives None."""
    digits = replace_number_words(normalize_text(text))
    return convert_digits(digits) if re.fullmatch(rf"[-+]?{NUMBER}", digits) else None
