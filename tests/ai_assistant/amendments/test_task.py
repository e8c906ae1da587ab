import pytest

from ai_assistant.amendments.models import ImpactReport
from ai_assistant.amendments.report_status import compute_report_status
from ai_assistant.tasks.ingestion.propose import propose_design
from changesets.review_actions import answer_question
from changesets.services import apply_changeset, reject_changeset, review_item
from documents.reading.reader import read
from metricis.core.errors import ConflictError
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design
from metricis.design.models import get_working_design
from metricis.operations.demo import SAMPLE_PROTOCOL
from metricis.participants.dates import format_date
from tests.ai_assistant.amendments.helpers import DESIGN, run_amendment_analysis
from tests.metricis.participants.helpers import get_relative_date
from tests.metricis.participants.pilot import load_pilot
from tests.shared import PILOT, needs_corpus, needs_standards
from tests.study_fixture import build_visit, run_jobs

EXAMPLE = "Add a visit at Week 10 with ECG and vital signs; widen the Week 4 window to ±5 days"


def get_item(changeset, artifact_type):
    return changeset.items.get(artifact_type=artifact_type)


def get_report_status(run):
    return compute_report_status(ImpactReport.objects.get(run=run))


def test_a_sentence_gives_changes_a_report_and_a_plan(trial):
    run = run_amendment_analysis(trial, EXAMPLE)
    report, changeset = run.impact_report, run.output_changeset
    assert [(i.artifact_oid, i.action, i.status) for i in changeset.items.all()] == [
        ("SE.WEEK_10", "create", "pending"),
        ("SE.WEEK_4", "update", "pending"),
        ("CUT.V2", "create", "pending"),
    ]
    assert changeset.status == "ready"
    assert [(c["name"], c["level"], c["need"]) for c in report.changes] == [
        ("Week 10", "compatible", "reconsent"),
        ("Week 4", "compatible", "nothing"),
    ]
    assert report.affected["forms"] == ["12-lead ECG", "Vital signs"]
    kinds = ("on_study", "left", "added", "not_applicable", "window_changed", "reconsent")
    assert [report.totals[kind] for kind in kinds] == [2, 1, 1, 1, 1, 2]
    first, second, third = (row.narrative for row in report.rows.all())
    assert f"Week 10 is added, due {format_date(get_relative_date(49))}." in first
    assert "Week 10 is not applicable" in second
    assert third == "Withdrawn or finished: nothing changes."
    steps = {step["task"]: step["owner"] for step in report.plan["checklist"]}
    assert steps["Revise the consent form to cover Week 10."] == "pi"
    assert run.result["impact_report"]["totals"] == report.totals
    assert run.model_note.startswith("Claude was not used")

    trial.accept_items(changeset)
    assert get_report_status(run) == "current"
    draft = trial.apply_changeset(changeset)
    assert get_report_status(run) == "current"
    trial.publish_version(draft)
    assert get_report_status(run) == "published"
    with pytest.raises(ConflictError, match="already published"):
        run_amendment_analysis(trial, changeset_id=changeset.pk)


def test_an_unread_clause_is_a_question_that_stops_the_changeset(trial):
    run = run_amendment_analysis(trial, "Remove ECG from Week 8; double the dose")
    changeset = run.output_changeset
    plan = get_item(changeset, "cutover_plan")
    assert (plan.status, "double the dose" in plan.questions[0]["text"]) == ("needs_input", True)
    assert [flag["severity"] for flag in changeset.risk_flags] == ["high"]
    review_item(item=get_item(changeset, "study_event_def"), actor=trial.dm, status="accepted")
    with pytest.raises(ConflictError, match="undecided"):
        apply_changeset(changeset=changeset, actor=trial.dm)
    assert "double the dose" in trial.create_client().get(run.result["page"]).text


