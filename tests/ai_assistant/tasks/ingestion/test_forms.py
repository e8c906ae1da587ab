"""From schedule rows, and the text that describes them, to forms and edit checks."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ai_assistant.tasks.ingestion.forms.plan import UnitLibraryEntry
from ai_assistant.tasks.ingestion.forms.time_points import find_time_points
from ai_assistant.tasks.ingestion.propose import propose_design
from ai_assistant.tasks.ingestion.reconciliation import reconcile_proposals
from documents.reading.model import (
    DocumentPage,
    DocumentSection,
    ExtractedSchedule,
    ExtractedTiming,
    ProtocolFact,
    ProtocolFacts,
    Reading,
    ScheduleActivity,
    ScheduleMark,
    ScheduleVisit,
    SourceLocation,
    TableNote,
)
from documents.reading.reader import read
from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import StudyInfo
from metricis.design.checks import check_design
from metricis.design.design import Design
from metricis.design.expressions import evaluate_expression, parse_expression
from metricis.extract import run_extract_command

VISIT_DAYS = {"Screening": -14, "Day 1": 0, "Week 4": 28, "Week 12": 84}
LABORATORY_APPENDIX = """Hematology: Chemistry:
Hemoglobin Sodium
Platelet count Calcium
Erythrocyte count (RBC) Total and direct bilirubin
Neutrophils Glucose
Lymphocytes Creatinineb
Urinalysis: Albumin
Specific gravity
Protein
Glucose
Blood
Ketones"""


def build_row(name, visits=(0, 1, 2, 3), note=""):
    notes = [TableNote("a", note, SourceLocation(page=1, quote=note))] if note else []
    return ScheduleActivity(name, [ScheduleMark(index) for index in visits], notes=notes)


def build_reading(*rows, sections=None, inclusion=(), exclusion=(), arms=(), cover=""):
    visits = [
        ScheduleVisit(
            [name], name=name, label=name, timing=ExtractedTiming(target_day=day), is_day_zero=not day
        )
        for name, day in VISIT_DAYS.items()
    ]
    numbered = list(enumerate((sections or {}).items(), 2))
    return Reading(
        pages=[DocumentPage(1, 600, 800, cover), *(DocumentPage(n, 600, 800, t) for n, (_, t) in numbered)],
        sections=[DocumentSection(str(n), title, n, n, text) for n, (title, text) in numbered],
        schedules=[
            ExtractedSchedule("", [1], visits, [build_row(r) if isinstance(r, str) else r for r in rows])
        ],
        facts=ProtocolFacts(
            title=ProtocolFact("A study"),
            arms=list(map(ProtocolFact, arms)),
            inclusion=[ProtocolFact(text, SourceLocation(page=9)) for text in inclusion],
            exclusion=list(map(ProtocolFact, exclusion)),
        ),
    )


def build_design(*rows, **protocol):
    design = Design(
        proposal.artifact for proposal in propose_design(build_reading(*rows, **protocol)).proposals
    )
    assert not [finding.message for finding in check_design(design) if finding.severity == "error"]
    return design


def get_form(design, name):
    return next(form for form in design.forms if form.name == name)


def get_field(form, name):
    return next(field for field in form.fields if field.name == name)


def get_refs(design, form):
    return {visit.name: ref for visit in design.visits for ref in visit.forms if ref.form_oid == form.oid}


def list_results(form):
    return [field.label for field in form.fields if field.name.endswith("ORRES")]


def evaluate_rule(design, name, values):
    rule = next(rule for rule in design.all(Rule) if rule.name == name)
    return evaluate_expression(parse_expression(rule.expression), values)


def test_logs_are_repeating_forms_in_one_common_event():
    design = build_design("Adverse events", "SAEs", "Concomitant medications", "Protocol deviations")
    logs = [form for form in design.forms if form.cdash_domain in ("AE", "CM", "DV")]
    assert [(form.repeating, list(get_refs(design, form))) for form in logs] == [(True, ["Logs"])] * 3
    assert [visit.name for visit in design.visits if visit.type == "common"] == ["Logs"]


def test_forms_that_no_schedule_lists_are_added_and_cite_the_library():
    proposals = {p.artifact.name: p for p in propose_design(build_reading("ECG")).proposals}
    domains = {"Demographics": "DM", "Visit date": "SV", "Eligibility checklist": "IE", "Disposition": "DS"}
    for name, domain in (domains | {"Protocol deviations": "DV", "Unscheduled visit": "SV"}).items():
        assert proposals[name].artifact.cdash_domain == domain
        assert [source.locator for source in proposals[name].sources] == [f"Library: {name}"]
    design = build_design("ECG")
    assert list(get_refs(design, get_form(design, "Visit date"))) == list(VISIT_DAYS)
    assert list(get_refs(design, get_form(design, "Demographics"))) == ["Screening"]


def test_one_row_gives_three_forms_and_four_rows_give_one():
    names = ["MADRS", "MADRS (remote rater)", "MADRS (7-day recall)", "MADRS total"]
    design = build_design("SF-36, EQ-5D-5L and FACIT-F", *(build_row(n, [i]) for i, n in enumerate(names)))
    assert [f.name for f in design.forms if f.cdash_domain == "QS"] == [
        "SF-36",
        "EQ-5D",
        "FACIT-Fatigue",
        "MADRS",
    ]
    assert list(get_refs(design, get_form(design, "MADRS"))) == list(VISIT_DAYS)


def test_a_task_is_one_question_on_the_visit_form_and_a_calculation_has_no_form():
    rows = [build_row("Review diary", [2]), "Dispense reminder card", "Calculation of response"]
    design = build_design(*rows)
    assert {form.name for form in design.forms} == {form.name for form in build_design().forms}
    visit_form = get_form(design, "Visit date")
    assert get_field(visit_form, "SV_REVIEW_DIARY").label == "Done: Review diary"
    assert [name for name, ref in get_refs(design, visit_form).items() if not ref.omitted_fields] == [
        "Week 4"
    ]
    messages = [
        f.message for f in propose_design(build_reading(*rows)).risk_flags if f.code == "rows_without_form"
    ]
    assert "“Review diary” and “Dispense reminder card”" in messages[0] and "“Calculation of" in messages[1]


def test_a_laboratory_appendix_gives_exactly_its_analytes_by_panel():
    sections = {"Clinical Laboratory Tests": LABORATORY_APPENDIX}
    design = build_design("Haematology", "Chemistry", "Urinalysis", sections=sections)
    assert [list_results(get_form(design, name)) for name in ("Haematology", "Chemistry", "Urinalysis")] == [
        ["Hemoglobin", "Platelet count", "Erythrocyte count (RBC)", "Neutrophils", "Lymphocytes"],
        ["Sodium", "Calcium", "Total bilirubin", "Direct bilirubin", "Glucose", "Creatinine", "Albumin"],
        ["Specific gravity", "Protein", "Glucose", "Blood", "Ketones"],
    ]
    proposal = next(
        p
        for p in propose_design(build_reading("Chemistry", sections=sections)).proposals
        if p.artifact.name == "Chemistry"
    )
    assert ("Chemistry", 2) in [(source.locator, source.page) for source in proposal.sources]


def test_a_footnote_gives_the_analytes():
    row = build_row("Chemistry", note="Chemistry includes sodium, potassium, creatinine and ALT.")
    assert list_results(get_form(build_design(row), "Chemistry")) == [
        "Sodium",
        "Potassium",
        "Creatinine",
        "ALT",
    ]


def test_a_central_laboratory_makes_the_analytes_external_data():
    sections = {"Laboratory Tests": f"Samples go to the central laboratory.\n{LABORATORY_APPENDIX}"}
    design = build_design("Chemistry", "Haematology (local)", sections=sections)
    form = get_form(design, "Chemistry")
    assert form.external_source == "Central laboratory"
    assert all(field.external == ("ORRES" in field.name) for field in form.fields)
    assert not any(field.external for field in get_form(design, "Haematology (local)").fields)


def test_a_sampling_table_gives_the_planned_time_points():
    sections = {"Pharmacokinetic Sampling": "Time Sample\nPredose X\n0.5 h X\n2 h X\n24 h X"}
    form = get_form(build_design("PK samples", sections=sections), "PK samples")
    assert [point.minutes for point in form.time_points] == [0, 30, 120, 1440]
    assert get_field(form, "PCTPT").choices[1].label == "0.5 h after the dose"


def test_each_visit_has_the_time_points_of_its_cell():
    row = ScheduleActivity("PK (hours)", [ScheduleMark(1, "Predose, 1, 2"), ScheduleMark(2, "24")])
    design = build_design(row)
    assert get_refs(design, get_form(design, row.name))["Week 4"].time_points == ["24 h after the dose"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("predose and 30 minutes, 1, 2 and 4 hours postdose", [0, 30, 60, 120, 240]),
        ("within 2 hours after dosing", []),
        ("18 to 30 hours after the dose", []),
        ("5 minutes after resting", []),
    ],
)
def test_time_points_are_read_from_prose(text, expected):
    assert [point.minutes for point in find_time_points(text)] == expected


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Adverse events are graded by CTCAE version 5.0.", {"AETOXGR": ["1", "2", "3", "4", "5"]}),
        ("Laboratory values are graded by CTCAE.", {"AESEV": ["MILD", "MODERATE", "SEVERE"]}),
    ],
)
def test_ctcae_grades_replace_severity(sentence, expected):
    form = get_form(build_design(sections={"Safety": sentence}), "Adverse events")
    assert {
        f.name: [c.code for c in f.choices] for f in form.fields if f.name in ("AETOXGR", "AESEV")
    } == expected


def test_causality_terms_are_the_protocols():
    sections = {"Causality": "The relationship is rated as not related, unlikely, possible, or probable."}
    choices = get_field(get_form(build_design(sections=sections), "Adverse events"), "AEREL").choices
    assert [choice.label for choice in choices] == ["Not related", "Unlikely", "Possible", "Probable"]


@pytest.mark.parametrize(
    "row",
    [
        build_row("Height (screening only) and weight"),
        build_row("Height and weight", note="Height at screening only."),
    ],
)
def test_height_is_collected_at_screening_only(row):
    design = build_design(row)
    omitted = [ref.omitted_fields for ref in get_refs(design, get_form(design, row.name)).values()]
    assert omitted == [[], *[["HEIGHT_VSORRES", "HEIGHT_VSORRESU"]] * 3]


def test_a_form_is_at_the_cycles_that_its_note_names():
    parts = [
        ScheduleVisit([], name=f"Cycle {n} Day 1", timing=ExtractedTiming(target_day=21 * n))
        for n in range(2, 7)
    ]
    row = ScheduleActivity("ECG", [ScheduleMark(0, notes=[TableNote("a", "At Cycles 3 and 5.")])])
    reading = Reading(
        schedules=[ExtractedSchedule("", [1], [ScheduleVisit(["Cycles 2-6"], parts=parts)], [row])]
    )
    design = Design(proposal.artifact for proposal in propose_design(reading).proposals)
    assert list(get_refs(design, get_form(design, "ECG"))) == ["Cycle 3 Day 1", "Cycle 5 Day 1"]


def test_a_condition_on_women_is_logic_on_sex_and_an_instruction():
    note = "Women of childbearing potential only."
    first = get_form(build_design(build_row("FSH", note=note)), "FSH").fields[0]
    assert (first.show_if, first.help) == ('[SEX] = "F"', note)


def test_criteria_give_cited_warnings_at_screening_and_a_checklist():
    protocol = {
        "inclusion": ["Age 18 to 75 years.", "HbA1c 7.0 to 10.5%."],
        "exclusion": ["QTcF greater than 470 ms."],
    }
    design = build_design("HbA1c", "ECG", **protocol)
    ages = [
        evaluate_rule(design, "Age agrees with Inclusion 1", {"AGE": n, "AGEU": "YEARS"})
        for n in (17, 18, 75, 76)
    ]
    assert ages == [False, True, True, False]
    for value, unit, expected in [(6.9, "%", False), (10.5, "%", True), (60, "mmol/mol", True)]:
        values = {"[SE.SCREENING][HBA1CHGB_LBORRES]": value, "[SE.SCREENING][HBA1CHGB_LBORRESU]": unit}
        assert evaluate_rule(design, "HbA1c agrees with Inclusion 2", values) is expected
    name = "QTcF Interval, Aggregate agrees with Exclusion 1"
    assert [evaluate_rule(design, name, {"[SE.SCREENING][QTCFAG_EGORRES]": n}) for n in (470, 471)] == [
        True,
        False,
    ]
    warning = next(
        p
        for p in propose_design(build_reading("HbA1c", **protocol)).proposals
        if p.artifact.name.startswith("HbA1c agrees")
    )
    assert (warning.artifact.severity, warning.sources[0].page) == ("warning", 9)
    answers = {"IEYN": "Y", "INCL_1": "Y", "INCL_2": "Y", "EXCL_1": "Y"}
    assert evaluate_rule(design, "Eligibility agrees with the criteria", answers) is False


@pytest.mark.parametrize(
    "text", ["HbA1c below 7% if on insulin.", "HbA1c above 7% or a high glucose.", "ALT < 3 x ULN."]
)
def test_a_qualified_limit_gives_no_warning(text):
    design = build_design("HbA1c", "ALT", inclusion=[text])
    assert not [rule for rule in design.all(Rule) if "Inclusion 1" in rule.name]


def test_a_range_of_weeks_has_seven_occurrences(tmp_path):
    path = tmp_path / "schedule.csv"
    rows = [f"{name},X,X,X" for name in ("Weight", "ECG", "Vital signs", "Urinalysis")]
    path.write_text("\n".join(['Activity,Week 0,Week 4,"Weeks 68 to 140, every 12 weeks"', *rows]))
    design = Design(proposal.artifact for proposal in propose_design(read(path)).proposals)
    days = [
        day
        for v in design.visits[2:-1]
        for day in range(v.target_day, (v.repeat_until_day or v.target_day) + 1, v.repeat_every_days or 1)
    ]
    assert days == [7 * week for week in range(68, 141, 12)]


def test_text_that_an_amendment_replaced_gives_nothing():
    sections = {"Appendix on tests": f"The table previously read:\n{LABORATORY_APPENDIX}"}
    assert build_design("Chemistry", sections=sections).forms == build_design("Chemistry").forms


def test_vital_signs_and_ecg_follow_their_sections():
    sections = {
        "Vital Signs": "Blood pressure and pulse are measured seated.",
        "Electrocardiograms": "ECGs are recorded in triplicate. The PR, QRS and QTcF intervals are reported.",
    }
    design = build_design("Vital signs", "ECG", sections=sections)
    vitals, ecg = get_form(design, "Vital signs"), get_form(design, "ECG")
    assert [f.name for f in vitals.fields if "ORRES" in f.name] == [
        "SYSBP_VSORRES",
        "DIABP_VSORRES",
        "PULSE_VSORRES",
    ]
    assert [choice.code for choice in get_field(vitals, "VSPOS").choices] == ["SITTING"]
    assert (get_field(ecg, "EGREPNUM").maximum, "RRAG_EGORRES" in str(ecg)) == (3, False)


def test_ranges_date_order_and_required_answers_are_checked():
    design = build_design("Weight")
    assert (
        evaluate_rule(
            design, "AEENDAT is not before AESTDAT", {"AESTDAT": "2027-02-02", "AEENDAT": "2027-02-01"}
        )
        is False
    )
    assert (
        evaluate_rule(design, "AEENDAT is required if AEONGO is No", {"AEONGO": "N", "AEENDAT": ""}) is False
    )
    weights = [{"WEIGHT_VSORRES": 300, "WEIGHT_VSORRESU": unit} for unit in ("kg", "LB")]
    assert [evaluate_rule(design, "Weight is plausible", values) for values in weights] == [False, True]


def test_a_printed_scale_fills_a_stub_and_nothing_else_does():
    sections = {"Flushing Rating": "It is scored as 0 = none, 1 = mild, 2 = marked and 3 = extreme."}
    design = build_design("Flushing rating", "Tinnitus matching", sections=sections)
    choices = get_field(get_form(design, "Flushing rating"), "RATING").choices
    assert [choice.label for choice in choices] == ["0: none", "1: mild", "2: marked", "3: extreme"]
    assert get_form(design, "Tinnitus matching").stub


def test_the_study_description_has_the_cover_population_and_drugs():
    design = build_design(
        cover="Protocol Number: ABC-101\nVersion: 2.0\nSponsor: Example Trials Unit",
        inclusion=["Men or women aged 18 to 75 years."],
        arms=["Olaparib 300 mg"],
        sections={"Study Treatment": "Olaparib is taken orally."},
    )
    [info] = design.all(StudyInfo)
    assert (info.sponsor, info.protocol_number, info.protocol_version) == (
        "Example Trials Unit",
        "ABC-101",
        "2.0",
    )
    assert (info.minimum_age, info.maximum_age, info.sex) == (18, 75, "both")
    assert [(drug.name, drug.dose, drug.route) for drug in info.drugs] == [("Olaparib", "300 mg", "ORAL")]


def test_an_endpoint_with_no_form_or_none_on_its_day_is_reported():
    text = (
        "Objectives Endpoints\nPrimary\n• To compare glucose control\n• Change in HbA1c at Week 12\n"
        "Secondary\n• To compare other effects\n• Change in weight at Week 12\n• Change in grip strength"
    )
    design = build_design("HbA1c", build_row("Weight", [0, 2]), sections={"Objectives and Endpoints": text})
    assert [objective.level for objective in design.all(Objective)] == ["primary", "secondary"]
    primary = design.all(Endpoint)[0]
    assert (primary.objective_oid, primary.forms, primary.target_day) == ("OBJ.PRIMARY_1", ["F.HBA1C"], 84)
    assert [(f.oid, f.code) for f in check_design(design) if f.artifact_type == "endpoint"] == [
        ("END.SECONDARY_1", "endpoint_not_scheduled"),
        ("END.SECONDARY_2", "endpoint_without_form"),
    ]


def test_the_units_library_is_matched_before_the_shipped_one():
    form = FormDef(
        form_oid="F.OWN", name="Own ECG", fields=[FormField(name="RATE", label="Rate", data_type="float")]
    )
    rule = Rule(rule_oid="R.OWN", name="Rate is positive", form_oid="F.OWN", expression="[RATE] > 0")
    proposed = propose_design(
        build_reading("ECGs (local)"), unit_library=[UnitLibraryEntry(("ECG",), form, (rule,))]
    )
    design = Design(proposal.artifact for proposal in proposed.proposals)
    ecg = get_form(design, "ECGs (local)")
    assert ecg.fields == form.fields
    assert [r.expression for r in design.all(Rule) if r.form_oid == ecg.oid] == ["[RATE] > 0"]


def test_a_second_reading_changes_the_protocols_fields_and_keeps_the_designs_own():
    design = build_design("Chemistry", sections={"Laboratory Tests": LABORATORY_APPENDIX})
    form = get_form(design, "Chemistry")
    design = design.with_changes([form.model_copy(update={"fields": [*form.fields, FormField(name="OWN")]})])
    amended = build_reading(
        "Chemistry", sections={"Laboratory Tests": LABORATORY_APPENDIX.replace("Sodium", "Lipase")}
    )
    proposals = reconcile_proposals(propose_design(amended), design).proposals
    [changed] = [p.artifact for p in proposals if p.remove or design.by_key.get(p.artifact.key) != p.artifact]
    names = {field.name for field in changed.fields}
    assert {"OWN", "LIPASET_LBORRES"} <= names and "SODIUM_LBORRES" not in names


WORDS = [
    "Vital signs",
    "height",
    "(",
    ")",
    ",",
    "and",
    "only",
    "at screening",
    "PK",
    "2 hours post",
    "sodium",
    "MADRS",
]
PHRASES = st.lists(st.sampled_from(WORDS) | st.text(max_size=6), min_size=1, max_size=8).map(" ".join)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(PHRASES, PHRASES)
def test_any_row_gives_the_same_valid_design_twice(name, note):
    row = build_row(f"A {name}", note=note)
    assert build_design(row).artifacts == build_design(row).artifacts


def test_extract_prints_the_proposals(tmp_path, capsys):
    path = tmp_path / "schedule.csv"
    path.write_text("Activity,Day 1,Day 8,Day 15\nECG,X,X,X\nWeight,X,X,X\nUrinalysis,X,X,X\n")
    assert run_extract_command(["--proposals", str(path)]) == 0
    items = json.loads(capsys.readouterr().out)["items"]
    assert {(item["artifact_type"], item["status"]) for item in items} == {
        (kind, "pending") for kind in ("study_event_def", "form_def", "rule")
    }
