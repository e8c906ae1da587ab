import csv
import io
import json

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import User
from django.urls import reverse

from metricis.audit.trail import log_event
from metricis.studies.models import Study
from tests.study_fixture import PASSWORD, StudyFixture


def test_the_creator_becomes_the_data_manager(study_fixture):
    study = study_fixture.create_api_client().post("/api/studies", {"name": "New"}).json()
    members = study_fixture.create_api_client().get(f"/api/studies/{study['id']}/members").json()
    assert [(m["username"], m["role"]) for m in members["results"]] == [("dm", "data_manager")]
    assert study["config"]["blinded"] and study["config"]["ai_assistant_enabled"]
    assert study_fixture.create_api_client("pi").post("/api/studies", {"name": "New"}).status_code == 403
    assert study_fixture.create_api_client("outsider").get("/api/studies").json()["count"] == 0


def test_nobody_changes_their_own_role(study_fixture):
    url = study_fixture.build_url("studies:api-members")
    assert study_fixture.create_api_client().post(url, {"username": "dm", "role": "pi"}).status_code == 403
    assert (
        study_fixture.create_api_client()
        .delete(
            study_fixture.build_url(
                "studies:api-member", study_fixture.study.members.get(user=study_fixture.dm)
            )
        )
        .status_code
        == 403
    )
    api, monitor = study_fixture.create_api_client(), study_fixture.study.members.get(role="monitor")
    assert (
        api.patch(study_fixture.build_url("studies:api-member", monitor), {"role": "pi"}).status_code == 200
    )
    values = study_fixture.list_audit_entries("member_update")[0].detail.values
    assert (values["before"]["role"], values["after"]["role"]) == ("monitor", "pi")


@pytest.mark.parametrize(
    "values",
    [
        {"username": "nobody", "role": "pi"},
        {"username": "pi", "role": "king"},
        {"username": "crc", "role": "crc", "sites": ["7"]},
    ],
)
def test_a_bad_member_is_refused(study_fixture, values):
    assert (
        study_fixture.create_api_client()
        .post(study_fixture.build_url("studies:api-members"), values)
        .status_code
        == 400
    )


def test_a_removed_member_is_an_outsider(study_fixture):
    study_fixture.create_client().post(
        study_fixture.build_url(
            "studies:member-remove", study_fixture.study.members.get(user=study_fixture.pi)
        )
    )
    assert (
        study_fixture.create_api_client("pi").get(study_fixture.build_url("studies:api-study")).status_code
        == 404
    )


@pytest.mark.parametrize(
    ("config", "status"),
    [
        ({"blinded": False}, 403),
        ({"ai_require_approval": False}, 400),
        ({"ai_allowed_tasks": ["x"]}, 400),
        ({"typo": 1}, 400),
    ],
)
def test_unsafe_settings_are_refused(study_fixture, config, status):
    assert (
        study_fixture.create_api_client()
        .patch(study_fixture.build_url("studies:api-study"), {"config": config})
        .status_code
        == status
    )


def test_unblinding_takes_the_pis_signature(study_fixture):
    values = {"username": "pi", "reason": "Open label"}
    assert (
        study_fixture.create_api_client("pi")
        .post(study_fixture.build_url("studies:api-unblind"), values | {"password": "wrong"})
        .status_code
        == 403
    )
    response = study_fixture.create_api_client("pi").post(
        study_fixture.build_url("studies:api-unblind"), values | {"password": PASSWORD}
    )
    assert response.json()["config"]["blinded"] is False
    assert [e.action for e in study_fixture.list_audit_entries()[-3:]] == [
        "signature_refused",
        "signature_create",
        "study_unblind",
    ]


def test_the_settings_page_saves_and_logs_what_changed(study_fixture):
    values = {"name": "Renamed", "ai_allowed_tasks": ["design_import"], "ai_monthly_token_limit": 5_000_000}
    study_fixture.create_client().post(
        study_fixture.build_url("studies:study-settings"), values | {"max_visit_minutes": 90}
    )
    after = study_fixture.list_audit_entries("study_update")[0].detail.values["after"]
    assert after == {"name": "Renamed", "ai_assistant_enabled": False, "ai_allowed_tasks": ["design_import"]}


def test_site_codes_are_unique_and_zones_real(study_fixture):
    url = study_fixture.build_url("studies:api-sites")
    assert study_fixture.create_api_client().post(url, {"code": "101"}).status_code == 409
    assert (
        study_fixture.create_api_client().post(url, {"code": "102", "time_zone": "Mars/Base"}).status_code
        == 400
    )


