"""Approval, execution and rollback."""

import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from ai_assistant.plans import execution, services
from ai_assistant.plans.models import Plan, ToolRisk
from ai_assistant.plans.tools import get_tool_registry, list_permitted_tools
from ai_assistant.registry import get_task_registry
from documents.services import upload_document
from metricis.cohorts import services as cohorts
from metricis.cohorts.models import Cohort, ConceptSet, Export, Generation, list_cohorts
from metricis.core.errors import ConflictError, PermissionDeniedError
from metricis.exchange.services import export_version
from metricis.jobs.models import Job
from metricis.jobs.queue import RetryJob
from metricis.studies.access import get_study_access
from tests.ai_assistant.plans.helpers import (
    REQUEST,
    capture_study_state,
    create_plan,
    dump_database,
    execute_plan,
    format_step_statuses,
    send_request,
)
from tests.metricis.cohorts.helpers import make_cohort, make_concept_set, make_rule, set_blinded
from tests.metricis.participants.helpers import publish_artifacts
from tests.study_fixture import build_visit, run_jobs


def expire_plan(plan):
    Plan.objects.filter(pk=plan.pk).update(expires_at=timezone.now() - timedelta(seconds=1))


def test_nothing_is_written_before_approval_or_by_a_dry_run(cohort_study):
    cohort_study.publish_version()
    run_jobs()
    before = dump_database()
    plan = create_plan(cohort_study, f"{REQUEST}. Add a visit at Week 2 and show me the impact")
    run_jobs()
    entries = len(cohort_study.list_audit_entries())
    steps = (
        cohort_study.create_api_client()
        .post(cohort_study.build_url("plans:api-plan-dry-run", plan))
        .json()["steps"]
    )
    assert [(s["outcome"], s["count"]) for s in steps[3:]] == [
        *[("completed", 1)] * 2,
        *[("unknown", None)] * 2,
    ]
    assert (
        dump_database(),
        len(cohort_study.list_audit_entries()),
        set(format_step_statuses(plan).split()),
    ) == (before, entries, {"pending"})
    services.cancel_plan(plan=plan, actor=cohort_study.dm)
    run_jobs()
    assert (dump_database(), plan.status) == (before, "cancelled")
    assert (
        cohort_study.create_api_client()
        .post(cohort_study.build_url("plans:api-plan-approve", plan))
        .status_code
        == 409
    )


def test_a_double_click_and_a_repeated_job_run_once(cohort_study):
    plan, browser = create_plan(cohort_study, REQUEST), cohort_study.create_client()
    for _ in range(2):
        card = browser.post(
            cohort_study.build_url("plans:plan", plan), {"approve": plan.digest}, HTTP_HX_REQUEST="true"
        ).text
        assert "Executing" in card and "notice error" not in card
    assert Job.objects.filter(handler__contains="plans").count() == 2, "the two concept sets start together"
    assert (
        cohort_study.create_api_client()
        .post(cohort_study.build_url("plans:api-plan-approve", plan))
        .status_code
        == 409
    )
    run_jobs()
    for step in plan.steps.all():
        execution.step_job.work(str(step.pk))
    assert [model.objects.count() for model in (ConceptSet, Cohort, Generation, Export)] == [2, 1, 1, 1]
    logged = cohort_study.list_audit_entries("ai_step_complete")
    assert (len(cohort_study.list_audit_entries("ai_plan_approve")), len(logged), logged[0].actor_name) == (
        1,
        5,
        "dm",
    )
    for name in ("plan_id", "tool", "risk", "parameters", "result", "checkpoint"):
        assert f'"{name}"' in logged[3].detail.body


