"""Keeps a django-q2 cluster running, and requeues interrupted jobs."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
import uuid

from django.db import DatabaseError, close_old_connections
from django.utils import timezone
from django_q.tasks import async_task

from metricis.jobs import queue
from metricis.jobs.cluster import GRACE_SECONDS
from metricis.jobs.models import WorkerHeartbeat

logger = logging.getLogger(__name__)

CHECK_SECONDS = 2
START_TIMEOUT_SECONDS = 120


def stop_on_signal() -> threading.Event:
    """Return an event that is set on SIGINT, SIGTERM or SIGHUP."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    return stop


def supervise_cluster(stop: threading.Event) -> None:
    """Runs a cluster until `stop` is set, replacing it whenever it dies or stops taking work."""
    while not stop.is_set():
        name = uuid.uuid4().hex
        process = subprocess.Popen(
            [sys.executable, "-m", "metricis.jobs.cluster"],
            stdin=subprocess.PIPE,
            env=os.environ | {queue.CLUSTER_VARIABLE: name},
            start_new_session=True,
        )
        try:
            _poll_cluster(process, name, stop)
        finally:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=GRACE_SECONDS + 1)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(DatabaseError):
                WorkerHeartbeat.objects.filter(cluster__startswith=name).delete()


def _poll_cluster(process: subprocess.Popen[bytes], name: str, stop: threading.Event) -> None:
    # Killing an idle django-q2 worker can deadlock the cluster while its process stays alive, so the liveness
    # check is that a worker of each pool runs a task.
    queue_by_pool = {name: None} | {queue.get_pool_name(name, each): each for each in queue.RESERVED_QUEUES}
    deadlines = dict.fromkeys(queue_by_pool, time.monotonic() + START_TIMEOUT_SECONDS)
    while process.poll() is None and time.monotonic() < min(deadlines.values()):
        try:
            close_old_connections()
            recent = WorkerHeartbeat.objects.filter(seen_at__gte=timezone.now() - queue.STALE_AFTER / 3)
            for pool, queue_name in queue_by_pool.items():
                if recent.filter(cluster=pool).exists():
                    deadlines[pool] = time.monotonic() + queue.STALE_AFTER.total_seconds()
                else:
                    async_task("metricis.jobs.queue.record_worker_heartbeat", cluster=queue_name)
            queue.requeue_stale_jobs()
        except DatabaseError as error:
            logger.warning("The database does not answer: %s", error)
        if stop.wait(CHECK_SECONDS):
            return
    logger.error("The workers stopped answering and are being replaced")
