"""ODM and USDM as other tools write and read them."""

import json
from pathlib import Path

from lxml import etree

from metricis.design.artifacts.forms import FormField
from metricis.design.artifacts.objectives import Objective
from metricis.design.artifacts.schedule import StudyInfo
from metricis.design.diff import diff_designs
from metricis.exchange import formats
from tests.metricis.exchange.checked_design import CHECKED_DESIGN, VITALS
from tests.metricis.exchange.samples import (
    LOSSLESS,
    assert_schema_valid,
    export_and_read,
    export_design,
    iter_json_objects,
    read_example,
)
from tests.metricis.exchange.test_export import ODM
from tests.shared import STANDARDS, needs_standards

CYCLE_LOOP = Path(__file__).parent / "data" / "usdm-cycle-loop.json"


@needs_standards
def test_study_facts_and_logic_are_valid_and_round_trip():
    for name in LOSSLESS:
        assert_schema_valid(export_design(CHECKED_DESIGN, name).content, name)
        assert diff_designs(CHECKED_DESIGN, export_and_read(CHECKED_DESIGN, name).design) == []


def test_odm_has_names_and_conditions_that_openedc_reads():
    export = export_design(CHECKED_DESIGN, "odm")
    root = etree.fromstring(export.content)
    assert root.xpath("//o:FormDef/o:Description | //o:StudyEventDef/o:Description", namespaces=ODM) == []
    assert export.read_back.by_key["form_def", "F.VS"].notes == ["Measure after 5 minutes of rest."]
    assert root.xpath(
        "//o:ConditionDef/o:FormalExpression[1][@Context='OpenEDC']/text()", namespaces=ODM
    ) == [
        '!(IG.VS_1-I.VS_VSPERF != "" and IG.VS_1-I.VS_VSPERF != "N")',
        '!(IG.AE_1-I.AE_AESER == "1")',
        '!(IG.AE_1-I.AE_CRITERIA == "OTHER REASON")',
    ]


def test_odm_lists_the_logic_that_openedc_cannot_run():
    field = FormField(name="LATE", show_if="[VSDAT] - [ICDAT] > 30")
    design = CHECKED_DESIGN.with_changes([VITALS.model_copy(update={"fields": [*VITALS.fields, field]})])
    (loss,) = (loss for loss in export_design(design, "odm").losses if not loss.in_extension)
    assert loss.examples == [f"Vital signs › LATE: {field.show_if}"]


def test_usdm_has_study_facts_one_primary_objective_and_unique_names():
    export = export_design(CHECKED_DESIGN, "usdm")
    objects = list(iter_json_objects(json.loads(export.content)))
    names = [(each["instanceType"], each["name"]) for each in objects if "name" in each]
    assert len(names) == len(set(names))
    (info,) = export.read_back.all(StudyInfo)
    assert (info.sponsor, info.protocol_number, info.maximum_age, info.sex) == (
        "Example Pharma",
        "EX-101",
        75,
        "both",
    )
    assert (info.intervention_model, info.blinding) == ("parallel", "double_blind")
    (objective,) = export.read_back.all(Objective)
    assert objective.text.endswith("In adults.\nTo compare safety.")
    assert not [loss for loss in export.losses if not loss.in_extension]


def test_usdm_without_arms_has_no_element_outside_a_cell():
    design = CHECKED_DESIGN.with_changes(remove=[("arm", "ARM.DRUG"), ("arm", "ARM.PLACEBO")])
    assert b"StudyElement" not in export_design(design, "usdm").content


def test_usdm_asks_for_a_required_value_and_does_not_invent_it():
    info = CHECKED_DESIGN.all(StudyInfo)[0].model_copy(update={"maximum_age": None})
    export = export_design(CHECKED_DESIGN.with_changes([info]), "usdm")
    assert b"plannedAge" not in export.content
    assert [loss.what for loss in export.losses if not loss.in_extension] == [
        "Required by USDM, and not in the design: Oldest age"
    ]


def test_usdm_loop_is_a_repeating_visit_and_its_exit_has_no_day():
    visits = formats.read_design(CYCLE_LOOP.read_bytes()).design.visits
    assert [(v.target_day, v.repeat_every_days) for v in visits] == [(0, None), (28, 28), (None, None)]
    assert (visits[2].anchor, visits[2].anchor_offset_days) == ("Disease has progressed", 30)


def test_usdm_day_zero_is_the_files_anchor_even_if_it_is_no_visit():
    data = json.loads(CYCLE_LOOP.read_text())
    timeline = data["study"]["versions"][0]["studyDesigns"][0]["scheduleTimelines"][0]
    timeline["instances"].append({"id": "DOSE", "name": "First dose"})
    ends = {"relativeFromScheduledInstanceId": "DOSE", "relativeToScheduledInstanceId": "DOSE"}
    timeline["timings"].append(timeline["timings"][0] | ends | {"id": "ANCHOR"})
    timeline["timings"][0] |= {
        "type": {"code": "C201357"},
        "value": "P7D",
        "relativeToScheduledInstanceId": "DOSE",
    }
    visits = formats.read_design(json.dumps(data).encode()).design.visits
    assert [(v.target_day, v.is_day_zero) for v in visits] == [(-7, False), (21, False), (None, False)]


@needs_standards
def test_real_usdm_file_gives_its_objectives_and_population():
    design = read_example(next(STANDARDS.glob("usdm/*Pilot*.json")).relative_to(STANDARDS)).design
    (info,) = design.all(StudyInfo)
    assert (info.protocol_number, info.minimum_age, info.sex) == ("H2Q-MC-LZZT", 50, "both")
    assert {objective.level for objective in design.all(Objective)} == {"primary", "secondary"}
