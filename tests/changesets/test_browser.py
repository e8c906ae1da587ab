"""The main job in Chromium, against a real server and its workers."""

import re

import pytest
from lxml import etree
from playwright.sync_api import expect

from metricis.operations.demo import SAMPLE_PROTOCOL
from tests.changesets.browser_helpers import BrowserUser, open_sample
from tests.live import PASSWORD, assert_accessible
from tests.shared import PILOT, STANDARDS, needs_corpus, needs_standards
from tests.test_walkthrough import assert_published_and_audited

pytestmark = pytest.mark.live


def upload_and_apply(dm, study, protocol):
    page = dm.page
    page.goto(f"/studies/{study}/assistant/")
    dm.choose_file(page.get_by_label("Start from a protocol"), protocol)
    dm.click_element(page.get_by_role("button", name="Upload and read"))
    page.locator("#review").wait_for()
    assert page.request.get(page.locator("#page image").get_attribute("href")).ok
    assert_accessible(page)
    while page.locator("#apply").is_disabled():
        assert dm.actions < 40, page.locator("#standing").inner_text()
        dm.send_keys(next(key for key in "1ac" if page.locator(f"[data-key='{key}']").count()))
    dm.send_keys("Shift+A")
    page.get_by_role("heading", name="Next: submit for signature").wait_for()


def sign_publish_and_export(dm, pi, study):
    dm.get_by_role("button", name="Submit for signature").click()
    dm.get_by_role("heading", name="Waiting for signature").wait_for()
    pi.goto(f"/studies/{study}/assistant/")
    pi.get_by_role("link", name="Review and sign").click()
    pi.locator("[name=username]").fill("pi")
    pi.locator("[name=password]").fill(PASSWORD)
    pi.get_by_role("button", name="Sign and approve").click()
    pi.get_by_role("heading", name="Next: publish").wait_for()
    dm.reload()
    dm.get_by_role("button", name="Publish").click()
    dm.get_by_role("heading", name=re.compile("^Published")).wait_for()
    dm.get_by_role("link", name="Export").click()
    with dm.expect_download() as download:
        dm.get_by_role("link", name=re.compile(r"Download .*ODM.* 1\.3")).click()
    return download.value.path().read_bytes()


def run_upload_to_export(server, sign_in, protocol, visits):
    study, dm = server.create_study(), BrowserUser(sign_in("dm"))
    upload_and_apply(dm, study, protocol)
    assert dm.actions <= 15
    odm = sign_publish_and_export(dm.page, sign_in("pi"), study)
    assert_published_and_audited(server, f"/api/studies/{study}", odm, visits)
    return odm


@needs_corpus
@needs_standards
def test_the_pilot_protocol_from_upload_to_export(server, sign_in):
    odm = run_upload_to_export(server, sign_in, PILOT, visits=15)
    schema = etree.XMLSchema(file=str(STANDARDS / "odm/schema/odm-1.3.2/ODM1-3-2.xsd"))
    schema.assertValid(etree.fromstring(odm))


def test_the_sample_protocol_from_upload_to_export(server, sign_in):
    run_upload_to_export(server, sign_in, SAMPLE_PROTOCOL, visits=9)


def test_review_by_keyboard_keeps_focus_and_scroll_and_undoes(server, sign_in):
    dm = BrowserUser(sign_in("dm"))
    page, item = dm.page, open_sample(server, dm.page)
    title = page.locator("#card-title")
    # A form's undecided edit checks come next after it. With those decided, the keys step from form to form.
    api = server.create_api_client()
    items_url = page.url.replace("/studies/", "/api/studies/").replace("/assistant/", "/ai/") + "items"
    for row in api.get(f"{items_url}?limit=1000").json()["results"]:
        if row["artifact_type"] == "rule":
            api.patch(f"{items_url}/{row['id']}", json={"status": "rejected"}).raise_for_status()
    page.reload()

    def get_scroll_offsets():
        return page.evaluate("[scrollY, getElement('queue').scrollTop, getElement('grid-scroll').scrollTop]")

    def list_visit_form_oids(name):
        return {ref["form_oid"] for ref in item(name)["after_state"]["forms"]}

    dm.send_keys("/", *"MMSE", "Enter")
    expect(title).to_have_text("MMSE")
    dm.send_keys("/", "Control+a", "Delete", "Escape", *"j" * 9, *"k" * 9)
    before, battery = get_scroll_offsets(), item("Cognitive battery")["artifact_oid"]
    assert min(before[1:]) > 50

    dm.send_keys("a")
    expect(title).to_have_text("Cognitive battery")
    dm.send_keys("r")
    assert (item("MMSE")["status"], item("Cognitive battery")["status"]) == ("accepted", "rejected")
    assert battery not in list_visit_form_oids("Week 4")
    dm.send_keys("u")
    expect(page.locator("#said")).to_have_text("Undone: Rejected Cognitive battery.")
    assert item("Cognitive battery")["status"] == "pending" and battery in list_visit_form_oids("Week 4")
    expect(page.locator("#card")).to_be_focused()
    assert get_scroll_offsets() == before

    # Keys typed faster than the server answers are played in order, each on its own item.
    page.keyboard.type("ara")
    expect(title).to_have_text("Concomitant medications")
    decided = [
        item(name)["status"] for name in ("Cognitive battery", "Study drug dispensing", "Adverse events")
    ]
    assert decided == ["accepted", "rejected", "accepted"]

    # With the card out of sight, its keys do nothing; the grid keeps its cell through a change.
    dm.send_keys("g", "a", *["ArrowRight"] * 3, "ArrowDown", "Space")
    assert item("Concomitant medications")["status"] == "pending"
    assert item("Demographics")["artifact_oid"] in list_visit_form_oids("Week 4")
    expect(page.locator("#grid td.added")).to_be_focused()

    dm.send_keys("g", "e")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    assert_accessible(page)
    dm.send_keys(*["Tab"] * 5, *"-3", "Control+Enter")
    expect(page.locator("#checks")).to_contain_text("Week 4 has a negative window.")
    assert_accessible(page)
    dm.send_keys("c", "Shift+A")
    expect(page.locator("#standing")).to_have_text("Before you can apply: 1 error to fix.")
    dm.send_keys("u", "u", "c")
    expect(page.locator("#card")).to_contain_text("The source does not mark Demographics at Week 4.")
    dm.send_keys("a", "Shift+A")
    page.get_by_role("heading", name="Next: submit for signature").wait_for()


def test_two_people_editing_one_item_get_a_three_way_conflict(server, sign_in):
    first, second = BrowserUser(sign_in("dm")), BrowserUser(sign_in("dm"))
    item = open_sample(server, first.page)
    second.page.goto(first.page.url)
    for person, late in ((first, "5"), (second, "7")):
        person.click_element(person.page.locator("#list a", has_text="Week 4"))
        person.send_keys("e")
        person.page.get_by_label("Days late allowed").fill(late)
    second.page.get_by_label("Period").fill("Dosing")
    first.send_keys("Control+Enter")
    second.send_keys("Control+Enter")
    expect(second.page.locator(".sides tbody tr > *")).to_have_text(["Days late allowed", "3", "7", "5"])
    assert_accessible(second.page)
    assert (item("Week 4")["status"], item("Week 4")["after_state"]["window_after"]) == ("accepted", 5)
    second.send_keys("Control+Enter")
    saved = item("Week 4")["after_state"]
    assert (saved["window_after"], saved["period"]) == (7, "Dosing")
