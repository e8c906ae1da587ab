import pytest
from hypothesis import given
from hypothesis import strategies as st

from metricis.design.artifacts.forms import Code
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.design import Design
from metricis.design.diff import MergeConflict, diff_artifact, diff_designs, diff_words, merge_states
from metricis.design.explain import explain_diff
from metricis.design.formatting import describe_path
from metricis.design.severity import classify_change
from tests.metricis.design.sample_design import (
    BATTERY,
    VALID_DESIGN,
    VITALS,
    add_artifact_copy,
    build_form_refs,
    drop_artifacts,
    edit_artifact,
    edit_field,
    get_artifact,
)

CHOICES = VITALS.fields[3].choices


def list_field_changes(design):
    (change,) = diff_designs(VALID_DESIGN, design)
    return [(field.kind, field.label, field.before, field.after) for field in change.changes]


def test_changes_use_labels_and_names():
    assert list_field_changes(
        edit_artifact("SE.W4", mandatory=False, arms=["ARM.A"], forms=build_form_refs("F.IC"))
    ) == [
        ("changed", "Mandatory", "Yes", "No"),
        ("changed", "Arms", "", "Active"),
        ("added", "Forms", "", "Informed consent"),
        ("removed", "Forms", "Vital signs", ""),
    ]


def test_nested_entries_are_compared_one_by_one():
    design = edit_field("POS", choices=[Code(code="1", label="Seated"), *CHOICES[1:]])
    assert list_field_changes(design) == [
        ("changed", "Fields › POS › Choices › 1 › Label", "Sitting", "Seated")
    ]


def test_one_move_is_one_change():
    design = edit_artifact("F.VS", fields=[*VITALS.fields[1:], VITALS.fields[0]])
    assert list_field_changes(design) == [("moved", "Fields › VSDAT", "Position 1", "Position 5")]


def test_a_new_artifact_shows_only_what_is_set():
    assert [
        (f.label, f.after) for f in diff_artifact(None, get_artifact("ARM.A"), VALID_DESIGN.get_name)
    ] == [
        ("Name", "Active"),
        ("OID", "ARM.A"),
    ]


@given(st.text(), st.text())
def test_changed_words_lose_no_text(before, after):
    assert ["".join(span.text for span in side) for side in diff_words(before, after)] == [before, after]


def test_only_the_changed_words_are_marked():
    sides = diff_words("Aged 18 to 65.", "Aged 18 to 75.")
    assert [[span.text for span in side if span.changed] for side in sides] == [["65"], ["75"]]


def build_visit_state(**changes):
    return get_artifact("SE.W4", edit_artifact("SE.W4", **changes)).dump_state()


def test_merge_keeps_both_sides_changes():
    base = build_visit_state(forms=build_form_refs("A", "B"))
    merged = merge_states(
        base,
        build_visit_state(target_day=29, forms=build_form_refs("A", "B", "C")),
        build_visit_state(name="W4", forms=build_form_refs("D", "B")),
    )
    assert merged.conflicts == []
    assert merged.state == build_visit_state(target_day=29, name="W4", forms=build_form_refs("D", "B", "C"))


def test_merge_reports_a_value_changed_two_ways():
    merged = merge_states(
        build_visit_state(), build_visit_state(target_day=29), build_visit_state(target_day=30, name="W4")
    )
    assert merged.conflicts == [MergeConflict(("target_day",), 28, 29, 30)]
    assert merged.state == build_visit_state(target_day=29, name="W4")


def test_merge_reports_an_entry_edited_and_removed():
    optional = [FormRef(form_oid="F.VS", mandatory=False)]
    (conflict,) = merge_states(
        build_visit_state(), build_visit_state(forms=optional), build_visit_state(forms=[])
    ).conflicts
    assert conflict.current is None
    assert describe_path(StudyEventDef, conflict.path, conflict.proposed, VALID_DESIGN.get_name) == (
        "Forms › Vital signs",
        "Vital signs (Mandatory: No)",
    )


def test_merge_reports_a_note_reworded_two_ways():
    merged = merge_states(
        build_visit_state(notes=["Fast"]),
        build_visit_state(notes=["Fast 8 h"]),
        build_visit_state(notes=["Fast 10 h"]),
    )
    assert [conflict.path for conflict in merged.conflicts] == [("notes",)]


