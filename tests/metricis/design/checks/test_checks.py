import re

import pytest

from metricis.design.artifacts.forms import Code
from metricis.design.checks import check_design
from metricis.design.checks.finding import FINDING_TYPES
from metricis.design.checks.sources import MARKED_FORMS_LOCATOR
from metricis.design.checks.stubs import FORM_STUB
from metricis.design.design import Design
from metricis.design.proposals import SourceCitation
from tests.metricis.design.sample_design import (
    BATTERY,
    VALID_DESIGN,
    VITALS,
    add_artifact_copy,
    build_form_refs,
    build_link,
    build_visit,
    drop_artifacts,
    edit_artifact,
    edit_field,
    get_artifact,
)
from tests.shared import ROOT

MODULES = BATTERY.modules
RECODED = VITALS.fields[3].model_copy(update={"name": "POS2", "choices": [Code(code="1", label="Lying")]})

CASES = [
    ("oid_malformed", "SE.X ", add_artifact_copy("SE.FU", event_oid="SE.X ")),
    ("oid_unusual", "SE X", add_artifact_copy("SE.FU", event_oid="SE X")),
    ("oid_duplicate", "F.VS", add_artifact_copy("F.VS")),
    ("oid_similar", "f.vs", add_artifact_copy("F.VS", form_oid="f.vs")),
    ("name_missing", "ARM.A", edit_artifact("ARM.A", name=" ")),
    ("name_duplicate", "ARM.P", edit_artifact("ARM.P", name="active")),
    ("reference_missing", "SE.W4", drop_artifacts("F.VS")),
    ("reference_missing", "LINK.W12", drop_artifacts("SE.W12")),
    ("study_info_duplicate", "INFO.2", add_artifact_copy("INFO.STUDY", info_oid="INFO.2")),
    ("criterion_empty", "IE.1", edit_artifact("IE.1", text="")),
    ("criterion_duplicate", "IE.2", edit_artifact("IE.2", text="aged 12 to 65.")),
    ("window_negative", "SE.W4", edit_artifact("SE.W4", window_before=-3)),
    ("window_implausible", "SE.W4", edit_artifact("SE.W4", window_before=25, window_after=31)),
    ("window_one_sided", "SE.W4", edit_artifact("SE.W4", window_before=None)),
    ("window_overlap", "SE.D8", edit_artifact("SE.D8", window_before=8)),
    ("day_implausible", "SE.SCREEN", edit_artifact("SE.SCREEN", target_day=-1400)),
    ("timing_unknown", "SE.W4", edit_artifact("SE.W4", target_day=None)),
    ("timing_conflict", "SE.W4", edit_artifact("SE.W4", type="unscheduled")),
    ("timing_conflict", "SE.FU", edit_artifact("SE.FU", target_day=114)),
    ("repeat_invalid", "SE.FU", edit_artifact("SE.FU", repeat_every_days=0)),
    ("repeat_invalid", "SE.W12", edit_artifact("SE.W12", repeat_every_days=7, repeat_until_day=52)),
    ("anchor_cycle", "SE.FU", edit_artifact("SE.FU", anchor_event_oid="SE.FU")),
    ("day_zero_wrong", "SE.W4", edit_artifact("SE.W4", is_day_zero=True)),
    ("day_zero_missing", "SE.BASE", edit_artifact("SE.BASE", is_day_zero=False)),
    ("day_zero_repeated", "SE.FU", edit_artifact("SE.FU", is_day_zero=True)),
    ("visit_out_of_order", "SE.SCREEN", edit_artifact("SE.SCREEN", target_day=14)),
    ("visit_same_day", "SE.SCREEN", edit_artifact("SE.SCREEN", target_day=7)),
    ("visit_without_forms", "SE.W4", edit_artifact("SE.W4", forms=[])),
    ("form_repeated_at_visit", "SE.W4", edit_artifact("SE.W4", forms=build_form_refs("F.VS", "F.VS"))),
    ("form_in_no_visit", "F.IC", edit_artifact("SE.SCREEN", forms=build_form_refs("F.VS"))),
    ("name_contradicts_day", "SE.W4", edit_artifact("SE.W4", target_day=21)),
    ("name_contradicts_day", "SE.D8", edit_artifact("SE.D8", target_day=8)),
    (
        "procedure_before_consent",
        "SE.SCREEN",
        edit_artifact(
            "SE.BASE",
            edit_artifact("SE.SCREEN", forms=build_form_refs("F.VS")),
            forms=build_form_refs("F.IC"),
        ),
    ),
    ("form_without_fields", "F.IC", edit_artifact("F.IC", stub=False)),
    ("variable_missing", "F.VS", edit_field("VSDAT", name="")),
    ("variable_duplicate", "F.VS", edit_field("VSDAT", name="POS")),
    ("variable_unusual", "F.VS", edit_field("VSDAT", name="Visit date")),
    ("question_missing", "F.VS", edit_field("VSDAT", label="")),
    ("field_type_doubtful", "F.VS", edit_field("VSDAT", data_type="text")),
    ("field_type_doubtful", "F.VS", edit_field("SYSBP", data_type="text")),
    ("field_type_doubtful", "F.VS", edit_field("POSOTH", name="WEIGHT_VSORRES")),
    ("range_inverted", "F.VS", edit_field("SYSBP", minimum=300)),
    ("length_invalid", "F.VS", edit_field("POSOTH", length=0)),
    ("choices_missing", "F.VS", edit_field("POS", choices=[])),
    (
        "code_invalid",
        "F.VS",
        edit_field("POS", choices=[Code(code="9", label="A"), Code(code="9", label="B")]),
    ),
    (
        "choice_label_duplicate",
        "F.VS",
        edit_field("POS", choices=[Code(code="1", label="A"), Code(code="9", label="A")]),
    ),
    ("code_list_conflict", "F.VS", edit_artifact("F.VS", fields=[*VITALS.fields, RECODED])),
    ("rule_syntax", "R.BP", edit_artifact("R.BP", expression="[SYSBP > [DIABP]")),
    ("rule_field_missing", "R.BP", edit_field("SYSBP", name="SBP")),
    ("rule_not_evaluable", "R.BP", edit_artifact("R.BP", expression="[VSDAT] <= 30")),
    ("logic_not_evaluable", "F.VS", edit_field("POSOTH", show_if="weekday([VSDAT]) = 1")),
    ("rule_field_elsewhere", "R.BP", edit_artifact("R.BP", form_oid="F.IC")),
    ("rule_constant", "R.BP", edit_artifact("R.BP", expression="[SYSBP] < 60 and [SYSBP] > 250")),
    ("rule_constant", "R.BP", edit_artifact("R.BP", expression="[SYSBP] > 60 or [SYSBP] < 250")),
    ("logic_syntax", "F.VS", edit_field("POSOTH", show_if="[POS] =")),
    ("logic_field_missing", "F.VS", edit_field("POSOTH", show_if="[POSITION] = 9")),
    ("logic_value", "F.VS", edit_field("POSOTH", show_if="[POS] = 'Other'")),
    ("logic_value", "R.BP", edit_artifact("R.BP", expression="[SYSBP] <> 'high'")),
    ("battery_empty", "BAT.CORE", edit_artifact("BAT.CORE", modules=[])),
    ("battery_value_invalid", "BAT.CORE", edit_artifact("BAT.CORE", maximum_age=8)),
    ("battery_too_long", "BAT.CORE", edit_artifact("BAT.CORE", max_minutes=20)),
    ("battery_domain_uncovered", "BAT.CORE", edit_artifact("BAT.CORE", domains=["language"])),
    ("module_repeated", "BAT.CORE", edit_artifact("BAT.CORE", modules=[*MODULES, MODULES[1]])),
    ("module_age", "BAT.CORE", edit_artifact("BAT.CORE", minimum_age=8)),
    ("module_language", "BAT.CORE", edit_artifact("BAT.CORE", languages=["ja"])),
    ("module_order", "BAT.CORE", edit_artifact("BAT.CORE", modules=MODULES[::-1])),
    ("module_delay", "BAT.CORE", edit_artifact("BAT.CORE", modules=[*MODULES[:3], MODULES[4], MODULES[3]])),
    ("battery_unlinked", "BAT.CORE", drop_artifacts("LINK.BASE", "LINK.W12")),
    ("link_duplicate", "LINK.2", add_artifact_copy("LINK.W12", link_oid="LINK.2")),
    ("link_no_baseline", "BAT.CORE", drop_artifacts("LINK.BASE")),
    ("link_retest_too_soon", "LINK.D8", VALID_DESIGN.with_changes([build_link("SE.D8")])),
    ("link_windows_overlap", "LINK.W12", edit_artifact("SE.W12", window_before=84)),
    ("consent_value_invalid", "IC.ASSENT", edit_artifact("IC.ASSENT", maximum_age=7)),
    ("consent_without_trigger", "IC.GENES", drop_artifacts("ICT.GENES")),
    ("consent_not_at_enrolment", "IC.MAIN", drop_artifacts("ICT.MAIN", "ICT.GUARDIAN")),
    ("consent_age_gap", "IC.ASSENT", edit_artifact("IC.ASSENT", maximum_age=16)),
    ("assent_without_guardian", "IC.ASSENT", drop_artifacts("IC.GUARDIAN", "ICT.GUARDIAN")),
    ("consent_no_majority_trigger", "IC.MAIN", drop_artifacts("ICT.ADULT")),
    ("procedure_not_in_consent", "F.VS", edit_artifact("IC.MAIN", covers=["F.IC"])),
    ("trigger_incomplete", "ICT.GENES", edit_artifact("ICT.GENES", event_oid=None)),
    ("trigger_duplicate", "ICT.2", add_artifact_copy("ICT.MAIN", trigger_oid="ICT.2")),
    ("trigger_never_due", "ICT.ADULT", edit_artifact("ICT.ADULT", age=16)),
]


