"""What becomes of each kind of answer, from a real reading and through the real SDK, with no database."""

from functools import cache

import pytest

from ai_assistant.llm.client import send_requests
from ai_assistant.tasks.ingestion.llm.pipeline import run_ingestion_pipeline
from ai_assistant.tasks.ingestion.llm.schemas import ProseSchedule
from documents.reading.reader import read
from tests.ai_assistant.llm.protocols import (
    CYCLE,
    CYCLES,
    DESIGN,
    EXTENSION,
    FOLLOW_UP,
    GAIT,
    LIMIT,
    WINDOW,
    WINDOW_SENTENCE,
    build_field_answer,
    build_protocol_pdf,
    build_timing_answer,
    mock_ingestion_answers,
)
from tests.shared import PILOT, needs_corpus

FIRST = "At the baseline visit on Day 1, vital signs and an ECG are taken."
SECOND = "Participants return for the Week 4 visit (±3 days), when vital signs are repeated."
PDFS = {
    "weeks": build_protocol_pdf,
    "cycles": lambda: build_protocol_pdf(
        {"1. Study design": [CYCLE, "The last visit is within 21 days of Cycle 3."]}, CYCLES
    ),
    "prose": lambda: build_protocol_pdf(
        {"1. Baseline visit": [FIRST], "2. Later visits": [SECOND, FOLLOW_UP]}, None
    ),
    "long": lambda: build_protocol_pdf(
        DESIGN | {"3.1 Storage": ["Samples are kept frozen in labelled tubes. " * 40]}
    ),
}


@pytest.fixture(scope="module")
def readings(tmp_path_factory):
    @cache
    def read_protocol(name):
        path = tmp_path_factory.mktemp("protocols") / "protocol.pdf"
        path.write_bytes(PDFS[name]())
        return read(path)

    return read_protocol


@pytest.fixture
def proposed(claude, readings):
    """Proposals by name, with the whole set under None."""

    def run_pipeline(name="weeks", **answers):
        mock_ingestion_answers(claude, **answers)
        combined = run_ingestion_pipeline(readings(name), send_requests, document_id="protocol")
        assert all(reply.answer for reply in combined.replies)
        return {p.artifact.name: p for p in combined.proposed.proposals} | {None: combined.proposed}

    return run_pipeline


def index_flags(found):
    return {flag.code: flag for flag in found[None].risk_flags}


def test_it_is_sent_the_grid_and_the_passages_that_matter(proposed, claude):
    found = proposed("long")
    sent = " ".join(" ".join(request.text for request in claude.requests).split())
    assert all(
        text in sent
        for text in (WINDOW_SENTENCE, FOLLOW_UP, GAIT, LIMIT, "V2 Week 4 ±3 days => day 28, window ±3")
    )
    assert "frozen" not in sent
    assert {p.origin for p in found[None].proposals} == {"code"}


def test_a_window_given_in_prose_fills_the_gap_and_is_cited(proposed, readings):
    visit = proposed(timings=[WINDOW])["Week 8"]
    assert (visit.artifact.window_before, visit.artifact.window_after) == (5, 5)
    assert (visit.origin, visit.questions) == ("both", [])
    source = visit.sources[-1]
    assert (source.document_id, source.page, source.section) == ("protocol", 1, "2 Visits")
    assert source.quote == WINDOW_SENTENCE.rstrip(".")
    assert readings("weeks").schedules[0].visits[2].timing.window_after is None


def test_a_time_given_in_prose_answers_the_question_about_an_untimed_visit(proposed):
    assert proposed()["Follow-up"].questions
    visit = proposed(
        timings=[build_timing_answer(FOLLOW_UP, visit="V4", anchor="last dose", anchor_offset_days=42)]
    )["Follow-up"]
    assert (visit.artifact.anchor, visit.artifact.anchor_offset_days, visit.questions) == (
        "last dose",
        42,
        [],
    )