@pytest.mark.parametrize("way_round", ["reject", "edit", "constrain"])
def test_an_unread_clause_outlasts_the_item_that_asks_about_it(trial, way_round):
    constraints = ["only visits"] if way_round == "constrain" else []
    run = run_amendment_analysis(trial, "Remove ECG from Week 8; double the dose", constraints=constraints)
    changeset = run.output_changeset
    *others, carrier = changeset.items.all()
    for other in others:
        review_item(item=other, actor=trial.dm, status="accepted")
    if way_round == "reject":
        review_item(item=carrier, actor=trial.dm, status="rejected")
    else:
        review_item(item=carrier, actor=trial.dm, status="accepted", after_state=carrier.after_state)
    with pytest.raises(ConflictError, match="double the dose"):
        apply_changeset(changeset=changeset, actor=trial.dm)
    assert "1 question to answer" in trial.create_client().get(changeset.get_absolute_url()).text
    assert "has settled" not in trial.create_client().get(run.result["page"]).text
    answer_question(changeset=changeset, actor=trial.dm, key=carrier.questions[0]["key"], option=0)
    assert apply_changeset(changeset=changeset, actor=trial.dm).status == "applied"
    assert "has settled" in trial.create_client().get(run.result["page"]).text


def test_a_typo_holds_nobody_and_a_swap_with_reconsent_holds_everyone(trial):
    typo = run_amendment_analysis(trial, "Fix a typo in the consent").impact_report
    assert (typo.plan["reconsent"], typo.totals["reconsent"], typo.totals["held"]) == ("none", 0, 0)
    assert [(c["level"], c["need"]) for c in typo.changes] == [("cosmetic", "nothing")]
    swap = run_amendment_analysis(
        trial, "Swap battery A for battery B from Visit 4 and require re-consent"
    ).impact_report
    assert (swap.plan["reconsent"], swap.totals["reconsent"], swap.totals["held"]) == ("required", 2, 2)
    assert swap.affected["batteries"] == ["Battery A", "Battery B"]
    assert swap.changeset.status == "ready"


def test_ruling_out_a_reconsent_that_is_called_for_is_asked_about(trial):
    run = run_amendment_analysis(trial, "Add a visit at Week 10 with ECG. No re-consent is needed.")
    plan = get_item(run.output_changeset, "cutover_plan")
    assert (plan.after.reconsent, plan.status) == ("notice", "needs_input")


def test_an_edited_policy_puts_the_report_out_of_date_and_a_rerun_uses_it(trial):
    run = run_amendment_analysis(trial, EXAMPLE)
    plan = get_item(run.output_changeset, "cutover_plan")
    review_item(item=plan, actor=trial.dm, after_state=plan.after_state | {"reconsent": "notice"})
    browser = trial.create_client()
    assert "Out of date" in browser.get(run.result["page"]).text
    browser.post(trial.build_url("amendments:impact-again", run.impact_report))
    run_jobs()
    again = run.output_changeset.impact_reports.first()
    assert (again.totals["reconsent"], again.totals["notice"], compute_report_status(again)) == (
        0,
        2,
        "current",
    )
    assert again.run.output_changeset is None
    assert (
        browser.get(trial.build_url("amendments:changeset-impact", run.output_changeset)).url
        == again.get_absolute_url()
    )
    assert "does not ask for it" in browser.get(again.get_absolute_url()).text
    reject_changeset(changeset=run.output_changeset, actor=trial.dm, reason="No.")
    assert get_report_status(run) == "rejected"


