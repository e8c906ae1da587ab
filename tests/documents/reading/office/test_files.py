import io
import zipfile

import docx
import pytest

from documents.reading.model import UnreadableDocumentError
from documents.reading.office import files, read_office


def build_zip(parts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return data.getvalue()


def build_docx(text):
    document, data = docx.Document(), io.BytesIO()
    document.add_paragraph(text)
    document.save(data)
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.doc", lambda: files.COMPOUND_FILE + bytes(600), "old Word or Excel format"),
        ("a.docx", lambda: files.COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), "password"),
        ("a.docx", lambda: build_docx("Text")[:5000], "damaged or was cut short"),
        ("a.docx", lambda: build_docx(""), "holds no text"),
        ("a.docx", lambda: b"<html>Sign in</html>", "not a PDF, a Word or Excel file"),
        ("a.docx", lambda: build_zip({"word/document.xml": "<a"}), "damaged"),
        ("a.xlsx", lambda: build_zip({"xl/workbook.xml": "<a"}), "damaged"),
        ("a.xlsx", lambda: build_zip({"content.xml": ""}), "not a Word or Excel one"),
        (
            "a.docx",
            lambda: build_zip({"word/document.xml": bytes(files.MAX_XML_BYTES + files.MB)}),
            "too large",
        ),
        ("a.csv", lambda: bytes(range(256)) * 8, "not text"),
        ("a.txt", lambda: b"", "empty"),
        ("a.txt", lambda: b"a" * (files.MAX_TEXT_BYTES + 1), "too large"),
    ],
)
def test_the_cause_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content())
    with pytest.raises(UnreadableDocumentError, match=cause):
        read_office(tmp_path / name)


def test_a_renamed_file_is_read_by_its_content(tmp_path):
    (tmp_path / "a.doc").write_bytes(build_docx("Consent text"))
    assert read_office(tmp_path / "a.doc")[0][0].text == "Consent text"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_plain_text_has_a_page_and_no_tables(tmp_path, encoding):
    (tmp_path / "a.md").write_bytes(
        "# Battery\r\nWeek 4 ± 3 days – the participant’s choice".encode(encoding)
    )
    (page,), grids, _ = read_office(tmp_path / "a.md")
    assert (page.text, grids) == ("# Battery\nWeek 4 ± 3 days – the participant’s choice", [])
