import pytest

from changesets.review_actions import answer_question
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.catalogue.models import Module
from tests.ai_assistant.tasks.documents import PLAN, WRITERS, upload_blocks
from tests.ai_assistant.tasks.helpers import (
    apply_schedule,
    join_question_texts,
    list_flag_messages,
    list_module_codes,
    list_run_items,
)


def run_battery_task(study_fixture, description):
    run = study_fixture.run_task("battery_config", description=description)
    (item,) = list_run_items(run)
    return run, item


def test_a_sentence(study_fixture):
    run, item = run_battery_task(
        study_fixture, "attention and working memory, under 20 minutes, ages 8 to 17"
    )
    assert (item.status, list_module_codes(item), item.after.minutes) == ("pending", ["VIGIL", "CORSI"], 10.5)
    assert item.sources[0].quote.startswith("attention and") and "Covers attention." in item.rationale
    assert "Claude was not used" in run.model_note


def test_an_open_age_is_flagged_or_else_taken_from_the_criteria(study_fixture):
    run, item = run_battery_task(study_fixture, "attention for children under 12")
    assert "Vigilance is for ages 6 and over" in list_flag_messages(run, "ages_open")[0]
    apply_schedule(study_fixture, {}, criterion="Aged 5 to 17 years")
    run, item = run_battery_task(study_fixture, "attention for children under 12")
    assert (item.after.minimum_age, item.after.maximum_age, list_flag_messages(run, "ages_open")) == (
        5,
        11,
        [],
    )
    assert all(module.minimum_age <= 5 for module in item.after.modules)


def test_limits_that_conflict_are_a_choice_of_batteries(study_fixture):
    run, item = run_battery_task(study_fixture, "delayed recall and attention in 15 minutes")
    assert (item.status, list_module_codes(item)) == ("needs_input", ["VIGIL"])
    assert "15 minutes is too short for delayed recall" in list_flag_messages(run, "limits_conflict")[0]
    answer_question(changeset=item.changeset, actor=study_fixture.dm, key=item.questions[0]["key"], option=1)
    (chosen,) = study_fixture.apply_changeset(item.changeset).design.all(BatteryVersion)
    assert ([m.code for m in chosen.modules], chosen.max_minutes) == (["WORDS", "VIGIL", "RECALL"], 29)


@pytest.mark.parametrize(
    ("description", "question"),
    [
        ("attention and mood", "“mood”"),
        ("under 30 minutes", "No domain or module is named"),
        ("attention, under 10 minutes, 20 minutes at most", "Is 10 the limit?"),
        ("attention, Stroop, no Stroop", "both asks for Stroop and rules it out"),
    ],
)
def test_doubts_are_questions(study_fixture, description, question):
    _, item = run_battery_task(study_fixture, description)
    assert item.status == "needs_input" and question in join_question_texts(item)


def test_nothing_understood_fails_with_the_words_and_the_domains(study_fixture):
    run = study_fixture.run_task("battery_config", description="bananas")
    assert run.status == "failed" and "“bananas”" in run.error_message and "attention" in run.error_message


@pytest.mark.parametrize(
    "inputs",
    [
        {},
        {"description": "   "},
        {"description": "attention " * 300},
        {"description": "attention", "specification": {"domains": ["attention"]}},
        {"specification": "{not json"},
        {"specification": {}},
        {"specification": {"include": ["NOPE"]}},
        {"specification": {"domains": ["attention"], "battery_oid": "BAT.NOPE"}},
        {"specification": {"domains": ["attention"], "max_minutes": -1}},
    ],
)
def test_bad_inputs_are_refused_at_once(study_fixture, inputs):
    body = {"task_type": "battery_config", "input_artifacts": inputs}
    assert (
        study_fixture.create_api_client()
        .post(study_fixture.build_url("ai_assistant:api-runs"), body, format="json")
        .status_code
        == 400
    )


