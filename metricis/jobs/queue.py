"""A crash-safe background job queue.

A `Job` row is written in the caller's transaction, and django-q2 only triggers it. A worker claims the row
atomically and updates its heartbeat; `requeue_stale_jobs` triggers any row whose heartbeat stops. A job can
therefore start twice, and a handler must check its own record's status, under a lock, before it writes a
result.

Safety jobs have reserved django-q2 queues and workers, so they never wait behind document processing.
"""

import contextlib
import logging
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.db.models import F
from django.utils import timezone
from django.utils.module_loading import import_string
from django_q.tasks import async_task

from metricis.jobs.models import Job, WorkerHeartbeat

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5
STALE_AFTER = timedelta(seconds=30)
MAX_ATTEMPTS = 3
CLUSTER_VARIABLE = "METRICIS_CLUSTER_ID"
# `URGENT_QUEUE` is for short jobs on which a regulatory deadline depends. Longer safety work, such as signal
# detection and imports, uses `SAFETY_QUEUE` so that it cannot delay them.
URGENT_QUEUE, SAFETY_QUEUE = "urgent", "safety"
RESERVED_QUEUES = (URGENT_QUEUE, SAFETY_QUEUE)


class RetryJob(Exception):
    """Raised by a handler that is waiting on other work, to free its worker and be called again."""


@dataclass(frozen=True)
class JobHandler:
    """A job type. `path` is this object's dotted import path.

    `work` receives the subject's id. `fail` receives the id and a message if `work` raises or is interrupted
    `MAX_ATTEMPTS` times, and stores the message where the user will see it.
    """

    path: str
    work: Callable[[str], None]
    fail: Callable[[str, str], None]
    queue: str = ""

    def enqueue(self, subject: object, *, queue: str = "") -> None:
        """`queue` overrides `self.queue`. With neither, the job uses the default queue."""
        _trigger_job(Job.objects.create(handler=self.path, subject=str(subject), queue=queue or self.queue))


def _trigger_job(job: Job) -> None:
    async_task(f"{__name__}.run_job", str(job.pk), cluster=job.queue or None)


def run_job(job_id: str) -> None:
    row = Job.objects.filter(pk=job_id)
    if not row.filter(running=False).update(running=True, attempts=F("attempts") + 1, seen_at=timezone.now()):
        return
    job = row.get()
    handler: JobHandler = import_string(job.handler)
    try:
        if job.attempts > MAX_ATTEMPTS:
            handler.fail(
                job.subject, f"The work was interrupted {MAX_ATTEMPTS} times. Please start it again."
            )
        else:
            with _run_heartbeat(job):
                handler.work(job.subject)
    except RetryJob:
        row.update(running=False, attempts=F("attempts") - 1, seen_at=timezone.now())
        _trigger_job(job)
        return
    except OperationalError, InterfaceError:
        logger.exception("The database failed during %s, which will be taken up again", job)
        return
    except Exception:
        logger.exception("Job %s failed", job)
        handler.fail(job.subject, f"An unexpected error stopped the work. The server log has it under {job}.")
    row.delete()


@contextlib.contextmanager
def _run_heartbeat(job: Job) -> Iterator[None]:
    finished = threading.Event()

    def send_heartbeats() -> None:
        while not finished.wait(HEARTBEAT_SECONDS):
            try:
                Job.objects.filter(pk=job.pk).update(seen_at=timezone.now())
                record_worker_heartbeat()
            except DatabaseError as error:
                logger.warning("Missed a heartbeat of %s: %s", job, error)
            finally:
                connection.close()

    threading.Thread(target=send_heartbeats, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def requeue_stale_jobs() -> None:
    """Triggers again every job whose worker has died or whose trigger was lost."""
    for job in Job.objects.filter(seen_at__lt=timezone.now() - STALE_AFTER).order_by("created_at"):
        if Job.objects.filter(pk=job.pk, seen_at=job.seen_at).update(running=False, seen_at=timezone.now()):
            _trigger_job(job)


def record_worker_heartbeat() -> None:
    """Record that this cluster's workers are running tasks."""
    cluster = os.environ.get(CLUSTER_VARIABLE, "unsupervised")
    WorkerHeartbeat.objects.update_or_create(cluster=cluster, defaults={"seen_at": timezone.now()})


def count_live_clusters() -> int:
    """Count the clusters with a recent heartbeat from the workers of every queue."""
    recent = WorkerHeartbeat.objects.filter(seen_at__gte=timezone.now() - STALE_AFTER)
    names = set(recent.values_list("cluster", flat=True))
    return sum(all(get_pool_name(name, queue) in names for queue in RESERVED_QUEUES) for name in names)


def get_pool_name(cluster: str, queue: str) -> str:
    return f"{cluster}:{queue}"