@pytest.mark.parametrize(
    ("name", "timing", "why"),
    [
        ("Week 8", WINDOW | {"quote": "All visits have a window of ±5 days."}, "is not in the document"),
        ("Week 8", WINDOW | {"quote": WINDOW_SENTENCE.replace("five", "six")}, "is not in the document"),
        ("Week 8", WINDOW | {"window_after": 7}, "window does not follow"),
        ("Week 8", WINDOW | {"window_before": 56, "window_after": 56}, "window does not follow"),
        ("Day 1", WINDOW | {"visit": "V1"}, "window does not follow"),
        (
            "Week 4",
            build_timing_answer(WINDOW_SENTENCE, visit="V2", target_day=56),
            "this is the visit meant does not follow",
        ),
        ("Week 8", build_timing_answer(WINDOW_SENTENCE, visit="V3", target_day=5), "day does not follow"),
        ("Follow-up", build_timing_answer(FOLLOW_UP, visit="V4", target_day=42), "day does not follow"),
        (
            "Week 4",
            build_timing_answer(
                WINDOW_SENTENCE.partition("visit ")[2], visit="V2", window_before=5, window_after=5
            ),
            "contradicts the grid",
        ),
    ],
)
def test_what_is_not_grounded_becomes_a_question_with_both_readings(proposed, name, timing, why):
    by_code, visit = proposed()[name], proposed(timings=[timing])[name]
    question = visit.questions[-1]
    assert visit.artifact == by_code.artifact
    assert why in question.text
    ours, theirs = question.options
    assert ours.changes.items() <= by_code.artifact.dump_state().items()
    assert {(k, v) for k, v in timing.items() if isinstance(v, int)} <= theirs.changes.items()
    assert (visit.origin, visit.confidence) == ("both", 0.5)


def test_a_cycle_length_in_prose_settles_every_visit_that_depends_on_it(proposed):
    assert proposed("cycles")["Cycle 3 Day 1"].questions
    found = proposed("cycles", choices=[{"question": "Q1", "answer": "42 days", "quote": CYCLE}])
    later = [found["Cycle 2 Day 1"], found["Cycle 3 Day 1"]]
    assert [(p.artifact.target_day, p.questions, p.origin) for p in later] == [
        (42, [], "both"),
        (84, [], "both"),
    ]


@pytest.mark.parametrize("quote", [CYCLE, "within 21 days of Cycle 3", "Each cycle is 21 days."])
def test_a_cycle_length_that_is_not_proved_stays_a_question(proposed, quote):
    visit = proposed("cycles", choices=[{"question": "Q1", "answer": "21 days", "quote": quote}])[
        "Cycle 2 Day 1"
    ]
    assert visit.artifact.target_day is None
    assert "Code took “Not known”. Claude answers “21 days”" in visit.questions[0].text


def find_gait_ref(visit):
    return next((ref for ref in visit.artifact.forms if "GAIT" in ref.form_oid), None)


def test_a_footnote_makes_marks_conditional(proposed):
    assert find_gait_ref(proposed()["Week 4"]).mandatory
    found = proposed(conditions=[{"row": "R6", "visits": ["V2-V3"], "quote": LIMIT}])
    assert (find_gait_ref(found["Week 4"]).mandatory, find_gait_ref(found["Week 8"]).condition) == (
        False,
        LIMIT.rstrip("."),
    )
    assert (find_gait_ref(found["Day 1"]).mandatory, found["Week 4"].questions) == (True, [])


@pytest.mark.parametrize(
    ("name", "visit", "quote"),
    [("Week 4", "V2", "Only at large sites."), ("Week 4", "V2", EXTENSION), ("Follow-up", "V4", LIMIT)],
)
def test_a_condition_that_the_marks_own_notes_do_not_give_is_asked(proposed, name, visit, quote):
    found = proposed(conditions=[{"row": "R6", "visits": [visit], "quote": quote}])[name]
    assert found.artifact == proposed()[name].artifact
    assert "The grid has it as" in found.questions[-1].text


def test_fields_are_kept_only_as_far_as_their_quotes_go(proposed):
    speed = build_field_answer("Walking speed", unit="m/s", minimum=0, maximum=4)
    aid = build_field_answer("Walking aid", data_type="choice", choices=["None", "Cane", "Frame"])
    form = proposed(fields=[speed, aid])["Gait lab"]
    assert [(f.name, f.maximum, len(f.choices)) for f in form.artifact.fields] == [
        ("WALKING_SPEED", 4, 0),
        ("WALKING_AID", None, 3),
    ]
    assert (form.artifact.stub, form.questions, form.origin) == (False, [], "both")
    wrong = [
        speed | {"maximum": 9},
        aid | {"choices": ["Crutch"]},
        build_field_answer("Stride"),
        build_field_answer("Falls", "Count falls."),
    ]
    form = proposed(fields=[speed, *wrong])["Gait lab"]
    assert len(form.artifact.fields) == 1
    assert [len({f["name"] for f in option.changes["fields"]}) for option in form.questions[0].options] == [
        1,
        5,
    ]


