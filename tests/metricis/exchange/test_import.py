import csv
import io
import json
from random import Random

import pytest

from changesets.services import create_changeset
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion
from metricis.design.checks import check_design
from metricis.design.design import Design
from metricis.design.diff import diff_designs
from metricis.exchange import formats, parsed_file
from metricis.exchange.importing import propose_import
from metricis.exchange.types import ExchangeError
from tests.metricis.design.sample_design import VALID_DESIGN, drop_artifacts
from tests.metricis.exchange.mutation import mutate_file
from tests.metricis.exchange.samples import (
    LOSSLESS,
    SPECIAL_CHARACTER_DESIGN,
    export_and_read,
    export_design,
    read_example,
)
from tests.shared import needs_standards

LONGITUDINAL = [f"redcap/longitudinal/{name}.csv" for name in ("dictionary", "arm", "event")]
API = [f"redcap/redcapapi/{n}.csv" for n in ("DataDictionary", "Arms", "Events", "InstrumentDesignations")]

# Arms, visits, forms and fields. docs/exchange.md explains where these differ from a file's own counts.
EXAMPLES = [
    (["odm/examples/cdisc_cdash_forms.xml"], (0, 0, 22, 319)),
    (["odm/examples/cdisc_odm2_demographics.xml"], (0, 1, 1, 6)),
    (["odm/examples/cdisc_odm2_lzzt_timing.xml"], (0, 8, 0, 0)),
    (["odm/examples/openclinica3_juno.xml"], (2, 6, 20, 333)),
    (["odm/examples/openedc_example.xml"], (0, 3, 5, 28)),
    (["odm/examples/redcap_longitudinal.xml"], (2, 11, 9, 95)),
    (["odm/examples/viedoc_dose_finding.xml"], (0, 4, 5, 16)),
    (["odm/examples/xml4pharma_lzzt_sdm.xml"], (3, 15, 34, 331)),
    (["odm/examples/xml4pharma_multilingual.xml"], (0, 5, 7, 90)),
    (["redcap/repeating_project.xml"], (0, 0, 4, 9)),
    (["redcap/bridge2ai_voice_dictionary.csv"], (0, 0, 59, 1903)),
    (LONGITUDINAL, (2, 12, 9, 95)),
    (API, (2, 2, 11, 57)),
    (["usdm/CDISC_Pilot_Study.json"], (3, 13, 36, 124)),
    (["usdm/Alexion_NCT04573309_Wilsons.json"], (1, 53, 36, 51)),
]


def build_odm(body, after=""):
    study = f'<Study OID="S"><MetaDataVersion OID="V" Name="V">{body}</MetaDataVersion></Study>'
    return f'<ODM xmlns="http://www.cdisc.org/ns/odm/v1.3">{study}{after}</ODM>'.encode()


def build_form_xml(item):
    return (
        '<FormDef OID="F" Name="Form"><ItemGroupRef ItemGroupOID="G"/></FormDef>'
        f'<ItemGroupDef OID="G" Name="Form"><ItemRef ItemOID="I"/></ItemGroupDef>{item}'
    )


def build_range_check(comparator, value, kind="Soft"):
    limit = f"<CheckValue>{value}</CheckValue>"
    return f'<RangeCheck Comparator="{comparator}" SoftHard="{kind}">{limit}</RangeCheck>'


@needs_standards
@pytest.mark.parametrize(("paths", "counts"), EXAMPLES, ids=[paths[0] for paths, _ in EXAMPLES])
def test_real_files_import_cited_and_apply(study_fixture, paths, counts):
    read = read_example(*paths)
    proposed = propose_import(read, Design())
    design = study_fixture.apply_changeset(
        create_changeset(study=study_fixture.study, actor=study_fixture.dm, title="Import", proposed=proposed)
    ).design
    assert design.by_key == read.design.by_key
    fields = sum(len(form.fields) for form in design.forms)
    assert (len(design.all(Arm)), len(design.visits), len(design.forms), fields) == counts
    assert [finding.message for finding in check_design(design) if finding.severity == "error"] == []
    assert all(p.sources[0].locator for p in proposed.proposals)
    if fields < 1000:
        assert diff_designs(design, export_and_read(design, "odm").design) == []


@needs_standards
def test_a_projects_xml_and_its_dictionary_give_the_same_fields():
    xml, dictionary = (
        read_example("odm/examples/redcap_longitudinal.xml").design,
        read_example(LONGITUDINAL[0]).design,
    )
    assert [form.fields for form in xml.forms] == [form.fields for form in dictionary.forms]
    visit = next(visit for visit in xml.visits if visit.name == "First visit")
    assert (visit.target_day, visit.window_before, visit.window_after, visit.arms) == (10, 2, 2, ["ARM.2"])


