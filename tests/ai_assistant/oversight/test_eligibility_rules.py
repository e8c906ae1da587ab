from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_assistant.oversight.rules.eligibility.clauses import (
    CandidateHistoryEntry,
    CandidateValue,
    ScreeningCandidate,
)
from ai_assistant.oversight.rules.eligibility.screening import (
    build_criterion_labels,
    compute_overall_verdict,
    evaluate_criterion,
)
from tests.ai_assistant.oversight.helpers import make_criterion

MET, NOT_MET, MARGINAL = "met", "not_met", "marginal"
UNRELATED_HISTORY = [CandidateHistoryEntry("Hay fever", "Seasonal allergy", "2001")]


def make_value(name, text, unit="", on=None):
    number = float(text) if str(text).replace(".", "").isdigit() else None
    return CandidateValue(name, str(text), number, unit, on)


def evaluate_text(text, kind="exclusion", **facts):
    defaults = {"today": date(2027, 3, 10), "screened_on": date(2027, 3, 1), "age": 60, "sex": "M"}
    return evaluate_criterion(
        make_criterion(text, kind), f"{kind.title()} 1", ScreeningCandidate(**defaults | facts)
    )


def evaluate_state(text, *values, **facts):
    return evaluate_text(text, values=[make_value(*each) for each in values], **facts).state


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("Aged 18 to 65 years, inclusive.", [18, 65, 65.9], [17, 66]),
        ("Are between 18 and 64 years of age at the time of signing the informed consent.", [18, 64], [65]),
        ("Male or female, aged ≥18 years at the time of consent", [18], [17]),
        ("50 years of age or older", [50], [49]),
        ("Age 50 years or older at screening", [50], [49]),
        ("Adults aged 18-75", [75], [76]),
        ("Age >= 40 and < 80 years", [40, 79], [39, 80]),
        ("Patients must be at least 18 years old and less than 75 years old", [18, 74], [17, 75]),
        ("Age under 18 or age over 80", [17, 81], [18, 79]),
        ("Males and postmenopausal females at least 50 years of age.", [50], [49]),
    ],
)
def test_ages(text, inside, outside):
    assert [evaluate_state(text, age=age) for age in inside + outside] == [MET] * len(inside) + [
        NOT_MET
    ] * len(outside)
    assert evaluate_state(text, age=None) == MARGINAL


def test_an_age_on_a_strict_limit_or_in_other_units_is_marginal():
    assert (
        evaluate_state("Age > 18 years", age=18) == evaluate_state("Aged 6 to 24 months", age=1) == MARGINAL
    )


def test_sex_and_what_it_must_come_with():
    text = "Males and postmenopausal females at least 50 years of age."
    assert evaluate_state(text, sex="F") == MARGINAL and evaluate_state(text, sex="F", age=40) == NOT_MET
    assert [evaluate_state(text, ("Postmenopausal", answer), sex="F") for answer in ("Yes", "no")] == [
        MET,
        NOT_MET,
    ]
    assert evaluate_state("Are female and ≥18 years of age") == NOT_MET
    for about_women in ("Women with hemoglobin < 10 g/dL", "Females of non-childbearing potential"):
        assert evaluate_state(about_women) == MARGINAL


