from ai_assistant.oversight.agents.base import hash_json
from ai_assistant.oversight.decisions import reopen_finding
from metricis.participants.services.participants import enrol_participant
from tests.ai_assistant.oversight.helpers import get_relative_date, record_decision, report_event
from tests.study_fixture import run_jobs

DECIDERS = "dm pi safety"
A_SAFETY_FINDING = "safety dm? pi?"

ROUTES = {
    "oversight:findings": {"get": DECIDERS},
    "oversight:finding": {"get": A_SAFETY_FINDING, "post": A_SAFETY_FINDING},
    "oversight:finding-awareness": {"post": "safety"},
    "oversight:finding-reopen": {"post": A_SAFETY_FINDING},
    "oversight:close-lapsed": {"post": DECIDERS},
    "oversight:expedited-reports": {"get": "safety"},
    "oversight:expedited-reports-export": {"get": "safety"},
    "oversight:expedited-report": {"get": "safety", "post": "safety"},
    "oversight:case-summary": {"get": "safety"},
    "oversight:checklist": {"get": "dm pi crc safety", "post": "dm crc"},
    "oversight:checklist-decide": {"post": "pi"},
    "oversight:safety-report": {"get": "safety"},
    "oversight:safety-report-download": {"get": "safety"},
    "oversight:api-safety-report-download": {"get": "safety"},
    "oversight:conduct-report": {"get": "dm"},
    "oversight:agreement": {"get": DECIDERS},
    "oversight:safety-settings": {"get": "safety", "post": "safety"},
    "oversight:conduct-settings": {"get": "dm", "post": "dm"},
    "oversight:api-findings": {"get": DECIDERS},
    "oversight:api-finding": {"get": A_SAFETY_FINDING},
    "oversight:api-finding-decide": {"post": A_SAFETY_FINDING},
    "oversight:api-finding-reopen": {"post": A_SAFETY_FINDING},
    "oversight:api-close-lapsed": {"post": DECIDERS},
    "oversight:api-checklist": {"get": "dm pi crc safety", "post": "dm crc"},
    "oversight:api-checklist-decide": {"post": "pi"},
    "oversight:api-expedited-reports": {"get": "safety"},
    "oversight:api-expedited-reports-export": {"get": "safety"},
    "oversight:api-expedited-reports-timeliness": {"get": "safety"},
    "oversight:api-expedited-report": {"get": "safety"},
    "oversight:api-expedited-report-send": {"post": "safety"},
    "oversight:api-expedited-report-retract": {"post": "safety"},
    "oversight:api-expedited-report-receive": {"post": "safety"},
    "oversight:api-expedited-report-waive": {"post": "safety"},
    "oversight:api-safety-report": {"get": "safety"},
    "oversight:api-conduct-report": {"get": "dm"},
    "oversight:api-agreement": {"get": DECIDERS},
    "oversight:api-safety-settings": {"get": "safety", "patch": "safety"},
    "oversight:api-conduct-settings": {"get": "dm", "patch": "dm"},
}


def create_route_objects(study_fixture, ids):
    """The event triggers all three monitoring agents, which create a finding and both reports."""
    enrol_participant(
        study=study_fixture.study,
        actor=study_fixture.dm,
        identifier="OV-1",
        site="101",
        enrolled_on=get_relative_date(-30),
    )
    event = report_event(study_fixture, "OV-1")
    finding = study_fixture.study.findings.get(key=hash_json(event.pk))
    record_decision(study_fixture, finding)
    reopen_finding(finding=finding, actor=study_fixture.safety, reason="To decide again.")
    run_jobs()
    return {"finding_id": finding.pk, "report_pk": finding.safety_reports.get().pk}
