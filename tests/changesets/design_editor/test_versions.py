import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from metricis.design.artifacts import ARTIFACT_TYPES
from metricis.design.services import APPROVAL_MEANING, submit_version
from tests.metricis.design.sample_design import VALID_DESIGN, edit_artifact, get_artifact
from tests.study_fixture import PASSWORD, build_visit


@pytest.fixture
def amended(study_fixture):
    """Version 1, published, and a draft that moves Week 12 and drops a criterion."""
    first = study_fixture.publish_version(
        study_fixture.apply_changeset(study_fixture.propose_changeset(VALID_DESIGN))
    )
    moved = get_artifact("SE.W12", edit_artifact("SE.W12", name="Week 13", target_day=91))
    return first, study_fixture.apply_changeset(
        study_fixture.propose_changeset([moved], remove=[get_artifact("IE.2")])
    )


def post_signature(study_fixture, version, **changes):
    values = {"username": "pi", "password": PASSWORD, "content_hash": version.content_hash} | changes
    response = study_fixture.create_client("pi").post(
        study_fixture.build_url("design_editor:version-sign", version), values
    )
    version.refresh_from_db()
    return response


def test_submit_sign_and_publish(study_fixture):
    version, dm = study_fixture.apply_changeset(), study_fixture.create_client()
    assert "Submit for signature" in dm.get(study_fixture.build_url("design_editor:version", version)).text
    dm.post(study_fixture.build_url("design_editor:version-submit", version))
    assert (
        APPROVAL_MEANING
        in study_fixture.create_client("pi")
        .get(study_fixture.build_url("design_editor:version", version))
        .text
    )
    post_signature(study_fixture, version)
    page = dm.post(study_fixture.build_url("design_editor:version-publish", version), follow=True).text
    version.refresh_from_db()
    assert version.status == "published"
    assert APPROVAL_MEANING in page


@pytest.mark.parametrize(
    ("changes", "status"),
    [({"password": "wrong"}, 403), ({"content_hash": "0" * 64}, 409), ({"content_hash": ""}, 400)],
)
def test_a_bad_signature_is_refused(study_fixture, changes, status):
    version = submit_version(version=study_fixture.apply_changeset(), actor=study_fixture.dm)
    assert post_signature(study_fixture, version, **changes).status_code == status
    assert version.status == "in_review"


def test_sending_back_needs_a_reason_and_shows_it(study_fixture):
    version, pi = (
        submit_version(version=study_fixture.apply_changeset(), actor=study_fixture.dm),
        study_fixture.create_client("pi"),
    )
    assert (
        pi.post(study_fixture.build_url("design_editor:version-return", version), {"reason": " "}).status_code
        == 400
    )
    pi.post(study_fixture.build_url("design_editor:version-return", version), {"reason": "Week 4 <is> wrong"})
    assert (
        "Week 4 &lt;is&gt; wrong"
        in study_fixture.create_client().get(study_fixture.build_url("design_editor:version", version)).text
    )


def test_the_signing_page_shows_only_what_changed_and_who_accepted_it(study_fixture, amended):
    submit_version(version=amended[1], actor=study_fixture.dm)
    page = (
        study_fixture.create_client("pi")
        .get(study_fixture.build_url("design_editor:version", amended[1]))
        .text
    )
    for text in ("<del>84</del>", "<ins>91</ins>", "Exclusion 1", "moves 7 days later", "Accepted by dm"):
        assert text in page
    assert "Placebo" not in page


def test_any_two_versions_compare_either_way(study_fixture, amended):
    first, second = amended
    page = study_fixture.create_client().get(
        study_fixture.build_url("design_editor:version-compare"), {"old": second.pk, "new": first.pk}
    )
    assert page.context["comparison"].totals == {"create": 1, "update": 1, "deprecate": 0}
    assert "moves 7 days earlier" in page.text


