import csv
import io
import re
import time

import pytest
from hypothesis import example, given, settings
from lxml import etree
from openpyxl import load_workbook
from pypdfium2 import PdfDocument

from metricis.design.artifacts import ARTIFACT_TYPES
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.artifacts.forms import Code, FormDef, FormField
from metricis.design.artifacts.schedule import Arm, StudyEventDef
from metricis.design.design import Design
from metricis.design.diff import diff_designs
from metricis.exchange import formats
from metricis.exchange.archive import extract_zip
from metricis.exchange.importing import propose_import
from tests.metricis.design.sample_design import VALID_DESIGN, edit_artifact, get_artifact
from tests.metricis.exchange.samples import (
    LOSSLESS,
    READABLE,
    SIGNED,
    SPECIAL_CHARACTER_DESIGN,
    SPECIAL_CHARACTER_NAMES,
    assert_odmlib_loads,
    assert_schema_valid,
    designs,
    export_and_read,
    export_design,
)
from tests.shared import STANDARDS, needs_standards

ODM = {"o": "http://www.cdisc.org/ns/odm/v1.3", "redcap": "https://projectredcap.org"}
TWO_ARMS = [Arm(arm_oid=f"ARM.{n}", name=name) for n, name in enumerate(["Drug", "Placebo"])]
BARE_FORM = FormDef(form_oid="F.A", name="A", fields=[FormField(name="record_id", is_record_id=True)])


def list_import_changes(reading, design):
    proposals = propose_import(reading, design).proposals
    return [p for p in proposals if p.remove or design.by_key.get(p.artifact.key) != p.artifact]


def extract_text(content):
    if content.startswith(b"%PDF"):
        return "".join(page.get_textpage().get_text_range() for page in PdfDocument(content))
    parts = extract_zip(content).values() if content.startswith(b"PK") else [content]
    return b"".join(parts).decode(errors="replace")


def test_the_sample_has_every_type():
    assert {artifact.artifact_type for artifact in VALID_DESIGN} == set(ARTIFACT_TYPES)


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_type_comes_back_whole(name):
    reading = export_and_read(VALID_DESIGN, name)
    assert diff_designs(VALID_DESIGN, reading.design) == []
    assert reading.losses.list_entries() == reading.repairs.list_entries() == []


@settings(max_examples=40)
@given(designs())
def test_any_design_comes_back_whole(design):
    for name in LOSSLESS:
        assert diff_designs(design, export_and_read(design, name).design) == [], name


@settings(max_examples=25)
@given(designs())
@example(Design([*TWO_ARMS, BARE_FORM, StudyEventDef(event_oid="SE.A", name="In both, with no forms")]))
@example(Design([*TWO_ARMS, BARE_FORM, StudyEventDef(event_oid="SE.A", name="In one", arms=["ARM.0"])]))
def test_importing_a_designs_own_export_changes_nothing(design):
    for name in READABLE:
        assert list_import_changes(export_and_read(design, name), design) == [], name


@needs_standards
@settings(max_examples=20)
@given(designs())
def test_any_design_is_valid(design):
    for name in [*LOSSLESS, "redcap"]:
        assert_schema_valid(export_design(design, name).content, name)


@needs_standards
@pytest.mark.parametrize("name", LOSSLESS)
def test_every_type_is_valid(name):
    content = export_design(VALID_DESIGN, name, SIGNED).content
    assert_schema_valid(content, name)
    if name != "usdm":
        assert_odmlib_loads(content, name)


