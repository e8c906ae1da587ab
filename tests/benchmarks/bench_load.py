"""50 concurrent users on PostgreSQL, through two web processes and two clusters, for five minutes.

Each is signed in, pauses about a second between requests, and writes in a fifth of them. Afterwards every
acknowledged write must be in its record and in the audit trail exactly once. LOAD_SECONDS changes the
duration.
"""

import os
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tests.benchmarks.installation  # noqa: F401

import httpx2
from django.conf import settings

from metricis.accounts.tokens import create_token
from metricis.audit.models import AuditEntry
from metricis.studies.services import set_member
from tests.benchmarks.report import compute_percentile, report_metric
from tests.live import LiveServer, run_production_processes
from tests.study_fixture import StudyFixture, build_visit, get_or_create_user

USERS, SECONDS = 50, int(os.environ.get("LOAD_SECONDS", 300))
PAGES = [
    "ai_assistant:assistant",
    "design_editor:design",
    "design_editor:versions",
    "studies:audit",
    "participants:participants",
    "changesets:changesets",
]
ENDPOINTS = [
    "participants:api-participants",
    "design:api-versions",
    "studies:api-audit",
    "ai_assistant:api-runs",
]


class SimulatedUser:
    def __init__(self, number, study_fixture, changeset, item):
        self.name, self.study_fixture, self.random = f"person{number}", study_fixture, random.Random(number)
        get_or_create_user(self.name)
        set_member(study=study_fixture.study, actor=study_fixture.dm, username=self.name, role="data_manager")
        session = study_fixture.create_client(self.name).cookies["sessionid"].value
        token = create_token(user=get_or_create_user(self.name), actor=None)
        self.client = httpx2.Client(
            cookies={"sessionid": session}, headers={"Authorization": f"Token {token}"}, trust_env=False
        )
        self.reads = [
            *map(study_fixture.build_url, PAGES + ENDPOINTS),
            study_fixture.build_url("changesets:changeset", changeset),
        ]
        self.item, self.enrolled, self.notes, self.times, self.errors = item, [], [], [], []

    def send_request(self, method, url, body=None):
        start = time.perf_counter()
        response = self.client.request(method, self.random.choice(self.hosts) + url, json=body, timeout=60)
        self.times.append(time.perf_counter() - start)
        if not response.is_success:
            self.errors.append(f"{response.status_code} {method} {url} {response.text[:200]}")
        return response.is_success

    def send_random_request(self):
        marker, choice = f"{self.name}-{len(self.times)}", self.random.random()
        if choice < 0.1:
            body = {"participant_id": marker, "site": "101"}
            if self.send_request("POST", self.study_fixture.build_url("participants:api-participants"), body):
                self.enrolled.append(marker)
        elif choice < 0.2:
            body = {"status": ("accepted", "needs_input")[len(self.notes) % 2], "reviewer_notes": marker}
            if self.send_request(
                "PATCH",
                self.study_fixture.build_url("changesets:api-item", self.item.changeset_id, self.item),
                body,
            ):
                self.notes.append(marker)
        else:
            self.send_request("GET", self.random.choice(self.reads))

    def run_session(self, hosts):
        self.hosts, end = hosts, time.monotonic() + SECONDS
        while time.monotonic() < end:
            time.sleep(self.random.uniform(0.2, 1.8))
            self.send_random_request()

    def count_lost_writes(self):
        stored = self.study_fixture.study.participants.filter(identifier__startswith=f"{self.name}-")
        audit_entries = AuditEntry.objects.filter(
            chain=str(self.study_fixture.study.pk), actor_name=self.name
        )
        logged = Counter(audit_entries.values_list("object_type", flat=True))
        self.item.refresh_from_db()
        return (
            len({*stored.values_list("identifier", flat=True)} ^ {*self.enrolled})
            + abs(logged["participant"] - len(self.enrolled))
            + abs(logged["changesetitem"] - len(self.notes))
            + (bool(self.notes) and self.item.reviewer_notes != self.notes[-1])
        )


def main():
    study_fixture = StudyFixture()
    study_fixture.publish_version()
    changeset = study_fixture.propose_changeset(
        [build_visit(f"Day {day + 1}", day) for day in range(35, 35 + USERS)]
    )
    simulated_users = [
        SimulatedUser(number, study_fixture, changeset, item)
        for number, item in enumerate(changeset.items.all())
    ]
    server = LiveServer(settings.DATA_DIR)
    with tempfile.NamedTemporaryFile() as log, run_production_processes(server, Path(log.name)) as hosts:
        with ThreadPoolExecutor(USERS) as pool:
            list(pool.map(lambda simulated_user: simulated_user.run_session(hosts), simulated_users))
        errors = [
            error for simulated_user in simulated_users for error in simulated_user.errors
        ] + log.read().decode().splitlines()
    times = [1000 * t for simulated_user in simulated_users for t in simulated_user.times]
    report_metric(f"Requests by {len(simulated_users)} people in {SECONDS} s", len(times))
    report_metric(
        "Writes",
        sum(len(simulated_user.enrolled) + len(simulated_user.notes) for simulated_user in simulated_users),
    )
    report_metric("Median", compute_percentile(times, 50), "ms")
    report_metric("p95", compute_percentile(times, 95), "ms", at_most=200)
    report_metric("Errors", len(errors), at_most=0)
    report_metric(
        "Lost or doubled writes",
        sum(simulated_user.count_lost_writes() for simulated_user in simulated_users),
        at_most=0,
    )
    print(*errors[:10], sep="\n")
    assert server.run_command("verify_audit").returncode == 0


main()