def test_a_coordinator_cannot_reach_a_draft(study_fixture, amended):
    first, draft = amended
    crc = study_fixture.create_client("crc")
    assert "Week 13" not in crc.get(study_fixture.build_url("design_editor:design")).text
    for url, query in [
        (study_fixture.build_url("design_editor:version", draft), {}),
        (study_fixture.build_url("design_editor:version-specification", draft), {}),
        (study_fixture.build_url("design_editor:design"), {"version": draft.pk}),
        (study_fixture.build_url("design_editor:version-compare"), {"old": draft.pk}),
        (study_fixture.build_url("design_editor:api-version-diff", first), {"against": draft.pk}),
        (study_fixture.build_url("design_editor:design"), {"version": "not an id"}),
    ]:
        assert crc.get(url, query).status_code == 404


def test_the_specification_has_every_artifact_and_the_signature(study_fixture, amended):
    first, draft = amended
    page = (
        study_fixture.create_client("crc")
        .get(study_fixture.build_url("design_editor:version-specification", first))
        .text
    )
    assert {artifact.artifact_type for artifact in VALID_DESIGN} == set(ARTIFACT_TYPES)
    for text in (
        *(a.oid for a in VALID_DESIGN),
        "word_recall_score",
        "My samples",
        "Standing",
        first.content_hash,
    ):
        assert text in page
    assert APPROVAL_MEANING in page
    assert (
        "Not signed"
        in study_fixture.create_client()
        .get(study_fixture.build_url("design_editor:version-specification", draft))
        .text
    )


def test_diff_explanation_and_checks_over_the_api(study_fixture, amended):
    first, draft = amended
    api = study_fixture.create_api_client()
    diff = api.get(study_fixture.build_url("design_editor:api-version-diff", draft)).json()
    assert (diff["against_id"], diff["totals"]) == (str(first.pk), {"create": 0, "update": 1, "deprecate": 1})
    day = {"path": ["target_day"], "label": "Target day", "kind": "changed", "before": "84", "after": "91"}
    assert day in diff["items"][0]["changes"]
    assert (
        api.get(study_fixture.build_url("design_editor:api-version-diff", first)).json()["against_id"] is None
    )
    points = api.get(study_fixture.build_url("design_editor:api-version-explanation", draft)).json()["points"]
    assert [(p["artifact_oid"], p["level"]) for p in points] == [
        ("SE.W12", "breaking"),
        ("IE.2", "compatible"),
    ]
    results = api.get(study_fixture.build_url("design_editor:api-version-checks", draft)).json()["results"]
    assert [(result["code"], result["oid"]) for result in results] == [
        ("breaking_change", "SE.W12"),
        ("form_is_stub", "F.IC"),
    ]


def test_queries_do_not_grow_with_the_design(study_fixture):
    def count_queries(version):
        browser = study_fixture.create_client()
        with CaptureQueriesContext(connection) as captured:
            for url in (
                study_fixture.build_url("design_editor:version", version),
                study_fixture.build_url("design_editor:design"),
                study_fixture.build_url("design_editor:design-checks"),
            ):
                assert browser.get(url).status_code == 200
        return len(captured)

    few = count_queries(study_fixture.apply_changeset())
    assert (
        count_queries(
            study_fixture.apply_changeset(
                study_fixture.propose_changeset([build_visit(f"Visit {n}", 30 + n) for n in range(20)])
            )
        )
        == few
    )


def test_an_invalid_form_is_rendered_again_with_its_input(study_fixture):
    version = submit_version(version=study_fixture.apply_changeset(), actor=study_fixture.dm)
    response = post_signature(study_fixture, version, password="")
    assert response.status_code == 400
    assert 'value="pi"' in response.text
    assert "This field is required." in response.text
    reason = "x" * 2001
    response = study_fixture.create_client("pi").post(
        study_fixture.build_url("design_editor:version-return", version), {"reason": reason}
    )
    assert response.status_code == 400
    assert reason in response.text