def collect_findings(design, **context):
    return {(finding.code, finding.oid) for finding in check_design(design, **context)}


def test_a_sound_design_has_no_findings():
    assert check_design(VALID_DESIGN, published=VALID_DESIGN) == check_design(Design()) == []


@pytest.mark.parametrize(("code", "oid", "design"), CASES, ids=[case[0] for case in CASES])
def test_a_fault_is_reported_on_its_artifact(code, oid, design):
    assert (code, oid) in collect_findings(design)


def test_errors_come_first_and_unknown_timing_is_not_one():
    findings = check_design(edit_artifact("SE.W12", edit_artifact("SE.D8", target_day=None), window_after=-1))
    assert [(f.code, f.severity) for f in findings] == [
        ("window_negative", "error"),
        ("timing_unknown", "warning"),
    ]


@pytest.mark.parametrize(
    "timings",
    [
        {"Day 0": 0, "Day 7": 7, "Day 14": 14},
        {"Day −1": -1, "D1": 0, "Day 8": 7},
        {"Week 1": 0, "Week 2": 7, "Week 5": 28},
        {"Week -2": -14, "Week 4 (Day 28)": 27},
        {"C1D1": 0, "C1D8": 7, "Cycle 2 Day 1": 21, "Cycle 3 Day 8": 49, "Cycle 4": 63},
        {"Month 6": 180, "Day 30 after last dose": 210, "Period 2 Day 1": 240},
        {"Day -28 to -1": -1, "Days 2-4": 1, "COVID19 visit": 40},
    ],
)
def test_ways_of_counting_days_are_not_contradictions(timings):
    visits = [build_visit(f"SE.{n}", name, day, n) for n, (name, day) in enumerate(timings.items(), 1)]
    assert not [f for f in check_design(Design(visits)) if f.code == "name_contradicts_day"]