@pytest.mark.parametrize("applied", [False, True])
def test_a_changeset_made_by_hand_gets_one_plan(trial, applied):
    narrower = DESIGN.get(StudyEventDef, "SE.WEEK_4").model_copy(
        update={"window_before": 1, "window_after": 1}
    )
    changeset = trial.propose_changeset([narrower])
    if applied:
        trial.apply_changeset(changeset)
    run = run_amendment_analysis(trial, changeset_id=changeset.pk)
    report = run.impact_report
    assert (report.changeset, report.totals["out_of_window"], get_report_status(run)) == (
        changeset,
        1,
        "current",
    )
    assert [(c["level"], c["need"]) for c in report.changes] == [("breaking", "notice")]
    assert get_item(run.output_changeset, "cutover_plan").after.reconsent == "notice"
    again = run_amendment_analysis(trial, changeset_id=changeset.pk)
    assert (again.output_changeset, again.impact_report.plan_changeset) == (None, run.output_changeset)
    assert "Impact report" in trial.create_client().get(changeset.get_absolute_url()).text


def test_a_second_amendment_to_one_draft_updates_its_plan(trial):
    trial.apply_changeset(run_amendment_analysis(trial, EXAMPLE).output_changeset)
    run = run_amendment_analysis(trial, "Drop the follow-up visit")
    plan = get_item(run.output_changeset, "cutover_plan")
    assert (plan.action, plan.after.reconsent, len(run.impact_report.changes)) == ("update", "required", 3)


def test_constraints_narrow_the_report_too(trial):
    run = run_amendment_analysis(trial, EXAMPLE, constraints=["do not create visits"])
    assert (run.impact_report.totals["added"], run.impact_report.plan["reconsent"]) == (0, "none")
    assert get_report_status(run) == "current"


@pytest.mark.parametrize("applied", [False, True])
def test_a_rerun_brings_the_checklist_up_to_date_and_keeps_the_reviewers_steps(trial, applied):
    changeset = run_amendment_analysis(
        trial, "Add a visit at Week 10; drop the follow-up visit"
    ).output_changeset
    plan, own = get_item(changeset, "cutover_plan"), {"task": "Order more ECG paper.", "owner": "crc"}
    steps = [step for step in plan.after_state["checklist"] if step["owner"] != "monitor"]
    review_item(item=plan, actor=trial.dm, after_state=plan.after_state | {"checklist": [*steps, own]})
    for each in changeset.items.all():
        review_item(
            item=each, actor=trial.dm, status="rejected" if each.action == "deprecate" else "accepted"
        )
    if applied:
        apply_changeset(changeset=changeset, actor=trial.dm)
    run = run_amendment_analysis(trial, changeset_id=changeset.pk)
    fresh = get_item(run.output_changeset or changeset, "cutover_plan")
    assert (fresh.status, fresh.after_state, get_report_status(run)) == (
        "pending",
        run.impact_report.plan,
        "current",
    )
    assert "Follow-up" in str(steps) and "Follow-up" not in str(fresh.after_state)
    assert fresh.after_state["checklist"][-1] == own and "'monitor'" not in str(fresh.after_state)
    again = run_amendment_analysis(trial, changeset_id=changeset.pk)
    assert (again.output_changeset, again.impact_report.plan) == (None, fresh.after_state)


def test_the_same_protocol_again_keeps_work_done_by_hand(study_fixture):
    document = study_fixture.upload_document()
    study_fixture.apply_changeset(
        study_fixture.run_task("protocol_ingestion", protocol_document_id=document.pk).output_changeset
    )
    *_, earlier, last = (v for v in get_working_design(study_fixture.study).visits if v.target_day)
    older = last.model_copy(update={"name": "Final check", "number": "99"})
    study_fixture.publish_version(
        study_fixture.apply_changeset(
            study_fixture.propose_changeset(
                [older, build_visit("Dropped", earlier.target_day + 3, last.forms[0].form_oid)]
            )
        )
    )
    report = run_amendment_analysis(study_fixture, protocol_document_id=document.pk).impact_report
    assert (report.changes, report.changeset.items.count()) == ([], 0)


