"""The battery swap with re-consent, across two sites, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.live import WAIT_TIMEOUT_SECONDS, assert_accessible
from tests.metricis.participants.helpers import get_relative_date, make_battery_swap
from tests.metricis.participants.remote import RemoteTrial

pytestmark = pytest.mark.live


def click_by_role(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def read_queue_rows(page):
    """Each assessment's visit, battery and status."""
    card = page.get_by_role("region", name="Assessments")
    card.wait_for()
    rows = [row.locator("th, td").all_inner_texts() for row in card.locator("tbody tr").all()]
    return [(visit, battery.split(" v")[0], status) for visit, battery, _, status, _ in rows]


def submit_consent(page, answer):
    page.get_by_label(answer).check()
    click_by_role(page, "Record consent")
    page.get_by_text("The consent is recorded.").wait_for()


def run_cutover(dm, site):
    click_by_role(dm, "Rollout", "link")
    click_by_role(dm, f"Activate site {site}", "link")
    dm.get_by_label("Approved on").fill(str(get_relative_date()))
    click_by_role(dm, "Activate site")
    click_by_role(dm, "Dry run the cutover")
    dm.get_by_text("Nothing has changed yet.").wait_for()
    dm.once("dialog", lambda dialog: dialog.accept())
    click_by_role(dm, "Run the cutover")
    dm.get_by_text("The cutover did exactly what the dry run showed.").wait_for(
        timeout=WAIT_TIMEOUT_SECONDS * 1000
    )


def test_a_battery_swap_with_reconsent_across_two_sites(server, sign_in):
    study = server.create_study("Battery swap")
    trial = RemoteTrial(server, f"/api/studies/{study}")
    trial.load(f"USUBJID,SITEID,RFSTDTC,RFICDTC\nLEEDS-1,102,{get_relative_date(-9)},{get_relative_date(-9)}")
    crc, dm = sign_in("crc"), sign_in("dm")

    crc.goto(f"/studies/{study}/participants/")
    click_by_role(crc, "Enrol a participant", "link")
    crc.get_by_label("Participant ID").fill("TORONTO-1")
    click_by_role(crc, "Enrol")
    click_by_role(crc, "Record consent", "link")
    submit_consent(crc, "Agreed")
    click_by_role(crc, "Record Baseline", "link")
    click_by_role(crc, "Record visit")
    click_by_role(crc, "Start Baseline")
    click_by_role(crc, "Complete Baseline")
    crc.get_by_text("Battery A is completed.").wait_for()
    toronto, done = crc.url, ("Baseline", "Battery A", "Completed")

    trial.publish(make_battery_swap())
    dm.goto(f"/studies/{study}/participants/")
    leeds = dm.get_by_role("link", name="LEEDS-1").get_attribute("href")
    run_cutover(dm, "101")
    assert_accessible(dm)

    click_by_role(crc, "Start Week 8")  # the page has been open since before the amendment
    crc.get_by_text("This assessment is held until TORONTO-1 re-consents.").wait_for()
    assert read_queue_rows(crc) == [done, *((f"Week {n}", "Battery A", "Held") for n in (4, 8, 12))]
    assert_accessible(crc)
    click_by_role(crc, "To-do", "link")
    click_by_role(crc, "Record consent for TORONTO-1", "link")
    expect(crc.get_by_role("heading", name="Main consent v2")).to_be_visible()
    submit_consent(crc, "Declined")
    swapped = [("Week 4", "Battery A", "Queued"), *((f"Week {n}", "Battery B", "Queued") for n in (8, 12))]
    assert (crc.url, read_queue_rows(crc)) == (toronto, [done, *swapped])

    dm.goto(leeds)
    assert {row[1:] for row in read_queue_rows(dm)} == {("Battery A", "Queued")}
    run_cutover(dm, "102")
    dm.goto(leeds)
    click_by_role(dm, "Record consent", "link")
    submit_consent(dm, "Agreed")
    assert read_queue_rows(dm) == swapped
    click_by_role(dm, "Rollout", "link")
    expect(dm.get_by_role("link", name="1 on version 2")).to_have_count(2)
    assert_accessible(dm)