@pytest.mark.parametrize(
    ("text", "name", "unit", "inside", "outside"),
    [
        ("MMSE score of 10 to 23.", "Mini-Mental State Examination", "", [10, 23], [9, 24]),
        ("Hachinski Ischemic Scale score of ≤4 (Attachment 8).", "Hachinski", "points", [4], [5]),
        ("HbA1c ≥6.5% to ≤12.0%", "Haemoglobin A1c", "%", [6.5, 12], [6.4, 12.1]),
        ("HbA1c ≥ 48 mmol/mol (6.5%) at screening", "HbA1c", "%", [6.5], [6.4]),
        ("HbA1c ≥ 48 mmol/mol (6.5%) at screening", "HbA1c", "mmol/mol", [48], [47]),
        ("eGFR ≥30 ml/min/1.73 m2 (CKD-EPI formula)", "eGFR", "mL/min/1.73m²", [30], [29]),
        ("Body mass index (BMI) between 18.5 and 30 kg/m²", "BMI", "kg/m2", [18.5], [30.1]),
        ("Widget rating (WR) no more than 7", "WR", "", [7], [8]),
        ("Platelets ≥100,000/µL", "Platelet count", "/uL", [100000], [99999]),
        ("Absolute neutrophil count ≥1.5 × 10⁹/L", "ANC", "x10^9/L", [1.5], [1.4]),
        ("ECOG performance status of 0 or 1", "ECOG", "", [0, 1], [2]),
        ("Have a performance status ≤1 on the ECOG scale", "ECOG", "", [1], [2]),
        ("Heart rate <50 or >100 bpm", "Pulse", "bpm", [49, 101], [50, 100]),
        ("ALT > 2 × upper limit of normal (ULN)", "SGPT", "x ULN", [2.1], [2]),
    ],
)
def test_ranges_and_scores(text, name, unit, inside, outside):
    states = [evaluate_state(text, (name, number, unit)) for number in inside + outside]
    assert states == [MET] * len(inside) + [NOT_MET] * len(outside)
    assert (
        evaluate_state(text)
        == evaluate_state(text, (name, inside[0], "furlongs"))
        == evaluate_state(text, (name, "<5"))
        == MARGINAL
    )


def test_the_newest_value_counts_and_a_limit_of_normal_can_be_given():
    assert evaluate_state("MMSE ≥ 20", ("MMSE", 25), ("mini mental state exam", 12)) == NOT_MET
    assert evaluate_state("ALT > 3x ULN", ("ALT", 130, "U/L"), ("ALT ULN", 40, "U/L")) == MET
    assert evaluate_state("ALT > 3x ULN", ("ALT", 130, "U/L")) == MARGINAL


def test_a_value_must_be_from_the_time_asked_for():
    text = "LVEF ≤40% within the last 12 months"
    days = (date(2026, 12, 1), date(2025, 1, 1), None)
    assert [evaluate_state(text, ("LVEF", 35, "%", on)) for on in days] == [MET, MARGINAL, MARGINAL]


def test_two_parts_that_are_both_understood():
    text = "Have a body mass index of 18.0 to 32.0 kg/m2 (inclusive) and a body weight of at least 50 kg."
    assert evaluate_state(text, ("BMI", 20, "kg/m2"), ("Weight", 55, "kg")) == MET
    assert (
        evaluate_state(text, ("BMI", 20, "kg/m2")) == MARGINAL
        and evaluate_state(text, ("Weight", 49, "kg")) == NOT_MET
    )


@pytest.mark.parametrize(
    "text",
    [
        "BMI ≥ 30 kg/m2 or ≥ 27 kg/m2 with hypertension or sleep apnoea",
        "BMI ≥ 30 kg/m2 on two occasions",
        "BMI ≥ 30 kg/m2, except in Japan, where it is 18",
        "BMI ≥ 30 kg/m2 at Visit 1 or Visit 2",
        "BMI ≥ 30 kg/m2.\nNote: it may be measured again.",
        "BMI ≥ 30 kg/m2 and age ≥ 18 or MMSE < 10",
        "Body mass index (BMI) change ≥ 3 kg/m2",
        "Change in body mass index (BMI) ≥ 3 kg/m2",
        "If diabetic, BMI ≥ 30 kg/m2",
        "History of asthma requiring admission",
        "History of severe asthma or COPD",
        "History of asthma or COPD that is uncontrolled",
        "History of asthma or COPD with frequent exacerbations",
        "History of asthma and COPD",
        "History of asthma for at least 6 months",
        "Family history of asthma",
        "Asthma (GINA 5)",
    ],
)
def test_what_is_not_wholly_understood_is_marginal(text):
    for bmi, history in ((35, [CandidateHistoryEntry("Asthma", "Asthma", "2020")]), (20, UNRELATED_HISTORY)):
        assert evaluate_state(text, ("BMI", bmi, "kg/m2"), conditions=history) == MARGINAL


