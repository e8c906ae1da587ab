"""Pauses the first process that reaches the breakpoint named in the data directory's `trap` file.

A breakpoint is an audit action, which every write reaches with its transaction still open, or "reading".
"""

import contextlib
import os
import time
from datetime import timedelta

from django.apps import AppConfig
from django.conf import settings


def block_at_breakpoint(point):
    breakpoint_file = settings.DATA_DIR / "trap"
    with contextlib.suppress(FileNotFoundError):
        if breakpoint_file.read_text() == point:
            marker_file = breakpoint_file.rename(breakpoint_file.with_name(f"caught.{os.getpid()}"))
            while marker_file.exists():
                time.sleep(0.05)


class BreakpointConfig(AppConfig):
    name = "tests.faults"

    def ready(self):
        from documents import processing
        from metricis.audit import trail
        from metricis.jobs import queue

        link, read = trail._build_chained_entry, processing.read_isolated
        trail._build_chained_entry = lambda chain, actor, event: (
            block_at_breakpoint(event.action) or link(chain, actor, event)
        )
        processing.read_isolated = lambda *arguments: block_at_breakpoint("reading") or read(*arguments)
        # Shorter intervals, so that recovery is faster.
        queue.HEARTBEAT_SECONDS, queue.STALE_AFTER = 0.5, timedelta(seconds=6)
