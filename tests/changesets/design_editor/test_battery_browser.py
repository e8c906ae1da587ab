"""In Chromium, from the sample protocol to a published version with a linked battery and a consent."""

import pytest
from playwright.sync_api import expect

from tests.ai_assistant.tasks.documents import CONSENT, render_pdf
from tests.changesets.browser_helpers import BrowserUser, open_sample
from tests.live import PASSWORD, assert_accessible

pytestmark = pytest.mark.live


def accept_and_apply(page):
    page.locator("#review").wait_for()
    page.wait_for_load_state()
    BrowserUser(page).click_element(page.get_by_role("button", name="confident"))
    page.get_by_role("button", name="Apply to draft").click()
    page.get_by_role("button", name="Apply to draft").wait_for(state="detached")


def open_navigation_link(page, name):
    with page.expect_navigation():
        page.get_by_role("navigation", name="Main").get_by_role("link", name=name, exact=True).click()


def test_from_the_sample_protocol_to_a_published_battery_and_consent(server, sign_in):
    page = sign_in("dm")
    open_sample(server, page)
    study = page.url.split("/")[4]
    accept_and_apply(page)

    open_navigation_link(page, "Batteries")
    page.get_by_role("link", name="Builder", exact=True).click()
    page.get_by_label("Delayed recall", exact=True).check()
    page.get_by_label("Minutes, at most").fill("15")
    page.get_by_role("heading", name="Allow 29 minutes").wait_for()
    assert_accessible(page)

    open_navigation_link(page, "Batteries")
    page.get_by_role("button", name="Suggest module selection").click()
    accept_and_apply(page)
    open_navigation_link(page, "Batteries")
    page.get_by_role("button", name="Link batteries to visits").click()
    page.get_by_role("heading", name="Burden per visit").wait_for()
    page.get_by_role("link", name="Review the ChangeSet").click()
    accept_and_apply(page)
    open_navigation_link(page, "Batteries")
    expect(page.get_by_role("row", name="Week 24")).to_contain_text("39 min")
    assert_accessible(page)

    api = server.create_api_client()
    upload = {"data": {"document_type": "consent"}, "files": {"file": ("consent.pdf", render_pdf(CONSENT))}}
    api.post(f"/api/studies/{study}/ai/documents", **upload).raise_for_status()
    open_navigation_link(page, "Consent design")
    page.get_by_role("button", name="Draft consent triggers").click()
    accept_and_apply(page)
    open_navigation_link(page, "Consent design")
    expect(page.get_by_text("12-lead ECG is not mentioned")).to_be_visible()
    assert_accessible(page)

    page.get_by_role("link", name="Version 1").click()
    page.get_by_role("button", name="Submit for signature").click()
    page.get_by_role("heading", name="Waiting for signature").wait_for()
    investigator = sign_in("pi")
    investigator.goto(page.url)
    investigator.get_by_label("User name").fill("pi")
    investigator.get_by_label("Password").fill(PASSWORD)
    investigator.get_by_role("button", name="Sign and approve").click()
    investigator.get_by_role("heading", name="Next: publish").wait_for()
    page.reload()
    page.get_by_role("button", name="Publish").click()
    page.get_by_role("heading", name="Published", level=2).wait_for()

    (version,) = api.get(f"/api/studies/{study}/versions").json()["results"]
    artifacts = api.get(f"/api/studies/{study}/versions/{version['id']}").json()["artifacts"]
    names = {(artifact["artifact_type"], artifact["state"]["name"]) for artifact in artifacts}
    assert version["status"] == "published"
    assert names >= {
        ("battery_version", "Cognitive battery"),
        ("event_linking", "Cognitive battery at Week 24"),
        ("consent_version", "Main consent"),
        ("consent_trigger", "Main consent at enrolment"),
    }
