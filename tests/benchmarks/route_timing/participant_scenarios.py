"""Requests that record, import, count and oversee participants' data."""

from ai_assistant.oversight.models import SafetyReport
from ai_assistant.oversight.safety_reports.services import record_submission
from ai_assistant.plans import services as plans
from ai_assistant.plans.conversation import submit_request
from metricis.participants.importing.services import confirm_import, preview_import
from metricis.participants.models import AdverseEvent, Assessment, ImportChange
from metricis.participants.services.assessments import complete_assessment, start_assessment
from metricis.participants.services.participants import end_participation
from tests.ai_assistant.oversight.helpers import correct_event, record_decision
from tests.benchmarks.route_timing.studies import regenerate_cohort
from tests.benchmarks.route_timing.timer import RouteRequest, build_get_request, build_page_and_api_requests
from tests.metricis.participants.helpers import get_relative_date, import_tables, make_csv_uploads
from tests.study_fixture import run_jobs

REASON = {"reason": "Checked against the source."}


def _build_entry_requests(page_name, api_name, body, api_method="post", **options):
    return [
        RouteRequest(f"participants:{page_name}", body, **options),
        RouteRequest(f"participants:{api_name}", body, api_method, **options),
    ]


def iter_record_requests(study_fixture, ids):
    today, yesterday, dm = get_relative_date(), get_relative_date(-1), study_fixture.dm
    enrolment = {"identifier": "NEW", "participant_id": "NEW", "site": "101", "enrolled_on": today}
    yield from _build_entry_requests("participant-enrol", "api-participants", enrolment)
    for name in ("participant-strike", "participant-visit-strike", "adverse-event-strike"):
        yield from build_page_and_api_requests(f"participants:{name}", REASON)
    yield from build_page_and_api_requests("participants:struck-record-restore", REASON)
    yield from build_page_and_api_requests("participants:todo-done")
    correction = REASON | {"signed_on": get_relative_date(-8), "query_response": "The date is right."}
    yield from _build_entry_requests(
        "participant-consent-correct", "api-participant-consent", correction, "patch"
    )
    correction = REASON | {"date": yesterday, "visit_date": yesterday}
    yield from _build_entry_requests(
        "participant-visit-correct", "api-participant-visit", correction, "patch"
    )
    yield from _build_entry_requests("adverse-event-new", "api-adverse-events", {"term": "Rash"})
    event = REASON | {"term": "Migraine"}
    yield from _build_entry_requests("adverse-event", "api-adverse-event", event, "patch")
    value = {"name": "MMSE", "value": "24"}
    yield from _build_entry_requests("screening-value-new", "api-screening-values", value)
    consent = {"signed_on": today, "option_0": "yes", "options": {"SAMPLES": True}}
    yield from _build_entry_requests("participant-consent", "api-participant-consents", consent)
    visit = {"event_oid": "SE.WEEK_2", "date": today, "visit_date": today}
    yield from _build_entry_requests("participant-visit", "api-participant-visits", visit)

    assessment = Assessment.objects.filter(
        study=study_fixture.study, participant__identifier__startswith="P-", completed_on=None
    ).earliest("due_on", "pk")
    participant = assessment.participant
    options = {"ids": {"participant_pk": participant.pk, "assessment_id": assessment.pk}}
    yield build_get_request("participants:participant", note="with visits", **options)
    details = {"enrolled_on": participant.enrolled_on, "anchor_date": participant.anchor_date, "age": 17.5}
    yield from _build_entry_requests(
        "participant-edit", "api-participant", details | REASON, "patch", **options
    )
    ending = REASON | {"status": "withdrawn", "end_date": today}
    yield from build_page_and_api_requests("participants:participant-withdraw", ending, **options)
    yield from build_page_and_api_requests("participants:assessment-book", {"due_time": "09:30"}, **options)
    yield from build_page_and_api_requests("participants:assessment-start", **options)
    start_assessment(assessment=assessment, actor=dm)
    yield from build_page_and_api_requests(
        "participants:assessment-complete", {"completed_on": today}, **options
    )
    complete_assessment(assessment=assessment, actor=dm, completed_on=today)
    correction = REASON | {"completed_on": yesterday}
    yield from _build_entry_requests("assessment-correct", "api-assessment", correction, "patch", **options)
    end_participation(participant=participant, actor=dm, **ending)
    yield from build_page_and_api_requests("participants:participant-reinstate", REASON, **options)


def _create_preview(study_fixture):
    """Returns the route ids of a new import that awaits confirmation."""
    files = make_csv_uploads(dm="USUBJID,SITEID\nR-3,101")
    return {"import_id": preview_import(study=study_fixture.study, actor=study_fixture.dm, files=files).pk}


def iter_import_requests(study_fixture, ids):
    """Each file holds one participant, so every other participant's rows count as missing from it."""
    for name in ("participant-imports", "api-imports", "api-import"):
        [file] = make_csv_uploads(dm="USUBJID,SITEID\nR-3,101")
        yield RouteRequest(f"participants:{name}", {"files": file})
    yield RouteRequest(
        "participants:participant-import", {"action": "import"}, ids=_create_preview(study_fixture)
    )
    yield RouteRequest(
        "participants:api-one-import", {"mapping": {}}, "patch", ids=_create_preview(study_fixture)
    )
    for method, name in (("delete", "api-one-import"), ("post", "api-import-confirm")):
        yield RouteRequest(
            f"participants:{name}", method=method, ids=_create_preview(study_fixture), deletes_files=True
        )
    import_tables(
        study_fixture, dm="USUBJID,SITEID\nR-3,101", ae="USUBJID,AESEQ,AETERM\nR-3,1,Rash\nR-3,2,Cough"
    )
    files = make_csv_uploads(ae="USUBJID,AESEQ,AETERM\nR-3,1,Rash")
    upload = preview_import(study=study_fixture.study, actor=study_fixture.dm, files=files)
    confirm_import(upload=upload, actor=study_fixture.dm)
    yield from build_page_and_api_requests("participants:import-undo", REASON, ids={"import_id": upload.pk})
    change = ImportChange.objects.get(data_import=upload, identifier="R-3", state=ImportChange.State.OPEN)
    decision = REASON | {"changes": [change.pk], "decision": "accept", "accept": True}
    yield from build_page_and_api_requests("participants:import-decisions", decision)


