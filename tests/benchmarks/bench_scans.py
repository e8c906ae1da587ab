"""Accuracy and time on the corpus's schedule pages after they are turned into skewed, noisy images.

`python -m tests.benchmarks.bench_scans [ID ...]` takes every third text-layer protocol unless some are named.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from tests.benchmarks.bench_reader import EXTRACT, measure_process
from tests.benchmarks.report import report_metric
from tests.documents.reading.scan.scanner import simulate_scan
from tests.shared import CORPUS


def write_scanned_case(gold, case_directory):
    """Writes the schedule pages as a scan, with labels whose page numbers match. Returns the page count."""
    pages = sorted({page for table in gold["tables"] for page in table["pages"]})
    tables = [
        table | {"pages": [pages.index(page) + 1 for page in table["pages"]]} for table in gold["tables"]
    ]
    case_directory.mkdir()
    (case_directory / "gold.json").write_text(json.dumps(gold | {"tables": tables, "text_layer": False}))
    simulate_scan(CORPUS / gold["id"] / "protocol.pdf", case_directory / "protocol.pdf", pages)
    return len(pages)


def main():
    if not CORPUS.is_dir():
        sys.exit("The protocol corpus is absent.")
    labels = [json.loads(path.read_text()) for path in sorted(CORPUS.glob("*/gold.json"))]
    labels = [gold for gold in labels if gold["id"] in sys.argv[1:]] or [
        g for g in labels if g["text_layer"]
    ][::3]
    with tempfile.TemporaryDirectory() as name:
        directory, page_count, seconds = Path(name), 0, 0
        for gold in labels:
            case_directory = directory / gold["id"]
            page_count += write_scanned_case(gold, case_directory)
            output = directory / f"{gold['id']}.json"
            seconds += measure_process(EXTRACT, case_directory / "protocol.pdf", output).seconds
        command = [sys.executable, CORPUS / "score.py", "--json", "--corpus", name, "--predictions", name]
        scores = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["protocols"]
    report_metric(
        f"Marks (F1), {len(scores)} skewed scans", mean(s["mark_f1"] for s in scores), at_least=0.95
    )
    report_metric("Marks (F1), worst", min(score["mark_f1"] for score in scores))
    report_metric(f"Time per page, {page_count} pages", seconds / page_count, "s")


if __name__ == "__main__":
    main()
