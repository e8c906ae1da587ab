"""From a protocol to proposals that validate."""

import json

import pytest

from ai_assistant.tasks.ingestion.citations import build_questions
from ai_assistant.tasks.ingestion.llm.prompt_grid import PromptGrid
from ai_assistant.tasks.ingestion.propose import propose_design
from documents.reading.model import (
    Ambiguity,
    ExtractedSchedule,
    ExtractedTiming,
    Reading,
    ScheduleActivity,
    ScheduleMark,
    ScheduleVisit,
)
from documents.reading.reader import read
from metricis.design.checks import check_design
from metricis.design.design import Design
from tests.documents.reading.pdf.builders import NEW_PAGE, PLAIN, TITLE, build_table, read_parts
from tests.shared import CORPUS, PILOT, needs_corpus

TEXT_LAYER = [
    path.with_name("protocol.pdf")
    for path in sorted(CORPUS.glob("*/gold.json"))
    if json.loads(path.read_text())["text_layer"]
]


def build_design(proposed):
    return Design(proposal.artifact for proposal in proposed.proposals)


def list_columns(design):
    return [visit for visit in design.visits if visit.name != "Logs"]


def list_check_errors(proposed):
    sources = {proposal.artifact.key: proposal.sources for proposal in proposed.proposals}
    return [f.message for f in check_design(build_design(proposed), sources=sources) if f.severity == "error"]


def test_notes_and_conditions_reach_their_items(tmp_path):
    text = PLAIN.replace("Day |", "Day{a} |").replace("29", "29{b}").replace("ECG | X", "ECG{c} | X{d}")
    notes = [
        "{a} Every visit takes place in the morning.",
        "{b} By telephone.",
        "{c} In triplicate.",
        "{d} Only if clinically indicated.",
        "Abbreviations: ECG = electrocardiogram, which is recorded at rest.",
    ]
    proposed = propose_design(read_parts(tmp_path, TITLE, build_table(text), *notes))
    design = build_design(proposed)
    ecg = next(form for form in design.forms if form.name == "ECG")
    refs = [ref for visit in design.visits for ref in visit.forms if ref.form_oid == ecg.oid]
    assert [(ref.mandatory, ref.condition) for ref in refs] == [
        (False, "Only if clinically indicated."),
        (True, ""),
        (True, ""),
    ]
    assert "In triplicate." in ecg.notes
    assert [list(visit.notes) for visit in list_columns(design)] == [[], [], ["By telephone."], []]
    assert [(flag.severity, flag.message, flag.source.page) for flag in proposed.risk_flags] == [
        ("info", "A note on the schedule: Every visit takes place in the morning.", 1)
    ]
    assert not list_check_errors(proposed)


def test_schedules_for_two_arms_share_forms_and_questions_but_not_visits(tmp_path):
    arm = build_table(PLAIN.replace("-14", "Screening"))
    titles = [f"<b>Table {n} Schedule of Activities: Arm {name}</b>" for n, name in enumerate("AB", 1)]
    again = build_table(PLAIN.replace("-14", "Screening"))
    proposed = propose_design(read_parts(tmp_path, titles[0], arm, NEW_PAGE, titles[1], again))
    design = build_design(proposed)
    assert [visit.schedule for visit in list_columns(design)] == ["Arm A"] * 4 + ["Arm B"] * 4
    assert len(design.forms) == len({form.name for form in design.forms})
    keys = [question.key for proposal in proposed.proposals for question in proposal.questions]
    assert (len(keys), len(set(keys))) == (2, 1)
    assert not list_check_errors(proposed)


def test_columns_that_repeat_over_the_same_cycles_take_turns():
    def build_column(*days):
        parts = [ScheduleVisit([], name=f"Day {day}", timing=ExtractedTiming(target_day=day)) for day in days]
        return ScheduleVisit(["Cycles 1 to 2"], parts=parts)

    row = ScheduleActivity("ECG", marks=[ScheduleMark(0, "X"), ScheduleMark(1, "X")])
    schedule = ExtractedSchedule("", [1], [build_column(0, 28), build_column(1, 29)], [row])
    design = build_design(propose_design(Reading(schedules=[schedule])))
    assert [(visit.target_day, visit.order) for visit in list_columns(design)] == [
        (0, 1),
        (1, 2),
        (28, 3),
        (29, 4),
    ]
    grid = PromptGrid([schedule])
    assert [grid.visits[name].name for name in grid.list_visits_in_proposal_order()] == [
        v.name for v in list_columns(design)
    ]


def test_the_same_question_about_one_row_is_asked_once():
    assert len(build_questions([Ambiguity("page 1", "Is it ECG?"), Ambiguity("page 9", "Is it ECG?")])) == 1


@needs_corpus
def test_the_pilot_study_needs_no_answers():
    proposed = propose_design(read(PILOT))
    visits = list_columns(build_design(proposed))
    assert len(visits) == 14
    assert next(visit.target_day for visit in visits if visit.name == "Week 4") == 28
    assert not [question for proposal in proposed.proposals for question in proposal.questions]


@pytest.mark.parametrize("path", TEXT_LAYER, ids=lambda path: path.parent.name)
def test_real_protocols_give_valid_designs(path):
    assert not list_check_errors(propose_design(read(path)))
