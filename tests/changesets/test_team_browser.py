"""Double clicks, expired sessions, phones and printing, in Chromium."""

import pytest

from tests.changesets.browser_helpers import BrowserUser, open_sample
from tests.live import PASSWORD

pytestmark = pytest.mark.live
PHONE = {"width": 390, "height": 844}


def submit_credentials(page):
    page.locator("form input[type=text]").first.fill("dm")
    page.locator("form input[type=password]").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


def test_reviewing_on_a_phone_with_a_double_click_and_an_expired_session(server, sign_in):
    page = sign_in("dm")
    get_item, user = open_sample(server, page), BrowserUser(page)
    page.set_viewport_size(PHONE)
    page.goto(f"{page.url.partition('?')[0]}?item={get_item('Week 4')['id']}")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    page.locator("#accept").scroll_into_view_if_needed()
    box = page.locator("#accept").bounding_box()
    for click_count in (1, 2):
        page.mouse.move(box["x"] + 10, box["y"] + 10)
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        user.record_action()
    assert page.locator("#list .line.accepted").count() == 1

    page.get_by_label("New comment").fill("Is the window right?")
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Comment", exact=True).click()
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Sign in again in a new tab").click()
    submit_credentials(popup.value)
    popup.value.get_by_role("heading", name="Your studies").wait_for()
    page.get_by_role("button", name="Comment", exact=True).click()
    page.locator(".thread").get_by_text("Is the window right?").wait_for()


def test_a_form_survives_an_expired_session(server, sign_in):
    page = sign_in("dm")
    page.goto(f"/studies/{server.create_study()}/team/sites/new/")
    page.get_by_label("Code").fill("204")
    page.context.clear_cookies(name="sessionid")
    page.get_by_label("Code").press("Enter")
    page.get_by_text("Your session expired").wait_for()
    submit_credentials(page)
    page.get_by_role("button", name="Send it now").dblclick()
    page.get_by_text("Site 204 is saved.").wait_for()


def test_a_wide_schedule_is_printed_whole(server, sign_in):
    study, names = (
        server.create_study(),
        [f"Visit {n} with a name too long for forty characters" for n in range(30)],
    )
    form = {"form_oid": "F.V", "name": "Vital signs", "fields": [{"name": "PULSE", "label": "Pulse"}]}
    visits = [
        {"name": name, "target_day": 7 * n, "is_day_zero": n == 0, "forms": [{"form_oid": "F.V"}]}
        for n, name in enumerate(names)
    ]
    items = [{"artifact_type": "form_def", "after_state": form}]
    items += [{"artifact_type": "study_event_def", "after_state": visit} for visit in visits]
    body = {"title": "Schedule", "items": items, "apply": True}
    server.create_api_client().post(f"/api/studies/{study}/ai/changesets", json=body).raise_for_status()
    page = sign_in("dm")
    page.goto(f"/studies/{study}/design/")
    page.set_viewport_size({"width": 1000, "height": 700})
    page.emulate_media(media="print")
    page.evaluate("window.dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".soa:visible .visits a").all_inner_texts() == names
    assert page.locator(".soa:visible tbody td").all_inner_texts() == ["●"] * 30
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000
