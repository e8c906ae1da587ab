import pytest

from ai_assistant.version_explanation import generate_paraphrase
from changesets.design_editor.comparison import VersionComparison
from metricis.core.errors import PermissionDeniedError
from metricis.studies.access import get_study_access
from tests.study_fixture import build_visit


@pytest.fixture
def comparison(study_fixture):
    study_fixture.publish_version()
    draft = study_fixture.apply_changeset(
        study_fixture.propose_changeset([build_visit("Week 4", 28, window_before=3, window_after=1)])
    )
    return VersionComparison.from_version_ids(
        get_study_access(study_fixture.study.pk, study_fixture.pi), draft.pk
    )


def test_with_no_key_it_says_so_and_records_nothing(study_fixture, comparison):
    prose = generate_paraphrase(comparison)
    assert (prose.paragraphs, study_fixture.list_audit_entries("ai_version_explain")) == ([], [])
    assert prose.note.startswith("Claude was not used")


def test_a_faithful_retelling_is_shown_and_audited(study_fixture, comparison, claude):
    claude.queue_response({"paragraphs": ["Week 4 may now be one day late, not three."]})
    assert generate_paraphrase(comparison).paragraphs == ["Week 4 may now be one day late, not three."]
    assert "days late allowed changes from 3 to 1" in claude.requests[0].get_data_block("differences")
    assert "may now be one day late" in study_fixture.list_audit_entries("ai_version_explain")[0].detail.body


@pytest.mark.parametrize(
    ("text", "why"), [("Week 4 may be 5 days late.", "numbers"), ("Little changes.", "left out")]
)
def test_an_unfaithful_retelling_is_not_shown(comparison, claude, text, why):
    claude.queue_response({"paragraphs": [text]})
    prose = generate_paraphrase(comparison)
    assert prose.paragraphs == []
    assert why in prose.note


def test_a_coordinator_may_not_ask(study_fixture, comparison):
    with pytest.raises(PermissionDeniedError):
        generate_paraphrase(
            VersionComparison.from_version_ids(
                get_study_access(study_fixture.study.pk, study_fixture.crc), comparison.old.pk
            )
        )


def test_the_page_offers_claude_only_with_a_key(study_fixture, comparison):
    url = study_fixture.build_url("ai_assistant:version-prose", comparison.new)
    assert (
        url
        in study_fixture.create_client("pi")
        .get(study_fixture.build_url("design_editor:version", comparison.new))
        .text
    )
    assert study_fixture.create_client("pi").get(url).status_code == 204


def test_the_page_and_the_endpoint_show_the_retelling(study_fixture, comparison, claude):
    url, paraphrase = (
        study_fixture.build_url("ai_assistant:version-prose", comparison.new),
        "Week 4 may now be <one> day late.",
    )
    assert "Retell with Claude" in study_fixture.create_client("pi").get(url).text
    claude.queue_response({"paragraphs": [paraphrase]})
    assert "&lt;one&gt;" in study_fixture.create_client("pi").post(url).text
    claude.queue_response({"paragraphs": [paraphrase]})
    assert study_fixture.create_api_client("pi").post(
        study_fixture.build_url("ai_assistant:api-version-prose", comparison.new)
    ).json()["paragraphs"] == [paraphrase]
