"""The share of the corpus's eligibility criteria that the rules compute."""

import json
import re
import sys

from ai_assistant.oversight.rules.eligibility import clauses
from ai_assistant.oversight.rules.eligibility.lookback import MinimumDurationClause, RecentEventClause
from ai_assistant.oversight.rules.eligibility.structure import parse_criterion
from documents.reading.reader import read
from tests.benchmarks.report import report_metric
from tests.shared import CORPUS

# An age, a measurement, a score or a time limit.
QUANTITY = re.compile(
    r"[<>≤≥]\s*\d|\d[\s-]*(?:years?|months?|weeks?|days?|hours?|%|mg|kg|mm|ms)|score|ECOG", re.I
)


def list_possible_results(clause, uses_dates=True):
    """The results that some data can give `clause`. Without `uses_dates`, no event date is entered."""
    match clause:
        case None | clauses.ManualReviewClause():
            return set()
        case clauses.OneSidedClause():
            return list_possible_results(clause.part, uses_dates) & {clause.trusted_result}
        case clauses.CompoundClause():
            parts = [list_possible_results(part, uses_dates) for part in clause.parts]
            return (set.union(*parts) & {not clause.every}) | (set.intersection(*parts) & {clause.every})
        case RecentEventClause() | MinimumDurationClause() if not uses_dates:
            return list_possible_results(getattr(clause, "history", None))
    return {True, False}


def count_results(criteria, uses_dates=True):
    """For each (kind, text), how many of Yes and No the data can give."""
    parsed = (parse_criterion(text, exclusion=kind == "exclusion") for kind, text in criteria)
    return [len(list_possible_results(clause, uses_dates)) * is_whole for clause, is_whole in parsed]


def report_shares(criteria):
    quantitative = [(kind, text) for kind, text in criteria if QUANTITY.search(text)]
    counts, total = count_results(quantitative), len(quantitative)
    report_metric(
        f"Computed, of all {len(criteria)} criteria", sum(map(bool, count_results(criteria))) / len(criteria)
    )
    report_metric(f"Computed, of the {total} with a quantity", sum(map(bool, counts)) / total, at_least=0.5)
    report_metric("  as both Yes and No", counts.count(2) / total)
    report_metric("  with no event date entered", sum(map(bool, count_results(quantitative, False))) / total)


def main():
    if not CORPUS.is_dir():
        sys.exit("The protocol corpus is absent.")
    criteria = []
    for path in sorted(CORPUS.glob("*/gold.json")):
        if json.loads(path.read_text()).get("facts"):
            facts = read(path.with_name("protocol.pdf")).facts
            criteria += [
                (kind, fact.text) for kind in ("inclusion", "exclusion") for fact in getattr(facts, kind)
            ]
    report_shares(criteria)


if __name__ == "__main__":
    main()
