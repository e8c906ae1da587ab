"""Times the `metricis` commands, each in its own process."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from django.conf import settings

from tests.benchmarks.report import report_metric
from tests.live import COMMAND, LiveServer, create_temporary_database


def measure_command(*arguments, at_most=None, environment=None):
    environment = environment or LiveServer(settings.DATA_DIR).environment
    start, times_before, peak = time.perf_counter(), os.times(), None
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()) or peak
        time.sleep(0.02)
    assert process.returncode == 0, arguments
    times = os.times()
    cpu_seconds = times.children_user + times.children_system
    cpu_seconds -= times_before.children_user + times_before.children_system
    label = f"metricis {arguments[0]} (CPU: {cpu_seconds:.1f} s, peak {int(peak[1]) // 1024} MB)"
    report_metric(label, time.perf_counter() - start, "s", at_most=at_most)


def measure_commands(study_name):
    measure_command("token", "dm")
    measure_command("export", study_name, "odm", "-o", "-")
    measure_command("verify_audit", at_most=30)
    with tempfile.TemporaryDirectory() as directory, create_temporary_database() as database:
        measure_command("backup", backup_path := Path(directory) / "backup.zip")
        empty_installation = LiveServer(Path(directory) / "data", **database)
        measure_command("restore", backup_path, environment=empty_installation.environment)
