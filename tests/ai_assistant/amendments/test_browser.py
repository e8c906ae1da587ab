import pytest

from tests.ai_assistant.amendments.helpers import DESIGN, PARTICIPANTS, VISITS
from tests.live import PASSWORD, assert_accessible, wait_until
from tests.metricis.exchange.samples import export_design

pytestmark = pytest.mark.live


def create_published_study(server, design, files):
    api, study = server.create_api_client(), server.create_study("Amended study")

    def post_json(path, client=api, **body):
        return client.post(f"/api/studies/{study}/{path}", **body).raise_for_status().json()

    def get_json(path):
        return api.get(f"/api/studies/{study}/{path}").json()

    upload = {
        "files": {"file": ("design.xml", export_design(design, "odm").content)},
        "data": {"document_type": "crf_spec"},
    }
    inputs = {"document_id": post_json("ai/documents", **upload)["id"]}
    run = post_json("ai/runs", json={"task_type": "design_import", "input_artifacts": inputs})["id"]
    changeset = f"ai/changesets/{wait_until(lambda: get_json(f'ai/runs/{run}')['output_changeset_id'])}"
    post_json(f"{changeset}/accept-confident", json={})
    for item in get_json(f"{changeset}/items?limit=1000")["results"]:
        if item["status"] != "accepted":
            decision = {"status": "accepted", "reviewer_notes": "As proposed."}
            api.patch(f"/api/studies/{study}/{changeset}/items/{item['id']}", json=decision)
    version = f"versions/{post_json(f'{changeset}/apply', json={})['target_metadata_version_id']}"
    post_json(f"{version}/submit")
    post_json(
        f"{version}/approve", server.create_api_client("pi"), json={"username": "pi", "password": PASSWORD}
    )
    post_json(f"{version}/publish")
    post_json("participants/import", files=[("files", file) for file in files.items()])
    return study


def test_from_a_sentence_to_the_report_and_back(server, sign_in):
    study = create_published_study(server, DESIGN, {"dm.csv": PARTICIPANTS, "sv.csv": VISITS})
    page = sign_in("dm")
    page.goto(f"/studies/{study}/")
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Amendments").click()
    page.get_by_label("What changes?").fill("Add a visit at Week 10 with ECG; double the dose")
    page.get_by_text("Not understood: “double the dose”").wait_for()
    page.get_by_role("button", name="Show the impact").click()

    page.get_by_role("img", name="Visit added by site: 101, 1 of 1; 102, 0 of 1").wait_for()
    page.get_by_text("1 clause was not understood").wait_for()
    assert_accessible(page)
    page.locator("#kind-not_applicable").click()
    page.get_by_role("heading", name="New visit not applicable, by site").wait_for()
    assert page.locator("#participants tbody a").all_inner_texts() == ["P-2"]
    page.get_by_label("Impact", exact=True).select_option("left")
    page.get_by_role("link", name="P-3").wait_for()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert download.value.path().read_text().count("P-") == 1

    page.get_by_role("link", name="Review the ChangeSet").click()
    page.get_by_role("link", name="Impact report").click()
    page.get_by_role("heading", name="Cutover plan").wait_for()


def test_a_partly_read_sentence_is_completed_in_its_form(server, sign_in):
    study = create_published_study(server, DESIGN, {"dm.csv": PARTICIPANTS, "sv.csv": VISITS})
    page = sign_in("dm")
    page.goto(f"/studies/{study}/amendments/")
    text = (
        "Section 3: The ECG at Week 8 was dropped. The fax number was updated. The Week 4 window was widened."
    )
    page.get_by_label("What changes?").fill(text)
    page.get_by_text("Partly read:").wait_for()
    assert_accessible(page)
    page.locator("#reading-2-0-window").fill("±6 days")
    page.locator("#reading-2-confirm").click()
    page.get_by_text("changes from ±3 days to ±6 days").wait_for()
    page.locator("#reading-2-1-operation").select_option("add_form")
    page.locator("#reading-2-1-forms").fill("MMSE")
    page.locator("#reading-2-1-visits").fill("Week 4")
    page.get_by_role("button", name="Show the impact").click()
    page.get_by_role("heading", name="How the description was read").wait_for()
    assert page.get_by_role("cell", name="MMSE is added").count() == 1
