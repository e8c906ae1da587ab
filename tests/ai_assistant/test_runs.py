from collections import Counter

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from ai_assistant import services
from ai_assistant.constraints import parse_constraints
from ai_assistant.task import RunContext
from metricis.core.errors import InvalidInputError
from metricis.design.artifacts import ARTIFACT_TYPES
from metricis.studies.services import update_study
from tests.documents.test_uploads import build_pdf
from tests.study_fixture import StudyFixture, build_visit, run_jobs

VISITS, FORMS = "study_event_def", "form_def"


@pytest.fixture
def inputs(study_fixture):
    return {"protocol_document_id": str(study_fixture.upload_document().pk)}


def post_run(study_fixture, inputs, username="dm", **more):
    body = {"task_type": "protocol_ingestion", "input_artifacts": inputs, **more}
    return study_fixture.create_api_client(username).post(
        study_fixture.build_url("ai_assistant:api-runs"), body
    )


LIBRARY_ITEM_NAMES = {"Logs", "Visit date", "Disposition", "Protocol deviations", "Unscheduled visit"}


def count_artifact_types(run):
    return Counter(item.artifact_type for item in run.output_changeset.items.all())


def test_the_sample_protocol_becomes_cited_items(study_fixture, inputs):
    run = study_fixture.run_task("protocol_ingestion", **inputs)
    assert count_artifact_types(run) == {
        VISITS: 9,
        FORMS: 19,
        "rule": 58,
        "objective": 1,
        "arm": 3,
        "eligibility_criterion": 9,
        "study_info": 1,
    }
    items = {item.artifact_oid: item for item in run.output_changeset.items.all()}
    week_4 = items["SE.WEEK_4"].after
    assert (week_4.target_day, week_4.window_before, week_4.window_after) == (28, 3, 3)
    assert [ref.condition for ref in week_4.forms if not ref.mandatory] == [
        "Only if the screening ECG was abnormal."
    ]
    assert "SYSBP" in str(items["F.VITAL_SIGNS"].after_state)
    for item in items.values():
        source = item.sources[0]
        assert item.rationale and 0 < item.confidence <= 1
        if source.locator.startswith("Library"):
            assert item.artifact_type == "rule" or item.name in LIBRARY_ITEM_NAMES
            continue
        assert source.document_id == inputs["protocol_document_id"] and source.page and source.quote
        assert item.artifact_type not in (VISITS, FORMS) or (source.bbox and source.section)
    assert run.output_changeset.validation_status != "failed"


def test_a_second_run_proposes_only_what_differs(study_fixture, inputs):
    draft = study_fixture.apply_changeset(
        study_fixture.run_task("protocol_ingestion", **inputs).output_changeset
    )
    assert not count_artifact_types(study_fixture.run_task("protocol_ingestion", **inputs))
    moved = draft.design.by_key[VISITS, "SE.WEEK_4"].model_copy(update={"window_after": 1})
    study_fixture.apply_changeset(
        study_fixture.propose_changeset([moved, build_visit("Week 20", 140, "F.VITAL_SIGNS")])
    )
    items = study_fixture.run_task("protocol_ingestion", **inputs).output_changeset.items.all()
    assert {(item.action, item.artifact_oid) for item in items} == {
        ("update", "SE.WEEK_4"),
        ("deprecate", "SE.WEEK_20"),
    }


def test_no_schedule_is_a_failure(study_fixture):
    run = study_fixture.run_task(
        "protocol_ingestion",
        protocol_document_id=study_fixture.upload_document(build_pdf("Only prose here.")).pk,
    )
    assert (run.status, run.output_changeset) == ("failed", None)
    assert (
        "No Schedule of Activities" in run.error_message
        and study_fixture.list_audit_entries()[-1].action == "ai_task_fail"
    )


def test_visits_in_prose_are_proposed_with_questions(study_fixture):
    document = study_fixture.upload_document(build_pdf("Weight is measured at baseline and 6 weeks."))
    changeset = study_fixture.run_task(
        "protocol_ingestion", protocol_document_id=document.pk
    ).output_changeset
    items = {item.after.name: item for item in changeset.items.filter(artifact_type="study_event_def")}
    assert (items["Week 6"].after.target_day, items["Week 6"].status) == (42, "needs_input")
    assert items["Week 6"].source_references[0]["page"] == 1


def test_visits_can_be_typed(study_fixture):
    inputs = {"protocol_document_id": study_fixture.upload_document(build_pdf("Only prose here.")).pk}
    with pytest.raises(InvalidInputError, match="Line 1"):
        study_fixture.run_task("protocol_ingestion", visits="Around 17", **inputs)
    run = study_fixture.run_task("protocol_ingestion", visits="Day 1: ECG\nWeek 4 ±3 days: ECG", **inputs)
    visits = {item.after.name: item.after for item in run.output_changeset.items.all()}
    assert (visits["Week 4"].target_day, visits["Week 4"].window_after) == (28, 3)
    assert visits["ECG"].oid in [ref.form_oid for ref in visits["Week 4"].forms]


def test_constraints_leave_no_dangling_reference(study_fixture, inputs):
    assert VISITS not in count_artifact_types(
        study_fixture.run_task("protocol_ingestion", ["Do not create visits."], **inputs)
    )
    run = study_fixture.run_task("protocol_ingestion", "no forms", **inputs)
    assert FORMS not in count_artifact_types(run) and run.output_changeset.validation_status != "failed"