def test_without_an_earlier_protocol_the_design_itself_is_compared(study_fixture):
    artifacts = [proposal.artifact for proposal in propose_design(read(SAMPLE_PROTOCOL)).proposals]
    *_, earlier, last = (v for v in Design(artifacts).visits if v.target_day)
    older = last.model_copy(update={"name": "Final check", "number": "99"})
    dropped = build_visit("Dropped", earlier.target_day + 3, last.forms[0].form_oid)
    changeset = study_fixture.propose_changeset(list(Design(artifacts).with_changes([older, dropped])))
    study_fixture.publish_version(study_fixture.apply_changeset(changeset))
    run = run_amendment_analysis(study_fixture, protocol_document_id=study_fixture.upload_document().pk)
    assert {(c["oid"], c["action"]) for c in run.impact_report.changes} == {
        (last.oid, "update"),
        ("SE.DROPPED", "deprecate"),
    }


@pytest.mark.parametrize(
    ("text", "statuses", "policy"),
    [
        ("The sponsor's address was updated. Rationale: It moved.", ["no_change", "no_change"], None),
        ("Liver injury was added to the known risks.", ["dose_or_risk"], "required"),
    ],
)
def test_a_sentence_that_changes_no_design_is_listed_and_blocks_nothing(trial, text, statuses, policy):
    run = run_amendment_analysis(trial, text)
    assert [reading["status"] for reading in run.impact_report.readings] == statuses
    assert (run.impact_report.plan or {}).get("reconsent") == policy
    assert [item.status for item in run.output_changeset.items.all()] == ["pending"] * bool(policy)


@pytest.mark.parametrize(
    "inputs",
    [
        {},
        {"description": "  "},
        {"description": "x" * 4001},
        {"description": "Remove Week 4", "changeset_id": "00000000-0000-0000-0000-000000000001"},
        {"changeset_id": "00000000-0000-0000-0000-000000000001"},
        {"description": "Remove Week 4", "as_of": "9999-12-31"},
    ],
)
def test_bad_inputs_are_refused(study_fixture, inputs):
    body = {"task_type": "amendment_analysis", "input_artifacts": inputs}
    assert (
        study_fixture.create_api_client()
        .post(study_fixture.build_url("ai_assistant:api-runs"), body, format="json")
        .status_code
        == 400
    )


@needs_corpus
@needs_standards
def test_the_pilot(study_fixture):
    reading = study_fixture.run_task(
        "protocol_ingestion", protocol_document_id=study_fixture.upload_document(PILOT.read_bytes()).pk
    )
    study_fixture.publish_version(study_fixture.apply_changeset(reading.output_changeset))
    load_pilot(study_fixture, "dm sv ds")
    api = study_fixture.create_api_client()
    for description in (EXAMPLE, "Add a new visit on day 70"):
        inputs = {"description": description, "as_of": "2013-07-01"}
        body = {"task_type": "amendment_analysis", "input_artifacts": inputs}
        started = api.post(study_fixture.build_url("ai_assistant:api-runs"), body, format="json").json()
        run_jobs()
        brief = api.get(study_fixture.build_url("ai_assistant:api-run", started["id"])).json()["result"][
            "impact_report"
        ]
        report = api.get(study_fixture.build_url("amendments:api-impact-report", brief["id"])).json()
        assert report["unread"] == []
        assert [report["totals"][k] for k in ("started", "on_study", "added", "not_applicable")] == [
            131,
            44,
            20,
            24,
        ]
        assert sum(site["added"] for site in report["by_site"].values()) == 20
        rows = api.get(
            study_fixture.build_url("amendments:api-impact-participants", brief["id"]),
            {"kind": "not_applicable"},
        ).json()
        assert rows["count"] == len(rows["results"]) == 24


def test_a_rerun_with_an_invalid_date_renders_the_form_with_that_date(trial):
    report = run_amendment_analysis(trial, EXAMPLE).impact_report
    response = trial.create_client().post(
        trial.build_url("amendments:impact-again", report), {"as_of": "2026-02-30"}
    )
    assert response.status_code == 400 and "Enter a valid date" in response.text
    assert 'value="2026-02-30"' in response.text and f'"{report.changeset_id}" selected' in response.text
