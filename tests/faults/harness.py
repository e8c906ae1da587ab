"""A fault-injection harness: a study on a real server, with helpers to pause and kill its processes."""

import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx2

from metricis.operations.demo import SAMPLE_PROTOCOL
from tests.live import PASSWORD, wait_until

SETTINGS = {"DJANGO_SETTINGS_MODULE": "tests.faults.settings"}


def list_descendant_pids(pid):
    table = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
    parents = dict(map(int, line.split()) for line in table.splitlines())
    found = [pid]
    for parent in found:
        found += [child for child in parents if parents[child] == parent]
    return found[1:]


def is_running(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")


class FaultHarness:
    def __init__(self, server):
        self.server, self.api = server, server.create_api_client()
        self.study = f"/api/studies/{server.create_study()}"

    def get(self, path):
        return self.api.get(f"{self.study}/{path}").raise_for_status().json()

    def post(self, path, body=None, username="dm"):
        return self.server.create_api_client(username).post(f"{self.study}/{path}", json=body)

    def upload(self, protocol=SAMPLE_PROTOCOL):
        file = ("protocol.pdf", protocol.read_bytes())
        return self.api.post(f"{self.study}/ai/documents", files={"file": file})

    def start_run(self, protocol=SAMPLE_PROTOCOL):
        inputs = {"protocol_document_id": self.upload(protocol).raise_for_status().json()["id"]}
        return self.post("ai/runs", {"task_type": "protocol_ingestion", "input_artifacts": inputs}).json()[
            "id"
        ]

    def wait_until_finished(self, path, active_statuses=("pending", "running", "executing")):
        return wait_until(lambda: (row := self.get(path))["status"] not in active_statuses and row)

    def accept_all_items(self, run):
        """Accepts every item of the run's ChangeSet, and gives that ChangeSet's path."""
        path = f"ai/changesets/{self.wait_until_finished(f'ai/runs/{run}')['output_changeset_id']}"
        for item in self.get(f"{path}/items?limit=1000")["results"]:
            decision = {"status": "accepted", "reviewer_notes": "As proposed."}
            self.api.patch(f"{self.study}/{path}/items/{item['id']}", json=decision).raise_for_status()
        return path

    def sign_version(self, version):
        return self.post(f"{version}/approve", {"username": "pi", "password": PASSWORD}, "pi")

    def count_audit_entries(self, action):
        return self.get(f"audit?action={action}")["count"]

    def set_breakpoint(self, point):
        (self.server.data_directory / "trap").write_text(point)

    def wait_for_breakpoint(self):
        """Returns the marker file of the paused process, whose suffix is its pid.

        Deleting the file resumes the process.
        """
        return wait_until(lambda: next(self.server.data_directory.glob("caught.*"), None))

    def kill(self, victim):
        """Kills the paused "worker", or kills and restarts the "server", whose workers must exit with it."""
        marker_file = self.wait_for_breakpoint()
        if victim == "worker":
            os.kill(int(marker_file.suffix[1:]), signal.SIGKILL)
        else:
            child_pids = list_descendant_pids(self.server.process.pid)
            self.server.process.kill()
            self.server.process.wait()
            wait_until(lambda: not any(map(is_running, child_pids)))
            self.server.start()
        marker_file.unlink()

    @contextlib.contextmanager
    def post_expecting_disconnect(self, path):
        """Posts in the background, expecting the server to die before it answers."""
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(self.post, path)
            yield
            assert isinstance(future.exception(), httpx2.TransportError)

    def assert_audit_trail_valid(self):
        verified = self.server.run_command("verify_audit")
        assert verified.returncode == 0, verified.stderr