def test_approval_is_of_the_exact_plan(cohort_study):
    made = make_cohort(cohort_study, name="Mine")
    api, plan = cohort_study.create_api_client(), create_plan(cohort_study, "Export Mine")
    url = cohort_study.build_url("plans:api-plan-approve", plan)
    assert api.post(url, {"digest": "another"}).status_code == 409
    cohorts.update_cohort(cohort=made, actor=cohort_study.dm, values={"inclusion": [{"kind": "started"}]})
    assert "has changed since" in api.post(url).json()["detail"]
    plan = create_plan(cohort_study, REQUEST)
    plan.steps.filter(key="s5").update(tool="delete_cohort_definition")
    assert api.post(cohort_study.build_url("plans:api-plan-approve", plan)).status_code == 409


def test_plans_and_approvals_lapse(cohort_study):
    api, plan = cohort_study.create_api_client(), create_plan(cohort_study, REQUEST)
    assert timedelta(minutes=29) < plan.expires_at - timezone.now() <= timedelta(minutes=30)
    expire_plan(plan)
    assert api.post(cohort_study.build_url("plans:api-plan-approve", plan)).status_code == 409
    assert api.get(cohort_study.build_url("plans:api-plan", plan)).json()["status"] == "expired"
    plan = services.approve_plan(plan=create_plan(cohort_study, REQUEST), actor=cohort_study.dm)
    expire_plan(plan)
    run_jobs()
    assert (Plan.objects.get(pk=plan.pk).status, ConceptSet.objects.count()) == ("expired", 0)


def test_a_high_risk_step_waits_for_its_own_confirmation(cohort_study):
    first, second = make_cohort(cohort_study, name="First"), make_cohort(cohort_study, name="Second")
    api, plan = (
        cohort_study.create_api_client(),
        create_plan(cohort_study, "Delete First, delete Second and build a cohort of men"),
    )
    assert api.post(cohort_study.build_url("plans:api-plan-confirm", plan, "s1")).status_code == 409
    api.post(cohort_study.build_url("plans:api-plan-approve", plan))
    run_jobs()
    assert format_step_statuses(plan) == "pending pending completed completed"
    cohorts.update_cohort(cohort=second, actor=cohort_study.dm, values={"name": "Precious"})
    assert [
        api.post(cohort_study.build_url("plans:api-plan-confirm", plan, k)).status_code
        for k in ("s1", "s1", "s2")
    ] == [
        200,
        409,
        200,
    ]
    run_jobs()
    assert format_step_statuses(plan) == "completed failed completed completed"
    assert {c.pk for c in list_cohorts(cohort_study.study)} & {first.pk, second.pk} == {second.pk}


def test_read_only_steps_run_at_once_but_an_export_waits(cohort_study):
    make_cohort(cohort_study, {"kind": "sex", "values": ["F"]}, name="Women")
    make_cohort(cohort_study, name="All")
    plan = create_plan(cohort_study, "Compare Women with All")
    run_jobs()
    assert (format_step_statuses(plan), plan.steps.get().result["overlap"]["both"]) == ("completed", 4)
    plan = create_plan(cohort_study, "Characterise Women and export it")
    run_jobs()
    assert (format_step_statuses(plan), Plan.objects.get(pk=plan.pk).status) == (
        "completed pending",
        "pending",
    )


def test_a_failure_skips_only_its_dependants(cohort_study):
    cohort_study.publish_version()
    file = SimpleUploadedFile("empty.csv", b"just,words\nand,more\n")
    upload_document(study=cohort_study.study, actor=cohort_study.dm, file=file, document_type="protocol")
    plan = execute_plan(
        cohort_study, "Read the new protocol and show me the impact, then build a cohort of men"
    )
    assert (plan.status, format_step_statuses(plan)) == ("failed", "failed skipped completed completed")
    assert "empty.csv" in cohort_study.create_client().get(cohort_study.build_url("plans:plan", plan)).text


