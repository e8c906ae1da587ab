import re
import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metricis.design.artifacts.forms import Rule
from metricis.design.checks import check_design
from metricis.design.design import Design
from metricis.design.library import concepts, standard_form
from metricis.design.library.entries import load_entries, load_field_blocks, load_notation_blocks
from metricis.design.library.forms import compose_draft
from metricis.design.library.selection import select_entries
from tests.shared import ROOT, STANDARDS, needs_standards

NAMES = [
    "Informed consent and randomisation",
    "Medical history and demographics",
    "Inclusion/exclusion criteria",
    "AEs/Concomitant medications",
    "Physical examination, vital signs and weight",
    "12-lead ECG",
    "Chest X-ray",
    "Chemistry, haematology, coagulation and urinalysis",
    "Clinical laboratory tests",
    "Urine pregnancy test",
    "Habits",
    "PK samples",
    "Drug accountability",
    "Study drug administration",
    "Survival status",
    "Disposition",
]


def list_measurements(name):
    return [field.name.split("_")[0] for field in standard_form(name).fields if field.name.endswith("ORRES")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Vital signs", "SYSBP DIABP PULSE RESP TEMP"),
        ("Vital signs/Temperature", "SYSBP DIABP PULSE RESP TEMP"),
        ("Vital signs (3 sitting BP and HR)", "SYSBP DIABP HR"),
        ("Vital signs (including weight)", "SYSBP DIABP PULSE RESP TEMP WEIGHT"),
        ("Height and weight", "HEIGHT WEIGHT"),
        ("Body weightᵃ", "WEIGHT"),
        ("Pulse oximetry", "OXYSAT"),
        ("PT/INR and aPTT", "PT INR APTT"),
        ("Hemoglobin A1c", "HBA1CHGB"),
        ("FSH test, if applicable", "FSH"),
        ("Urinary albumin/creatinine ratio", "ALBCREAT"),
    ],
)
def test_a_form_has_the_named_measurements_and_no_more(name, expected):
    assert list_measurements(name) == expected.split()


@pytest.mark.parametrize(
    "name",
    [
        "",
        "Dispense study drug administration log",
        "Questionnaire administration",
        "Hand out PK diary",
        "Urine glucose",
        "Weight related symptom measure",
        "Training in spirometry",
        "SDS",
        "Talk to dad",
    ],
)
def test_a_look_alike_gets_no_form(name):
    assert standard_form(name) is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Ambulatory ECG placed", "ambulatory_ecg"),
        ("Weight history", "weight_history"),
        ("Impact of weight on quality of life", "iwqol"),
        ("Diet and physical activity counselling", "counselling"),
        ("Oral glucose tolerance test (includes glucose, insulin)", "glucose_tolerance"),
        ("Creatinine clearance", "CREATCLR"),
        ("Withdrawal of consent", "consent_withdrawal"),
        ("Rescue medication administration", "rescue_medication"),
        ("EGFR mutation", "mutation_status"),
        ("Blood pressure medication", "medication_class"),
        ("ADAS-Cog", "adas_cog"),
        ("ADAs against the study drug", "immunogenicity"),
        ("Insulin infusion to induce hypoglycaemia", "dosing"),
        ("Medical and cancer history", "medical_history cancer_history"),
        ("Dispense glucose strips", "materials"),
        ("Administer EQ-5D-3L", "eq5d"),
        ("Leptin", "LEPTIN"),
        ("Paclitaxel", "dosing"),
    ],
)
def test_a_name_selects_its_own_entry_and_not_a_similar_one(name, expected):
    assert [entry.key for entry in select_entries(name).entries] == expected.split()


def test_an_ambiguous_name_is_decided_by_the_protocol():
    def select_keys(name, word):
        return [entry.key for entry in select_entries(name, lambda phrases: word in phrases).entries]

    assert select_keys("FFA", "fluorescein") == ["fluorescein_angiography"]
    assert select_keys("FFA", "free fatty acid") == ["FATACFR"]
    assert select_keys("MRI", "recist") == ["tumour_imaging"]
    assert select_keys("MRI", "nothing") == ["imaging"]


def test_every_entry_gives_a_form_and_checks_with_no_finding():
    for entry in load_entries().values():
        if entry.domain and entry.kind != "group":
            draft = compose_draft(entry.title, [entry])
            form = draft.build_form("F.ENTRY")
            rules = [
                Rule(rule_oid=f"R.{n}", name=check.name, form_oid=form.oid, expression=check.expression)
                for n, check in enumerate(draft.list_checks())
            ]
            findings = check_design(Design([form, *rules]))
            assert [f.message for f in findings if f.code != "form_unused"] == [], entry.key
            assert all(field.source.endswith(("(CDASH)", "(model-written)")) for field in form.fields)


def test_a_licensed_instrument_has_scores_and_a_notice():
    form = standard_form("MMSE")
    assert [(f.label, f.maximum) for f in form.fields if f.name.endswith("ORRES")] == [("Total score", 30)]
    assert "licence" in form.notes[0]


def test_fields_carry_units_code_lists_and_targets():
    pressure = next(field for field in standard_form("BP").fields if field.name == "SYSBP_VSORRES")
    assert (pressure.unit, pressure.data_type, pressure.sdtm_target) == ("mmHg", "integer", "VSORRES")
    events = standard_form("Adverse events")
    severity = next(field for field in events.fields if field.name == "AESEV")
    assert [choice.code for choice in severity.choices] == ["MILD", "MODERATE", "SEVERE"]
    assert severity.show_if == '[AEYN] = "Y"'
    assert (events.repeating, events.cdash_domain, events.stub) == (True, "AE", False)


def test_what_the_library_lacks_is_noted():
    assert "falls" in standard_form("Adverse events and falls").notes[0]


def test_names_are_matched_by_meaning():
    assert concepts("ECG") == concepts("12-lead electrocardiogram") == {"ecg"}
    assert concepts("Laboratory (Chem/Hemat):") == {"chemistry", "haematology"}
    assert concepts("Sign Informed Consent Form (ICF)") == {"consent"}
    assert concepts("Paclitaxel administration") == {"dosing"}
    assert concepts("Ambulatory ECG placed").isdisjoint({"ecg"})
    assert concepts("Diary return") == set()


@pytest.mark.parametrize("name", NAMES)
def test_forms_pass_the_design_checks(name):
    form = standard_form(name)
    assert len({field.name for field in form.fields}) == len(form.fields)
    assert {finding.code for finding in check_design(Design([form]))} <= {"form_unused"}


def test_every_block_is_used_and_present():
    notation = [*load_notation_blocks().values(), *(entry.fields for entry in load_entries().values())]
    assert set(re.findall(r"@([A-Z]\w*)", " ".join(notation))) | {"VS"} == set(load_field_blocks())


@given(
    st.lists(st.sampled_from([*NAMES, "(", ")", "/", " and ", ",", "if "]) | st.text(max_size=8)).map(
        " ".join
    )
)
def test_any_name_gives_a_sound_form_or_none(name):
    if form := standard_form(name):
        assert len({field.name for field in form.fields}) == len(form.fields) > 0


@needs_standards
def test_the_shipped_data_is_what_the_script_derives():
    script = runpy.run_path(str(ROOT / "scripts" / "derive_form_library.py"))
    assert script["serialize_blocks"](script["derive_blocks"](STANDARDS / "cdash")) == script[
        "OUTPUT_PATH"
    ].read_text(encoding="utf-8")
    assert script["serialize_laboratory_tests"](STANDARDS / "cdash") == script["TESTS_PATH"].read_text(
        "utf-8"
    )
