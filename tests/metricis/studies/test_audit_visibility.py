"""The audit trail shows a role only the values that it may see elsewhere."""

from importlib import import_module

import pytest
from django.contrib.auth.models import User

from ai_assistant.models import AgentRun
from ai_assistant.oversight.models import Charter, Finding, SafetyReport
from ai_assistant.oversight.registry import DSMB
from ai_assistant.plans.models import Message, Plan, Step
from metricis.audit.actions import get_action_labels
from metricis.audit.models import ObjectLabel
from metricis.audit.trail import AuditEvent, log_event, log_events
from metricis.cohorts.models import Cohort, ConceptSet
from metricis.participants.importing.services import import_files, undo_import
from metricis.participants.models import DataImport
from metricis.studies.audit_visibility import OPEN_ACTIONS, OPEN_KEYS
from metricis.studies.models import Member, Site
from metricis.studies.redaction import redact_entry
from tests.metricis.cohorts.helpers import set_blinded
from tests.metricis.participants.helpers import import_tables, make_csv_uploads

SECRET = "Syncope"
RESTRICTED_APPS = (
    "metricis.participants",
    "metricis.cohorts",
    "ai_assistant.oversight",
    "ai_assistant.plans",
)


def read_everywhere(study_fixture, role, **query):
    browser = study_fixture.create_client(role)
    urls = [study_fixture.build_url(name) for name in ("studies:audit", "studies:api-audit")] + [
        study_fixture.build_url(name, kind)
        for name in ("studies:audit-export", "studies:api-audit-export")
        for kind in ("csv", "json")
    ]
    return [browser.get(url, query).getvalue().decode() for url in urls]


def test_every_action_that_is_not_listed_is_withheld_from_a_monitor(study_fixture):
    subject = Member(user=User(username=SECRET))
    values = {SECRET: SECRET, "age": SECRET}
    actions = sorted(set(get_action_labels()) - OPEN_ACTIONS)
    events = [AuditEvent(a, subject, values, {SECRET: 1}, SECRET, values, values) for a in actions]
    log_events(study_fixture.study.pk, study_fixture.dm, events)
    for page in (1, 2):
        assert not any(SECRET in text for text in read_everywhere(study_fixture, "monitor", page=page))
    assert all(SECRET in text for text in read_everywhere(study_fixture, "dm"))
    url = study_fixture.build_url("studies:api-audit")
    monitor = study_fixture.create_api_client("monitor")
    entries = monitor.get(url, {"limit": 1000}).json()["results"]
    assert sorted({entry["action"] for entry in entries if entry["withheld"]}) == actions
    assert monitor.get(url, {"object": SECRET}).json()["count"] == 0
    assert study_fixture.create_api_client().get(url, {"object": "ncop"}).json()["count"] == len(actions)


def test_values_need_the_permission_of_their_own_page_in_an_open_label_study(study_fixture):
    set_blinded(study_fixture, False)
    cases = [
        (Finding(task_type="susar_assessment"), "title", "safety"),
        (Finding(task_type="dsmb_signals"), "title", "safety"),
        (Finding(task_type="trial_supervision"), "title", "dm"),
        (Finding(task_type="amendment_advice"), "title", "pi"),
        (Finding(task_type="eligibility_screening"), "title", "dm pi safety"),
        (SafetyReport(), "facts", "safety"),
        (AgentRun(task_name=DSMB.name), "usage", "safety"),
        (AgentRun(task_name="Amendment"), "usage", "dm pi safety"),
        (Charter(), "stopping_rules", "safety"),
        (Charter(), "max_dropout", "dm"),
        (Plan(request=SECRET), "steps", "dm"),
        (Step(title=SECRET), "result", "dm"),
        (Message(text=SECRET), "reply", "dm"),
        (Cohort(name=SECRET), "criteria", "dm"),
        (ConceptSet(name=SECRET), "concepts", "dm"),
    ]
    markers = [f"Value{index:02}" for index in range(len(cases))]
    events = [
        AuditEvent("ai_finding_update", subject, after={key: marker}, reason=marker, blinded={key: marker})
        for (subject, key, _), marker in zip(cases, markers, strict=True)
    ]
    log_events(study_fixture.study.pk, None, events)
    for role, label_count in (("dm", 5), ("pi", 0), ("safety", 0)):
        expected = [m for m, (_, _, roles) in zip(markers, cases, strict=True) if role in roles]
        for text in read_everywhere(study_fixture, role):
            assert [marker for marker in markers if marker in text] == expected
            assert (SECRET in text) == bool(label_count)
        url = study_fixture.build_url("studies:api-audit")
        assert (
            study_fixture.create_api_client(role).get(url, {"object": SECRET}).json()["count"] == label_count
        )


def test_the_reason_for_undoing_an_import_of_arms_is_blinded(study_fixture):
    import_tables(study_fixture, dm="USUBJID,SITEID\nA-1,101")
    files = make_csv_uploads(dm="USUBJID,ARM\nA-1,Zebraxol")
    import_files(study=study_fixture.study, actor=study_fixture.safety, files=files)
    upload = DataImport.objects.get(is_unblinded=True)
    undo_import(upload=upload, actor=study_fixture.safety, reason="A-1 is on placebo.")
    assert not any("on placebo" in text for text in read_everywhere(study_fixture, "dm"))
    set_blinded(study_fixture, False)
    assert all("on placebo" in text for text in read_everywhere(study_fixture, "dm"))


@pytest.mark.parametrize("app", RESTRICTED_APPS)
def test_no_action_on_participant_data_is_open(app):
    actions = dict(import_module(f"{app}.audit_actions").actions)
    assert OPEN_ACTIONS & set(actions) <= {"site_activate", "site_approval"}
    assert set(OPEN_KEYS) & set(actions) <= {"participant_move"}


def test_the_object_filter_matches_any_part_of_a_label_and_nothing_else(study_fixture):
    site = Site(code="9", name='Hôpital "Nord", 100%')
    log_event(
        study_fixture.study.pk, study_fixture.dm, "site_update", site, reason="Lyon", blinded={"a": "Arm"}
    )

    def count_matches(text):
        url = study_fixture.build_url("studies:api-audit")
        return (
            study_fixture.create_api_client()
            .get(url, {"object": text, "action": "site_update"})
            .json()["count"]
        )

    assert [count_matches(text) for text in ("HÔPITAL", "pital", '"nord", 1', "0%")] == [1, 1, 1, 1]
    assert [count_matches(text) for text in ("Lyon", "Arm", "reason", "object", "_")] == [0] * 5


def test_a_redacted_label_leaves_the_search_index(study_fixture):
    log_event(
        study_fixture.study.pk, study_fixture.dm, "site_update", Site(code="9", name="Dr Smith's clinic")
    )
    sequence = study_fixture.list_audit_entries("site_update")[0].sequence
    redact_entry(
        study=study_fixture.study, actor=study_fixture.dm, sequence=sequence, text="Smith", reason="A name"
    )
    assert not ObjectLabel.objects.filter(text__contains="smith").exists()
    url = study_fixture.build_url("studies:api-audit")
    assert study_fixture.create_api_client().get(url, {"object": "clinic"}).json()["count"] == 1
