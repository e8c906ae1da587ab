"""Criteria counts, phases and arms against the corpus's labels, and the time that the text work takes."""

import json
import sys

from documents.reading.facts import find_facts
from documents.reading.reader import read
from documents.reading.sections import find_sections
from tests.benchmarks.bench_reader import HELD_OUT
from tests.benchmarks.report import measure_seconds, report_metric
from tests.shared import CORPUS

COUNTS = ("inclusion_criteria", "exclusion_criteria")


def main():
    if not CORPUS.is_dir():
        sys.exit("The protocol corpus is absent.")
    correct = {key: [] for key in (*COUNTS, "phase", "arms")}
    longest, held_out, has_question = [], [], []
    for path in sorted(CORPUS.glob("*/gold.json")):
        if not (gold := json.loads(path.read_text()).get("facts")):
            continue
        reading = read(path.with_name("protocol.pdf"))
        facts, longest = reading.facts, max(longest, reading.pages, key=len)
        has_question += [bool(fact.doubts) for fact in (*facts.inclusion, *facts.exclusion)]
        found = (
            len(facts.inclusion),
            len(facts.exclusion),
            facts.phase and facts.phase.text,
            len(facts.arms),
        )
        for key, value in zip(correct, found, strict=True):
            if gold.get(key) is not None:
                correct[key].append(value == gold[key])
                if key in COUNTS and path.parent.name in HELD_OUT:
                    held_out.append(value == gold[key])
                if value != gold[key]:
                    print(f"  {path.parent.name}: {key} read as {value}, labelled {gold[key]}")
    lists = [exact for key in COUNTS for exact in correct[key]]
    report_metric(f"Criteria counts exact, of {len(lists)} lists", sum(lists) / len(lists), at_least=0.9)
    report_metric(
        f"The same, of the {len(held_out)} lists set aside", sum(held_out) / len(held_out), at_least=0.9
    )
    report_metric(f"Criteria with a question, of {len(has_question)}", sum(has_question) / len(has_question))
    for key in ("phase", "arms"):
        report_metric(f"Right {key}, of {len(correct[key])} protocols", sum(correct[key]) / len(correct[key]))
    for pages in (longest, longest * 10):
        elapsed = measure_seconds(lambda pages=pages: find_facts(pages, find_sections(pages)), repeat=3)
        report_metric(f"Sections and facts, {len(pages):,} pages", 1000 * elapsed, "ms")


if __name__ == "__main__":
    main()