def test_a_cycle_that_breaks_the_pattern_is_reported():
    visits = [
        build_visit(f"SE.{c}", f"Cycle {c} Day 1", day, c) for c, day in enumerate([0, 21, 42, 66, 84], 1)
    ]
    assert {oid for code, oid in collect_findings(Design(visits)) if code == "name_contradicts_day"} == {
        "SE.4"
    }


def test_visits_of_different_arms_may_share_a_day_and_a_name():
    design = add_artifact_copy(
        "SE.W4", edit_artifact("SE.W4", arms=["ARM.A"]), event_oid="SE.W4P", arms=["ARM.P"]
    )
    assert collect_findings(design) == set()


def test_alternate_forms_allow_one_early_retest_each():
    design = edit_artifact("BAT.CORE", modules=MODULES[:1], domains=[]).with_changes([build_link("SE.D8")])
    assert collect_findings(design) == set()
    assert collect_findings(design.with_changes([build_link("SE.SCREEN")])) == {
        ("link_retest_too_soon", "LINK.D8")
    }


def test_imported_names_and_logic_raise_no_error():
    design = edit_field("POSOTH", show_if="[event-name] = 'x' and datediff([a][b], 'today', 'y') > 1 ? {")
    for oid in ("Event.first_visit_arm_2", "SE_1", "F.1", "Visite à 6 mois"):
        design = add_artifact_copy("SE.FU", design, event_oid=oid, name=oid)
    assert {finding.severity for finding in check_design(design)} == {"warning"}


