"""Fuzzy matching of the names of visits, forms, measurements and medical terms."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from metricis.text.normalization import normalize_text, strip_accents
from metricis.text.numbers import replace_number_words

# The scores of `score_names`. Names that only share some words score below `INITIALS_SCORE`.
EXACT_SCORE, TYPO_SCORE, INITIALS_SCORE = 1.0, 0.9, 0.8
MIN_TYPO_LENGTH = 6
ARTICLES = frozenset({"the", "a", "an"})
STOP_WORDS = ARTICLES | {"of", "and", "for", "in", "on", "to", "at"}
WORD = re.compile(r"(?:(?<![\w)])-|(?<=day)-|(?<=\bd)-)?\d+(?:\.\d+)?|[^\W\d_]+|[<>≤≥]|(?<=\w)\+(?!\w)")
ABBREVIATIONS = {
    "wk": "week",
    "wks": "week",
    "exam": "examination",
    "lab": "laboratory",
    "followup": "follow up",
}
ABBREVIATIONS_BEFORE_NUMBER = {
    "w": "week",
    "d": "day",
    "m": "month",
    "mo": "month",
    "v": "visit",
    "c": "cycle",
}
ROMAN_NUMERALS = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
NUMBERED_NOUNS = {"type", "phase", "grade", "stage", "class", "part"}
# Applied in order to each word. Both spellings give one key, which need not be a correct spelling.
SPELLING_RULES = [
    (r"(?<=\w{3})ies$", "y"),
    (r"(?<=ss|sh)es$|(?<=x)es$|(?<=tch)es$|(?<=\w\w[^sui])s$", ""),
    (r"[ao]e(?=\w\w)|(?<=\w{3})oe(?=a)", "e"),
    (r"(?<=\w{2}[a-z])our(?=$|al|ite|ed|ing)|(?<=^od)our|(?<=^tum)our", "or"),
    (r"(?<=\w{3}[iy])s(?=e$|ed$|er$|ing$|ation)", "z"),
    (r"(?<=\w[tb])re$", "er"),
    (r"(?<=\w{3})ll(?=ment|ed$|ing$)", "l"),
    (r"sulph", "sulf"),
    (r"^leuc", "leuk"),
    (r"(?<=gram)me$", ""),
]
# Words, or prefixes of one stem, that differ in meaning however alike they look. "_" is no prefix.
CONTRASTS = (
    "hypo hyper|micro macro|intra inter extra|pre post peri|ab ad|in de|in ex|im ex|endo exo ecto|af ef"
    "|brady tachy|uni bi|under over|upper lower|left right|high low|acute chronic|positive negative|_ fe"
    "|systolic diastolic|ileum ilium|phagia phasia|dysphagia dysphasia|aphagia aphasia|ureter urethr"
    "|min max|_ a|_ an|_ ab|_ un|_ non|_ in|_ im|_ ir|_ dis|_ anti|_ re|_ pre"
)
CONTRASTING_PREFIXES = [[prefix.strip("_") for prefix in group.split()] for group in CONTRASTS.split("|")]
NEGATIONS = {"no", "not", "non", "without"}


def split_words(text: str) -> list[str]:
    """Return the words, signed numbers and comparators of `text`, case-folded and without accents."""
    text = strip_accents(normalize_text(text, strip_footnote_marks=True).casefold())
    return WORD.findall(text.replace("'", "").replace("<=", "≤").replace(">=", "≥"))


@lru_cache(maxsize=16384)
def normalize_word(word: str) -> str:
    """Return one key for the singular, plural, British and American forms of a lower-case word."""
    for pattern, replacement in SPELLING_RULES:
        word = re.sub(pattern, replacement, word)
    return word


@lru_cache(maxsize=8192)
def normalize_name(name: str, stop_words: frozenset[str] = ARTICLES) -> tuple[str, ...]:
    """Return the key of each word: "Wk 02" equals "WEEK2", but "Day -1" differs from "Day 1"."""
    words = split_words(replace_number_words(name))
    keys: list[str] = []
    for previous, word, following in zip(["", *words], words, [*words[1:], ""], strict=False):
        # The "A" of "Hepatitis A" or "Part A screening" is not an article.
        if word in stop_words and not (word == "a" and previous and previous not in STOP_WORDS):
            continue
        if following[-1:].isdigit() and previous != "vitamin":
            word = ABBREVIATIONS_BEFORE_NUMBER.get(word, word)
        if previous in NUMBERED_NOUNS:
            word = ROMAN_NUMERALS.get(word, word)
        key = normalize_word(re.sub(r"^(-?)0+(?=\d)", r"\1", word))
        keys += ABBREVIATIONS.get(key, key).split()
    return tuple(keys)


def are_antonyms(first: str, second: str) -> bool:
    """Return whether two lower-case words have one stem and contrasting prefixes, such as hypo and hyper."""
    return first != second and any(
        first.startswith(one) and second == other + first.removeprefix(one)
        for prefixes in CONTRASTING_PREFIXES
        for one in prefixes
        for other in prefixes
    )


def is_typo(first: str, second: str) -> bool:
    """Return whether two words differ by one edit after the first letter. Two would join different drugs."""
    return (
        max(len(first), len(second)) >= MIN_TYPO_LENGTH
        and (first + second).isalpha()
        and first[:1] == second[:1]
        and OSA.distance(first, second, score_cutoff=1) == 1
        and not are_antonyms(first, second)
    )


def is_abbreviation(abbreviation: str, name: str) -> bool:
    """Return whether `abbreviation` is the initials of `name`, with or without its stop words."""
    letters = re.sub(r"[\W_]|(?<=[A-Z])s$", "", abbreviation).casefold()
    words = split_words(name)
    return (
        len(words) > 1
        and len(letters) > 1
        and any(
            letters
            == "".join(word if word[-1].isdigit() else word[0] for word in words if word not in skipped)
            for skipped in (frozenset[str](), STOP_WORDS, STOP_WORDS - {"of"})
        )
    )


def _get_identifiers(words: Collection[str]) -> list[str]:
    """Return the numbers, single letters, signs and numerals, which two names must share in order."""
    return [word for word in words if len(word) == 1 or not word.isalpha() or word in ROMAN_NUMERALS]


def score_names(first: str, second: str, stop_words: frozenset[str] = STOP_WORDS) -> float:
    """Score two names from 0 to 1, in either order. Different numbers, antonyms or a negation score 0."""
    ours, theirs = sorted((normalize_name(first, stop_words), normalize_name(second, stop_words)))
    if not (ours and theirs):
        return 0
    if ours == theirs:
        return EXACT_SCORE
    if is_abbreviation(first, second) or is_abbreviation(second, first):
        return INITIALS_SCORE
    our_rest, their_rest = set(ours) - set(theirs), set(theirs) - set(ours)
    if (
        _get_identifiers(ours) != _get_identifiers(theirs)
        or NEGATIONS & (our_rest | their_rest)
        or any(are_antonyms(one, other) for one in our_rest for other in their_rest)
    ):
        return 0
    if "".join(ours) == "".join(theirs) or not (our_rest or their_rest):
        return TYPO_SCORE
    typo_count = min(
        sum(any(is_typo(one, other) for other in right) for one in left)
        for left, right in ((our_rest, their_rest), (their_rest, our_rest))
    )
    if typo_count == len(our_rest) == len(their_rest):
        return TYPO_SCORE
    shared_count = len(set(ours) & set(theirs)) + typo_count
    return INITIALS_SCORE * 2 * shared_count / (len(set(ours)) + len(set(theirs)))


def score_spelling(first: str, second: str) -> float:
    """Score shared letters from 0 to 1, in any word order. Antonyms score high: use it only to suggest."""
    return max(fuzz.ratio(first, second), fuzz.token_sort_ratio(first, second)) / 100


def find_best_matches(name: str, candidates: Iterable[str], min_score: float = INITIALS_SCORE) -> list[str]:
    """Return the candidates with the highest score of at least `min_score`. Several mean an ambiguity."""
    scores = {candidate: score_names(name, candidate) for candidate in candidates}
    best_score = max([min_score, *scores.values()])
    return [candidate for candidate, score in scores.items() if score and score == best_score]