def test_a_pages_refusal_shows_where_the_person_was(study_fixture):
    browser, url = study_fixture.create_client(), study_fixture.build_url("studies:team")
    values = {"username": "<b>ghost", "role": "pi"}
    page = browser.post(url, values, headers={"Referer": f"http://testserver{url}"}, follow=True)
    assert "no active user named &#x27;&lt;b&gt;ghost" in page.text
    toast = browser.post(url, values, headers={"HX-Request": "true"})
    assert (toast.status_code, toast["HX-Retarget"]) == (400, "#toasts")


def test_the_trail_filters(study_fixture):
    StudyFixture("Another")

    def list_actions(**query):
        return [
            e["action"]
            for e in study_fixture.create_api_client("monitor")
            .get(study_fixture.build_url("studies:api-audit"), query)
            .json()["results"]
        ]

    assert (
        list_actions(action="site_create")
        == list_actions(object=str(study_fixture.site.pk))
        == ["site_create"]
    )
    assert list_actions(object="study O") == ["study_create"]
    assert (
        list_actions(actor="pi") == list_actions(until="2020-01-01") == list_actions(since="2999-01-01") == []
    )
    assert len(list_actions(actor="dm", since="2020-01-01")) == len(study_fixture.list_audit_entries())
    assert (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("studies:api-audit"), {"since": "soon"})
        .status_code
        == 400
    )


def test_exports_match_the_trail_and_keep_text_as_text(study_fixture):
    log_event(study_fixture.study.pk, study_fixture.dm, "study_update", reason="=1+1")

    def download_export(kind):
        return b"".join(
            study_fixture.create_api_client()
            .get(study_fixture.build_url("studies:api-audit-export", kind))
            .streaming_content
        ).decode("utf-8-sig")

    rows = list(csv.DictReader(io.StringIO(download_export("csv"))))
    assert [row["hash"] for row in rows] == [entry.hash for entry in study_fixture.list_audit_entries()]
    assert (rows[-2]["reason"], json.loads(download_export("json"))[-3]["reason"]) == ("'=1+1", "=1+1")


def test_blinded_detail_is_hidden_while_the_study_is_blinded(study_fixture):
    log_event(study_fixture.study.pk, study_fixture.dm, "study_update", blinded={"arm": "Placebo"})
    assert (
        "Placebo"
        not in study_fixture.create_client().get(study_fixture.build_url("studies:audit")).text
        + study_fixture.create_api_client().get(study_fixture.build_url("studies:api-audit")).text
    )
    Study.objects.update(config={"blinded": False})
    assert (
        "Placebo" in study_fixture.create_api_client().get(study_fixture.build_url("studies:api-audit")).text
    )


@pytest.fixture
def root(study_fixture):
    User.objects.create_superuser("root")
    return study_fixture.create_client("root")


def test_admin_manages_members_through_the_service(study_fixture, root):
    root.post(
        "/admin/studies/member/add/",
        {"study": study_fixture.study.pk, "user": study_fixture.outsider.pk, "role": "pi"},
    )
    assert (
        study_fixture.list_audit_entries()[-1].action,
        study_fixture.list_audit_entries()[-1].actor_name,
    ) == ("member_add", "root")
    own = {"study": study_fixture.study.pk, "user": User.objects.get(username="root").pk, "role": "pi"}
    assert root.post("/admin/studies/member/add/", own).status_code == 403
    assert root.get(study_fixture.build_url("ai_assistant:assistant")).status_code == 404


def test_admin_edits_settings_but_cannot_unblind(study_fixture, root):
    url = f"/admin/studies/study/{study_fixture.study.pk}/change/"
    assert "signature" in root.post(url, {"name": "X", "config": '{"blinded": false}'}).text
    root.post(url, {"name": "X", "config": '{"ai_assistant_enabled": false}'})
    assert study_fixture.list_audit_entries()[-1].detail.values["after"] == {
        "name": "X",
        "ai_assistant_enabled": False,
    }
    root.post("/admin/studies/study/add/", {"name": "From admin", "config": "{}"})
    assert Study.objects.get(name="From admin").members.get().user.username == "root"


def test_every_admin_page_opens_and_governed_records_are_read_only(study_fixture, root):
    study_fixture.publish_version()
    study_fixture.run_task("protocol_ingestion", protocol_document_id=study_fixture.upload_document().pk)
    governed = ["audit.AuditEntry", "design.MetadataVersion", "changesets.ChangeSet", "studies.Signature"]
    governed = [
        apps.get_model(name) for name in [*governed, "documents.AgentDocument", "ai_assistant.AgentRun"]
    ]
    for model in admin.site._registry:
        prefix = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        listing = root.get(reverse(f"{prefix}_changelist"))
        for row in listing.context["cl"].result_list[:1]:
            assert root.get(reverse(f"{prefix}_change", args=[row.pk])).status_code == 200
            for verb in ("change", "delete") if model in governed else ():
                assert root.post(reverse(f"{prefix}_{verb}", args=[row.pk])).status_code == 403
