import pytest
from lxml import etree

from metricis.core.errors import InvalidInputError
from metricis.design.artifacts.batteries import EventLinking
from metricis.design.models import get_working_design
from metricis.studies.models import Study
from tests.ai_assistant.tasks.documents import upload_blocks
from tests.ai_assistant.tasks.helpers import (
    apply_schedule,
    ingest_protocol,
    join_question_texts,
    list_flag_messages,
    list_run_items,
)
from tests.shared import PILOT, STANDARDS, needs_corpus, needs_standards


def apply_battery(study_fixture, name, *include):
    run = study_fixture.run_task("battery_config", specification={"name": name, "include": include})
    return study_fixture.apply_changeset(run.output_changeset)


def index_links(run):
    return {item.after.name: item for item in list_run_items(run, "event_linking")}


@needs_corpus
@needs_standards
def test_adas_cog_is_linked_where_the_pilots_row_marks_it(study_fixture):
    protocol = ingest_protocol(study_fixture, PILOT.read_bytes())
    run = study_fixture.run_task("event_linking")
    design = get_working_design(study_fixture.study)
    numbers = {visit.oid: visit.number or visit.name for visit in design.visits}
    adas = [item for item in index_links(run).values() if item.after.battery_oid == "BAT.ADAS_COG"]
    assert [numbers[item.after.event_oid] for item in adas] == [
        "1",
        "3",
        "8",
        "10",
        "12",
        "Early termination",
        "Retrieval",
    ]
    assert "Practice only" in adas[0].after.note
    assert {(item.status, item.sources[0].document_id) for item in adas} == {("pending", str(protocol.pk))}

    study_fixture.apply_changeset(run.output_changeset)
    version = study_fixture.publish_version(
        study_fixture.apply_changeset(study_fixture.run_task("consent_config").output_changeset)
    )
    odm = etree.fromstring(
        study_fixture.create_api_client()
        .get(f"{study_fixture.build_url('design:api-version', version)}/export/odm")
        .content
    )
    etree.XMLSchema(file=str(STANDARDS / "odm/schema/odm-1.3.2/ODM1-3-2.xsd")).assertValid(odm)
    assert len(odm.findall(".//{*}FormRef[@FormOID='BAT.ADAS_COG']")) == len(adas)


def test_each_battery_follows_its_own_row(study_fixture):
    apply_schedule(
        study_fixture, {"Neuropsychological tests": (0, 84), "MoCA": (-7,), "Trail Making Test": (0, 14)}
    )
    apply_battery(study_fixture, "Core", "CRT", "DSPAN")
    run = study_fixture.run_task("event_linking")
    assert [item.after.name for item in list_run_items(run, "battery_version")] == ["MoCA", "Trail making"]
    assert sorted(index_links(run)) == [
        "Core at Day 0",
        "Core at Day 84",
        "MoCA at Day -7",
        "Trail making at Day 0",
        "Trail making at Day 14",
    ]
    assert {item.status for item in list_run_items(run)} == {"pending"}
    study_fixture.apply_changeset(run.output_changeset)
    assert not list_run_items(study_fixture.run_task("event_linking"))


def test_with_no_row_it_suggests_baseline_and_the_cognitive_visits(study_fixture):
    apply_schedule(study_fixture, {"Clinical Global Impression of Cognition": (-7, 84)})
    apply_battery(study_fixture, "Core", "CRT")
    run = study_fixture.run_task("event_linking")
    assert {name: item.status for name, item in index_links(run).items()} == {
        "Core at Day 0": "needs_input",
        "Core at Day 84": "needs_input",
    }
    assert "no row for Core" in join_question_texts(index_links(run)["Core at Day 0"]) and list_flag_messages(
        run, "row_without_battery"
    )


def test_a_row_that_fits_two_batteries_or_part_of_one_is_a_question(study_fixture):
    apply_schedule(study_fixture, {"Cognitive battery": (0,), "Digit span": (0, 84), "Stroop": (0,)})
    for name, *include in (("A", "CRT"), ("B", "CORSI"), ("C", "DSPAN", "STROOP")):
        apply_battery(study_fixture, f"Set {name}", *include)
    found = index_links(study_fixture.run_task("event_linking"))
    assert "could also mean Set B" in join_question_texts(found["Set A at Day 0"])
    assert (found["Set C at Day 0"].status, found["Set C at Day 84"].status) == ("pending", "needs_input")


