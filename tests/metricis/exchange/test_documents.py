"""The CRFs, the data validation plan, the acceptance tests and the trial design datasets."""

import io

import pyreadstat
import pytest
from openpyxl import load_workbook
from pypdfium2 import PdfDocument

from metricis.design.artifacts.forms import FormDef, FormField
from metricis.design.design import Design
from metricis.exchange import services
from metricis.exchange.archive import extract_zip
from metricis.exchange.documents.acceptance_cases import find_cases
from metricis.exchange.documents.checks import iter_form_checks
from metricis.exchange.models import PreparedDocument
from tests.metricis.design.sample_design import VALID_DESIGN
from tests.metricis.exchange.checked_design import CHECKED_DESIGN, RULES
from tests.metricis.exchange.samples import DRAFT, SIGNED, SPECIAL_CHARACTER_DESIGN, export_design
from tests.metricis.exchange.test_export import extract_text
from tests.study_fixture import run_jobs


def read_sheet(content, sheet):
    headings, *rows = load_workbook(io.BytesIO(content))[sheet].values
    return [dict(zip(headings, row, strict=True)) for row in rows]


def read_datasets(design):
    files = extract_zip(export_design(design, "sdtm-trial-design").content)
    return {
        name[:2]: pyreadstat.read_xport(io.BytesIO(content))[0]
        for name, content in files.items()
        if name.endswith(".xpt")
    }


@pytest.fixture(scope="module")
def cases_by_check():
    return {
        check.identifier: (check, find_cases(form_checks, check, DRAFT.time.date()))
        for form_checks in iter_form_checks(CHECKED_DESIGN)
        for check in form_checks.checks
    }


def test_every_check_has_a_passing_and_a_failing_case(cases_by_check):
    for check, cases in cases_by_check.values():
        expected = {True} if check.kind == "Calculation" else {True, False}
        assert {case.passes for case in cases} == expected, check.identifier


@pytest.mark.parametrize(
    ("identifier", "name", "expected"),
    [
        ("VS-SYSBP_VSORRES-RANGE", "SYSBP_VSORRES", {59: False, 60: True, 250: True, 251: False}),
        ("VS-WEIGHT-RANGE", "WEIGHT", {19.9: False, 20: True, 300: True, 300.1: False}),
        ("VS-BMI-RANGE", "BMI", {11.9: False, 12: True, 60: True, 60.1: False}),
    ],
)
def test_range_cases_are_at_the_boundaries(cases_by_check, identifier, name, expected):
    assert {case.result.values[name]: case.passes for case in cases_by_check[identifier][1]} == expected


def test_workbook_gives_the_tester_values_and_messages():
    rows = read_sheet(export_design(CHECKED_DESIGN, "uat").content, "Tests")
    assert [(r["Enter"], r["Expected result"]) for r in rows if r["Check ID"] == "R.FUTURE"] == [
        ("Date of consent (ICDAT): today", "No message from this check."),
        ("Date of consent (ICDAT): 1 day after today", "Error: Message of R.FUTURE."),
    ]
    assert {row["Tester"] for row in rows} == {None}


def test_check_on_mutually_exclusive_fields_has_a_passing_case():
    fields = [FormField(name="DIED", data_type="boolean")]
    fields += [FormField(name=f"N{n}", data_type="integer", show_if=f"[DIED] = {n}") for n in (0, 1)]
    rule = RULES[0].model_copy(update={"form_oid": "F.A", "expression": "[N0] < 5 and [N1] < 5"})
    design = Design([FormDef(form_oid="F.A", name="A", fields=fields), rule])
    assert export_design(design, "uat").losses == []


def test_check_that_cannot_fail_is_listed_as_untested():
    rule = RULES[2].model_copy(update={"expression": "[DIABP] > 5 or [DIABP] < 9"})
    export = export_design(CHECKED_DESIGN.with_changes([rule]), "uat")
    assert [row["Check ID"] for row in read_sheet(export.content, "Not tested")] == [rule.oid]
    assert [loss.count for loss in export.losses] == [1]


def test_validation_plan_lists_each_check_with_its_source(study_fixture, cases_by_check):
    rows = {
        r["Check ID"]: r
        for r in read_sheet(export_design(CHECKED_DESIGN, "validation-plan").content, "Checks")
    }
    assert rows.keys() == cases_by_check.keys()
    row = rows["VS-SYSBP_VSORRES-RANGE"]
    assert (row["Message"], row["Source"]) == ("The value must be 60 to 250 mmHg.", "Section 8.2")
    assert "Induction" not in rows["VS-HEIGHT-RANGE"]["Visits"]
    run = study_fixture.run_task(
        "protocol_ingestion", protocol_document_id=study_fixture.upload_document().pk
    )
    version = study_fixture.apply_changeset(run.output_changeset)
    file = services.export_version(version=version, format_name="validation-plan", actor=study_fixture.dm)
    sources = [row["Source"] for row in read_sheet(file.content, "Checks")]
    assert sources and all(sources)


