"""Maps what a request says of an adverse event to the values that the study's data has."""

import re
from typing import Any

from ai_assistant.oversight.rules.susar import CAUSALITY
from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.patterns import RELATED_LEVELS
from ai_assistant.plans.parser.terms import TermResolver
from metricis.cohorts.vocabulary import list_known_values
from metricis.text.names import split_words

SERIOUS_MEANINGS = ("Flagged as serious, or meets a seriousness criterion", "Flagged as serious by the site")
OUTCOME_PATTERNS = {
    "unresolved": r"\b(not|un)\W*(recovered|resolved)|ongoing|continuing",
    "resolving": "recovering|resolving",
    "resolved": "recovered|resolved",
}
"""Tried in order, as "not recovered" also holds "recovered"."""


def _classify_value(column: str, value: str) -> str:
    if column == "causality":
        return CAUSALITY.get(" ".join(split_words(value)), "")
    if column == "outcome":
        return next(
            (name for name, pattern in OUTCOME_PATTERNS.items() if re.search(pattern, value, re.I)), ""
        )
    return value.upper()


def _find_values(terms: TermResolver, kind: str, column: str, levels: list[str]) -> list[str]:
    known = list_known_values(terms.study, kind, column)
    if not (values := [value for value in known if _classify_value(column, value) in levels]):
        recorded = f" The recorded values are: {', '.join(known[:20])}." * bool(known)
        raise AmbiguousInputError(f"No record has the {column} “{' or '.join(levels).lower()}”.{recorded}")
    return values


def resolve_qualifiers(terms: TermResolver, rule: dict[str, Any]) -> dict[str, Any]:
    """Return `rule` with the study's own values in place of the lexicon's levels."""
    rule, select_option = dict(rule), terms.selector.select_option
    if "flagged" in rule.get("seriousness", []):
        rule.pop("serious", None)
    if rule.get("serious") and "seriousness" not in rule and select_option(SERIOUS_MEANINGS):
        rule |= {"serious": False, "seriousness": ["flagged"]}
    if rule.pop("is_unrelated", False) and select_option(
        ["Causality none", "Causality none, remote or unlikely"]
    ):
        rule["causality"] = ["none", "remote", "unlikely"]
    if rule.get("causality") == RELATED_LEVELS:
        terms.notes.append("“Related” is taken as a causality of possible, probable or definite.")
    if rule.get("outcome") == ["unresolved"]:
        rule["outcome"] = ["unresolved", "resolving"]
    for name, column in (("values", "severity"), ("causality", "causality"), ("outcome", "outcome")):
        if name in rule:
            rule[name] = _find_values(terms, rule["kind"], column, rule[name])
    return rule