def test_links_made_by_hand_stay(study_fixture):
    apply_schedule(study_fixture, {"Cognitive battery": (0, 84)})
    apply_battery(study_fixture, "Core", "CRT")
    extra = EventLinking(link_oid="LINK.X", name="X", event_oid="SE.DAY_14", battery_oid="BAT.CORE")
    study_fixture.apply_changeset(study_fixture.propose_changeset([extra]))
    run = study_fixture.run_task("event_linking")
    assert {item.action for item in list_run_items(run)} == {"create"} and "Day 14" in list_flag_messages(
        run, "link_not_in_schedule"
    )[0]


def test_timing_conflicts_and_burden_are_reported(study_fixture):
    apply_schedule(
        study_fixture, {"Cognitive battery": (7, 12)}, days=(0, 7, 12), window_before=3, window_after=3
    )
    apply_battery(study_fixture, "Core", "STROOP", "STOP")
    Study.objects.update(config={"max_visit_minutes": 10})
    run = study_fixture.run_task("event_linking")
    found = {"link_no_baseline", "link_windows_overlap", "link_retest_too_soon", "visit_burden"}
    assert {conflict["code"] for conflict in run.result["conflicts"]} == found
    assert [(v["minutes"], v["over_limit"]) for v in run.result["burden"]["visits"]] == [(14.5, True)] * 2
    assert "Over the limit" in study_fixture.create_client().get(run.get_absolute_url()).content.decode()


def test_a_row_that_was_rejected_in_review_is_a_question(study_fixture):
    ingest_protocol(study_fixture)
    stub = next(
        form for form in get_working_design(study_fixture.study).forms if form.name == "Cognitive battery"
    )
    study_fixture.apply_changeset(
        study_fixture.accept_items(study_fixture.propose_changeset([], remove=[stub]))
    )
    apply_battery(study_fixture, "Core", "CRT")
    found = [
        item
        for name, item in index_links(study_fixture.run_task("event_linking")).items()
        if name.startswith("Core")
    ]
    assert len(found) == 5 and all(
        "the design's schedule does not" in join_question_texts(item) for item in found
    )


def test_it_says_what_must_come_first(study_fixture):
    with pytest.raises(InvalidInputError, match="no visits"):
        study_fixture.run_task("event_linking")
    apply_schedule(study_fixture, {})
    assert "Build a battery" in study_fixture.run_task("event_linking").error_message


@pytest.fixture
def protocol_with_prose_link(study_fixture):
    apply_schedule(study_fixture, {"Cognitive battery": (0,)})
    apply_battery(study_fixture, "Core", "CRT")
    upload_blocks(
        study_fixture, ["The cognitive battery is repeated on Day 14 for those who stop early."], "protocol"
    )


def test_claude_adds_only_visits_that_its_quote_names(study_fixture, protocol_with_prose_link, claude):
    suggested_links = [
        ("SE.DAY_14", "repeated on Day 14"),
        ("SE.DAY_84", "repeated on Day 14"),
        ("SE.DAY_84", "repeated on Day 84"),
        ("SE.NOPE", "repeated on Day 14"),
    ]
    claude.queue_response(
        {"links": [{"battery_oid": "BAT.CORE", "event_oid": oid, "quote": q} for oid, q in suggested_links]}
    )
    run = study_fixture.run_task("event_linking")
    assert {name: (item.origin, item.status) for name, item in index_links(run).items()} == {
        "Core at Day 0": ("code", "pending"),
        "Core at Day 14": ("model", "needs_input"),
    }
    assert "Left out: 3" in list_flag_messages(run, "model_ungrounded")[0]


def test_when_claude_fails_the_rows_stand(study_fixture, protocol_with_prose_link, claude):
    claude.queue_response("", stop="refusal")
    run = study_fixture.run_task("event_linking")
    assert list(index_links(run)) == ["Core at Day 0"] and list_flag_messages(run, "model_not_used")
