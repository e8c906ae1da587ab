"""Imports a design, checks it against its protocol and exports it, in Chromium."""

import pytest

from metricis.exchange import formats
from tests.ai_assistant.llm.protocols import build_protocol_pdf
from tests.live import assert_accessible
from tests.metricis.exchange.samples import BUILD, export_design

pytestmark = pytest.mark.live


def build_file_payload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def test_import_check_and_export(server, sign_in):
    study, page = server.create_study("Built elsewhere"), sign_in("dm")
    page.goto(f"/studies/{study}/assistant/")
    page.get_by_role("link", name="Import a design").click()
    assert_accessible(page)
    page.get_by_label("Import a file").set_input_files(
        build_file_payload("build.xml", export_design(BUILD, "redcap").content)
    )
    page.get_by_role("button", name="Upload and import").click()
    page.get_by_role("heading", name="Not imported").wait_for()
    assert_accessible(page)
    page.get_by_role("link", name="Review the ChangeSet").click()
    page.locator("#accept").click()  # Week 4 is on day 30, so it needs individual review
    page.get_by_text("Accepted Week 4.").wait_for()
    page.locator("#confident").click()
    page.locator("#apply:enabled").click()
    page.locator("#apply").wait_for(state="detached")

    page.goto(f"/studies/{study}/assistant/")
    page.get_by_role("link", name="Check against the protocol").click()
    page.get_by_label("Check the build").set_input_files(
        build_file_payload("protocol.pdf", build_protocol_pdf())
    )
    page.get_by_role("button", name="Upload and check").click()
    row = page.get_by_role("region", name="Visits").get_by_role("row").filter(has_text="Week 4")
    row.wait_for()
    assert row.get_by_role("cell").all_inner_texts() == ["Week 4", "Target day", "30", "28", "2"]
    assert_accessible(page)
    row.get_by_role("link").click()
    page.locator("#card-title", has_text="Week 4").wait_for()

    (version,) = server.create_api_client().get(f"/api/studies/{study}/versions").json()["results"]
    page.goto(f"/studies/{study}/versions/{version['id']}/export")
    page.wait_for_function("() => !document.body.innerText.includes('Checking what it carries')")
    assert_accessible(page)
    page.get_by_role("button", name="Generate Annotated CRF").click()
    with page.expect_download() as document:
        page.get_by_role("link", name="Download Annotated CRF").click()
    assert document.value.path().read_bytes().startswith(b"%PDF")
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download ODM 2.0").click()
    assert download.value.suggested_filename == "Built_elsewhere-v1-DRAFT-odm2.xml"
    visits = formats.read_design(download.value.path().read_bytes()).design.visits
    assert [visit.target_day for visit in visits] == [visit.target_day for visit in BUILD.visits]
