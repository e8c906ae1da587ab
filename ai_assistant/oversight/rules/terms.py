"""Matches a stopping rule's term to the terms and body systems in the data."""

from collections.abc import Iterable
from functools import lru_cache

from metricis.text.names import STOP_WORDS, TYPO_SCORE, normalize_name, score_names


@lru_cache(maxsize=2**14)
def build_term_key(term: str) -> str:
    """One key for a term's British and American spellings, in any case."""
    return " ".join(normalize_name(term, STOP_WORDS)) or term.casefold().strip()


def find_same_term(term: str, recorded_terms: Iterable[str]) -> str:
    """Return the recorded spelling of `term`, or ""."""
    return min((name for name in recorded_terms if build_term_key(name) == build_term_key(term)), default="")


def find_misspelled_term(term: str, recorded_terms: Iterable[str]) -> str:
    """Return a recorded term that differs from `term` only by a typo or by word order, or ""."""
    return min((name for name in recorded_terms if score_names(term, name) >= TYPO_SCORE), default="")


def list_narrower_terms(term: str, recorded_terms: Iterable[str]) -> list[str]:
    """The recorded terms that add words to `term`, such as "Rash pruritic" to "Rash"."""
    words = set(build_term_key(term).split())
    return sorted(name for name in recorded_terms if words < set(build_term_key(name).split()))