@pytest.mark.parametrize(
    "given",
    [
        "do not create visits",
        ["Don't add new visits"],
        {"create_visits": False},
        {"do_not": ["create_visits"]},
        {"do_not_create_visits": True},
        {"notes": "never create any study events"},
        {"visits": "do not create"},
        {"visits": {"create": False}},
    ],
)
def test_ways_to_say_a_constraint(given):
    assert parse_constraints(given) == {("create", VISITS)}


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("do not create visits or remove forms", {("create", VISITS), ("deprecate", FORMS)}),
        ("no new visits, and never delete forms", {("create", VISITS), ("deprecate", FORMS)}),
        ("do not add or remove visits", {("create", VISITS), ("deprecate", VISITS)}),
        ("skip existing forms", {("update", FORMS), ("deprecate", FORMS)}),
        ("do not remove existing forms", {("deprecate", FORMS)}),
    ],
)
def test_a_constraint_forbids_no_more_than_it_says(given, meant):
    assert parse_constraints(given) == meant


def test_only_forbids_the_rest():
    assert {kind for _, kind in parse_constraints("only visits and forms")} == set(ARTIFACT_TYPES) - {
        VISITS,
        FORMS,
    }
    assert parse_constraints({"create_visits": True}) == parse_constraints(None) == set()


@pytest.mark.parametrize(
    "given",
    [
        "do not create visits after week 4",
        "do not skip visits",
        ["no visits"] * 999,
        "be careful",
        {"max_visits": 3},
        [[[[[["no visits"]]]]]],
    ],
)
def test_a_constraint_that_is_not_understood_is_refused(given):
    with pytest.raises(InvalidInputError):
        parse_constraints(given)


def test_metadata_that_contradicts_the_protocol_is_asked_about(study_fixture, inputs):
    given = {"phase": "III", "arms": ["A", "B"], "countries": ["CA"]}
    changeset = study_fixture.run_task("protocol_ingestion", study_metadata=given, **inputs).output_changeset
    info = changeset.items.get(artifact_type="study_info")
    assert (info.status, info.after.countries) == ("needs_input", ["CA"])
    assert "arms_disagree" in [flag["code"] for flag in changeset.risk_flags]


def test_a_run_cannot_use_another_studys_document(study_fixture, inputs):
    assert post_run(StudyFixture("Another"), inputs).status_code == 400
    assert post_run(study_fixture, inputs, "pi").status_code == 403


@pytest.mark.parametrize(
    "config", [{"ai_assistant_enabled": False}, {"ai_allowed_tasks": ["design_import"]}, None]
)
def test_the_switches_stop_new_and_queued_runs(study_fixture, inputs, settings, config):
    queued = post_run(study_fixture, inputs).json()["id"]
    settings.AI_ENABLED = config is not None
    update_study(study=study_fixture.study, actor=study_fixture.dm, config=config)
    assert post_run(study_fixture, inputs).status_code == 403
    run_jobs()
    assert study_fixture.study.runs.get(pk=queued).status == "failed"


def test_a_queued_run_can_be_cancelled_once(study_fixture, inputs):
    url = study_fixture.build_url("ai_assistant:api-run-cancel", post_run(study_fixture, inputs).json()["id"])
    assert [study_fixture.create_api_client().post(url).status_code for _ in range(2)] == [200, 409]
    run_jobs()
    assert (
        study_fixture.study.runs.get().status == "cancelled" and not study_fixture.study.changesets.exists()
    )


def test_a_run_cancelled_while_it_works_writes_nothing(study_fixture, inputs, monkeypatch):
    def cancel_active_run(context, text):
        if study_fixture.study.runs.get().is_active:
            services.cancel_run(run=study_fixture.study.runs.get(), actor=study_fixture.dm)

    monkeypatch.setattr(RunContext, "report_progress", cancel_active_run)
    assert study_fixture.run_task("protocol_ingestion", **inputs).status == "cancelled"
    assert not study_fixture.study.changesets.exists()


@pytest.mark.parametrize(
    ("more", "metadata", "expected_message"),
    [
        ({"input_constraints": ["no visits"]}, None, "Did you mean constraints?"),
        ({}, {"arms": [{"name": "A"}]}, "study_metadata.arms.0: Input should be a valid string"),
    ],
)
def test_a_mistaken_start_is_refused_in_plain_words(study_fixture, inputs, more, metadata, expected_message):
    given = inputs | {"study_metadata": metadata}
    body = {"task_type": "protocol_ingestion", "input_artifacts": given} | more
    response = study_fixture.create_api_client().post(
        study_fixture.build_url("ai_assistant:api-runs"), body, format="json"
    )
    assert response.status_code == 400 and expected_message in response.text


def test_a_rejected_upload_renders_its_form_again_with_the_error(study_fixture):
    client = study_fixture.create_client()
    protocol = {"document_type": "protocol", "file": SimpleUploadedFile("protocol.pdf", b"")}
    response = client.post(study_fixture.build_url("ai_assistant:read-protocol"), protocol)
    assert response.status_code == 400 and "Upload and read" in response.text and "empty" in response.text
    response = client.post(study_fixture.build_url("ai_assistant:import-design"))
    assert "Choose one design file" in response.text and "Upload and import" in response.text
    assert f'action="{study_fixture.build_url("ai_assistant:run-start", "design_import")}"' in response.text


def test_a_rejected_request_stays_in_the_composer(study_fixture):
    text = "<b>" + "x" * 2000
    response = study_fixture.create_client().post(
        study_fixture.build_url("plans:conversation"), {"request": text}
    )
    assert response.status_code == 400 and "at most 2,000 characters" in response.text
    assert f"&lt;b&gt;{text[3:]}</textarea>" in response.text
