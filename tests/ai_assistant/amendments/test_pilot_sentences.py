"""Model-written, model-labelled sentences about the CDISC Pilot's design."""

from pathlib import Path

from tests.benchmarks.bench_sentences import build_pilot_design, score_file
from tests.shared import SHARED, needs_corpus


@needs_corpus
def test_no_sentence_is_misread_and_few_are_asked_about():
    design = build_pilot_design()
    for path in (SHARED / "language" / "amendments.jsonl", Path(__file__).with_name("pilot_sentences.jsonl")):
        verdicts = score_file(path, design)
        assert verdicts["wrong"] == 0
        assert verdicts["right"] >= 0.94 * verdicts.total()
