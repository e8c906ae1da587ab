import pytest

from metricis.design.models import get_working_design
from tests.changesets.factories import get_item, list_visit_form_oids, make_question, propose_changeset


def post_json(study_fixture, name, *ids, **body):
    return study_fixture.create_api_client().post(study_fixture.build_url(name, *ids), body, format="json")


def test_a_script_can_do_the_whole_review(study_fixture):
    changeset = propose_changeset(
        study_fixture, SE_WEEK_4={"questions": [make_question("window", {}, {"window_after": 7})]}
    )
    summary = (
        study_fixture.create_api_client("pi")
        .get(study_fixture.build_url("changesets:api-changeset-review", changeset))
        .json()
    )
    assert [blocker["code"] for blocker in summary["blockers"]] == ["questions", "undecided"]
    answered = post_json(
        study_fixture,
        "changesets:api-changeset-answer",
        changeset,
        key=summary["questions"][0]["key"],
        option=1,
    )
    assert answered.json()["item_ids"] == summary["questions"][0]["item_ids"]
    post_json(
        study_fixture, "changesets:api-changeset-toggle", changeset, event_oid="SE.WEEK_4", form_oid="F.LABS"
    )
    study_fixture.create_api_client().patch(
        study_fixture.build_url("changesets:api-item", changeset, get_item(changeset, "F.ECG")),
        {"status": "rejected"},
        "json",
    )
    assert list_visit_form_oids(changeset, "SE.WEEK_4") == ["F.VITALS", "F.LABS"]
    assert len(post_json(study_fixture, "changesets:api-changeset-undo", changeset).json()["item_ids"]) == 4
    assert (
        post_json(study_fixture, "changesets:api-changeset-accept-confident", changeset).json()["item_ids"]
        == summary["confident_item_ids"]
    )
    assert post_json(study_fixture, "changesets:api-changeset-apply", changeset).json()["status"] == "applied"
    inverse = post_json(study_fixture, "changesets:api-changeset-revert", changeset)
    assert (inverse.status_code, inverse.json()["reverts_id"]) == (201, str(changeset.pk))


def test_a_changeset_is_made_by_hand(study_fixture):
    study_fixture.apply_changeset(propose_changeset(study_fixture))
    removal = {"artifact_type": "form_def", "artifact_oid": "F.ECG", "action": "deprecate"}
    made = post_json(study_fixture, "changesets:api-changesets", title="Less", items=[removal]).json()
    assert (made["title"], made["agent_run_id"], made["status"]) == ("Less", None, "ready")
    added = post_json(
        study_fixture,
        "changesets:api-items",
        made["id"],
        artifact_type="arm",
        after_state={"name": "Placebo"},
    )
    assert (added.status_code, added.json()["artifact_oid"]) == (201, "ARM.PLACEBO")
    post_json(study_fixture, "changesets:api-changeset-apply", made["id"])
    assert [a.name for a in get_working_design(study_fixture.study)] == [
        "Baseline",
        "Week 4",
        "Vital signs",
        "Labs",
        "Placebo",
    ]


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        ({"artifact_oid": "SE.WEEK_4"}, 400),
        ({"artifact_oid": "SE.NONE", "action": "deprecate"}, 409),
        ({"after_state": {"name": "Again", "event_oid": "SE.WEEK_4"}}, 400),
        ({"after_state": {"name": "Early", "window_after": -1}}, 409),
    ],
)
def test_a_bad_edit_by_hand_saves_nothing(study_fixture, edit, status):
    study_fixture.apply_changeset()
    response = post_json(
        study_fixture,
        "changesets:api-changesets",
        apply=True,
        items=[{"artifact_type": "study_event_def"} | edit],
    )
    assert (response.status_code, study_fixture.study.changesets.count()) == (status, 1)


def test_an_edit_that_would_be_lost_or_misread_is_refused(study_fixture):
    changeset = propose_changeset(study_fixture)
    url = study_fixture.build_url("changesets:api-item", changeset, get_item(changeset, "SE.WEEK_4"))
    read = study_fixture.create_api_client().get(url).json()
    for body, expected_message in [
        ({"status": "accepted", "afterState": read["after_state"]}, "Did you mean after_state?"),
        ({"after_state": read["after_state"] | {"target_day": True}}, "target_day: Input should be a number"),
    ]:
        response = study_fixture.create_api_client().patch(url, body, "json")
        assert response.status_code == 400 and expected_message in response.text
    assert study_fixture.create_api_client().get(url).json() == read
    assert (
        study_fixture.create_api_client().patch(url, read | {"status": "accepted"}, "json").json()["status"]
        == "accepted"
    )
