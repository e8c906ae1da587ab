"""A real `metricis serve --demo` with its workers, and Chromium, for tests marked `live`."""

import contextlib
import functools
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from urllib.parse import urlsplit

import httpx2
import pytest

from tests.shared import ROOT

PASSWORD = "a demo password for tests"
WAIT_TIMEOUT_SECONDS = 120
# An installed `metricis` can be tested instead of this checkout's. It then runs from outside the checkout.
INSTALLED_COMMAND = os.environ.get("METRICIS_TEST_COMMAND")
COMMAND, WORKING_DIR = (
    ([INSTALLED_COMMAND], "/") if INSTALLED_COMMAND else ([sys.executable, "-m", "metricis"], ROOT)
)


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=WAIT_TIMEOUT_SECONDS):
    """Polls until `condition()` returns a truthy value, and returns it. Fails after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return result


def is_healthy(url, process):
    assert process.poll() is None, "the server stopped"
    with contextlib.suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/healthz", trust_env=False).status_code == 200


@contextlib.contextmanager
def create_temporary_database():
    """The environment for an empty database: a new one on DATABASE_URL's server, or else SQLite."""
    if not (url := os.environ.get("DATABASE_URL")):
        yield {}
        return
    import psycopg

    name = f"live_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    try:
        yield {"DATABASE_URL": urlsplit(url)._replace(path=name).geturl()}
    finally:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


class LiveServer:
    def __init__(self, data_directory, **environment):
        self.data_directory, self.port, self.tokens = data_directory, find_free_port(), {}
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = os.environ | {
            "DJANGO_SETTINGS_MODULE": "metricis.settings",
            "METRICIS_DATA_DIR": str(data_directory),
            "METRICIS_DEMO_PASSWORD": PASSWORD,
            **environment,
        }

    def run_command(self, *arguments):
        line = [*COMMAND, *map(str, arguments)]
        return subprocess.run(line, cwd=WORKING_DIR, env=self.environment, capture_output=True, text=True)

    def start(self):
        line = [*COMMAND, "serve", "--demo", "--no-running-study", "--port", str(self.port)]
        self.process = subprocess.Popen(
            line, cwd=WORKING_DIR, env=self.environment, stdout=subprocess.DEVNULL
        )
        wait_until(lambda: is_healthy(self.url, self.process))

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(30)

    def create_api_client(self, username="dm"):
        if username not in self.tokens:
            self.tokens[username] = self.run_command("token", username).stdout.strip()
        headers = {"Authorization": f"Token {self.tokens[username]}"}
        return httpx2.Client(
            base_url=self.url, headers=headers, timeout=WAIT_TIMEOUT_SECONDS, trust_env=False
        )

    def create_study(self, name="Live study"):
        """Creates a study for one test, with the demo users in their roles. Returns its id."""
        api = self.create_api_client()
        study = api.post("/api/studies", json={"name": name}).raise_for_status().json()["id"]
        for username, role in {
            "pi": "pi",
            "crc": "crc",
            "monitor": "monitor",
            "safety": "safety_officer",
        }.items():
            api.post(
                f"/api/studies/{study}/members", json={"username": username, "role": role}
            ).raise_for_status()
        return study


@contextlib.contextmanager
def run_server(data_directory, **environment):
    with create_temporary_database() as database:
        server = LiveServer(data_directory, **database | environment)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@contextlib.contextmanager
def run_production_processes(server, log):
    """Two web processes and two clusters on `server`'s migrated database. Gives the two addresses."""
    ports = [server.port, find_free_port()]
    lines = [["web", "--port", str(port)] for port in ports] + [["worker"]] * 2
    with log.open("a") as errors:
        options = {"cwd": WORKING_DIR, "env": server.environment, "stderr": errors}
        processes = [subprocess.Popen([*COMMAND, *line], **options) for line in lines]
    urls = [f"http://127.0.0.1:{port}" for port in ports]
    try:
        for url, process in zip(urls, processes, strict=False):
            wait_until(functools.partial(is_healthy, url, process))
        yield urls
    finally:
        for process in processes:
            process.terminate()
        assert [process.wait(30) for process in processes] == [0] * 4


@contextlib.contextmanager
def run_chromium():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


def collect_page_errors(page):
    """Gathers script errors, CSP violations and server errors in `page.faults`."""
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("console", lambda m: "Content Security Policy" in m.text and page.errors.append(m.text))
    page.on("response", lambda r: r.status >= 500 and page.errors.append(f"{r.status} {r.url}"))


def open_signed_in_page(browser, server, username, width=1440):
    page = browser.new_context(base_url=server.url, viewport={"width": width, "height": 900}).new_page()
    page.set_default_timeout(WAIT_TIMEOUT_SECONDS * 500)
    collect_page_errors(page)
    page.goto("/")
    page.locator("form input[type=text]").first.fill(username)
    page.locator("form input[type=password]").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("heading", name="Your studies").wait_for()
    return page


def assert_accessible(page):
    """No serious axe-core finding, and no sideways scroll at tablet width."""
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    serious = [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]
    assert not serious, f"{page.url}: {serious}"
    size = page.viewport_size
    page.set_viewport_size({"width": 820, "height": 1100})
    assert page.evaluate("document.documentElement.scrollWidth") <= 820, (
        f"{page.url} is too wide for a tablet"
    )
    page.set_viewport_size(size)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def sign_in(server):
    """`sign_in("dm")` returns a signed-in Chromium page. The test fails if any page recorded an error."""
    pages = []
    with run_chromium() as browser:

        def open_page(username, on=server):
            pages.append(open_signed_in_page(browser, on, username))
            return pages[-1]

        yield open_page
    assert not [fault for page in pages for fault in page.errors]
