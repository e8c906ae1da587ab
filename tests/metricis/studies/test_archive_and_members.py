import pytest

from metricis.core.errors import ConflictError
from tests.study_fixture import build_visit


def test_an_archived_study_is_read_only_until_it_is_restored(study_fixture):
    draft, api, browser = (
        study_fixture.apply_changeset(),
        study_fixture.create_api_client(),
        study_fixture.create_client(),
    )
    browser.post(study_fixture.build_url("studies:study-archive"), {"reason": "Closed out"})
    home = browser.get("/").context
    assert (len(home["memberships"]), len(home["archived_memberships"])) == (0, 1)
    assert "archived and read-only" in browser.get(draft.get_absolute_url()).text
    assert api.get(study_fixture.build_url("studies:api-audit-export", "csv")).status_code == 200
    assert api.post(study_fixture.build_url("design:api-version-submit", draft)).status_code == 409
    with pytest.raises(ConflictError, match="archived"):
        study_fixture.propose_changeset([build_visit("Week 8", 56)])
    restored = api.post(study_fixture.build_url("studies:api-unarchive"), {"reason": "Extension"})
    assert restored.json()["archived_at"] is None
    assert api.post(study_fixture.build_url("design:api-version-submit", draft)).status_code == 200
    assert study_fixture.list_audit_entries("study_archive")[0].detail.values["reason"] == "Closed out"


def test_adding_an_existing_member_changes_neither_role_nor_sites(study_fixture):
    browser, url = study_fixture.create_client(), study_fixture.build_url("studies:team")
    values = {"username": "crc", "role": "pi"}
    page = browser.post(url, values)
    assert page.status_code == 400 and "already this study&#x27;s coordinator" in page.text
    api = study_fixture.create_api_client()
    assert api.post(study_fixture.build_url("studies:api-members"), values).status_code == 409
    browser.post(url, values | {"role": "crc"})
    assert study_fixture.list_audit_entries("member_update") == []
    browser.post(f"{url}?member=crc", values)
    assert study_fixture.study.members.get(user=study_fixture.crc).role == "pi"
