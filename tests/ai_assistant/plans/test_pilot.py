"""The CDISC Pilot's data on a real server with no key, through the API and in Chromium."""

import pytest

from tests.ai_assistant.plans.helpers import REQUEST
from tests.live import assert_accessible, wait_until
from tests.metricis.participants.pilot import load_pilot_uploads
from tests.shared import needs_standards

pytestmark = [pytest.mark.live, needs_standards]


@pytest.fixture(scope="module")
def pilot(server):
    study = server.create_study("CDISC Pilot")
    files = [("files", (file.name, file.read())) for file in load_pilot_uploads("dm ds ae mh cm")]
    server.create_api_client().post(
        f"/api/studies/{study}/participants/import", files=files
    ).raise_for_status()
    return study


def test_through_the_api(server, pilot):
    api, study = server.create_api_client(), f"/api/studies/{pilot}"
    plan = api.post(f"{study}/ai/plans", json={"request": REQUEST}).json()
    url = f"{study}/ai/plans/{plan['id']}"
    assert [step["tool"] for step in plan["steps"]] == [
        *["create_concept_set"] * 2,
        *["create_cohort_definition", "generate_cohort", "export_results"],
    ]
    assert (plan["status"], api.get(f"{study}/concept-sets").json()["count"]) == ("pending", 0)
    api.post(f"{url}/approve").raise_for_status()
    done = wait_until(lambda: (now := api.get(url).json())["status"] != "executing" and now)
    generated, exported = (step["result"] for step in done["steps"][3:])
    assert (done["status"], generated["count"]) == ("completed", 10)
    assert [row["matching"] for row in generated["attrition"]] == [62, 38]
    assert generated["attrition"][1]["uncoded_rows"] > 0
    assert len(api.get(exported["url"]).text.splitlines()) == 11
    api.post(f"{url}/rollback").raise_for_status()
    assert (
        api.get(f"{study}/cohorts").json()["count"] == api.get(f"{study}/concept-sets").json()["count"] == 0
    )


def test_in_chromium(server, pilot, sign_in):
    page = sign_in("dm")
    page.goto(f"/studies/{pilot}/assistant/")
    page.get_by_label("Ask the assistant").fill(REQUEST)
    page.keyboard.press("Enter")
    card = page.locator(".plan").last
    card.get_by_role("button", name="Dry run").click()
    card.get_by_text("The dry run wrote nothing.").wait_for()
    assert server.create_api_client().get(f"/api/studies/{pilot}/cohorts").json()["count"] == 0
    card.get_by_role("button", name="Approve & Execute").dblclick()
    card.get_by_text("5 of 5 steps completed").wait_for()
    assert card.get_by_text("10 participants of 306").is_visible()
    assert_accessible(page)
    with page.expect_download() as download:
        card.get_by_role("link", name="Download the CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 11

    card.get_by_role("link", name="Participants with hypertension").click()
    assert page.locator(".headcount").inner_text() == "10"
    assert_accessible(page)
    page.go_back()
    card.get_by_role("button", name="Roll back").click()
    card.get_by_text("The trail keeps what was done and undone.").wait_for()
    assert server.create_api_client().get(f"/api/studies/{pilot}/cohorts").json()["count"] == 0

    page.get_by_label("Ask the assistant").fill("How many women take donepezil?")
    page.keyboard.press("Enter")
    answer = page.locator(".answer").last
    answer.get_by_role("link", name="Sex: female").click()
    answer.get_by_label("male", exact=True).check()
    assert_accessible(page)
    answer.get_by_role("button", name="Update the answer").click()
    answer.get_by_text("5 participants of 306").wait_for()
    answer.get_by_role("button", name="Export").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_text("No step completed.").wait_for()
