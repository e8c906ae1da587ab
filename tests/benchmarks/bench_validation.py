"""Seeds mistakes into designs read from the corpus, and counts how many validation catches."""

import random
import time
from collections import Counter
from itertools import cycle, islice

from ai_assistant.tasks.ingestion.propose import propose_design
from documents.reading.reader import read
from metricis.design.checks import check_design
from metricis.design.design import Design
from tests.benchmarks.mistakes import MISTAKE_GENERATORS
from tests.benchmarks.report import report_metric
from tests.metricis.design import sample_design
from tests.shared import CORPUS

MISTAKES = 1000
SEED = 0


def iter_corpus_designs():
    """Each protocol that has a text layer and a schedule, as (design, what its artifacts cite)."""
    for path in sorted(CORPUS.glob("*/protocol.pdf")):
        if '"text_layer": true' in path.with_name("gold.json").read_text():
            yield build_design_and_sources(read(path))


def build_design_and_sources(reading):
    proposals = propose_design(reading).proposals
    design = Design(proposal.artifact for proposal in proposals)
    return complete_design(design), {proposal.artifact.key: proposal.sources for proposal in proposals}


def complete_design(design):
    """Adds what a schedule does not hold: a form with an edit check, a linked battery and consents."""
    if not design.visits:
        return design
    last = design.visits[-1]
    form = sample_design.VITALS.model_copy(
        update={"form_oid": "F.ORTHOSTATIC", "name": "Orthostatic pressure"}
    )
    design = design.with_changes(
        [
            form,
            sample_design.PRESSURE_RULE.model_copy(update={"form_oid": form.oid}),
            last.model_copy(update={"forms": [*last.forms, *sample_design.build_form_refs(form.oid)]}),
        ]
    )
    design = design.with_changes(sample_design.build_consents([form.oid for form in design.forms], last.oid))
    baseline = next((visit for visit in design.visits if visit.is_day_zero), None)
    if baseline is None:
        return design
    later = [v for v in design.visits if v.schedule == baseline.schedule and (v.target_day or 0) >= 28]
    return design.with_changes(
        [sample_design.BATTERY, *(sample_design.build_link(visit.oid) for visit in (baseline, *later[-1:]))]
    )


def sample_mistakes(studies, rng):
    """Yields equal numbers of each kind of mistake, each at a random location in a random study."""
    candidates = {}
    for name in islice(cycle(MISTAKE_GENERATORS), MISTAKES):
        for number in rng.sample(range(len(studies)), len(studies)):
            if (name, number) not in candidates:
                candidates[name, number] = list(MISTAKE_GENERATORS[name](studies[number][0]))
            if options := candidates[name, number]:
                yield name, number, rng.choice(options)
                break
        else:
            raise SystemExit(f"No design offers a place for: {name}")


def measure_detection(studies, seed=SEED):
    """Returns the clean designs' findings, and each mistake with the new findings on its artifacts."""
    clean = [set(check_design(design, sources=sources)) for design, sources in studies]
    results = []
    for name, number, mistake in sample_mistakes(studies, random.Random(seed)):
        design, sources = studies[number]
        published = design if mistake.after_publication else None
        findings = check_design(mistake.apply_to(design), published=published, sources=sources)
        # A warning that was already there does not count, even if its wording has changed.
        old = Counter((f.code, f.key) for f in clean[number])
        new = Counter((f.code, f.key) for f in findings) - old
        results.append(
            (
                name,
                number,
                mistake,
                [f for f in findings if new[f.code, f.key] and f.key in mistake.affected_keys],
            )
        )
    return clean, results


def build_large_design(studies):
    """500 artifacts: the largest design, padded with copies of its forms."""
    design, sources = max(studies, key=lambda study: len(study[0]))
    copies = (
        form.model_copy(update={"form_oid": f"F.COPY_{n}", "name": f"Copy {n}"})
        for n, form in enumerate(cycle(design.forms))
    )
    return list(islice([*design, *islice(copies, 500)], 500)), sources


def main():
    studies = [(design, sources) for design, sources in iter_corpus_designs() if design.visits]
    clean, results = measure_detection(studies)
    severities = Counter(finding.severity for findings in clean for finding in findings)
    missed = Counter(name for name, _, _, findings in results if not findings)
    blocked = sum(any(f.severity == "error" for f in findings) for *_, findings in results)
    report_metric("Clean designs", len(studies))
    report_metric("Errors on clean designs", severities["error"], at_most=0)
    report_metric(
        "Warnings per 100 clean artifacts", 100 * severities["warning"] / sum(len(d) for d, _ in studies)
    )
    report_metric("Kinds of mistake", len(MISTAKE_GENERATORS), at_least=25)
    report_metric(
        f"Caught, of {len(results)} mistakes", 100 * (1 - missed.total() / len(results)), "%", at_least=99
    )
    report_metric("Caught by an error, which blocks apply", 100 * blocked / len(results), "%")
    for name, times in missed.most_common():
        report_metric(f"  missed: {name}", times)
    artifacts, sources = build_large_design(studies)
    start = time.process_time()
    for _ in range(20):
        check_design(Design(artifacts), sources=sources)
    report_metric("Checking 500 artifacts", (time.process_time() - start) / 20 * 1000, "ms", at_most=15)


if __name__ == "__main__":
    main()