@needs_standards
def test_usdm_timing_conditions_and_criteria():
    design = read_example("usdm/CDISC_Pilot_Study.json").design
    assert [v.target_day for v in design.visits] == [-14, -2, 0, 14, 28, 42, 56, 84, 112, 140, 168, 182, None]
    refs = {
        design.get_name(("form_def", r.form_oid)): r
        for v in design.visits[::6]
        for r in v.forms
        if r.note or r.condition
    }
    assert "insulin-dependent" in refs["Hemoglobin A1C"].condition
    assert refs["NPI-X"].note.startswith("Also 14 days later")
    assert (
        design.all(EligibilityCriterion)[0].text
        == "Males and postmenopausal females at least 50 years of age."
    )


@needs_standards
def test_timing_constraints_become_days():
    visits = read_example("odm/examples/cdisc_odm2_lzzt_timing.xml").design.visits
    assert [v.target_day for v in visits] == [None, 0, 7, 14, None, 42, 56, 84]
    assert (visits[4].anchor_event_oid, visits[4].anchor_offset_days) == ("SE.VISIT4", 14)
    sdm = read_example("odm/examples/xml4pharma_lzzt_sdm.xml").design.visits
    assert [v.target_day for v in sdm[1:5]] == [-1, 0, 14, 28]


def test_what_no_reader_takes_is_listed():
    item = '<ItemDef OID="I" Name="X" DataType="text" Origin="CRF"><Role>Topic</Role></ItemDef>'
    losses = formats.read_design(
        build_odm(build_form_xml(item) + '<ItemDef OID="UNUSED" Name="Y"/>')
    ).losses.list_entries()
    assert {loss.what for loss in losses} == {"ItemDef/@Origin", "ItemDef/Role", "MetaDataVersion/ItemDef"}
    assert losses[0].examples == ["line 1"]


def test_faults_are_repaired_openly():
    visit = (
        '<StudyEventDef OID=" E " Name=""><FormRef FormOID="F"/><FormRef FormOID="F"/><FormRef FormOID="NO"/>'
    )
    item = (
        '<ItemDef OID="I" Name="X" '
        f'DataType="integer">{build_range_check("GE", 9)}{build_range_check("LE", 1)}</ItemDef>'
    )
    read = formats.read_design(
        build_odm(f'{visit}</StudyEventDef>{build_form_xml(item)}<FormDef OID="F" Name="Twin"/>')
    )
    assert not [finding for finding in check_design(read.design) if finding.severity == "error"]
    assert [form.oid for form in read.design.forms] == ["F", "F_2"]
    proposed = propose_import(read, Design())
    assert [flag.code for flag in proposed.risk_flags] == ["import_repaired"] * 4
    assert "minimum of 9" in next(p for p in proposed.proposals if p.questions).questions[0].text


def test_hard_and_strict_limits_become_edit_checks():
    item = (
        '<ItemDef OID="I" Name="X" '
        f'DataType="float">{build_range_check("GE", 1)}{build_range_check("LT", 5, "Hard")}</ItemDef>'
    )
    design = formats.read_design(build_odm(build_form_xml(item))).design
    assert (design.forms[0].fields[0].minimum, design.forms[0].fields[0].maximum) == (1, None)
    assert [(rule.expression, rule.severity) for rule in design.all(Rule)] == [("[X] < 5", "error")]


