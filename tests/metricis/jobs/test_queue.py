import pytest
from django.db import transaction
from django.utils import timezone
from django_q.models import OrmQ

from metricis.jobs import queue
from metricis.jobs.models import Job
from tests.study_fixture import run_jobs

pytestmark = pytest.mark.django_db
calls = []


def handle_job(subject):
    calls.append(subject)
    if subject == "broken":
        raise ValueError
    if subject == "waiting" and len(calls) < 6:
        raise queue.RetryJob


handler = queue.JobHandler(f"{__name__}.handler", handle_job, lambda subject, message: calls.append(message))


@pytest.fixture(autouse=True)
def reset_calls():
    calls.clear()


def simulate_interruption(attempts):
    OrmQ.objects.all().delete()
    Job.objects.update(running=True, attempts=attempts, seen_at=timezone.now() - queue.STALE_AFTER)


def test_a_job_goes_with_its_transaction():
    with transaction.atomic():
        handler.enqueue("undone")
        transaction.set_rollback(True)
    assert not Job.objects.exists() and not OrmQ.objects.exists()


def test_a_job_that_is_triggered_twice_runs_once():
    handler.enqueue("once")
    queue.run_job(Job.objects.get().pk)
    run_jobs()
    assert calls == ["once"]


def test_a_live_job_is_left_alone_and_an_interrupted_one_taken_up():
    handler.enqueue("again")
    Job.objects.update(running=True)
    queue.requeue_stale_jobs()
    run_jobs()
    assert calls == []
    simulate_interruption(attempts=1)
    queue.requeue_stale_jobs()
    run_jobs()
    assert calls == ["again"]


def test_a_job_that_keeps_being_interrupted_fails():
    handler.enqueue("fatal")
    simulate_interruption(attempts=queue.MAX_ATTEMPTS)
    queue.requeue_stale_jobs()
    run_jobs()
    assert len(calls) == 1 and "interrupted" in calls[0] and not Job.objects.exists()


def test_an_error_is_reported_once():
    handler.enqueue("broken")
    run_jobs()
    assert calls[0] == "broken" and "unexpected error" in calls[1] and not Job.objects.exists()


def test_waiting_uses_no_attempts():
    handler.enqueue("waiting")
    run_jobs()
    assert calls == ["waiting"] * 6


def test_urgent_job_uses_its_own_queue_even_when_requeued():
    handler.enqueue("document")
    handler.enqueue("fatal event", queue=queue.URGENT_QUEUE)
    assert list(OrmQ.objects.order_by("pk").values_list("key", flat=True)) == ["metricis", "urgent"]
    simulate_interruption(attempts=1)
    queue.requeue_stale_jobs()
    assert list(OrmQ.objects.order_by("pk").values_list("key", flat=True)) == ["metricis", "urgent"]


def test_health_needs_a_worker_in_each_pool(client, monkeypatch):
    for pool in ("cluster", *(queue.get_pool_name("cluster", name) for name in queue.RESERVED_QUEUES)):
        assert client.get("/healthz").status_code == 503
        monkeypatch.setenv(queue.CLUSTER_VARIABLE, pool)
        queue.record_worker_heartbeat()
    assert client.get("/healthz").status_code == 200