def test_annotated_crf_has_annotations_instructions_and_bookmarks():
    content = export_design(CHECKED_DESIGN, "acrf", SIGNED).content
    text = " ".join(extract_text(content).split())
    for expected in (
        'VSORRES when VSTESTCD = "SYSBP"',
        "DM (Demographics)",
        "Only if question 1 is not “No”.",
        "At Maintenance: If dosed.",
    ):
        assert expected in text
    document = PdfDocument(content)
    bookmarks = [(b.level, b.get_title(), b.get_dest().get_index()) for b in document.get_toc()]
    assert [title for level, title, _ in bookmarks if level == 0][-2:] == ["By visit", "By form"]
    (index,) = {index for _, title, index in bookmarks if title == "Vital signs"}
    assert "Systolic pressure" in document[index].get_textpage().get_text_range()
    assert f"Vital signs VS {index + 1}" in text  # The contents
    assert "VSORRES" not in extract_text(export_design(CHECKED_DESIGN, "crf").content)


def test_crf_keeps_special_characters_and_splits_long_text():
    long_form = FormDef(
        form_oid="F.L", name="Long", fields=[FormField(name="A", label="word " * 3000 + "last")]
    )
    text = extract_text(export_design(Design([*SPECIAL_CHARACTER_DESIGN, long_form]), "acrf").content)
    assert 'Temp <38 °C & "well"' in text and "Температура" in text and "体温" in text
    assert text.count("word") == 3000 and "last" in text


def test_trial_design_datasets():
    datasets = read_datasets(CHECKED_DESIGN)
    assert datasets["ta"][["ARMCD", "TAETORD", "EPOCH"]].values.tolist() == [
        ["DRUG", 1, "SCREENING"],
        ["DRUG", 2, "TREATMENT"],
        ["PLACEBO", 1, "SCREENING"],
        ["PLACEBO", 2, "TREATMENT"],
    ]
    assert set(datasets["ta"].ETCD) == set(datasets["te"].ETCD)
    assert datasets["ti"][["STUDYID", "IETESTCD", "IETEST"]].values.tolist() == [
        ["EX-101", "INCL01", "Age >= 18 years."]
    ]
    assert datasets["tv"].VISITDY.fillna(0).tolist() == [-14, 1, 22, 43, 64, 0]
    assert datasets["tv"].TVSTRL.iloc[-1] == "30 days after last dose"
    summary = datasets["ts"].drop_duplicates("TSPARMCD").set_index("TSPARMCD")
    assert summary.TSVAL[["AGEMIN", "TBLIND", "INDIC", "LENGTH"]].tolist() == ["P18Y", "DOUBLE BLIND", "", ""]
    assert summary.TSVAL1["OBJPRIM"].endswith("In adults.")
    assert "- INDIC, Trial Disease" in extract_text(
        export_design(CHECKED_DESIGN, "sdtm-trial-design").content
    )


def test_document_is_generated_in_the_background_and_replaced_when_signed(study_fixture):
    version, client = study_fixture.apply_changeset(), study_fixture.create_api_client()
    job_url = study_fixture.build_url("exchange:api-version-export-job", version, "acrf")
    file_url = study_fixture.build_url("exchange:api-version-export", version, "acrf")
    direct_content = client.get(file_url).content
    assert client.get(job_url).status_code == 404
    assert [client.post(job_url).json()["status"] for _ in range(2)] == ["running", "running"]
    run_jobs()
    assert client.get(job_url).json()["percent_done"] == 100
    assert client.get(file_url).content == bytes(PreparedDocument.objects.get().content) == direct_content
    assert client.post(job_url.replace("acrf", "odm")).status_code == 400
    study_fixture.publish_version(version)
    assert client.get(job_url).status_code == 404
    assert "DRAFT" not in extract_text(client.get(file_url).content)


def test_batteries_and_consents_are_in_the_crf():
    text = extract_text(export_design(VALID_DESIGN, "crf").content)
    assert all(
        a.name in text for a in VALID_DESIGN if a.artifact_type in ("battery_version", "consent_version")
    )
