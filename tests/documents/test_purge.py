"""Participants' records are never kept as documents, and those stored earlier can be purged."""

import pytest

from documents.models import AgentDocument
from documents.participant_records import refuse_record_table, remove_records
from documents.reading.model import UnreadableDocumentError
from metricis.exchange.archive import create_zip, extract_zip
from tests.study_fixture import run_jobs

RECORDS = b"STUDYID,USUBJID,ARM\nS,S-77,Zebraxol\n"
ODM = b"""<ODM xmlns="http://www.cdisc.org/ns/odm/v1.3"><Study OID="S"><MetaDataVersion OID="V" Name="V">
<FormDef OID="F" Name="Purge form"><ItemGroupRef ItemGroupOID="G"/></FormDef>
<ItemGroupDef OID="G" Name="G"><ItemRef ItemOID="I"/></ItemGroupDef><ItemDef OID="I" Name="AGE"/>
</MetaDataVersion></Study><ClinicalData><SubjectData SubjectKey="Zebraxol"/></ClinicalData></ODM>"""


def test_no_record_is_stored_or_served(study_fixture):
    refused = study_fixture.upload_document(RECORDS, "dm.csv", "crf_spec")
    design = study_fixture.upload_document(ODM, "all.xml", "crf_spec")
    assert "participants' records" in refused.error_message and not refused.storage_directory.exists()
    answers = [
        study_fixture.create_client("pi").get(study_fixture.build_url("documents:document-file", d))
        for d in (refused, design)
    ]
    assert answers[0].status_code == 404 and b"Purge form" in (body := answers[1].getvalue())
    assert b"Zebraxol" not in body and len(study_fixture.list_audit_entries("ai_document_purge")) == 1


def test_files_stored_earlier_are_purged_and_each_is_audited(study_fixture):
    stored = [
        ("failed", "a.csv", RECORDS),
        ("ready", "b.csv", RECORDS),
        ("ready", "c.xml", ODM),
        ("ready", "d.txt", b"A protocol"),
    ]
    for status, filename, content in stored:
        values = {"study": study_fixture.study, "uploaded_by": study_fixture.dm, "file_size": 1}
        document = AgentDocument.objects.create(
            filename=filename, processing_status=status, extracted_text=content.decode()[:40], **values
        )
        document.storage_directory.mkdir(parents=True)
        document.path.write_bytes(content)
    study_fixture.create_api_client().post(study_fixture.build_url("documents:api-documents-purge"))
    run_jobs()
    documents = AgentDocument.objects.order_by("filename")
    assert [d.path.exists() for d in documents] == [False, False, True, True]
    assert not any(b"Zebraxol" in d.path.read_bytes() for d in documents[2:])
    assert not documents.filter(extracted_text__contains="Zebraxol").exists()
    assert len(study_fixture.list_audit_entries("ai_document_purge")) == 3


def test_a_zip_keeps_only_its_design(tmp_path):
    (path := tmp_path / "export.zip").write_bytes(create_zip({"odm.xml": ODM, "dm.xpt": RECORDS}))
    remove_records(path)
    cleaned = path.read_bytes()
    remove_records(path)
    assert path.read_bytes() == cleaned and b"Zebraxol" not in b"".join(extract_zip(cleaned).values())


def test_a_specification_that_lists_usubjid_is_not_a_table_of_records(tmp_path):
    (path := tmp_path / "table.csv").write_text("Domain,Variable,Length\nDM,USUBJID,20\nDM,AGE,3\n")
    refuse_record_table(path)
    path.write_text("Demographics\nusubjid;age\nUnique Subject Identifier;Age\nS-1;61\n")
    with pytest.raises(UnreadableDocumentError):
        refuse_record_table(path)
