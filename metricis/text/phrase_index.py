"""Finds known names in text, whatever their spacing, hyphenation, plural or British spelling."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import product

from metricis.text.grammar import Mention
from metricis.text.normalization import strip_accents

TOKEN = re.compile(r"[^\W\d_]+|[0-9]+")
ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
BRITISH_SPELLING = re.compile(
    r"(?<=h)ae(?=m)|(?<=[cnk])ae(?=mi)|(?<=f)ae(?=c)|^oe|(?<=tum)ou|(?<=..i)s(?=ation|e$|ed$|ing$)"
    r"|(?<=counsel)l|(?<=leu)c(?=ocyt)"
)
AMERICAN_SPELLING = {"ae": "e", "oe": "e", "ou": "o", "s": "z", "l": "", "c": "k"}
LIST_SEPARATOR = re.compile(r"[,\n(]")
HARD_SEPARATOR = re.compile(r"[;•\uf0b7]|\.\s+(?=[A-Z])")
# A name of at most this many characters is matched only as it is capitalized and spaced: "DAD", not "dad".
ABBREVIATION_LENGTH = 4
# A word of at least this many characters may end in a footnote letter: "Creatinineb".
FOOTNOTED_LENGTH = 7


@lru_cache(maxsize=65536)
def _normalize_token(token: str) -> str:
    word = token.lower() if token.isascii() else strip_accents(token).lower()
    return BRITISH_SPELLING.sub(lambda match: AMERICAN_SPELLING[match[0]], word)


def build_phrase_key(phrase: str) -> str:
    return "".join(map(_normalize_token, TOKEN.findall(phrase)))


def expand_alternatives(pattern: str) -> Iterator[str]:
    """Yields "brain MRI" and "head MRI" for "{brain|head} MRI"."""
    parts = ALTERNATIVES.split(pattern)
    options = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    return ("".join(chosen).strip() for chosen in product(*options))


class PhraseIndex[T]:
    """Maps phrases to values. Add every phrase before the first call to `find_mentions`."""

    def __init__(self) -> None:
        self._values: dict[str, list[tuple[str, T]]] = defaultdict(list)

    def add_phrase(self, phrase: str, value: T) -> None:
        if key := build_phrase_key(phrase):
            self._values[key].append((phrase, value))

    @cached_property
    def _sorted_keys(self) -> list[str]:
        return sorted(self._values)

    def find_mentions(self, text: str) -> list[Mention[list[T]]]:
        """Returns the longest non-overlapping matches, each with its values in the order they were added."""
        tokens = list(TOKEN.finditer(text))
        ignore_case = text.islower() or len(tokens) == 1
        candidates = [self._match_at(text, tokens, index, ignore_case) for index in range(len(tokens))]
        mentions, index = [], 0
        while index < len(tokens):
            if not candidates[index]:
                index += 1
                continue
            end = max(candidates[index])
            # "Calcium, total bilirubin" is two names, although "calcium, total" is one.
            for split in sorted(candidates[index].keys() - {end}):
                gap = text[tokens[split - 1].end() : tokens[split].start()]
                if candidates[split] and (LIST_SEPARATOR.search(gap) or max(candidates[split]) > end):
                    end = split
                    break
            start_offset, end_offset = tokens[index].start(), tokens[end - 1].end()
            values, suffix_length = candidates[index][end]
            end_offset -= suffix_length
            mentions.append(Mention(values, start_offset, end_offset, text[start_offset:end_offset]))
            index = end
        return mentions

    def _match_at(
        self, text: str, tokens: list[re.Match[str]], start: int, ignore_case: bool
    ) -> dict[int, tuple[list[T], int]]:
        """Maps each end token index to the values matched and the length of a trailing footnote letter."""
        matches, key, keys = {}, "", self._sorted_keys
        for index in range(start, len(tokens)):
            if key and HARD_SEPARATOR.search(text, tokens[index - 1].end(), tokens[index].start() + 1):
                break
            word = _normalize_token(tokens[index][0])
            key += word
            for stem, suffix_length in _list_stems(key) if len(word) > 1 else [(key, 0)]:
                if stem in self._values:
                    printed = text[tokens[start].start() : tokens[index].end()]
                    if values := [
                        value
                        for phrase, value in self._values[stem]
                        if len(stem) > ABBREVIATION_LENGTH or _is_printed_as(phrase, printed, ignore_case)
                    ]:
                        matches[index + 1] = values, suffix_length
                        break
            position = bisect_left(keys, key)
            if position == len(keys) or not keys[position].startswith(key):
                break
        return matches


def _list_stems(key: str) -> list[tuple[str, int]]:
    if key.endswith("ies"):
        return [(key, 0), (key[:-3] + "y", 0)]
    if key.endswith("sses"):
        return [(key, 0), (key[:-1], 0), (key[:-2], 0)]
    if key.endswith("s"):
        return [(key, 0), (key[:-1], 0)]
    if "a" <= key[-1] <= "k" and (len(key) >= FOOTNOTED_LENGTH or not key[:-2].isalpha()):
        return [(key, 0), (key[:-1], 1), (key[:-1].removesuffix("s"), 1)]
    return [(key, 0)]


def _is_printed_as(phrase: str, printed: str, ignore_case: bool) -> bool:
    if " " in printed and " " not in phrase:
        return False
    first_word = TOKEN.findall(phrase)[0]
    return ignore_case or first_word.islower() or "".join(TOKEN.findall(printed)).startswith(first_word)
