"""The reader against the corpus's labels and its baseline: accuracy, time, memory and scaling.

Every figure is of the whole `metricis extract` process. Criteria counts are in `bench_facts`.
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import pypdfium2 as pdfium

from tests.benchmarks.report import report_metric
from tests.shared import CORPUS, PILOT, ROOT

TARGETS = {
    "mark_f1": {"at_least": 0.99},
    "timing": {"at_least": 0.98},
    "silent": {"at_most": 0},
    "flagged": {"at_most": 0.15},
}
TEXT_TARGETS = {figure: {} for figure in TARGETS}
SCAN_TARGETS = {"mark_f1": {"at_least": 0.9}, "timing": {}, "silent": {}, "flagged": {}}
EXTRACT = [sys.executable, "-m", "metricis", "extract", "--json"]
BASELINE = [sys.executable, str(CORPUS / "baseline.py"), "--engine", "pymupdf"]
LENGTHS = (150, 1500)


class ProcessMeasurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure_process(command, pdf, output):
    with output.open("wb") as file:
        start = time.perf_counter()
        child = subprocess.Popen([*command, str(pdf)], cwd=ROOT, stdout=file)
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        print(f"  {pdf} ended with status {child.returncode}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return ProcessMeasurement(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit
    )


def report_accuracy(predictions):
    command = [sys.executable, CORPUS / "score.py", "--json", "--predictions", predictions]
    scores = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["protocols"]
    for kind, has_text, targets in (("Text layer", True, TEXT_TARGETS), ("Scanned", False, SCAN_TARGETS)):
        selected_scores = [score for score in scores if score["text_layer"] == has_text]
        for figure, target in targets.items():
            if values := [score[figure] for score in selected_scores if score[figure] is not None]:
                report_metric(f"{kind} ({len(selected_scores)}): {figure}", mean(values), **target)
    for figure, target in TARGETS.items():
        values = [score[figure] for score in scores if score[figure] is not None]
        report_metric(f"All ({len(scores)}): {figure}", mean(values), **target)


def report_speed(runs, output_directory):
    """`runs` are by protocol. The baseline reads the same files."""
    report_metric(
        f"Mean time, {len(runs)} full text-layer protocols", mean(r.seconds for r in runs.values()), "s"
    )
    report_metric("Longest time", max(r.seconds for r in runs.values()), "s")
    if not find_spec("pymupdf"):
        print("The baseline was not run: it needs PyMuPDF (AGPL), which the project does not install.")
        return
    baseline_runs = [
        measure_process(BASELINE, CORPUS / name / "protocol.pdf", output_directory / "baseline")
        for name in runs
    ]
    report_metric("Mean time of the baseline", mean(r.seconds for r in baseline_runs), "s")
    for name, measure in (
        ("Times faster than the baseline", "seconds"),
        ("The same, by CPU time", "cpu_seconds"),
    ):
        ratio = sum(getattr(r, measure) for r in baseline_runs) / sum(
            getattr(r, measure) for r in runs.values()
        )
        report_metric(name, ratio, "x", at_least=15 if measure == "seconds" else None)


def report_scaling(output_directory):
    """Long files made of copies of one protocol, so that the schedules multiply with the pages."""
    runs = []
    for length in LENGTHS:
        with pdfium.PdfDocument(PILOT) as source, pdfium.PdfDocument.new() as long:
            while (remaining_pages := length - len(long)) > 0:
                long.import_pages(source, list(range(min(remaining_pages, len(source)))))
            long.save(output_directory / "long.pdf")
        runs.append(measure_process(EXTRACT, output_directory / "long.pdf", output_directory / "long"))
        report_metric(f"{length:,} pages", runs[-1].seconds, "s")
    growth = runs[1].seconds / runs[0].seconds
    report_metric("Growth in time", growth, "x", at_most=LENGTHS[1] / LENGTHS[0])
    report_metric(f"Peak memory, {LENGTHS[1]:,} pages", runs[1].megabytes, "MB", at_most=200)


def main():
    if not CORPUS.is_dir():
        sys.exit("The protocol corpus is absent.")
    for package in ("documents", "metricis"):  # as an installation leaves them
        compileall.compile_dir(ROOT / package, quiet=1)
    gold = {path.parent.name: json.loads(path.read_text()) for path in sorted(CORPUS.glob("*/gold.json"))}
    with tempfile.TemporaryDirectory() as name:
        output_directory = Path(name)
        runs = {
            name: measure_process(EXTRACT, CORPUS / name / "protocol.pdf", output_directory / f"{name}.json")
            for name in gold
        }
        report_accuracy(output_directory)
        text = {name: runs[name] for name in gold if gold[name]["text_layer"]}
        report_speed({name: text[name] for name in text if not gold[name]["excerpt"]}, output_directory)
        report_metric(
            "Peak memory, text-layer protocols", max(r.megabytes for r in text.values()), "MB", at_most=200
        )
        report_metric(
            "Mean time, scanned protocols", mean(runs[n].seconds for n in runs if n not in text), "s"
        )
        report_scaling(output_directory)


if __name__ == "__main__":
    main()
