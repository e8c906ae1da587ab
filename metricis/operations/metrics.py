"""Prometheus metrics, and the log line of each request."""

import logging
import secrets
import time
from collections.abc import Iterator

from django.conf import settings
from django.db.models import Count, Min, Sum
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ai_assistant.models import AgentRun
from metricis.audit.context import View, current_request
from metricis.audit.models import Chain
from metricis.jobs.models import Job
from metricis.jobs.queue import count_live_clusters

logger = logging.getLogger("metricis.requests")


class InstallationCollector(Collector):
    """Read from the database, so every web process reports the same."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = timezone.now()
        jobs = Job.objects.aggregate(count=Count("pk"), oldest=Min("created_at"))
        live_cluster_count = count_live_clusters()
        entries = Chain.objects.aggregate(total=Sum("length"))["total"] or 0
        oldest_job_seconds = (now - (jobs["oldest"] or now)).total_seconds()
        yield GaugeMetricFamily("metricis_clusters", "Worker clusters that answer", live_cluster_count)
        yield GaugeMetricFamily("metricis_jobs", "Background jobs waiting or running", jobs["count"])
        yield GaugeMetricFamily(
            "metricis_oldest_job_seconds", "Age of the oldest unfinished job", oldest_job_seconds
        )
        yield GaugeMetricFamily("metricis_audit_entries", "Entries in all audit chains", entries)
        runs = GaugeMetricFamily("metricis_runs", "Runs by task and status", labels=["task_type", "status"])
        for *labels, count in (
            AgentRun.objects.values_list("task_type", "status").annotate(Count("pk")).order_by()
        ):
            runs.add_metric(labels, count)
        yield runs


registry = CollectorRegistry()
registry.register(InstallationCollector())
ProcessCollector(registry=registry)
LATENCY = Histogram("metricis_request_seconds", "Time to answer", ["route", "status"], registry=registry)


def _get_route_label(request: HttpRequest) -> str:
    """The URL name without the app's namespace, so that moving a view keeps its label."""
    match = request.resolver_match
    if match is None:
        return "unknown"
    return match.view_name if match.namespace == "admin" else match.view_name.rpartition(":")[2]


def measure_request_middleware(get_response: View) -> View:
    """Records the route name and never the URL, which can hold a reset key or a participant's id."""

    def handle_request(request: HttpRequest) -> HttpResponse:
        start = time.perf_counter()
        response = get_response(request)
        seconds = time.perf_counter() - start
        route = _get_route_label(request)
        LATENCY.labels(route, response.status_code).observe(seconds)
        if current := current_request.get():
            response["X-Request-ID"] = current.request_id
            log_fields = {"method": request.method, "route": route, "status": response.status_code}
            logger.info(
                "request", extra=log_fields | {"seconds": round(seconds, 4), "request_id": current.request_id}
            )
        return response

    return handle_request


@require_safe
def metrics_view(request: HttpRequest) -> HttpResponse:
    authorization = request.headers.get("Authorization", "").encode()
    if not (
        settings.METRICS_TOKEN
        and secrets.compare_digest(authorization, f"Bearer {settings.METRICS_TOKEN}".encode())
    ):
        raise Http404
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
