"""The time from a fatal event's entry to its finding, while every default worker is reading a scan."""

import io
import statistics
import tempfile
import time
from pathlib import Path

import tests.benchmarks.installation  # noqa: F401

# isort: split
import pypdfium2
from django.conf import settings

from metricis.operations.demo import SAMPLE_PROTOCOL
from tests.benchmarks.report import report_metric
from tests.faults.harness import FaultHarness
from tests.live import run_server, wait_until

WORKER_COUNT, SCAN_COPIES, EVENT_COUNT = settings.Q_CLUSTER["workers"], 15, 5


def build_scan(index):
    """The sample protocol as page images, `SCAN_COPIES` times over. `index` makes the file unique."""
    images = [page.render(scale=2).to_pil() for page in pypdfium2.PdfDocument(SAMPLE_PROTOCOL)] * SCAN_COPIES
    buffer = io.BytesIO()
    images[0].save(buffer, "PDF", save_all=True, append_images=images[1:], resolution=144, title=str(index))
    return buffer.getvalue()


def count_busy_workers(harness):
    return sum(row["processing_status"] == "processing" for row in harness.get("ai/documents")["results"])


def measure_finding(harness, officer, participant_id, term):
    start = time.perf_counter()
    event = {"term": term, "death": True, "causality": "Possible"}
    harness.post(f"participants/{participant_id}/adverse-events", event).raise_for_status()
    query = {"task_type": "susar_assessment", "q": term}
    wait_until(lambda: officer.get(f"{harness.study}/ai/findings", params=query).json()["count"])
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as directory, run_server(Path(directory)) as server:
    harness, officer = FaultHarness(server), server.create_api_client("safety")
    harness.post("sites", {"code": "101"}).raise_for_status()
    participant = harness.post("participants", {"participant_id": "P-1", "site": "101"}).json()
    for index, scan in enumerate([build_scan(index) for index in range(WORKER_COUNT)]):
        files = {"file": (f"scan-{index}.pdf", scan)}
        harness.api.post(f"{harness.study}/ai/documents", files=files).raise_for_status()
    wait_until(lambda: count_busy_workers(harness) == WORKER_COUNT)
    times = [measure_finding(harness, officer, participant["id"], f"Sepsis-{n}") for n in range(EVENT_COUNT)]
    report_metric(
        "Workers still reading scans afterwards", count_busy_workers(harness), at_least=WORKER_COUNT
    )
    report_metric(
        f"Fatal event to SUSAR finding: median of {EVENT_COUNT}", statistics.median(times), "s", at_most=3
    )
    report_metric("  slowest", max(times), "s", at_most=3)