def test_a_marginal_criterion_still_shows_what_was_computed():
    result = evaluate_text(
        "BMI ≥ 30 kg/m2, unless the investigator agrees", values=[make_value("BMI", 35, "kg/m2")]
    )
    assert result.evidence.startswith("BMI is 35 kg/m2. The criterion says more")
    records = {
        "conditions": [CandidateHistoryEntry("x", "Breast cancer", "2024"), *UNRELATED_HISTORY],
        "medications": [CandidateHistoryEntry("Dilantin")],
    }
    result = evaluate_text("Any malignancy unless cured, or an anticonvulsant such as Dilantin®", **records)
    assert "Breast cancer (from 2024" in result.evidence and "Dilantin" in result.evidence
    assert "allergy" not in result.evidence and result.state == MARGINAL
    assert evaluate_text("MMSE score of 10 to 23").evidence == "No screening value is named “MMSE score”."


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([CandidateHistoryEntry("Passed out", "SYNCOPE", "2025-06")], MET),
        ([CandidateHistoryEntry("Syncope", "Syncope", "2019")], NOT_MET),
        ([CandidateHistoryEntry("Syncope", "Syncope", "2022")], MARGINAL),
        ([CandidateHistoryEntry("Syncope", "Syncope")], MARGINAL),
        ([CandidateHistoryEntry("x", "Syncope vasovagal", "2025")], MARGINAL),
        ([CandidateHistoryEntry("x", "Loss of consciousness", "2025")], MARGINAL),
        ([CandidateHistoryEntry("Funny turns")], MARGINAL),
        (UNRELATED_HISTORY, NOT_MET),
        ([], MARGINAL),
    ],
)
def test_a_condition_within_a_time(history, expected):
    assert evaluate_state("A history of syncope within the last 5 years.", conditions=history) == expected


def test_conditions():
    stroke, cancer = (
        [CandidateHistoryEntry("CVA", "Cerebrovascular accident", "2027-02-01")],
        [CandidateHistoryEntry("x", "Breast cancer")],
    )
    assert (
        evaluate_state(
            "MI, unstable angina, stroke or TIA within 12 weeks before screening", conditions=stroke
        )
        == MET
    )
    assert evaluate_state("No history of stroke", conditions=stroke) == NOT_MET
    assert evaluate_state("History of malignancy", conditions=cancer) == MARGINAL
    assert (
        evaluate_state(
            "History of type 1 or type 2 diabetes",
            conditions=[CandidateHistoryEntry("Type II diabetes mellitus")],
        )
        == MET
    )
    assert (
        evaluate_state("History of hepatitis B", conditions=[CandidateHistoryEntry("x", "Hepatitis A")])
        == NOT_MET
    )
    # One that began long ago may still be there.
    assert (
        evaluate_state(
            "Asthma within the last 2 years", conditions=[CandidateHistoryEntry("Asthma", start="1990")]
        )
        == MARGINAL
    )
    # Absence is evidence only of a condition whose other names are known.
    assert evaluate_state("History of porphyria", conditions=[CandidateHistoryEntry("Porphyria")]) == MET
    assert evaluate_state("History of porphyria", conditions=UNRELATED_HISTORY) == MARGINAL
    assert evaluate_state("History of porphyria", ("Porphyria", "No")) == NOT_MET


def test_any_item_of_a_list_is_enough_but_all_are_needed_to_clear_it():
    text = "A history within the last 5 years of the following:\na) Schizophrenia\nb) Alcohol or drug abuse."
    assert evaluate_state(text, conditions=[CandidateHistoryEntry("Schizophrenia", start="2025")]) == MET
    assert evaluate_state(text, conditions=UNRELATED_HISTORY) == MARGINAL


@pytest.mark.parametrize(
    ("taken", "expected"),
    [
        (CandidateHistoryEntry("Ozempic", "SEMAGLUTIDE", "2026-01-01"), MET),
        (CandidateHistoryEntry("Ozempic", "SEMAGLUTIDE", "2026-01-01", "2026-12-01"), MET),
        (CandidateHistoryEntry("Ozempic", "SEMAGLUTIDE", "2026-01-01", "2026-11-30"), NOT_MET),
        (CandidateHistoryEntry("Ozempic", "SEMAGLUTIDE", "2026-01-01", "2026"), MARGINAL),
        (CandidateHistoryEntry("Ozempic", "SEMAGLUTIDE", "2027-03-05"), NOT_MET),
        (CandidateHistoryEntry("Ozempic", "", "2026-01-01"), MARGINAL),
        (CandidateHistoryEntry("Allergic to semaglutide", "", "2026-01-01"), MARGINAL),
        (CandidateHistoryEntry("Aspirin", "Acetylsalicylic acid", "2026"), NOT_MET),
    ],
)
def test_a_medication_within_a_washout(taken, expected):
    text = "Treatment with a GLP-1 receptor agonist within 90 days before screening"
    assert evaluate_state(text, medications=[taken]) == expected


