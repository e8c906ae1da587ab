import re

import pytest
from playwright.sync_api import expect

from tests.faults.harness import FaultHarness
from tests.live import WAIT_TIMEOUT_SECONDS, assert_accessible, wait_until
from tests.metricis.participants.helpers import get_relative_date


@pytest.mark.live
def test_the_safety_officer_gives_the_date_and_decides(server, sign_in):
    study = server.create_study()
    people = [f"B-{n},101,{'Active' if n < 15 else 'Placebo'},{get_relative_date(-60)}" for n in range(30)]
    events = [f"B-{n},Rash,N,N,POSSIBLE,{get_relative_date(-40)}" for n in range(11)]
    tables = {
        "dm.csv": ["USUBJID,SITEID,ARM,RFSTDTC", *people],
        "ae.csv": [
            "USUBJID,AETERM,AESER,AESHOSP,AEREL,AESTDTC",
            *events,
            f"B-1,<b>Fall</b>,N,Y,PROBABLE,{get_relative_date(-30)}",
        ],
    }
    files = [("files", (name, "\n".join(rows).encode())) for name, rows in tables.items()]
    server.create_api_client().post(
        f"/api/studies/{study}/participants/import", files=files
    ).raise_for_status()

    page = sign_in("safety")
    page.goto(f"/studies/{study}/")
    page.get_by_role("link", name="Oversight").first.click()
    page.get_by_role("link", name="Rash").wait_for(timeout=WAIT_TIMEOUT_SECONDS * 1000)
    first = page.locator("tbody tr").first
    expect(first).to_contain_text(
        re.compile("Urgent.*<b>Fall</b>.*B-1", re.S), timeout=WAIT_TIMEOUT_SECONDS * 1000
    )
    assert_accessible(page)

    first.get_by_role("link").click()
    page.get_by_label("The sponsor first knew on").fill(str(get_relative_date(-20)))
    page.get_by_role("button", name="Save and work out the deadline").click()
    page.get_by_text("Overdue").wait_for()
    assert_accessible(page)
    page.get_by_label("SUSAR: report required").check()
    page.get_by_label("Reason", exact=True).fill("Admitted, and probably related.")
    page.get_by_role("button", name="Record the decision").click()
    page.get_by_text("Decided: <b>Fall</b>.").wait_for()
    expect(page.get_by_role("link", name="<b>Fall</b>")).to_have_count(0)
    expect(page.locator("tr", has_text="Initial report")).to_contain_text("Overdue")

    page.get_by_role("link", name="DSMB report").click()
    expect(page.locator("main")).not_to_contain_text("Placebo")
    page.get_by_role("link", name="Unblinded").click()
    expect(page.locator(".forest tbody", has_text="Rash")).to_contain_text(re.compile(r"11/15\s*0/15"))
    assert_accessible(page)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def enrol_in_browser(page, study_id, identifier):
    page.goto(f"/studies/{study_id}/participants/")
    page.get_by_role("link", name="Enrol").first.click()
    page.get_by_label("Participant ID").fill(identifier)
    page.get_by_label("Enrolled on").fill(str(get_relative_date(-10)))
    page.get_by_label("Age at enrolment").fill("61")
    page.get_by_label("Sex").select_option("F")
    click_button(page, "Enrol")
    page.get_by_text(f"{identifier} is enrolled.").wait_for()


def create_site(harness):
    harness.post("sites", {"code": "101"}).raise_for_status()
    harness.post("members", {"username": "crc", "role": "crc", "sites": ["101"]}).raise_for_status()
    return harness.study.rpartition("/")[2]


def open_from_inbox(page, study_id, name):
    def has_link():
        page.goto(f"/studies/{study_id}/oversight/")
        return page.get_by_role("link", name=name).count()

    wait_until(has_link)
    assert_accessible(page)
    page.get_by_role("link", name=name).click()


def record_as_sent(page, reference):
    page.get_by_label("Sent on").fill(str(get_relative_date()))
    page.get_by_label("Recipient").fill("EudraVigilance")
    page.get_by_label("Reference").fill(reference)
    assert_accessible(page)
    click_button(page, "Record as sent")
    page.get_by_text("The report is recorded as sent.").wait_for()