def test_odm_has_timing_in_aliases_and_an_item_for_each_battery_output():
    root = etree.fromstring(export_design(VALID_DESIGN, "odm").content)
    (visit,) = root.xpath("//o:StudyEventDef[@OID='SE.W4']", namespaces=ODM)
    assert visit.xpath("o:Alias[@Context='metricis:target_day']/@Name", namespaces=ODM) == ["28"]
    (battery,) = VALID_DESIGN.all(BatteryVersion)
    outputs = {output.name for module in battery.modules for output in module.outputs}
    assert outputs <= set(root.xpath("//o:ItemDef/@Name", namespaces=ODM))
    linked = root.xpath(f"//o:StudyEventDef[o:FormRef/@FormOID='{battery.oid}']/@OID", namespaces=ODM)
    assert set(linked) == {a.event_oid for a in VALID_DESIGN if a.artifact_type == "event_linking"}
    consents = {a.oid for a in VALID_DESIGN if a.artifact_type == "consent_version"}
    assert consents <= set(root.xpath("//o:FormDef/@OID", namespaces=ODM))


@pytest.mark.parametrize("name", ["odm2", "usdm", "redcap", "redcap-csv"])
def test_other_systems_see_days_and_windows(name):
    seen = {
        v.name: (v.target_day, v.window_before) for v in export_design(VALID_DESIGN, name).read_back.visits
    }
    visit = get_artifact("SE.W4")
    assert seen[visit.name] == (28, visit.window_before)


def test_an_edit_made_elsewhere_survives_the_extension():
    content = export_design(VALID_DESIGN, "odm2").content.replace(b'Target="P28D"', b'Target="P30D"')
    (change,) = diff_designs(VALID_DESIGN, formats.read_design(content).design)
    assert [(c.path, c.new) for c in change.changes] == [(("target_day",), 30)]


def test_an_edit_made_in_redcap_changes_only_that_field():
    vitals = get_artifact("F.VS")
    content = export_design(VALID_DESIGN, "redcap-dictionary").content.replace(
        vitals.fields[0].label.encode(), b"Reworded"
    )
    (proposal,) = list_import_changes(formats.read_design(content), VALID_DESIGN)
    first = vitals.fields[0].model_copy(update={"label": "Reworded"})
    assert proposal.artifact == vitals.model_copy(update={"fields": [first, *vitals.fields[1:]]})


@pytest.mark.parametrize("name", READABLE)
def test_awkward_text_stays_text(name):
    design = export_and_read(SPECIAL_CHARACTER_DESIGN, name).design
    assert [form.name for form in design.forms] == SPECIAL_CHARACTER_NAMES
    assert [form.fields[0].label for form in design.forms] == SPECIAL_CHARACTER_NAMES
    assert [form.fields[0].choices for form in design.forms] == [
        f.fields[0].choices for f in SPECIAL_CHARACTER_DESIGN.forms
    ]
    assert [visit.name for visit in design.visits] == (
        [] if name == "redcap-dictionary" else SPECIAL_CHARACTER_NAMES
    )


def test_spreadsheets_hold_no_formula():
    book = load_workbook(io.BytesIO(export_design(SPECIAL_CHARACTER_DESIGN, "xlsx").content))
    assert [cell.value for cell in book["Schedule"][1]][1:] == SPECIAL_CHARACTER_NAMES
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)
    assert f"0 = \n1 = {SPECIAL_CHARACTER_NAMES[0]}" in [cell.value for cell in book["Form fields"][2]]
    rows = csv.reader(
        io.StringIO(extract_text(export_design(SPECIAL_CHARACTER_DESIGN, "redcap-csv").content))
    )
    assert not [cell for row in rows for cell in row if cell.startswith("=")]


def test_the_workbook_marks_each_form_at_its_visits():
    rows = {
        row[0]: row[1:]
        for row in load_workbook(io.BytesIO(export_design(VALID_DESIGN, "xlsx").content))["Schedule"].values
    }
    assert rows["Days from day 0"] == tuple(visit.target_day for visit in VALID_DESIGN.visits)
    for form in VALID_DESIGN.forms:
        assert [bool(mark) for mark in rows[form.name]] == [
            form.key in v.iter_references() for v in VALID_DESIGN.visits
        ]


def test_exports_do_not_depend_on_the_time(monkeypatch):
    first = [export_design(VALID_DESIGN, name).content for name in formats.FORMATS]
    later = time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert [export_design(VALID_DESIGN, name).content for name in formats.FORMATS] == first