def test_an_answer_settles_a_judgement_but_never_overrules_the_record():
    assert evaluate_state("Unsuitable in the investigator's opinion", ("Exclusion 1", "No")) == NOT_MET
    assert evaluate_state("Unsuitable in the investigator's opinion", ("Exclusion 1", "Perhaps")) == MARGINAL
    assert evaluate_state("Age ≥ 50", ("Exclusion 1", "No")) == MARGINAL
    assert build_criterion_labels([make_criterion("a"), make_criterion("b", "exclusion", 2)]) == [
        "Inclusion 1",
        "Exclusion 2",
    ]


def test_the_overall_verdict():
    fine, unclear = evaluate_text("Age ≥ 18", "inclusion"), evaluate_text("Able to comply", "inclusion")
    assert compute_overall_verdict([fine, evaluate_text("Age ≥ 80")]) == "ELIGIBLE"
    assert compute_overall_verdict([fine, unclear]) == compute_overall_verdict([]) == "MARGINAL"
    assert (
        compute_overall_verdict([unclear, evaluate_text("Age ≥ 50")])
        == compute_overall_verdict([evaluate_text("Age ≥ 80", "inclusion")])
        == "EXCLUDED"
    )


WORDS = "age|BMI|≥|<|18|9999|to|and|or|(|)|(AB)|years|history of|within|no|,|\na)|women|use of|the following:"


@given(st.lists(st.sampled_from(WORDS.split("|")) | st.text(max_size=4), max_size=25))
def test_any_text_is_read_and_an_exclusion_with_an_exception_is_never_met(words):
    text = "x " + " ".join(words) if not "".join(words).strip() else " ".join(words)
    facts = {"values": [make_value("BMI", 20)], "conditions": UNRELATED_HISTORY}
    text = "".join(c for c in text if c.isprintable() or c == "\n")
    assert evaluate_text(f"{text} ", **facts).state in (MET, NOT_MET, MARGINAL)
    assert evaluate_text(f"{text} unless agreed", **facts).state != MET or "\n" in text


def test_nobody_is_ruled_out_by_what_the_record_does_not_mention():
    assert (
        evaluate_text("Diagnosis of type 2 diabetes", "inclusion", conditions=UNRELATED_HISTORY).state
        == MARGINAL
    )
    assert evaluate_text("No history of asthma", "exclusion", conditions=UNRELATED_HISTORY).state == MARGINAL
    assert evaluate_text("No history of asthma", "inclusion", conditions=UNRELATED_HISTORY).state == MET


def test_a_limit_whose_point_may_mark_thousands_is_not_computed():
    assert evaluate_state("Platelets < 100.000/mm3", ("Platelets", 50000, "/mm3")) == MARGINAL
    assert evaluate_state("Platelets < 100,000/mm3", ("Platelets", 50000, "/mm3")) == MET


