import pytest
from django.db import DatabaseError, transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from metricis.core.errors import ConflictError, ServiceError
from metricis.design import content, services
from metricis.design.models import MetadataVersion
from metricis.studies.models import Member
from tests.study_fixture import PASSWORD, build_visit

CREDENTIALS = {"username": "pi", "password": PASSWORD}


@pytest.fixture
def submitted(study_fixture):
    return services.submit_version(version=study_fixture.apply_changeset(), actor=study_fixture.dm)


def post_approval(study_fixture, version, **values):
    return study_fixture.create_api_client("pi").post(
        study_fixture.build_url("design:api-version-approve", version), CREDENTIALS | values
    )


def test_the_signature_shows_name_time_and_meaning_and_hashes_the_stored_text(study_fixture, submitted):
    (signature,) = post_approval(study_fixture, submitted).json()["signatures"]
    assert (signature["signer_name"], signature["meaning"]) == ("pi", services.APPROVAL_MEANING)
    assert signature["signed_at"] and signature["content_hash"] == content.hash_content(submitted.content)


@pytest.mark.parametrize("values", [{"password": "wrong"}, {"username": "dm"}])
def test_a_refused_signature_is_logged(study_fixture, submitted, values):
    assert post_approval(study_fixture, submitted, **values).status_code == 403
    assert (
        study_fixture.list_audit_entries()[-1].action,
        study_fixture.list_audit_entries()[-1].actor_name,
    ) == ("signature_refused", "pi")
    assert not study_fixture.study.signatures.exists()


def test_an_author_cannot_approve_after_changing_role(study_fixture, submitted):
    Member.objects.filter(user=study_fixture.dm).update(role="pi")
    response = study_fixture.create_api_client().post(
        study_fixture.build_url("design:api-version-approve", submitted), CREDENTIALS | {"username": "dm"}
    )
    assert (response.status_code, "authored" in response.json()["detail"]) == (403, True)


def test_the_pi_signs_only_what_was_shown(study_fixture, submitted):
    shown = submitted.content_hash
    services.return_version(version=submitted, actor=study_fixture.dm, reason="One more visit")
    services.submit_version(
        version=study_fixture.apply_changeset(study_fixture.propose_changeset([build_visit("Week 8", 56)])),
        actor=study_fixture.dm,
    )
    assert post_approval(study_fixture, submitted, content_hash=shown).status_code == 409


def test_sending_back_takes_a_reason_and_voids_the_signature(study_fixture, submitted):
    post_approval(study_fixture, submitted)
    url = study_fixture.build_url("design:api-version-return", submitted)
    assert study_fixture.create_api_client("pi").post(url, {}).status_code == 400
    version = study_fixture.create_api_client("pi").post(url, {"reason": "Week 4 is wrong"}).json()
    assert (version["status"], version["signatures"], version["return_reason"]) == (
        "draft",
        [],
        "Week 4 is wrong",
    )
    assert (
        study_fixture.create_api_client()
        .post(study_fixture.build_url("design:api-version-publish", submitted))
        .status_code
        == 409
    )


def test_content_changed_behind_the_signature_cannot_be_published(study_fixture, submitted):
    post_approval(study_fixture, submitted)
    MetadataVersion.objects.update(content=submitted.content.replace('"target_day":28', '"target_day":29'))
    with pytest.raises(ConflictError, match="no longer matches"):
        services.publish_version(version=submitted, actor=study_fixture.dm)


@pytest.mark.parametrize("change", [{"content": "{}"}, {"status": "draft"}])
def test_the_database_refuses_to_change_a_published_version(study_fixture, change):
    study_fixture.publish_version()
    with pytest.raises(DatabaseError, match="refused"), transaction.atomic():
        MetadataVersion.objects.update(**change)


def test_sites_see_published_versions_only(study_fixture):
    study_fixture.publish_version()
    draft = study_fixture.apply_changeset(study_fixture.propose_changeset([build_visit("Week 8", 56)]))
    assert [
        v["number"]
        for v in study_fixture.create_api_client("crc")
        .get(study_fixture.build_url("design:api-versions"))
        .json()["results"]
    ] == [1]
    assert (
        study_fixture.create_api_client("crc")
        .get(study_fixture.build_url("design:api-version", draft))
        .status_code
        == 404
    )


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["edit", "submit", "return", "approve", "publish", "release"]), max_size=12))
def test_any_order_of_steps_keeps_the_invariants(study_fixture, steps):
    with transaction.atomic():
        study_fixture.apply_changeset()
        for number, step in enumerate(steps, 5):
            version = study_fixture.study.versions.last()
            try:
                match step:
                    case "edit":
                        study_fixture.apply_changeset(
                            study_fixture.propose_changeset([build_visit(f"Week {number}", 7 * number)])
                        )
                    case "submit":
                        services.submit_version(version=version, actor=study_fixture.dm)
                    case "return":
                        services.return_version(version=version, actor=study_fixture.pi, reason="No")
                    case "approve":
                        services.approve_version(version=version, actor=study_fixture.pi, **CREDENTIALS)
                    case "publish":
                        services.publish_version(version=version, actor=study_fixture.dm)
                    case "release":
                        study_fixture.publish_version(version)
            except ServiceError:
                pass
            *earlier, _ = versions = list(study_fixture.study.versions.all())
            assert all(v.is_released for v in earlier)
            assert sum(v.status == "published" for v in versions) <= 1
            assert all(bool(v.signatures) == (v.status not in ("draft", "in_review")) for v in versions)
        transaction.set_rollback(True)