def test_roles_and_settings_are_checked_again_at_execution(cohort_study):
    plan = services.approve_plan(plan=create_plan(cohort_study, REQUEST), actor=cohort_study.dm)
    cohort_study.study.members.filter(user=cohort_study.dm).update(role="monitor")
    run_jobs()
    assert (format_step_statuses(plan), ConceptSet.objects.count()) == (
        "failed failed skipped skipped skipped",
        0,
    )
    cohort_study.study.members.filter(user=cohort_study.dm).update(role="data_manager")
    plan = create_plan(cohort_study, REQUEST)
    cohort_study.study.config = {"ai_assistant_enabled": False}
    cohort_study.study.save()
    with pytest.raises(PermissionDeniedError):
        services.approve_plan(plan=plan, actor=cohort_study.dm)
    assert (
        cohort_study.create_api_client()
        .post(cohort_study.build_url("plans:api-plans"), {"request": REQUEST})
        .status_code
        == 403
    )


def test_steps_run_as_the_person_who_approved(cohort_study):
    cohort_study.study.members.filter(user=cohort_study.monitor).update(role="data_manager")
    services.approve_plan(plan=create_plan(cohort_study, REQUEST), actor=cohort_study.monitor)
    run_jobs()
    assert Cohort.objects.get().created_by == cohort_study.monitor


def test_steps_on_one_record_take_turns(cohort_study):
    make_cohort(cohort_study, name="Mine")
    plans = [
        services.approve_plan(plan=create_plan(cohort_study, "Regenerate Mine"), actor=cohort_study.dm)
        for _ in range(2)
    ]
    first, second = (str(plan.steps.get().pk) for plan in plans)
    assert execution._claim_step(first)
    with pytest.raises(RetryJob):
        execution.step_job.work(second)
    run_jobs()
    assert [format_step_statuses(plan) for plan in plans] == ["completed", "completed"]


def test_cancelling_stops_a_task(cohort_study):
    cohort_study.upload_document()
    plan = services.approve_plan(plan=create_plan(cohort_study, "Set up the study"), actor=cohort_study.dm)
    execution.step_job.work(str(plan.steps.get().pk))
    services.cancel_plan(plan=plan, actor=cohort_study.dm)
    run_jobs()
    assert (
        format_step_statuses(plan),
        plan.steps.get().run.status,
        cohort_study.study.changesets.count(),
    ) == (
        "skipped",
        "cancelled",
        0,
    )


def test_rollback_restores_the_earlier_state_for_every_tool_that_writes(cohort_study):
    protocol = cohort_study.upload_document()
    ingestion = cohort_study.run_task("protocol_ingestion", protocol_document_id=protocol.pk)
    cohort_study.publish_version(cohort_study.apply_changeset(ingestion.output_changeset))
    version = cohort_study.apply_changeset(
        cohort_study.propose_changeset(
            [build_visit("Extra", 500, cohort_study.study.versions.last().design.forms[0].oid)]
        )
    )
    cohort_study.upload_document(
        export_version(version=version, format_name="odm", actor=cohort_study.dm).content,
        "build.xml",
        "crf_spec",
    )
    make_cohort(
        cohort_study,
        make_rule(make_concept_set(cohort_study, "condition", "hypertension", name="Pressure")),
        name="Mine",
    )
    used = set()
    for request in [
        "Build a cohort of participants with diabetes mellitus on metformin and export it",
        "Add hypotension to the concept set Pressure and count Mine",
        "Exclude men from Mine",
        "Rename Mine to Ours and clone it",
        "Delete Mine",
        "Regenerate Mine",
        "Set up the study",
        "Import the design from build.xml",
        "Read the new protocol and show me the impact",
        "Add a visit on day 3",
        "Build a 10-minute battery for attention",
        "Link the batteries to the visits",
        "Draft the consents",
    ]:
        before = capture_study_state(cohort_study.study)
        plan = execute_plan(cohort_study, request)
        assert plan.status == "completed", (request, [step.error for step in plan.steps.all()])
        writers = [step for step in plan.steps.all() if step.can_roll_back]
        assert capture_study_state(cohort_study.study) != before or all(step.run for step in writers), request
        assert (
            cohort_study.create_api_client()
            .post(cohort_study.build_url("plans:api-plan-rollback", plan))
            .status_code
            == 200
        ), request
        assert capture_study_state(cohort_study.study) == before, request
        logged = [
            entry.object_pk for entry in cohort_study.list_audit_entries("ai_step_rollback")[-len(writers) :]
        ]
        assert logged == [str(step.pk) for step in reversed(writers)]
        assert plan.steps.filter(status="rolled_back").count() == len(writers)
        assert (
            cohort_study.create_api_client()
            .post(cohort_study.build_url("plans:api-plan-rollback", plan))
            .status_code
            == 409
        )
        used |= {step.tool for step in writers}
    findings = {f"start_{task.task_type}" for task in get_task_registry().values() if not task.proposes}
    writing = {
        tool.name
        for tool in list_permitted_tools(get_study_access(cohort_study.study.pk, cohort_study.dm))
        if tool.risk != ToolRisk.READ_ONLY
    }
    assert used == writing - findings


