"""Real processes, killed in the middle of their work. CI runs these on SQLite and on PostgreSQL."""

import contextlib
import os
import signal
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from metricis.participants.bulk import BATCH
from tests.faults.harness import SETTINGS, FaultHarness, list_descendant_pids
from tests.live import run_server, wait_until
from tests.metricis.participants.helpers import (
    get_relative_date,
    make_battery,
    make_event_link,
    make_week_visit,
)
from tests.metricis.participants.remote import RemoteTrial
from tests.postgres import run_postgres

pytestmark = pytest.mark.live
ON_POSTGRES = bool(os.environ.get("DATABASE_URL"))


@pytest.fixture(scope="module")
def fault_server(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("faults"), **SETTINGS) as server:
        demo = server.create_api_client().get("/api/studies").json()["results"][0]["id"]
        wait_until(
            lambda: server.create_api_client().get(f"/api/studies/{demo}/ai/changesets").json()["count"]
        )
        yield server


@pytest.fixture
def harness(fault_server):
    harness = FaultHarness(fault_server)
    yield harness
    harness.assert_audit_trail_valid()


def assert_done_once(harness, run):
    assert harness.wait_until_finished(f"ai/runs/{run}")["status"] == "completed"
    assert (
        harness.get("ai/changesets")["count"]
        == harness.count_audit_entries("ai_changeset_create")
        == harness.count_audit_entries("ai_task_complete")
        == 1
    )


@pytest.mark.parametrize("victim", ["worker", "server"])
@pytest.mark.parametrize("point", ["reading", "ai_task_complete"])
def test_an_interrupted_run_is_finished_once(harness, victim, point):
    harness.set_breakpoint(point)
    run = harness.start_run()
    harness.kill(victim)
    assert_done_once(harness, run)


def test_an_interrupted_apply_leaves_nothing_and_can_be_repeated(harness):
    changeset = harness.accept_all_items(harness.start_run())
    harness.set_breakpoint("ai_changeset_apply")
    with harness.post_expecting_disconnect(f"{changeset}/apply"):
        harness.kill("server")
    assert (harness.get(changeset)["status"], harness.get("versions")["count"]) == ("ready", 0)
    assert harness.post(f"{changeset}/apply").status_code == 200
    assert (
        harness.count_audit_entries("ai_changeset_apply")
        == harness.count_audit_entries("version_create")
        == 1
    )


def test_a_cutover_whose_worker_is_killed_goes_on_and_moves_everyone_once(harness):
    trial, participant_count = RemoteTrial(harness.server, harness.study), BATCH + 20
    trial.load(
        "USUBJID,SITEID,RFSTDTC\n"
        + "\n".join(f"P-{n:03},101,{get_relative_date(-9)}" for n in range(participant_count))
    )
    trial.publish([make_week_visit(6), make_battery("B"), make_event_link("WEEK_8", "B")])
    trial.post("activations", {"site": "101", "approved_on": str(get_relative_date())})
    path = f"cutovers/{trial.post('cutovers')['id']}"
    harness.set_breakpoint(
        "cutover_complete"
    )  # the first batch is saved, and the second is written but not saved
    trial.post(f"{path}/start")
    harness.wait_for_breakpoint()
    assert harness.get(path)["done"] == harness.get("participants?version=2")["count"] == BATCH
    harness.kill("worker")
    cutover = harness.wait_until_finished(path)
    assert (cutover["status"], cutover["totals"]) == ("completed", cutover["expected"])
    assert (
        harness.count_audit_entries("participant_move") == harness.get("todos")["count"] == participant_count
    )
    assert harness.get("rollout")["results"][0]["by_version"] == {"2": participant_count}
    for listed in harness.get(f"participants?offset={BATCH - 1}&limit=2")["results"]:
        entries = harness.get(f"participants/{listed['id']}/assessments")["results"]
        assert Counter(entry["status"] for entry in entries) == {"cancelled": 3, "queued": 3}


def test_a_cluster_whose_idle_workers_were_killed_is_replaced(harness):
    for pid in list_descendant_pids(harness.server.process.pid)[
        2:
    ]:  # all but the cluster's own process and its sentinel
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    assert_done_once(harness, harness.start_run())


def test_twenty_clients_at_once_give_one_winner(harness):
    def send_concurrently(action):
        with ThreadPoolExecutor(20) as pool:
            return Counter(response.status_code for response in pool.map(lambda _: action(), range(20)))

    changeset = harness.accept_all_items(harness.start_run())
    assert send_concurrently(lambda: harness.post(f"{changeset}/apply")) == {200: 1, 409: 19}
    version = f"versions/{harness.get(changeset)['target_metadata_version_id']}"
    harness.post(f"{version}/submit")
    harness.server.create_api_client("pi")
    assert send_concurrently(lambda: harness.sign_version(version)) == {200: 1, 409: 19}
    assert (
        harness.count_audit_entries("ai_changeset_apply")
        == harness.count_audit_entries("signature_create")
        == 1
    )


@pytest.mark.skipif(not ON_POSTGRES, reason="SQLite has no server to restart")
def test_the_database_crashes_during_a_run(tmp_path):
    with (
        run_postgres() as postgres,
        run_server(tmp_path, **SETTINGS, DATABASE_URL=postgres.url) as server,
    ):
        harness = FaultHarness(server)
        wait_until(lambda: "demo" in harness.api.get("/api/studies").text)
        harness.set_breakpoint("ai_task_complete")
        run = harness.start_run()
        marker_file = harness.wait_for_breakpoint()
        postgres.stop_immediately()
        marker_file.unlink()
        response = harness.api.get(f"{harness.study}/ai/runs/{run}")
        assert (response.status_code, harness.api.get("/healthz").status_code) == (503, 503)
        assert "database is not answering" in response.json()["detail"]
        postgres.start()
        assert_done_once(harness, run)
        harness.assert_audit_trail_valid()


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("this user cannot mount a small disk")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_the_disk_fills(small_disk):
    with run_server(small_disk, **SETTINGS) as server:
        harness = FaultHarness(server)
        run = harness.start_run()
        harness.wait_until_finished(f"ai/runs/{run}")
        with contextlib.suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(40 * 2**20))
        response = harness.upload()
        assert response.status_code == 503 and "disk is full" in response.json()["detail"]
        # SQLite can still write until its log must grow.
        added = Counter(harness.post("sites", {"code": str(number)}).status_code for number in range(60))
        assert set(added) <= {201, 503}
        (small_disk / "filler").unlink()
        assert harness.get("sites")["count"] == harness.count_audit_entries("site_create") == added[201]
        assert harness.get("ai/documents")["count"] == harness.count_audit_entries("ai_document_upload") == 1
        assert harness.wait_until_finished(f"ai/runs/{harness.start_run()}")["status"] == "completed"
        harness.assert_audit_trail_valid()
