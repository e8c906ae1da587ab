"""The forms that `metricis extract --proposals` gives, against the corpus's labels, and its time."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.bench_reader import measure_process
from tests.benchmarks.report import report_metric
from tests.shared import CORPUS, ROOT

EXTRACT = [sys.executable, "-m", "metricis", "extract", "--proposals"]
TARGETS = {
    "content": {"at_least": 0.9},
    "lab_recall": {"at_least": 0.97},
    "lab_precision": {"at_least": 0.93},
    "grading": {"at_least": 1},
    "core": {"at_least": 1},
    "stubs": {"at_most": 0.08},
    "checked": {"at_least": 0.95},
}


def main():
    if not CORPUS.exists():
        sys.exit(f"The corpus is not at {CORPUS}.")
    command = [sys.executable, CORPUS / "score_forms.py", "--json", "--run", f"{shlex.join(EXTRACT)} {{}}"]
    scores = json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)
    for figure, target in TARGETS.items():
        report_metric(f"Forms: {figure}", scores[figure], **target)
    with tempfile.TemporaryDirectory() as directory:
        runs = [
            measure_process(EXTRACT, labels.with_name("protocol.pdf"), Path(directory) / "items.json")
            for labels in sorted(CORPUS.glob("*/forms.json"))
        ]
    report_metric("Proposals for a protocol, median", median(run.seconds for run in runs), "s", at_most=1)
    report_metric("  CPU time", median(run.cpu_seconds for run in runs), "s")


if __name__ == "__main__":
    main()