def test_a_later_file_removes_what_it_lacks_and_a_partial_one_does_not():
    later = Design(
        a for a in drop_artifacts("SE.W12") if ("study_event_def", "SE.W12") not in a.iter_references()
    )
    removed = [
        p.artifact
        for p in propose_import(export_and_read(later, "redcap"), VALID_DESIGN).proposals
        if p.remove
    ]
    assert {a.artifact_type for a in removed} == {"study_event_def", "event_linking"}
    library = Design([FormDef(form_oid="F.DIARY", name="Sleep diary", stub=True)])
    proposed = propose_import(export_and_read(library, "odm"), VALID_DESIGN)
    assert [(p.artifact.oid, p.remove) for p in proposed.proposals] == [("F.DIARY", False)]
    assert [flag.code for flag in proposed.risk_flags] == ["import_partial"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'<!DOCTYPE ODM [<!ENTITY x SYSTEM "absent.txt">]><ODM>&x;</ODM>', "DOCTYPE"),
        (b"<ODM><Study>", "damaged or cut short at line 1"),
        (b"<a>" * 100 + b"</a>" * 100, "nested more than 64"),
        (b"<a>" * 5000 + b"</a>" * 5000, "nested more than 64"),
        (b'{"a":' * 5000 + b"1" + b"}" * 5000, "nested more than 64"),
        (b'{"usdmVersion": "4.0.0"', "damaged or cut short"),
        (b'{"usdmVersion": "3.0.0"}', "only USDM 4"),
        (b'{"usdmVersion": "4.0.0", "study": 7}', "no study design"),
        (b"<html/>", "not a design file"),
        (b"", "not a design file"),
        (b"%PDF-1.7\n\x00\xff\xfe\x80", "not a design file"),
        (b"<ODM><ClinicalData/></ODM>", "no study design"),
        (build_odm(""), "no visits or forms"),
        (build_odm(f'<FormDef OID="F" Name="{"x" * 1001}"/>'), r"Name cannot be used \(FormDef, line 1\)"),
        (b"record_id,age,intake_complete\n1,44,2\n", "records, not its design"),
        (b"arm_num,name\n1,A\n", "together with the project's data dictionary"),
        (b"field_name,form_name,field_type\nx,,text\n", "dictionary row 2 lacks"),
        (b'field_name,form_name,field_type\nx,f,text\ny,f,"text\n', "not valid CSV after row 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_the_cause(content, message):
    with pytest.raises(ExchangeError, match=message):
        formats.read_design(content)


def test_size_is_limited_before_and_after_expansion(monkeypatch):
    monkeypatch.setattr(parsed_file, "MAX_PARTS", 1000)
    groups = "".join(
        f'<ItemGroupDef OID="G{n}">' + f'<ItemGroupRef ItemGroupOID="G{n + 1}"/>' * 2 + "</ItemGroupDef>"
        for n in range(40)
    )
    with pytest.raises(ExchangeError, match="more than 1,000"):
        formats.read_design(
            build_odm(f'<FormDef OID="F" Name="F"><ItemGroupRef ItemGroupOID="G0"/></FormDef>{groups}')
        )
    monkeypatch.setattr(formats, "MAX_BYTES", 10)
    with pytest.raises(ExchangeError, match="larger than"):
        formats.read_design(build_odm(""))


@pytest.mark.parametrize("wrong", [None, 7, "x", [], [1], {}, [{}]], ids=repr)
def test_usdm_with_values_of_the_wrong_type_never_crashes(wrong):
    data = json.loads(export_design(VALID_DESIGN, "usdm").content)
    design = data["study"]["versions"][0]["studyDesigns"][0]
    timeline = design["scheduleTimelines"][0]
    outcomes = set()
    for holder in (
        design["encounters"][0],
        design["activities"][0],
        timeline["instances"][0],
        timeline["timings"][1],
    ):
        for name, value in holder.items():
            holder[name] = wrong
            try:
                outcomes.add(bool(formats.read_design(json.dumps(data).encode()).design.visits))
            except ExchangeError:
                outcomes.add("refused")
            holder[name] = value
    assert True in outcomes


@pytest.mark.parametrize(("separator", "encoding"), [(";", "utf-8"), ("\t", "utf-16"), (",", "utf-8-sig")])
def test_a_dictionary_as_a_spreadsheet_saves_it(separator, encoding):
    clean = export_design(SPECIAL_CHARACTER_DESIGN, "redcap-dictionary").content
    header, *rows = csv.reader(io.StringIO(clean.decode("utf-8-sig")))
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows(
        [["My study"], [], map(str.upper, header), [""] * 18, *rows]
    )
    assert (
        formats.read_design(buffer.getvalue().encode(encoding)).artifacts
        == formats.read_design(clean).artifacts
    )


def test_a_guessed_encoding_is_reported():
    dictionary = "field_name,form_name,field_type,field_label\nx,f,text,Año\n"
    for encoding, flags in [("utf-8", []), ("utf-16", []), ("cp1252", ["encoding"])]:
        read = formats.read_design(dictionary.encode(encoding))
        assert (read.design.forms[0].fields[0].label, [flag.code for flag in read.flags]) == ("Año", flags)


@pytest.mark.parametrize("name", [*LOSSLESS, "redcap", "redcap-dictionary"])
def test_a_damaged_file_is_read_or_refused(name):
    content, outcomes = export_design(VALID_DESIGN, name).content, set()
    for seed in range(40):
        try:
            assert propose_import(formats.read_design(mutate_file(content, Random(seed))), Design()).proposals
            outcomes.add("read")
        except ExchangeError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