SOURCES = {
    get_artifact("SE.W4").key: [
        SourceCitation(quote="V4 | 4 | ±3"),
        SourceCitation(locator=MARKED_FORMS_LOCATOR, quote="Vital signs"),
    ],
    get_artifact("F.IC").key: [SourceCitation(quote="Informed consent")],
    get_artifact("IE.1").key: [SourceCitation(quote="1. Aged 12 to 65.", section="5.1 Inclusion criteria")],
}


@pytest.mark.parametrize(
    ("code", "oid", "changes"),
    [
        ("source_day", "SE.W4", {"name": "Visit 4", "target_day": 35}),
        ("source_window", "SE.W4", {"window_before": 7, "window_after": 7}),
        ("source_forms", "SE.W4", {"forms": []}),
        ("source_forms", "SE.W4", {"forms": build_form_refs("F.VS", "F.IC")}),
        ("source_criterion", "IE.1", {"text": "Aged 21 to 65."}),
        ("source_criterion", "IE.1", {"kind": "exclusion"}),
    ],
)
def test_values_that_disagree_with_their_source(code, oid, changes):
    assert collect_findings(VALID_DESIGN, sources=SOURCES) == set()
    assert (code, oid) in collect_findings(edit_artifact(oid, **changes), sources=SOURCES)


def test_an_imported_element_is_not_read_as_a_header():
    assert (
        collect_findings(
            VALID_DESIGN,
            sources={get_artifact("SE.W4").key: [SourceCitation(quote='StudyEventDef OID="SE_9"')]},
        )
        == set()
    )


def test_a_breaking_change_warns_and_a_safe_one_does_not():
    assert collect_findings(edit_field("SYSBP", unit="kPa"), published=VALID_DESIGN) == {
        ("breaking_change", "F.VS")
    }
    assert collect_findings(drop_artifacts("SE.D8"), published=VALID_DESIGN) == {("breaking_change", "SE.D8")}
    assert collect_findings(edit_artifact("SE.W4", window_after=5), published=VALID_DESIGN) == set()


@pytest.mark.parametrize(
    ("oid", "changes"), [("BAT.CORE", {"max_minutes": 40}), ("IC.MAIN", {"summary": "More."})]
)
def test_a_published_battery_or_consent_needs_a_new_number(oid, changes):
    assert collect_findings(edit_artifact(oid, **changes), published=VALID_DESIGN) == {
        ("version_not_raised", oid)
    }
    assert collect_findings(edit_artifact(oid, version=2, **changes), published=VALID_DESIGN) == set()


def test_removing_a_form_does_not_make_a_new_consent():
    design = edit_artifact("IC.MAIN", drop_artifacts("F.VS"), covers=[])
    assert ("version_not_raised", "IC.MAIN") not in collect_findings(design, published=VALID_DESIGN)


def test_the_manual_lists_every_code_with_its_severity():
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \|", (ROOT / "docs/validation.md").read_text(), re.MULTILINE)
    finding_types = [*FINDING_TYPES.values(), FORM_STUB]  # `check_design` does not import the stub check
    assert dict(listed) == {fault.code: fault.severity for fault in finding_types}