def test_the_ages_of_the_criteria_apply(study_fixture):
    apply_schedule(study_fixture, {}, criterion="Children aged 5 to 9 years")
    _, item = run_battery_task(study_fixture, "attention")
    assert (item.after.minimum_age, item.after.maximum_age, list_module_codes(item)) == (5, 9, ["GONOGO"])


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_plan(study_fixture, suffix):
    plan = upload_blocks(study_fixture, PLAN, "battery_plan", suffix)
    (item,) = list_run_items(study_fixture.run_task("battery_config", document_id=plan.pk))
    assert list_module_codes(item) == ["WORDS", "DSPAN", "TRAILS", "RECALL"]
    assert (item.after.max_minutes, item.after.minimum_age, item.after.languages) == (40, 60, ["en"])
    assert "“Social cognition” and “Grooved Pegboard”" in join_question_texts(item)
    assert {source.document_id for source in item.sources} == {str(plan.pk)}
    assert any("must not exceed 40 minutes" in source.quote for source in item.sources)


def test_the_protocols_instruments_are_recognised_and_cited(study_fixture):
    protocol = study_fixture.upload_document()
    main, mmse = list_run_items(study_fixture.run_task("battery_config"))
    assert list_module_codes(main) == ["WORDS", "CRT", "SYMDIG", "DSPAN", "RECALL"]
    assert (main.status, main.after.max_minutes, main.after.minimum_age) == ("pending", 45, 55)
    assert {(source.document_id, source.page) for source in main.sources} == {(str(protocol.pk), 2)}
    assert (list_module_codes(mmse), mmse.sources[0].page, bool(mmse.sources[0].bbox)) == (["MMSE"], 3, True)

    run, item = run_battery_task(study_fixture, "digit span")
    assert any("It includes choice reaction time, digit span" in source.quote for source in item.sources)
    assert "The protocol names MMSE, which is in no battery." in list_flag_messages(
        run, "instrument_left_out"
    )


def test_a_published_battery_never_changes(study_fixture):
    apply_schedule(study_fixture, {})
    first = study_fixture.publish_version(
        study_fixture.apply_changeset(run_battery_task(study_fixture, "attention")[0].output_changeset)
    )
    assert not list_run_items(study_fixture.run_task("battery_config", description="attention"))
    Module.objects.filter(code="VIGIL").update(minutes=7)
    run, item = run_battery_task(study_fixture, "attention")
    assert (item.action, item.after.version, item.after.minutes) == ("update", 2, 7)
    assert list_flag_messages(run, "battery_replaced")
    study_fixture.apply_changeset(run.output_changeset)
    assert run_battery_task(study_fixture, "attention, under 9 minutes")[1].after.version == 2
    first.refresh_from_db()
    assert [(b.version, b.minutes) for b in first.design.all(BatteryVersion)] == [(1, 6)]


def build_requirement(kind, value, quote):
    return {"kind": kind, "value": value, "quote": quote}


def test_claude_reads_other_words_and_a_person_confirms(study_fixture, claude):
    claude.queue_response(
        {
            "needs": [
                build_requirement("domain", "attention", "staying focused"),
                build_requirement("domain", "language", "finding words"),
                build_requirement("module", "NOPE", "staying focused"),
                build_requirement("max_minutes", "5", "working memory"),
                build_requirement("minimum_age", "9" * 5000, "working memory"),
            ]
        }
    )
    run, item = run_battery_task(study_fixture, "working memory and staying focused, and mood")
    assert (item.origin, item.status) == ("both", "needs_input")
    assert (item.after.domains, item.after.max_minutes) == (["working memory", "attention"], None)
    assert "Claude read “staying focused” as attention." in join_question_texts(
        item
    ) and "of it: “mood”." in join_question_texts(item)
    assert "Left out: 4" in list_flag_messages(run, "model_ungrounded")[0]
    assert run.model_calls.get().artifact_oids == [item.artifact_oid]


def test_claude_cannot_undo_what_code_read(study_fixture, claude):
    claude.queue_response(
        {
            "needs": [
                build_requirement("module", "STROOP", "no Stroop"),
                build_requirement("max_minutes", "17", "ages 8 to 17"),
            ]
        }
    )
    _, item = run_battery_task(study_fixture, "inhibition, no Stroop, 10 minutes, ages 8 to 17")
    assert (item.origin, item.after.max_minutes) == ("code", 10) and "STROOP" not in list_module_codes(item)


def test_when_claude_fails_the_built_in_result_stands(study_fixture, claude):
    claude.fail_requests(401)
    run, item = run_battery_task(study_fixture, "attention")
    assert list_module_codes(item) == ["VIGIL"] and list_flag_messages(run, "model_not_used")
