"""A REDCap export must work as it is imported."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design
from metricis.design.expression_functions import to_boolean
from metricis.design.expressions import evaluate_expression, parse_expression
from metricis.exchange import formats
from metricis.exchange.redcap.logic import LogicTranslator, RedcapVariable
from metricis.exchange.redcap.terms import derive_event_stem
from tests.metricis.exchange.checked_design import CHECKED_DESIGN, RULES
from tests.metricis.exchange.redcap_interpreter import (
    evaluate_logic,
    iter_case_agreements,
    read_exported_tables,
)
from tests.metricis.exchange.samples import DRAFT, READABLE, export_and_read, export_design
from tests.metricis.exchange.test_export import ODM, extract_text, list_import_changes

DATA = Path(__file__).parent / "data"
BLINDED = replace(DRAFT, is_blinded=True)
BRANCHING = "Branching Logic (Show field only if...)"


def test_exported_logic_agrees_with_every_acceptance_case():
    results = list(iter_case_agreements(CHECKED_DESIGN))
    assert {check.identifier for check, _, _ in results} >= {rule.oid for rule in RULES}
    assert [(check.identifier, case.answers) for check, case, agrees in results if not agrees] == []


OPERANDS = st.sampled_from(["[A]", "[B]", "0", "2", "-[A]", "[A] - ([B] - 1)", "[A] ^ 2", "sum([A], [B])"])
COMPARISONS = st.tuples(OPERANDS, st.sampled_from(["=", "<>", "<", ">="]), OPERANDS).map(" ".join)
LOGIC = st.recursive(
    COMPARISONS | st.just('[A] = ""'),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["and", "or"]), inner).map(lambda parts: "({} {} {})".format(*parts))
        | inner.map("not ({})".format)
    ),
    max_leaves=4,
)
NUMBERS = st.none() | st.integers(-2, 2)


@settings(max_examples=200)
@given(LOGIC, NUMBERS, NUMBERS)
def test_data_quality_rule_fires_exactly_when_the_edit_check_fails(source, a, b):
    variables = {n: RedcapVariable(n.lower(), {}, FormField(name=n, data_type="integer")) for n in "AB"}
    logic = LogicTranslator(variables, lambda reference, text: text).translate_discrepancy(source)
    fails = to_boolean(evaluate_expression(parse_expression(source), {"A": a, "B": b})) is False
    record = {name: value for name, value in (("a", a), ("b", b)) if value is not None}
    assert bool(evaluate_logic(logic, record, None)) == fails, logic


def test_repeating_visits_and_logs_have_events():
    tables = read_exported_tables(CHECKED_DESIGN, BLINDED)
    assert [(e["unique_event_name"], e["day_offset"]) for e in tables["events"]] == [
        ("visit_1__screening_arm_1", "-14"),
        ("induction_1_of_3_arm_1", "0"),
        ("induction_2_of_3_arm_1", "21"),
        ("induction_3_of_3_arm_1", "42"),
        ("maintenance_arm_1", "63"),
        ("end_of_treatment_arm_1", "64"),
        ("logs_arm_1", "65"),
    ]
    assert [(r["event_name"], r["form_name"]) for r in tables["repeating"]] == [
        ("maintenance_arm_1", ""),
        ("logs_arm_1", "ae"),
    ]
    assert [row["unique_event_name"] for row in tables["mapping"] if row["form"] == "ae"] == ["logs_arm_1"]
    root = etree.fromstring(export_design(CHECKED_DESIGN, "redcap", BLINDED).content)
    assert root.xpath("//redcap:RepeatingEvent/@redcap:UniqueEventName", namespaces=ODM) == [
        "maintenance_arm_1"
    ]
    assert len(root.xpath("//redcap:DataQualityRules", namespaces=ODM)) == len(RULES) + 1


def test_conditions_and_other_forms_name_their_events():
    tables = read_exported_tables(CHECKED_DESIGN, BLINDED)
    logic = {row["Field Label"]: row[BRANCHING] for row in tables["dictionary"]}
    assert logic["Condition for this visit: If dosed."] == '[event-name] = "maintenance_arm_1"'
    assert '[event-name] <> "induction_2_of_3_arm_1"' in logic["Height"]
    (rule,) = (row for row in tables["data_quality_rules"] if "R.WINDOW" in row["rule_name"])
    assert 'datediff([visit_1__screening_arm_1][icdat], [vsdat], "d"' in rule["rule_logic"]


@pytest.mark.parametrize("name", ["redcap", "redcap-csv"])
def test_blinded_export_names_no_arm_and_imports_unchanged(name):
    content = export_design(CHECKED_DESIGN, name, BLINDED).content
    assert "Examplimab" in extract_text(export_design(CHECKED_DESIGN, name).content)
    assert not any(word in extract_text(content) for word in ("Examplimab", "Placebo", "arm_2"))
    assert list_import_changes(formats.read_design(content), CHECKED_DESIGN) == []


@pytest.mark.parametrize("name", READABLE)
def test_design_with_checks_and_repeats_imports_unchanged(name):
    assert list_import_changes(export_and_read(CHECKED_DESIGN, name), CHECKED_DESIGN) == []


def test_new_study_imports_rules_repeats_and_conditions():
    design = formats.read_design(export_design(CHECKED_DESIGN, "redcap", BLINDED).content).design
    (visit,) = (visit for visit in design.visits if visit.name == "Maintenance")
    assert (visit.repeat_every_days, visit.forms[0].condition) == (28, "If dosed.")
    assert {rule.message for rule in design.all(Rule)} >= {rule.message for rule in RULES}


@pytest.mark.parametrize(
    ("label", "stem"),
    [
        ("Visit Baseline & Randomization", "visit_baseline__ra"),
        ("Deadline to opt out of study", "deadline_to_opt_ou"),
        ("Follow-up (day 30)", "followup_day_30"),
    ],
)
def test_event_stem_follows_redcap(label, stem):
    assert derive_event_stem(label) == stem


def test_events_on_one_day_are_ordered_and_lettered_by_name():
    visits = [
        StudyEventDef(
            event_oid=f"SE.{order}", name=f"Treatment period visit {letter}", target_day=0, order=order
        )
        for order, letter in enumerate("BA")
    ]
    events = read_exported_tables(Design([*visits, FormDef(form_oid="F.A", name="A")]))["events"]
    assert [(event["event_name"][-1], event["unique_event_name"]) for event in events] == [
        ("A", "treatment_period_v_arm_1"),
        ("B", "treatment_period_v_arm_1b"),
    ]


def test_survey_project_imports_without_generated_fields():
    (form,) = formats.read_design((DATA / "redcap-survey.xml").read_bytes()).design.forms
    assert [field.name for field in form.fields] == ["record_id", "hours"]


def test_bar_in_a_choice_label_is_repaired():
    reading = formats.read_design((DATA / "redcap-bar-in-label.csv").read_bytes())
    assert [choice.label for choice in reading.design.forms[0].fields[1].choices] == ["Tea | coffee", "Water"]
    assert [repair.examples for repair in reading.repairs.list_entries()] == [["drink"]]
