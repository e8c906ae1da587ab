import hashlib
import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from reportlab.pdfgen.canvas import Canvas

from documents import processing, services
from metricis.operations.demo import SAMPLE_PROTOCOL

SAMPLE = SAMPLE_PROTOCOL.read_bytes()


def build_pdf(text, **options):
    buffer = io.BytesIO()
    canvas = Canvas(buffer, **options)
    canvas.drawString(72, 700, text)
    canvas.save()
    return buffer.getvalue()


def post_document(study_fixture, name, content):
    return study_fixture.create_api_client().post(
        study_fixture.build_url("documents:api-documents"),
        {"file": SimpleUploadedFile(name, content)},
        "multipart",
    )


def test_a_protocol_is_read_into_text_sections_and_pages(study_fixture):
    document = study_fixture.upload_document(name="../../Protocol.PDF")
    (listed,) = (
        study_fixture.create_api_client("pi")
        .get(study_fixture.build_url("documents:api-documents"))
        .json()["results"]
    )
    assert (listed["filename"], listed["processing_status"]) == ("Protocol.PDF", "ready")
    assert listed["sha256"] == hashlib.sha256(SAMPLE).hexdigest()
    assert "mild cognitive impairment" in listed["extracted_text"]
    assert ("3.1", "Inclusion Criteria") in [(s["number"], s["title"]) for s in listed["extracted_sections"]]
    image = study_fixture.create_client().get(
        study_fixture.build_url("documents:document-image", document, 1)
    )
    assert image.getvalue().startswith(b"\x89PNG")
    assert (
        study_fixture.create_client()
        .get(study_fixture.build_url("documents:document-image", document, 4))
        .status_code
        == 404
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.pdf", b"", "empty"), ("a.exe", b"MZ", "type"), ("a.pdf", b"x" * 2000, "too large")],
)
def test_upload_refuses(study_fixture, monkeypatch, name, content, cause):
    monkeypatch.setattr(services, "MAX_BYTES", 1000)
    response = post_document(study_fixture, name, content)
    assert response.status_code == 400 and cause in response.json()["detail"]
    assert not study_fixture.study.documents.exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SAMPLE[: len(SAMPLE) // 2], "truncated"),
        (build_pdf("Secret", encrypt="key"), "encrypted"),
        (b"\x89PNG\r\n\0\0", "not a PDF"),
    ],
    ids=["truncated", "encrypted", "wrong type"],
)
def test_reading_fails_with_the_cause(study_fixture, content, cause):
    document = study_fixture.upload_document(content)
    assert document.processing_status == "failed" and cause in document.error_message


def test_the_pages_of_the_schedule_are_drawn_ahead(study_fixture, monkeypatch):
    monkeypatch.setattr(processing, "MAX_PRERENDERED_PAGES", 12)
    document = study_fixture.upload_document()
    drawn = sorted(int(image.stem) for image in document.storage_directory.glob("*.png"))
    assert drawn == document.load_reading().schedules[0].pages


def test_an_archived_document_still_resolves(study_fixture):
    document = study_fixture.upload_document()
    assert (
        study_fixture.create_api_client()
        .delete(study_fixture.build_url("documents:api-document", document))
        .status_code
        == 204
    )
    assert (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("documents:api-documents"))
        .json()["count"]
        == 0
    )
    assert (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("documents:api-document-file", document))
        .getvalue()
        == SAMPLE
    )
    assert study_fixture.list_audit_entries()[-1].action == "ai_document_archive"
