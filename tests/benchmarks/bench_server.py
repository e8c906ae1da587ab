"""A real server with its workers: starting, the main job, and recovery after a kill."""

import contextlib
import os
import signal
import statistics
import tempfile
import time
from pathlib import Path

import tests.benchmarks.installation  # noqa: F401

from metricis.operations.demo import SAMPLE_PROTOCOL
from tests.benchmarks.report import measure_seconds, report_metric
from tests.faults.harness import FaultHarness, list_descendant_pids
from tests.live import run_server, wait_until
from tests.shared import PILOT


def measure_upload_to_changeset(server, protocol):
    """From the start of the upload to having the ChangeSet's items."""
    harness = FaultHarness(server)
    start = time.perf_counter()
    run = harness.wait_until_finished(f"ai/runs/{harness.start_run(protocol)}")
    assert harness.get(f"ai/changesets/{run['output_changeset_id']}/items?limit=1000")["count"]
    return time.perf_counter() - start


def measure_recovery(server):
    """Kills every process while a document is being read, with the real heartbeat and timeouts."""
    harness = FaultHarness(server)
    run = harness.start_run(PILOT if PILOT.exists() else SAMPLE_PROTOCOL)
    wait_until(lambda: harness.get("ai/documents")["results"][0]["processing_status"] != "pending")
    for pid in [server.process.pid, *list_descendant_pids(server.process.pid)]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    server.process.wait()
    start = time.perf_counter()
    server.start()
    assert harness.wait_until_finished(f"ai/runs/{run}")["status"] == "completed"
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as data_directory:
    start = time.perf_counter()
    with run_server(Path(data_directory)) as server:
        report_metric("First start of the demo, to healthy", time.perf_counter() - start, "s")
        report_metric("Stop", measure_seconds(server.stop), "s")
        report_metric("A later start, to healthy", measure_seconds(server.start), "s")
        for name, protocol in {"the sample": SAMPLE_PROTOCOL, "CDISC_Pilot": PILOT}.items():
            if protocol.exists():
                times = [measure_upload_to_changeset(server, protocol) for _ in range(5)]
                report_metric(f"Upload to ChangeSet, {name}: first", times[0], "s", at_most=3)
                report_metric(
                    f"Upload to ChangeSet, {name}: median of 5", statistics.median(times), "s", at_most=3
                )
        report_metric(
            "From a restart after a kill to the finished run", measure_recovery(server), "s", at_most=60
        )
