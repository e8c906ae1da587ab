"""Exporting and importing through the API, the pages and the command line."""

import io
from hashlib import sha256

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from metricis.exchange import formats
from metricis.exchange.archive import extract_zip
from tests.ai_assistant.llm.protocols import build_protocol_pdf
from tests.metricis.design.sample_design import VALID_DESIGN
from tests.metricis.exchange.samples import BUILD, export_design
from tests.metricis.exchange.test_import import API, build_form_xml, build_odm
from tests.shared import STANDARDS, needs_standards
from tests.study_fixture import run_jobs


def test_each_format_downloads_and_is_audited(study_fixture):
    version = study_fixture.publish_version()
    for name, entry in formats.FORMATS.items():
        url = study_fixture.build_url("exchange:api-version-export", version, name)
        response = study_fixture.create_api_client("crc").get(url, HTTP_ACCEPT=entry.media_type)
        assert response["Content-Type"] == entry.media_type
        assert f"Study_one-v1-{name}{entry.suffix}" in response["Content-Disposition"]
        assert (
            study_fixture.create_client()
            .get(study_fixture.build_url("exchange:version-export-file", version, name))
            .content
            == response.content
        )
        data = study_fixture.list_audit_entries("version_export")[-2].detail.values["data"]
        assert (data["format"], data["file_sha256"]) == (name, sha256(response.content).hexdigest())
    signed = (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("exchange:api-version-export", version, "odm"))
        .content.decode()
    )
    assert version.signatures[0].meaning in signed and version.content_hash in signed
    assert (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("exchange:api-version-export", version, "pdf"))
        .status_code
        == 404
    )


def test_a_draft_is_marked_and_hidden_from_coordinators(study_fixture):
    draft = study_fixture.apply_changeset()
    url = study_fixture.build_url("exchange:api-version-export", draft, "odm")
    assert b"DRAFT" in study_fixture.create_api_client().get(url).content
    assert study_fixture.create_api_client("crc").get(url).status_code == 404
    assert (
        "marked as a draft"
        in study_fixture.create_client().get(study_fixture.build_url("exchange:version-export", draft)).text
    )


def test_losses_are_listed_for_scripts_and_people(study_fixture):
    draft = study_fixture.apply_changeset()
    losses = (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("exchange:api-version-export-losses", draft, "redcap"))
        .json()["results"]
    )
    assert "Form › Fields › Variable" in [loss["what"] for loss in losses]
    assert (
        "“PULSE” becomes “pulse”"
        in study_fixture.create_client()
        .get(study_fixture.build_url("exchange:version-export-losses", draft, "redcap"))
        .text
    )


def test_the_command(study_fixture, tmp_path):
    study_fixture.apply_changeset()
    errors = io.StringIO()
    call_command("export", "Study one", "odm", "--user", "dm", "-o", tmp_path / "x.xml", stderr=errors)
    assert len(formats.read_design((tmp_path / "x.xml").read_bytes()).design.visits) == 2
    assert "Only in the Metricis extension: Visit › Target day (2)" in errors.getvalue()
    for arguments, message in [
        (["Other", "odm"], "no such study"),
        (["Study one", "odm", "--number", "9"], "no version 9"),
        (["Study one", "odm", "--user", "crc"], "Your role"),
        (["Study one", "odm", "--user", "outsider"], "not a member"),
    ]:
        with pytest.raises(CommandError, match=message):
            call_command("export", *arguments)
    assert len(study_fixture.list_audit_entries("version_export")) == 1


def test_an_upload_is_imported_applied_and_offered_a_check(study_fixture):
    document = study_fixture.upload_document(
        export_design(VALID_DESIGN, "usdm").content, "design.json", "protocol"
    )
    run = study_fixture.run_task("design_import", document_id=document.pk)
    assert run.output_changeset.items.first().source_references[0]["document_id"] == str(document.pk)
    assert study_fixture.apply_changeset(run.output_changeset).design.by_key == VALID_DESIGN.by_key
    assert (
        "Check against the protocol"
        in study_fixture.create_client().get(study_fixture.build_url("ai_assistant:run", run)).text
    )
    assert not study_fixture.run_task(
        "design_import", document_id=document.pk
    ).output_changeset.items.exists()


