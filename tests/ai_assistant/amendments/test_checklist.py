import pytest

from tests.ai_assistant.amendments.helpers import run_amendment_analysis


@pytest.fixture
def steps(trial):
    """The checklist of a published amendment, by owner."""
    changeset = run_amendment_analysis(trial, "Add a visit at Week 10 with ECG").output_changeset
    draft = trial.apply_changeset(changeset)
    assert list_steps(trial) == []
    trial.publish_version(draft)
    return {step["owner"]: step for step in list_steps(trial)}


def list_steps(trial):
    return (
        trial.create_api_client("monitor").get(trial.build_url("amendments:api-checklist")).json()["results"]
    )


def post_step(trial, username, step, **values):
    body = {"version_id": step["version_id"], "number": step["number"], **values}
    return trial.create_api_client(username).post(trial.build_url("amendments:api-checklist"), body)


def test_an_owner_completes_a_step_and_it_is_audited(trial, steps):
    step, url, client = (
        steps["monitor"],
        trial.build_url("amendments:checklist"),
        trial.create_client("monitor"),
    )
    assert client.get(url).text.count("Record…") == 1
    client.post(
        url,
        {
            "version_id": step["version_id"],
            "number": step["number"],
            "status": "done",
            "done_on": "2026-03-01",
        },
    )
    recorded = list_steps(trial)[step["number"] - 1]
    assert (recorded["status"], recorded["done_on"], bool(recorded["person"])) == ("done", "2026-03-01", True)
    assert post_step(trial, "monitor", step, status="open").status_code == 400
    assert post_step(trial, "monitor", step, status="open", note="Wrong step").json()["done_on"] is None
    assert len(trial.list_audit_entries("checklist_step_update")) == 2


def test_invalid_updates_are_refused_and_a_later_version_keeps_the_checklist(trial, steps):
    assert post_step(trial, "crc", steps["pi"], status="done").status_code == 403
    assert post_step(trial, "pi", steps["pi"], status="not_applicable").status_code == 400
    assert post_step(trial, "pi", steps["pi"], status="done", done_on="2199-01-01").status_code == 400
    assert post_step(trial, "pi", steps["pi"] | {"number": 99}, status="done").status_code == 400
    assert post_step(trial, "dm", steps["pi"], status="done").status_code == 200
    trial.publish_version(
        trial.apply_changeset(run_amendment_analysis(trial, "Drop Visit 6").output_changeset)
    )
    assert [step["version_number"] for step in list_steps(trial) if step["status"] == "done"] == [2]
