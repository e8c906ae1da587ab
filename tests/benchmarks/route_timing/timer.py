"""Sends a request through the whole Django stack several times, and records its wall and CPU times."""

import json
import os
import time
from dataclasses import dataclass, field
from urllib.parse import urlencode

from django.core.files import File
from django.db import connection, transaction
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.urls import reverse

from tests.benchmarks.report import compute_percentile
from tests.sitemap import ROUTES, STUDY_ROUTES, build_route_url, get_allowed_username, send_and_roll_back
from tests.study_fixture import create_signed_in_client

REPEAT_COUNT = int(os.environ.get("REPEATS", 10))
REPEAT_BUDGET_MS = 100 * REPEAT_COUNT


@dataclass
class RouteRequest:
    """`ids` override the study's route ids, and `note` distinguishes requests to the same URL.

    A page's POST must redirect, unless `renders` or `htmx` is set: a form with errors may also give a 200.
    """

    name: str
    body: dict = field(default_factory=dict)
    method: str = "post"
    query: str = ""
    ids: dict = field(default_factory=dict)
    note: str = ""
    username: str = ""
    htmx: bool = False
    renders: bool = False
    deletes_files: bool = False

    @property
    def label(self):
        return " ".join(filter(None, [self.method.upper(), self.name, self.note or self.query]))

    def build_url(self, ids):
        if self.name in STUDY_ROUTES:
            return f"{build_route_url(self.name, ids | self.ids)}?{self.query}"
        return f"{reverse(self.name, kwargs=self.ids)}?{self.query}"

    def encode_body(self, is_api):
        """Returns the body and its content type."""
        if any(isinstance(value, File) for value in self.body.values()):
            return encode_multipart(BOUNDARY, self.body), MULTIPART_CONTENT
        if is_api:
            return json.dumps(self.body, default=str), "application/json"
        return urlencode(self.body, doseq=True), "application/x-www-form-urlencoded"


def build_get_request(name, query="", **options):
    return RouteRequest(name, method="get", query=query, **options)


def build_page_and_api_requests(name, body=None, **options):
    """Returns the same request to the page `app:x` and to the endpoint `app:api-x`."""
    return [RouteRequest(each, body or {}, **options) for each in (name, name.replace(":", ":api-"))]


@dataclass
class RouteTiming:
    """Times are in ms. The first sample fills the caches, so percentiles omit it if there are others."""

    request: RouteRequest
    wall_times: list = field(default_factory=list)
    cpu_times: list = field(default_factory=list)
    query_count: int = 0
    is_download: bool = False
    failure: str = ""

    @property
    def wall_p95(self):
        return _compute_warm_p95(self.wall_times)

    @property
    def cpu_p95(self):
        return _compute_warm_p95(self.cpu_times)

    def count_query(self, execute, *arguments):
        self.query_count += 1
        return execute(*arguments)


def _compute_warm_p95(times):
    return compute_percentile(times[1:], 95) if len(times) > 2 else times[-1]


def _describe_failure(request, response, is_api):
    """Returns "" if the request succeeded."""
    if response.status_code >= 500:
        return f"{response.status_code} {response.exc_info and response.exc_info[1]!r}"
    must_redirect = not (is_api or request.method == "get" or request.renders or request.htmx)
    if response.status_code >= 400 or (must_redirect and response.status_code != 302):
        return f"{response.status_code} {response.body[:300].decode() if is_api else ''}"
    return ""


def measure_request(request, ids):
    """Downloads and failures are sent once, as is a request that deletes files: no rollback restores them."""
    is_study_route = request.name in ROUTES
    default_username = get_allowed_username(request.name, request.method) if is_study_route else "dm"
    client = create_signed_in_client(request.username or default_username)
    client.raise_request_exception = False
    url, timing = request.build_url(ids), RouteTiming(request)
    is_api, options = url.startswith("/api/"), {"headers": {"HX-Request": "true"} if request.htmx else {}}
    if request.method != "get":
        options["data"], options["content_type"] = request.encode_body(is_api)
    while len(timing.cpu_times) <= REPEAT_COUNT and sum(timing.cpu_times[1:]) <= REPEAT_BUDGET_MS:
        timing.query_count = 0
        client.cookies.pop("messages", None)
        with connection.execute_wrapper(timing.count_query):
            wall_start, cpu_start = time.perf_counter(), time.process_time()
            response = send_and_roll_back(client, request.method, url, **options)
            timing.cpu_times.append(1000 * (time.process_time() - cpu_start))
            timing.wall_times.append(1000 * (time.perf_counter() - wall_start))
        timing.failure = _describe_failure(request, response, is_api)
        timing.is_download = response.get("Content-Disposition", "").startswith("attachment")
        if timing.failure or timing.is_download or request.deletes_files:
            break
    return timing


def measure_scenario(scenario, study_fixture, ids, route_names=()):
    """Yields the timing of each request of `scenario`, or only of those to `route_names`."""
    with transaction.atomic():
        for request in scenario(study_fixture, ids):
            if not route_names or request.name in route_names:
                yield measure_request(request, ids)
        transaction.set_rollback(True)
    study_fixture.study.refresh_from_db()