def iter_cohort_requests(study_fixture, ids):
    regenerate_cohort(study_fixture, ids)
    yield from build_page_and_api_requests("cohorts:cohorts", {"name": "Women"})
    yield RouteRequest("cohorts:cohort", {"where": "inclusion", "what": "age", "over": 70})
    yield RouteRequest("cohorts:concept-set-new", {"name": "B", "domain": "condition"})
    yield RouteRequest("cohorts:api-concept-sets", {"name": "B", "domain": "condition"})
    yield RouteRequest("cohorts:concept-set", {"add": "coded_term:Asthma"})
    for name in ("cohort", "concept-set"):
        yield RouteRequest(f"cohorts:api-{name}", {"name": "Renamed"}, "patch")
        yield RouteRequest(f"cohorts:api-{name}", method="delete")
        yield RouteRequest(f"cohorts:{name}-delete")
    for verb in ("generate", "clone", "export"):
        yield from build_page_and_api_requests(f"cohorts:cohort-{verb}")


def iter_plan_requests(study_fixture, ids):
    dm, question = study_fixture.dm, {"request": "How many women over 70 had a headache?"}
    yield RouteRequest("plans:conversation", question, htmx=True)
    yield RouteRequest("plans:api-plans", question)
    yield RouteRequest("plans:api-questions", {"query": {"group_by": "site"}})
    options = {"ids": {"plan_id": submit_request(study=study_fixture.study, actor=dm, **question).plan_id}}
    yield build_get_request("plans:answer-edit", "edit=0.0", **options)
    yield RouteRequest("plans:answer-edit", {"remove": 0}, htmx=True, **options)
    plan = study_fixture.study.plans.get(pk=ids["plan_id"])
    yield RouteRequest("plans:plan", {"approve": plan.digest}, htmx=True)
    for verb in ("approve", "cancel", "dry-run"):
        yield RouteRequest(f"plans:api-plan-{verb}")
    plans.approve_plan(plan=plan, actor=dm)
    run_jobs()
    yield RouteRequest("plans:api-plan-rollback")
    plan = submit_request(study=study_fixture.study, actor=dm, request="Delete Everyone").plan
    plans.approve_plan(plan=plan, actor=dm)
    yield RouteRequest("plans:api-plan-confirm", ids={"plan_id": plan.pk})


def iter_oversight_requests(study_fixture, ids):
    today, finding = get_relative_date(), study_fixture.study.findings.get(pk=ids["finding_id"])
    decision = REASON | {"verdict": finding.verdict, "revision": finding.revision}
    yield RouteRequest("oversight:finding", decision)
    yield RouteRequest("oversight:api-finding-decide", decision)
    yield RouteRequest("oversight:finding-awareness", REASON | {"aware_on": today})
    yield from build_page_and_api_requests("oversight:close-lapsed", REASON)
    safety = {
        "suspected_causality": ["probable", "definite"],
        "group_by": "assigned",
        "false_discovery_rate": 5,
    }
    yield RouteRequest("oversight:safety-settings", safety | {"form-TOTAL_FORMS": 0, "form-INITIAL_FORMS": 0})
    yield RouteRequest("oversight:api-safety-settings", {"control_arm": "Placebo"}, "patch")
    limits = ("enrolment_tolerance", "max_dropout", "max_missed_visits", "max_out_of_window")
    yield RouteRequest("oversight:conduct-settings", dict.fromkeys(limits, 12))
    yield RouteRequest("oversight:api-conduct-settings", {"max_dropout": 0.12}, "patch")

    record_decision(study_fixture, finding)
    yield from build_page_and_api_requests("oversight:finding-reopen", REASON)
    submission = {"sent_on": today, "recipient": "FDA", "reference": "0001"}
    report = finding.safety_reports.get(sent_on=None, cancelled_at=None)
    options = {"ids": {"report_pk": report.pk}}
    yield RouteRequest("oversight:expedited-report", submission | {"action": "send"}, **options)
    yield RouteRequest("oversight:api-expedited-report-send", submission, **options)
    record_submission(report=report, actor=study_fixture.safety, **submission)
    yield RouteRequest("oversight:api-expedited-report-retract", REASON, **options)
    correct_event(study_fixture, AdverseEvent.objects.get(pk=report.event_id), outcome="Recovered/resolved")
    options = {"ids": {"report_pk": SafetyReport.objects.get(event_id=report.event_id, kind="follow_up").pk}}
    yield RouteRequest("oversight:api-expedited-report-receive", REASON | {"received_on": today}, **options)
    yield RouteRequest("oversight:api-expedited-report-waive", REASON, **options)


SCENARIOS = [
    iter_record_requests,
    iter_import_requests,
    iter_cohort_requests,
    iter_plan_requests,
    iter_oversight_requests,
]