def test_clinical_data_goes_no_further_than_the_file(study_fixture):
    records = '<ClinicalData><SubjectData SubjectKey="SUBJ-77">SUBJ-77</SubjectData></ClinicalData>'
    document = study_fixture.upload_document(
        build_odm(build_form_xml('<ItemDef OID="I" Name="AGE"/>'), records), "all.xml", "crf_spec"
    )
    run = study_fixture.run_task("design_import", document_id=document.pk)
    assert "AGE" in document.extracted_text
    assert [loss["what"] for loss in run.result["losses"]] == ["ODM/ClinicalData"]
    stored_values = [
        document.extracted_text,
        document.reading_json,
        run.result,
        list(run.output_changeset.items.values()),
    ]
    assert "SUBJ-77" not in str(stored_values)


def test_a_damaged_file_fails_with_the_cause(study_fixture):
    assert (
        "cut short" in study_fixture.upload_document(b"<ODM><Study>", "design.xml", "crf_spec").error_message
    )


@needs_standards
def test_redcap_csv_files_are_imported_together(study_fixture):
    ids = [
        study_fixture.upload_document((STANDARDS / path).read_bytes(), "table.csv", "crf_spec").pk
        for path in API
    ]
    assert "data dictionary" in study_fixture.run_task("design_import", document_id=ids[1]).error_message
    names = ("document_id", "arms_document_id", "events_document_id", "mapping_document_id")
    changeset = study_fixture.run_task("design_import", **dict(zip(names, ids, strict=True))).output_changeset
    cited = changeset.items.filter(artifact_type="study_event_def").first().source_references[0]
    assert (cited["document_id"], cited["locator"]) == (str(ids[2]), "events row 2")
    assert len(study_fixture.apply_changeset(changeset).design.visits[0].forms) > 1


def test_csv_files_chosen_in_any_order_are_each_cited(study_fixture):
    tables = sorted(extract_zip(export_design(BUILD, "redcap-csv").content).items())
    files = [SimpleUploadedFile(name, content) for name, content in tables if name.endswith(".csv")]
    assert (
        study_fixture.create_client().post(study_fixture.build_url("ai_assistant:import-design")).status_code
        == 400
    )
    study_fixture.create_client().post(
        study_fixture.build_url("ai_assistant:import-design"), {"files": files}
    )
    run_jobs()
    names = {str(document.pk): document.filename for document in study_fixture.study.documents.all()}
    items = study_fixture.study.runs.get().output_changeset.items.all()
    assert {(item.artifact_type, names[item.sources[0].document_id]) for item in items} == {
        ("form_def", "dictionary.csv"),
        ("study_event_def", "events.csv"),
    }


def test_a_zip_of_the_csv_files_is_imported_as_it_is(study_fixture):
    document = study_fixture.upload_document(
        export_design(BUILD, "redcap-csv").content, "tables.zip", "crf_spec"
    )
    design = study_fixture.apply_changeset(
        study_fixture.run_task("design_import", document_id=document.pk).output_changeset
    ).design
    assert [visit.name for visit in design.visits] == [visit.name for visit in BUILD.visits]


def test_the_build_is_checked_against_its_protocol(study_fixture):
    build, protocol = (
        study_fixture.upload_document(export_design(BUILD, "odm").content, "build.xml"),
        study_fixture.upload_document(build_protocol_pdf()),
    )
    mistaken = study_fixture.run_task("protocol_ingestion", protocol_document_id=build.pk)
    assert "Use “Import a design”" in study_fixture.create_client().get(mistaken.get_absolute_url()).text
    assert study_fixture.run_task("protocol_ingestion", protocol_document_id=protocol.pk).result == {}
    study_fixture.apply_changeset(
        study_fixture.run_task("design_import", document_id=build.pk).output_changeset
    )

    run = study_fixture.run_task("protocol_ingestion", protocol_document_id=protocol.pk)
    visits, forms = (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("ai_assistant:api-run", run))
        .json()["result"]["build_check"]["groups"]
    )
    rows = {row["name"]: row for row in visits["disagreements"]}
    assert (rows["Follow-up"]["verdict"], rows["Week 26"]["verdict"]) == ("missing", "extra")
    assert [tuple(point[k] for k in ("build", "protocol")) for point in rows["Week 4"]["points"]] == [
        ("30", "28"),
        ("", "Gait lab"),
    ]
    assert run.output_changeset.items.get(pk=rows["Week 4"]["item_id"]).after_state["target_day"] == 28
    assert sorted(forms["agreements"]) == sorted(form.name for form in BUILD.forms)