def test_the_summary_and_risks_are_checked_too(proposed):
    risk = {"message": "A 52 week extension has no visits.", "severity": "warning", "quote": EXTENSION}
    found = proposed(summary="A study with a 52 week extension.", risks=[risk])
    assert found[None].summary.endswith("Claude's summary: A study with a 52 week extension.")
    assert (list(index_flags(found)), index_flags(found)["model_risk"].source.page) == (["model_risk"], 1)
    wrong = [risk | {"quote": "There is a crossover."}, risk | {"message": "It lasts 104 weeks."}]
    found = proposed(summary="It has 900 participants.", risks=wrong, timings=[WINDOW | {"visit": "V99"}])
    assert "900" not in found[None].summary
    assert [flag.message[:11] for flag in found[None].risk_flags] == ["Left out: 4"]


def build_prose_visit(name, quote, *activities, **values):
    done = [{"name": activity, "conditional": False, "quote": quote} for activity in activities]
    return build_timing_answer(quote, name=name, scheduled=True, activities=done, **values)


def test_visits_described_only_in_prose_are_read_and_checked(proposed):
    visits = [
        build_prose_visit("Baseline", FIRST, "Vital signs", "ECG", target_day=0),
        build_prose_visit("Week 4", SECOND, "Vital signs", target_day=28, window_before=3, window_after=3),
        build_prose_visit("Follow-up", FOLLOW_UP, "Biopsy", anchor="last dose", anchor_offset_days=30),
        build_prose_visit("Week 12", "Participants return at Week 12.", target_day=84),
    ]
    found = proposed("prose", visits=visits)
    week = found["Week 4"]
    assert (week.artifact.target_day, week.artifact.window_after, week.questions) == (28, 3, [])
    assert (found["Baseline"].artifact.is_day_zero, len(found["Baseline"].artifact.forms)) == (True, 5)
    assert found["Demographics"].origin == "code"
    assert {found[name].origin for name in ("Week 4", "Vital signs")} == {"model"}
    assert [(source.page, source.quote) for source in week.sources] == [(1, SECOND.rstrip("."))]
    assert (found["Follow-up"].artifact.anchor_offset_days, len(found["Follow-up"].questions)) == (None, 2)
    assert "does not name it" in found["Biopsy"].questions[0].text
    invented = found["Week 12"]
    assert (invented.artifact.target_day, invented.sources) == (None, [])
    assert invented.questions[0].options[1].changes == {"target_day": 84}
    assert index_flags(found)["schedule_from_prose"].severity == "high"


def test_work_is_split_so_that_no_answer_is_cut_off(claude, readings, monkeypatch):
    monkeypatch.setenv("AI_MAX_TOKENS", "256")
    mock_ingestion_answers(claude)
    assert all(reply.answer for reply in run_ingestion_pipeline(readings("weeks"), send_requests).replies)
    parts = [sent for sent in claude.requests if sent.schema["title"] == "ScheduleAnswers"]
    assert sorted(sent.get_data_block("time") for sent in parts) == ["V1", "V2", "V3", "V4"]
    assert sum(sent.get_data_block("rows").count("R") for sent in parts) == 6

    def build_visit_answers(sent):
        text = " ".join(sent.get_data_block("passages").split())
        return {"visits": [build_prose_visit(q[:12], q) for q in (FIRST, SECOND, FOLLOW_UP) if q in text]}

    claude.set_default_response(ProseSchedule, build_visit_answers)
    combined = run_ingestion_pipeline(readings("prose"), send_requests)
    assert sum(sent.schema["title"] == "ProseSchedule" for sent in claude.requests) == 2
    assert len(combined.reading.schedules[0].visits) == 3


@needs_corpus
def test_a_real_protocol_sends_under_a_fifth_of_itself(claude):
    read_protocol = read(PILOT)
    mock_ingestion_answers(claude)
    sent = sum(r.usage.total for r in run_ingestion_pipeline(read_protocol, send_requests).replies)
    assert 0.05 < 4 * sent / sum(len(page.text) for page in read_protocol.pages) < 0.2