FORM_LISTS = st.lists(st.sampled_from("ABCDE"), unique=True)


@given(FORM_LISTS, FORM_LISTS, FORM_LISTS)
def test_a_clean_merge_loses_no_addition_or_removal(base, proposed, current):
    merged = merge_states(
        *(build_visit_state(forms=build_form_refs(*oids)) for oids in (base, proposed, current))
    )
    oids = [ref["form_oid"] for ref in merged.state["forms"]]
    expected = (set(proposed) & set(current)) | ((set(proposed) | set(current)) - set(base))
    assert merged.conflicts or sorted(oids) == sorted(expected)


@pytest.mark.parametrize(
    ("design", "level"),
    [
        (edit_artifact("SE.W4", name="Month 1", notes=["Fasting"]), "cosmetic"),
        (edit_field("SYSBP", label="Systolic"), "cosmetic"),
        (edit_artifact("IC.MAIN", summary="Taking part!", version=2), "cosmetic"),
        (edit_artifact("SE.W4", window_after=5), "compatible"),
        (edit_artifact("SE.W4", forms=build_form_refs("F.VS", "F.IC")), "compatible"),
        (add_artifact_copy("SE.W4", event_oid="SE.W6", target_day=42), "compatible"),
        (edit_field("SYSBP", data_type="float", minimum=None), "compatible"),
        (edit_artifact("IE.1", text="Aged 12 to 75."), "compatible"),
        (edit_artifact("SE.W4", window_after=1), "breaking"),
        (edit_artifact("SE.W4", target_day=35), "breaking"),
        (edit_artifact("SE.W4", arms=["ARM.A"]), "breaking"),
        (edit_artifact("ARM.A", name="Drug"), "cosmetic"),
        (edit_artifact("ARM.A", name="Active 15 mg"), "breaking"),
        (edit_field("SYSBP", minimum=70), "breaking"),
        (edit_field("POS", choices=CHOICES[1:]), "breaking"),
        (edit_field("POS", choices=[Code(code="1", label="Standing"), *CHOICES[1:]]), "breaking"),
        (edit_artifact("BAT.CORE", modules=BATTERY.modules[:-1]), "breaking"),
        (edit_artifact("IC.MAIN", version=2, requires_reconsent=True), "breaking"),
        (drop_artifacts("SE.D8"), "breaking"),
    ],
)
def test_severity(design, level):
    (change,) = diff_designs(VALID_DESIGN, design)
    assert classify_change(change).level == level


def test_explanation_puts_the_most_serious_first():
    design = edit_artifact("SE.W12", target_day=91, forms=build_form_refs("F.VS", "F.IC"))
    design = add_artifact_copy(
        "SE.W4", edit_artifact("ARM.A", design, name="Drug"), event_oid="SE.W6", name="Week 6", target_day=42
    )
    explanation = explain_diff(VALID_DESIGN, design)
    assert explanation.summary == (
        "This adds 1 visit; changes 1 visit and 1 arm. "
        "1 change may affect enrolled participants or collected data."
    )
    assert [point.text for point in explanation.points] == [
        "The visit “Week 12”: moves 7 days later, from day 84 to day 91; "
        "Informed consent is added to its forms.",
        "The visit “Week 6” is added. Day 42 ±3, with 1 form.",
        "The arm “Drug”: renamed from “Active”.",
    ]


def test_a_change_deep_in_a_long_text_is_quoted():
    old, new = (edit_artifact("IE.1", text="Word " * 100 + f"under {age}.") for age in (65, 75))
    assert explain_diff(old, new).points[0].text.endswith("in the text, “65” becomes “75”.")


def test_every_artifact_type_is_explained():
    for old, new in ((Design(), VALID_DESIGN), (VALID_DESIGN, Design())):
        assert {point.oid for point in explain_diff(old, new).points} == {
            artifact.oid for artifact in VALID_DESIGN
        }
    assert explain_diff(VALID_DESIGN, VALID_DESIGN).summary == "The two designs are the same."
