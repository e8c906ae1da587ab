"""A real server and its workers, with the real SDK calling the loopback server."""

import pytest

from ai_assistant.tasks.ingestion.llm.schemas import FormAnswers, ProtocolReviewOutput, ScheduleAnswers
from tests.ai_assistant.llm.mock import API_KEY, MockClaude
from tests.ai_assistant.llm.protocols import WINDOW, build_protocol_pdf, mock_ingestion_answers
from tests.live import assert_accessible, run_server, wait_until

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def server_with_api_key(tmp_path_factory):
    with (
        MockClaude() as claude,
        run_server(tmp_path_factory.mktemp("keyed"), **claude.environment) as server,
    ):
        server.claude = claude
        mock_ingestion_answers(claude)
        demo = server.create_api_client().get("/api/studies").json()["results"][0]["id"]
        wait_until(
            lambda: server.create_api_client().get(f"/api/studies/{demo}/ai/changesets").json()["count"]
        )
        yield server


@pytest.fixture
def server(server_with_api_key):
    server_with_api_key.claude.client_disconnected.clear()
    server_with_api_key.claude.requests.clear()
    return server_with_api_key


def mock_stalled_streams(claude):
    for output in (ScheduleAnswers, FormAnswers, ProtocolReviewOutput):
        claude.set_default_response(output, "x" * 600, then="hang")


def upload_protocol(page, study):
    page.goto(f"/studies/{study}/assistant/")
    page.get_by_text("Text may leave this machine.").wait_for()
    file = {"name": "protocol.pdf", "mimeType": "application/pdf", "buffer": build_protocol_pdf()}
    page.get_by_label("Start from a protocol").set_input_files(file)
    page.get_by_role("button", name="Upload and read").click()


def test_a_run_is_watched_cancelled_repeated_and_charted(server, sign_in):
    study, page = server.create_study("With Claude"), sign_in("dm")
    mock_stalled_streams(server.claude)
    upload_protocol(page, study)
    page.get_by_text("Claude is answering").wait_for()
    page.get_by_role("button", name="Cancel the run").click()
    assert server.claude.client_disconnected.wait(20)
    page.get_by_role("link", name="Try again").click()
    assert page.get_by_label("Protocol").input_value()

    mock_ingestion_answers(server.claude, timings=[WINDOW])
    upload_protocol(page, study)
    page.wait_for_url(lambda url: "/runs/" in url or "/changesets/" in url)
    api, runs = server.create_api_client(), f"/api/studies/{study}/ai/runs"
    (run,) = wait_until(
        lambda: [run for run in api.get(runs).json()["results"] if run["status"] == "completed"]
    )
    page.goto(f"/studies/{study}/assistant/runs/{run['id']}/")
    page.get_by_text("Claude (claude-sonnet-5-6) was used.").wait_for()
    page.get_by_text("read_schedule.v1").click()
    assert_accessible(page)
    assert API_KEY not in page.content()
    page.goto(f"/studies/{study}/assistant/")
    assert page.locator("svg.chart .bar").count() == 1
    assert_accessible(page)


def test_runs_in_parallel_share_one_limit(server):
    api, study = server.create_api_client(), f"/api/studies/{server.create_study('With a limit')}"
    api.patch(study, json={"config": {"ai_monthly_token_limit": 40_000}}).raise_for_status()
    upload = {
        "files": {"file": ("protocol.pdf", build_protocol_pdf())},
        "data": {"document_type": "protocol"},
    }
    document = api.post(f"{study}/ai/documents", **upload).raise_for_status().json()["id"]
    mock_stalled_streams(server.claude)
    start = {"task_type": "protocol_ingestion", "input_artifacts": {"protocol_document_id": document}}
    runs = [api.post(f"{study}/ai/runs", json=start).raise_for_status().json()["id"] for _ in range(3)]

    def fetch_outcomes():
        calls = api.get(f"{study}/ai/calls").json()["results"]
        return len(calls) == 9 and sorted(call["outcome"] for call in calls)

    assert wait_until(fetch_outcomes) == ["limit"] * 7 + ["running"] * 2
    assert api.get(f"{study}/ai/usage").json()["used"] <= 40_000
    assert wait_until(lambda: len(server.claude.requests)) <= 2
    for run in runs:
        api.post(f"{study}/ai/runs/{run}/cancel")