@pytest.mark.live
def test_susar_from_entry_through_initial_and_follow_up_reports(server, sign_in):
    study_id = create_site(FaultHarness(server))
    coordinator, officer = sign_in("crc"), sign_in("safety")
    enrol_in_browser(coordinator, study_id, "101-001")
    coordinator.get_by_role("link", name="Adverse event").click()
    coordinator.locator("[name=term]").fill("Hepatic failure")
    coordinator.locator("[name=start]").fill(str(get_relative_date(-5)))
    coordinator.get_by_label("Admission or a longer stay").select_option("true")
    coordinator.locator("[name=aware_on]").fill(str(get_relative_date(-3)))
    coordinator.locator("main form button.primary").click()

    open_from_inbox(officer, study_id, "Hepatic failure")
    officer.get_by_label("SUSAR: report required").check()
    officer.get_by_label("Reason", exact=True).fill("Admitted, and not listed.")
    click_button(officer, "Record the decision")
    open_from_inbox(officer, study_id, "Initial report")
    record_as_sent(officer, "EV-0001")

    coordinator.get_by_role("link", name="Hepatic failure").click()
    coordinator.locator("[name=end]").fill(str(get_relative_date(-1)))
    coordinator.locator("main form button.primary").first.click()
    open_from_inbox(officer, study_id, "Follow-up report")
    expect(officer.locator("main")).to_contain_text(f"End: Not recorded → {get_relative_date(-1)}")
    officer.get_by_label("The sponsor received the news on").fill(str(get_relative_date(-1)))
    click_button(officer, "Save the date")
    officer.get_by_text("the deadline is set").wait_for()
    record_as_sent(officer, "EV-0002")

    officer.get_by_role("link", name="Case summary").click()
    expect(officer.locator("main")).to_contain_text(re.compile("EV-0001.*EV-0002", re.S))
    assert_accessible(officer)
    officer.get_by_role("link", name="Expedited reports").click()
    expect(officer.locator(".stats")).to_contain_text("On time: 2 of 2")
    assert_accessible(officer)


@pytest.mark.live
def test_candidate_from_enrolment_to_a_decision_in_one_page_for_each_role(server, sign_in):
    harness = FaultHarness(server)
    study_id = create_site(harness)
    harness.post(f"{harness.accept_all_items(harness.start_run())}/apply").raise_for_status()
    version = f"versions/{harness.get('versions')['results'][0]['id']}"
    harness.post(f"{version}/submit").raise_for_status()
    harness.sign_version(version).raise_for_status()
    harness.post(f"{version}/publish").raise_for_status()

    coordinator = sign_in("crc")
    enrol_in_browser(coordinator, study_id, "101-002")
    participant_url = coordinator.url
    coordinator.get_by_role("link", name="Eligibility checklist").click()
    expect(coordinator.locator(".criterion", has_text="Age is 61.")).to_contain_text("Computed")
    assert_accessible(coordinator)
    *answered, unanswered = coordinator.get_by_role("radiogroup").all()
    open_label = unanswered.get_attribute("aria-label").removeprefix("Answer to ")
    for group in answered:
        group.get_by_label("Yes" if "Inclusion" in group.get_attribute("aria-label") else "No").check()
    click_button(coordinator, "Save the checklist")
    coordinator.get_by_text("The checklist is saved.").wait_for()

    investigator = sign_in("pi")
    open_from_inbox(investigator, study_id, "Eligibility of 101-002")
    expect(investigator.locator(".decision")).to_contain_text(f"over: {open_label} (unanswered).")
    investigator.get_by_label("Eligible", exact=True).check()
    investigator.get_by_label("Reason", exact=True).fill("I confirmed the last one myself.")
    assert_accessible(investigator)
    click_button(investigator, "Record the decision")
    investigator.get_by_text("Reopen this decision").wait_for()
    coordinator.goto(participant_url)
    expect(coordinator.locator("main")).to_contain_text(f"Decided over: {open_label} (unanswered).")