@pytest.mark.parametrize("name", formats.FORMATS)
def test_a_copy_shows_its_signature_or_that_it_is_a_draft(name):
    draft, signed = export_design(VALID_DESIGN, name), export_design(VALID_DESIGN, name, SIGNED)
    assert "DRAFT" in draft.filename and "DRAFT" in extract_text(draft.content)
    assert "DRAFT" not in signed.filename + extract_text(signed.content)
    assert "Signed by pi on 2027-01-02 at 09:30:00 UTC: I approve it" in extract_text(signed.content)
    assert SIGNED.content_hash in extract_text(signed.content)


@pytest.mark.parametrize("name", formats.FORMATS)
def test_an_empty_design_exports(name):
    empty = export_design(Design(), name)
    assert empty.content
    assert empty.losses == [] or name == "sdtm-trial-design"


def test_losses_are_measured():
    design = edit_artifact("SE.W4", period="Treatment", window_before=0, window_after=0)
    losses = {loss.what: loss for loss in export_design(design, "redcap").losses}
    assert losses["Visit › Days early allowed"].examples[-1].endswith("“0” becomes empty")
    assert {"Visit › Period", "Criterion", "Edit check › Name", "Cutover plan"} <= losses.keys()
    assert not any(loss.in_extension for loss in losses.values())
    assert all(loss.in_extension for loss in export_design(design, "odm").losses)


def test_redcap_names_are_legal_and_logic_follows_them():
    outcome = FormField(name="AE OUT", data_type="choice", choices=[Code(code="NOT DONE", label="No")])
    other = FormField(name="AEOUT", data_type="choice", choices=outcome.choices)
    conditional_field = FormField(name="1st", show_if='[AEOUT] = "NOT DONE"')
    forms = [
        FormDef(form_oid=f"F.{'LONG' * 20}{n}", name="Form", fields=[outcome, other, conditional_field])
        for n in (1, 2)
    ]
    root = etree.fromstring(export_design(Design(forms), "redcap").content)
    names = root.xpath("//o:ItemDef/@OID | //o:FormDef/@redcap:FormName", namespaces=ODM)
    assert all(re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name) for name in names)
    logic = root.xpath("//@redcap:BranchingLogic", namespaces=ODM)
    assert logic == ['[aeout] = "NOT_DONE"', '[aeout_2] = "NOT_DONE"']
    assert root.xpath("//@redcap:RecordIdField", namespaces=ODM) == ["record_id"]


@needs_standards
def test_redcap_xml_is_shaped_like_a_real_export():
    def collect_structure(root):
        paths = (("/".join(a.tag for a in e.iterancestors()), e) for e in root.iter(etree.Element))
        return {(path, e.tag, name) for path, e in paths for name in ["", *e.attrib]}

    longitudinal = (STANDARDS / "odm/examples/redcap_longitudinal.xml").read_bytes()
    real = etree.fromstring(longitudinal)
    known = collect_structure(real) | collect_structure(
        etree.parse(STANDARDS / "redcap/repeating_project.xml").getroot()
    )
    # Neither real export has a data quality rule or a repeating event.
    without_rules = Design(
        a.model_copy(update={"type": "scheduled"}) if isinstance(a, StudyEventDef) else a
        for a in VALID_DESIGN
        if a.artifact_type != "rule"
    )
    again = etree.fromstring(export_design(formats.read_design(longitudinal).design, "redcap").content)
    exported_structure = collect_structure(again) | collect_structure(
        etree.fromstring(export_design(without_rules, "redcap").content)
    )
    assert {name.rpartition("}")[2] for _, _, name in exported_structure - known} <= {"FieldAnnotation"}
    for kind in ("StudyEventDef", "FormDef", "ItemDef", "CodeList"):
        path = f"//o:{kind}/@OID"
        assert again.xpath(path, namespaces=ODM) == real.xpath(path, namespaces=ODM)