@pytest.mark.parametrize(
    ("kind", "text", "expected_by_value"),
    [
        ("exclusion", "BMI ≥ 30 kg/m2, unless the investigator agrees", {20: NOT_MET, 35: MARGINAL}),
        ("exclusion", "BMI ≥ 30 kg/m2. Athletes are allowed.", {20: NOT_MET, 35: MARGINAL}),
        ("exclusion", "BMI ≥ 30 kg/m2. Athletes are not eligible.", {20: MARGINAL, 35: MET}),
        ("exclusion", "BMI ≥ 30 kg/m2 (≥ 25 kg/m2 in Japan)", {20: NOT_MET, 27: MARGINAL, 35: MET}),
        ("exclusion", "BMI ≥ 30 kg/m2 or requiring surgery", {20: MARGINAL, 35: MET}),
        ("exclusion", "BMI ≥ 30 kg/m2 or obesity despite dieting", {20: MARGINAL, 35: MARGINAL}),
        ("inclusion", "BMI < 30 kg/m2, unless the investigator objects", {20: MARGINAL, 35: MARGINAL}),
        ("inclusion", "BMI < 30 kg/m2, except in subjects with oedema", {20: MET, 35: MARGINAL}),
        ("inclusion", "Able to swallow, and BMI < 30 kg/m2", {20: MARGINAL, 35: NOT_MET}),
        ("inclusion", "If diabetic, and BMI < 30 kg/m2", {20: MARGINAL, 35: MARGINAL}),
        ("inclusion", "Laboratory values:\n• BMI < 30 kg/m2\n• Age ≥ 18", {20: MET, 35: NOT_MET}),
        ("inclusion", "Laboratory values:\n• BMI < 30 kg/m2, or\n• Age ≥ 18", {20: MARGINAL, 35: MARGINAL}),
        ("exclusion", "All of these laboratory values:\n• BMI > 30 kg/m2\n• Age < 18", {35: MARGINAL}),
    ],
)
def test_unparsed_wording_leaves_only_the_results_that_it_cannot_reverse(kind, text, expected_by_value):
    states = {bmi: evaluate_state(text, ("BMI", bmi, "kg/m2"), kind=kind) for bmi in expected_by_value}
    assert states == expected_by_value


def test_one_limit_for_two_measurements():
    values = [("ALT", 4, "x ULN"), ("AST", 1, "x ULN")]
    assert evaluate_state("AST or ALT > 3 x ULN", *values) == MET
    assert evaluate_state("AST and ALT ≤ 3 x ULN", *values) == NOT_MET
    assert evaluate_state("AST or ALT ≤ 3 x ULN", *values) == MARGINAL


def evaluate_with_date(text, entry, kind="exclusion", **facts):
    values = [make_value(each.name, entry) for each in evaluate_text(text, kind).inputs]
    return evaluate_text(text, kind, values=values, **facts).state


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Major surgery within 4 weeks before screening", [MET, NOT_MET, NOT_MET]),
        ("Major surgery within 4 weeks of the first dose of study drug", [MARGINAL, NOT_MET, NOT_MET]),
        ("Major surgery within 4 weeks before screening, or planned surgery", [MET, MARGINAL, MARGINAL]),
        ("Any cancer within 4 weeks before screening, except skin cancer", [MARGINAL, NOT_MET, NOT_MET]),
        ("Any trial drug within 30 days or 5 half-lives, whichever is longer", [MET, MARGINAL, NOT_MET]),
        ("History of hepatitis B or C, or vaccination in the last month", [MET, MARGINAL, NOT_MET]),
        ("Major surgery within 4 weeks of discharge", [MARGINAL] * 3),
        ("Two or more falls within 4 weeks before screening", [MARGINAL] * 3),
        ("No dental check within 4 weeks before screening", [MARGINAL] * 3),
        ("Pregnancy within 4 weeks after the last dose", [MARGINAL] * 3),
    ],
)
def test_time_limit_is_computed_from_the_date_of_the_event(text, expected):
    assert [evaluate_with_date(text, entry) for entry in ("2027-02-25", "2026-06", "Never")] == expected
    assert {evaluate_with_date(text, entry) for entry in ("2027", "2027-02-30", "2028-01", "No")} == {
        MARGINAL
    }


def test_entered_date_never_overrules_the_history_and_a_diagnosis_can_be_too_recent():
    stroke = [CandidateHistoryEntry("Stroke", "Stroke", "2027-02-01")]
    assert (
        evaluate_with_date("Stroke within 6 months before screening", "never", conditions=stroke) == MARGINAL
    )
    text = "Diagnosis of ulcerative colitis at least 3 months before screening"
    states = [evaluate_with_date(text, entry, "inclusion") for entry in ("2026-11-01", "2027-01", "2026")]
    assert states == [MET, NOT_MET, MARGINAL]


@given(st.integers(1, 300), st.integers(0, 400))
def test_event_is_within_a_limit_in_days_exactly_when_its_age_is(limit_days, age_days):
    entry = str(date(2027, 3, 1) - timedelta(age_days))
    state = evaluate_with_date(f"Surgery within {limit_days} days before screening", entry)
    assert state == (MET if age_days <= limit_days else NOT_MET)
