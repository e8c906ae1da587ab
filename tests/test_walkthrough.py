"""Runs the script in docs/api.md against a real server and its workers."""

import re

import pytest
from lxml import etree

from metricis.operations.demo import SAMPLE_PROTOCOL
from tests.live import PASSWORD
from tests.shared import PILOT, ROOT, STANDARDS, needs_corpus, needs_standards

pytestmark = pytest.mark.live

STEPS = [
    "study_create",
    "ai_document_upload",
    "ai_task_start",
    "ai_changeset_create",
    "ai_task_complete",
    "ai_item_accepted",
    "version_create",
    "ai_changeset_apply",
    "version_submit",
    "signature_create",
    "version_approve",
    "version_publish",
    "version_export",
]


def run_walkthrough(server, monkeypatch, protocol):
    for username in ("dm", "pi"):
        server.create_api_client(username)
        monkeypatch.setenv(f"{username.upper()}_TOKEN", server.tokens[username])
    for name, value in {
        "BASE": server.url,
        "PROTOCOL": protocol,
        "PI_PASSWORD": PASSWORD,
        "no_proxy": "*",
    }.items():
        monkeypatch.setenv(name, str(value))
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)), names)
    return names


def assert_published_and_audited(server, study, odm, visits):
    api = server.create_api_client()
    (listed,) = api.get(f"{study}/versions").json()["results"]
    artifacts = api.get(f"{study}/versions/{listed['id']}").json()["artifacts"]
    days = {
        a["state"]["name"]: a["state"]["target_day"]
        for a in artifacts
        if a["artifact_type"] == "study_event_def"
    }
    assert (listed["status"], len(days), days["Week 4"]) == ("published", visits, 28)
    assert len(etree.fromstring(odm).findall(".//{*}StudyEventDef")) == visits

    audit_entries = api.get(f"{study}/audit?limit=1000").json()["results"][::-1]
    assert list(dict.fromkeys(e["action"] for e in audit_entries if e["action"] in STEPS)) == STEPS
    assert len({e["object_id"] for e in audit_entries if e["action"] == "ai_item_accepted"}) == len(artifacts)
    assert {e["action"] for e in audit_entries if e["actor"] != "dm"} == {
        "signature_create",
        "version_approve",
    }
    assert server.run_command("verify_audit").returncode == 0


def test_the_sample_protocol(server, monkeypatch):
    names = run_walkthrough(server, monkeypatch, SAMPLE_PROTOCOL)
    assert_published_and_audited(server, names["study"], names["odm"], visits=9)
    for page in ("/accounts/login/", "/static/css/base.css", "/api/docs"):
        assert server.create_api_client().get(page).status_code == 200


@needs_corpus
@needs_standards
def test_the_pilot_protocol(server, monkeypatch):
    names = run_walkthrough(server, monkeypatch, PILOT)
    assert_published_and_audited(server, names["study"], names["odm"], visits=15)
    schema = etree.XMLSchema(file=str(STANDARDS / "odm/schema/odm-1.3.2/ODM1-3-2.xsd"))
    schema.assertValid(etree.fromstring(names["odm"]))