def assert_rollback_refused(study_fixture, plan, reason, step=""):
    before = capture_study_state(study_fixture.study), format_step_statuses(plan)
    with pytest.raises(ConflictError, match=reason):
        services.rollback_plan(plan=plan, actor=study_fixture.dm, step=step)
    assert (capture_study_state(study_fixture.study), format_step_statuses(plan)) == before


def test_rollback_refuses_when_something_depends_on_the_result(cohort_study):
    first = execute_plan(cohort_study, REQUEST)
    assert_rollback_refused(cohort_study, first, "Step 5 depends on it", "s4")
    second = execute_plan(cohort_study, "Build a cohort of men with hypertension")
    assert_rollback_refused(cohort_study, first, "“Men with hypertension” now uses the concept set")
    third = execute_plan(cohort_study, "Export it")
    assert_rollback_refused(cohort_study, second, "has been exported since")
    for plan in (third, second, first):
        services.rollback_plan(plan=plan, actor=cohort_study.dm)

    plan = execute_plan(cohort_study, "Build a cohort of men")
    execute_plan(cohort_study, "Rename it to Gentlemen")
    assert_rollback_refused(cohort_study, plan, "has been changed since")
    cohorts.generate_cohort(cohort=list_cohorts(cohort_study.study).get(), actor=cohort_study.dm)
    assert_rollback_refused(cohort_study, plan, "generated again")

    cohort_study.publish_version()
    plan = execute_plan(cohort_study, "Add a visit at Week 2")
    changeset = cohort_study.accept_items(plan.steps.get().run.output_changeset)
    assert_rollback_refused(cohort_study, plan, "Review of .* has begun")
    cohort_study.apply_changeset(changeset)
    assert_rollback_refused(cohort_study, plan, "has been applied")


def test_the_card_offers_to_undo_each_step_that_nothing_rests_on(cohort_study):
    plan, browser = execute_plan(cohort_study, REQUEST), cohort_study.create_client()

    def list_rollback_keys(page):
        return re.findall(r'name="rollback" value="(\w+)"', page.text)

    url = plan.get_absolute_url()
    assert list_rollback_keys(browser.get(url)) == ["s5"]
    pages = [browser.post(url, {"rollback": key}) for key in ("s5", "s4", "s3")]
    assert [list_rollback_keys(page) for page in pages] == [["s4"], ["s3"], ["s1", "s2"]]
    assert "3 of 5 steps undone" in pages[-1].text
    assert format_step_statuses(plan) == "completed completed rolled_back rolled_back rolled_back"


def test_an_oversight_task_needs_its_own_role(cohort_study):
    assert "safety officer" in send_request(cohort_study, "Run the SUSAR assessment").reply
    plan = execute_plan(cohort_study, "Run trial supervision")
    run = plan.steps.get().run
    assert (plan.status, run.task_type) == ("completed", "trial_supervision")
    run.findings.create(
        study=cohort_study.study, task_type=run.task_type, key="site", assessed_at=timezone.now()
    )
    assert_rollback_refused(cohort_study, plan, "only a decision closes one")


