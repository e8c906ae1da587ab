"""In Chromium, a stub is completed by pasting from a spreadsheet, and saved to the form library."""

import pytest
from playwright.sync_api import expect

from tests.live import assert_accessible

pytestmark = pytest.mark.live

PASTE = """(cell, text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  cell.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
}"""
SPREADSHEET = (
    "Question\tType\tChoices\tMax\tOwner\r\n"
    'Quality of sleep\t\t"1, Poor\n2, Good"\t\tAB\r\n'
    "Hours slept\tnumber\t\t24\t\r\n"
)


def test_a_stub_is_completed_from_a_spreadsheet(server, sign_in, tmp_path):
    study = server.create_study()
    item = {"artifact_type": "form_def", "after_state": {"name": "Sleep diary", "stub": True}}
    server.create_api_client().post(
        f"/api/studies/{study}/ai/changesets", json={"items": [item], "apply": True}
    ).raise_for_status()
    page = sign_in("dm")
    page.goto(f"/studies/{study}/forms/")
    page.get_by_role("link", name="Sleep diary").first.click()
    page.get_by_role("link", name="Edit the fields").click()
    page.wait_for_load_state()

    page.get_by_label("Variable").first.evaluate(PASTE, SPREADSHEET)
    expect(page.locator("#toasts")).to_contain_text("no column for: Owner")
    questions = page.get_by_label("Question")
    questions.last.press("Alt+ArrowUp")
    questions.last.press("Enter")
    page.keyboard.type("Comments")
    assert_accessible(page)
    page.screenshot(path=tmp_path / "grid.png")
    page.get_by_role("button", name="Save and apply").click()

    expect(page.locator(".entries strong")).to_have_text(["Hours slept", "Quality of sleep", "Comments"])
    expect(page.locator(".entries")).to_contain_text("Good")
    page.screenshot(path=tmp_path / "form.png")
    page.goto("/library/")
    assert_accessible(page)
    page.get_by_role("link", name="Sleep diary").click()
    expect(page.get_by_role("cell", name="HOURS_SLEPT")).to_be_visible()
    assert_accessible(page)
    page.screenshot(path=tmp_path / "library.png")
