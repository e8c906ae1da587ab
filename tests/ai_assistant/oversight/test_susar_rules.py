from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_assistant.oversight.rules.settings_schemas import SafetySettings
from ai_assistant.oversight.rules.susar import (
    CRITERIA,
    SusarCase,
    determine_grade,
    evaluate_susar_case,
    is_fatal,
)

SETTINGS_WITH_EXPECTED_REACTIONS = SafetySettings(
    expected_reactions=["Nausea", "Neutropenia (life-threatening)"]
)


def make_march_date(day):
    return date(2027, 3, day)


def evaluate_case(*met, settings=SETTINGS_WITH_EXPECTED_REACTIONS, **values):
    defaults = {
        "term": "Pancreatitis",
        "flagged": bool(met),
        "causality": "Probable",
        "aware_on": make_march_date(1),
    }
    defaults["criteria"] = {name: name in met for name in CRITERIA}
    return evaluate_susar_case(SusarCase(**defaults | values), settings)


@pytest.mark.parametrize("grade", [2, 3])
def test_admitted_unexpected_and_related_is_due_in_15_days(grade):
    evaluation = evaluate_case("hospitalisation", grade=grade)
    assert (evaluation.verdict, evaluation.due_on, evaluation.full_report_on) == (
        "SUSAR_REQUIRED",
        make_march_date(16),
        None,
    )


def test_grade_3_with_no_criterion_is_not_a_susar():
    assert evaluate_case(grade=3) is None


@pytest.mark.parametrize("criterion", ["life_threatening", "death"])
def test_a_threat_to_life_is_due_in_7_days_and_in_full_in_15(criterion):
    evaluation = evaluate_case(criterion)
    assert (evaluation.verdict, evaluation.due_on, evaluation.full_report_on) == (
        "SUSAR_REQUIRED",
        make_march_date(8),
        make_march_date(16),
    )


@pytest.mark.parametrize(
    ("worsened_on", "reported", "due"),
    [
        (None, False, 8),
        (make_march_date(4), False, 11),
        (make_march_date(14), False, 16),
        (make_march_date(14), True, 21),
    ],
)
def test_a_15_day_case_that_turns_life_threatening_gets_a_new_deadline(worsened_on, reported, due):
    evaluation = evaluate_case(
        "hospitalisation", "life_threatening", worsened_on=worsened_on, reported=reported
    )
    assert (evaluation.days, evaluation.due_on) == (7, make_march_date(due))


def test_an_unrelated_death_and_an_expected_reaction_are_serious_but_no_susar():
    for evaluation in (
        evaluate_case("death", causality="None"),
        evaluate_case("hospitalisation", term="NAUSEA"),
    ):
        assert (evaluation.serious.holds, evaluation.verdict) == (True, "NOT_SUSAR")


def test_a_reaction_graver_than_listed_is_unexpected():
    assert evaluate_case("life_threatening", term="Nausea").verdict == "SUSAR_REQUIRED"
    assert evaluate_case("life_threatening", term="Neutropenia").verdict == "NOT_SUSAR"
    assert evaluate_case("death", term="Neutropenia").verdict == "SUSAR_REQUIRED"


def test_either_a_criterion_or_the_overall_flag_makes_it_serious():
    assert evaluate_case("disability", flagged=False).verdict == "SUSAR_REQUIRED"
    contradicted = evaluate_case(flagged=True)
    assert contradicted.verdict == "SUSAR_REQUIRED" and "Query the site" in contradicted.serious.why


def test_grades_4_and_5_always_go_to_a_person():
    assert evaluate_case(grade=4).verdict == "NOT_SUSAR"
    assert (evaluate_case(grade=4, criteria={}).verdict, evaluate_case(grade=4, criteria={}).days) == (
        "SUSAR_REQUIRED",
        7,
    )
    assert evaluate_case(grade=5).due_on == evaluate_case(outcome="FATAL").due_on == make_march_date(8)


@pytest.mark.parametrize(
    "unknown",
    [
        {"criteria": {}, "flagged": None},
        {"criteria": {}, "flagged": True},
        {"cancer": True},
        {"criteria": {"death": True}, "causality": ""},
        {"criteria": {"death": True}, "causality": "Not assessable"},
        {"criteria": {"death": True}, "causality": "?"},
        {"criteria": {"death": True}, "settings": SafetySettings()},
    ],
)
def test_anything_unknown_escalates(unknown):
    evaluation = evaluate_case(**unknown)
    assert evaluation.verdict == "SUSAR_REQUIRED" and None in [test.holds for test in evaluation.tests]


def test_which_causality_counts_is_a_setting():
    terms = ["POSSIBLE", "probably related", "Definite", "", "NONE", "Not related", "Unlikely", "REMOTE"]
    verdicts = [evaluate_case("death", causality=term).verdict for term in terms]
    assert verdicts == ["SUSAR_REQUIRED"] * 4 + ["NOT_SUSAR"] * 4
    custom_settings = SafetySettings(
        suspected_causality=["remote", "probable", "definite"], unrelated_wordings=["Nein"]
    )
    verdicts = [
        evaluate_case("death", causality=t, settings=custom_settings).verdict
        for t in ("Remote", "Possible", "NEIN")
    ]
    assert verdicts == ["SUSAR_REQUIRED", "NOT_SUSAR", "NOT_SUSAR"]


def test_there_is_no_deadline_without_a_date_of_awareness():
    assert evaluate_case("death", aware_on=None).due_on is None


maybe = st.sampled_from([True, False, None])


@given(st.fixed_dictionaries(dict.fromkeys(CRITERIA, maybe)), maybe, st.sampled_from([None, 1, 3, 4, 5]))
def test_no_event_with_a_criterion_or_a_high_grade_is_passed_over(criteria, flagged, grade):
    evaluation = evaluate_case(criteria=criteria, flagged=flagged, grade=grade)
    if flagged or any(criteria.values()):
        assert evaluation.verdict == "SUSAR_REQUIRED" and evaluation.due_on <= make_march_date(16)
    assert evaluation or (not flagged and (grade or 0) < 4)


def test_a_grade_or_a_death_is_read_however_the_edc_words_it():
    grades = {"LIFE THREATENING": 4, "Grade 4 - disabling": 4, "5": 5, "Fatal": 5, "G3": 3, "SEVERE": None}
    assert {wording: determine_grade(None, wording) for wording in grades} == grades
    assert (determine_grade(4, "Grade 2"), determine_grade(2, "Severe, not life-threatening")) == (4, 2)
    assert all(map(is_fatal, ["Death Related to Adverse Event", "Patient died", "5 = Fatal"]))
    assert not any(map(is_fatal, ["Ongoing at the time of death", "Non-fatal", ""]))