def test_an_amendment_is_drafted_and_its_impact_filtered_by_a_cohort(cohort_study):
    cohort_study.publish_version()
    plan = execute_plan(cohort_study, "Add a visit at Week 2 and show me the impact on women")
    drafted, _, shown = plan.steps.all()
    assert set(drafted.run.output_changeset.items.values_list("status", flat=True)) <= {
        "pending",
        "needs_input",
    }
    assert (shown.result["totals"]["participants"], cohort_study.study.versions.count()) == (4, 1)
    assert execute_plan(cohort_study, "What is the impact?").steps.get().result["totals"]["participants"] == 8
    for link in shown.result["links"] + drafted.result["links"]:
        assert cohort_study.create_client().get(link["url"], follow=True).status_code == 200


def test_versions_are_compared_and_exported_at_once(cohort_study):
    cohort_study.publish_version()
    publish_artifacts(cohort_study, [build_visit("Week 8", 56)])
    plan = execute_plan(
        cohort_study, "What changed between version 1 and version 2? Export the published version as ODM 2.0"
    )
    compared, exported = (step.result for step in plan.steps.all())
    assert (plan.approved_by, compared["totals"]["create"]) == (None, 1)
    assert b"Week 8" in cohort_study.create_api_client().get(exported["url"]).content
    assert cohort_study.create_client().get(compared["links"][0]["url"]).status_code == 200


def test_arms_are_never_revealed(cohort_study):
    assert "blinded" in send_request(cohort_study, "Build a cohort of participants on placebo").reply
    assert "Zeta" not in str(send_request(cohort_study, "Build a cohort of participants on zeta").choices)
    set_blinded(cohort_study, False)
    plan = execute_plan(cohort_study, "Characterise participants in the Zeta high arm")
    assert plan.steps.last().result["count"] == 3
    set_blinded(cohort_study, True)
    steps = (
        cohort_study.create_api_client().get(cohort_study.build_url("plans:api-plan", plan)).json()["steps"]
    )
    assert [step["result"] for step in steps[1:]] == [services.BLINDED_RESULT] * 2
    assert (
        "standardised"
        not in (
            trail := cohort_study.create_api_client().get(cohort_study.build_url("studies:api-audit")).text
        )
        and '"Arm"' not in trail
    )


def test_no_tool_decides_for_people(cohort_study):
    assert not [
        name
        for name in get_tool_registry()
        if name.split("_")[0] in ("accept", "apply", "sign", "publish", "run")
    ]
    listed = (
        cohort_study.create_api_client().get(cohort_study.build_url("plans:api-plan-tools")).json()["results"]
    )
    assert all(tool["parameters"]["type"] == "object" and tool["risk"] in ToolRisk.values for tool in listed)
    for request in [
        "Accept all items and publish",
        "Read the protocol and apply it",
        "Run SQL: select * from x",
    ]:
        answer = cohort_study.create_api_client().post(
            cohort_study.build_url("plans:api-plans"), {"request": request}
        )
        assert answer.status_code == 400 and not Plan.objects.exists()


def test_a_question_is_answered_by_its_button_or_by_typing(cohort_study):
    question = send_request(cohort_study, "Build a cohort of women with headache")
    assert [choice["label"] for choice in question.choices] == [
        "Medical history (1 row)",
        "Adverse event (2 rows)",
    ]
    assert create_plan(cohort_study, "adverse event").request == question.choices[1]["request"]
    form = {
        "template": "cohort",
        "condition": "hypertension",
        "age": "66",
        "but": "on aspirin",
        "then": "export it",
    }
    cohort_study.create_client().post(cohort_study.build_url("plans:conversation"), form)
    assert services.simulate_plan(plan=Plan.objects.first(), actor=cohort_study.dm)[-1]["count"] == 1
    send_request(cohort_study, "<script>alert(1)</script>")
    assert (
        "<script>alert"
        not in cohort_study.create_client().get(cohort_study.build_url("plans:conversation")).text
    )
