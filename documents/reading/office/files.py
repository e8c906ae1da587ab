"""File type detection, size limits and text decoding for non-PDF files."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from documents.reading.model import UnreadableDocumentError
from metricis.core.text import decode_text

MB = 1024 * 1024
MAX_UNPACKED_BYTES = 500 * MB
# Parsed XML takes about ten times its size in memory.
MAX_XML_BYTES = 60 * MB
MAX_PARTS = 5000
MAX_TEXT_BYTES = 10 * MB
MAX_ROWS = 10_000
MAX_COLUMNS = 1000
MAX_CELLS = 200_000

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".md")
COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


def detect_file_kind(path: Path) -> Literal["word", "workbook", "text"]:
    """Detects the type from the content, since a file's suffix can be wrong."""
    with path.open("rb") as file:
        head = file.read(len(COMPOUND_FILE))
    if not head:
        raise UnreadableDocumentError("The file is empty.")
    if head == COMPOUND_FILE:
        if "EncryptedPackage".encode("utf-16-le") in path.read_bytes():
            raise UnreadableDocumentError("The file is protected by a password. Save a copy without one.")
        raise UnreadableDocumentError(
            "This is the old Word or Excel format (.doc or .xls). Save it as .docx or .xlsx."
        )
    if head.startswith(b"PK\x03\x04"):
        return _detect_archive_kind(path)
    if path.suffix.lower() not in TEXT_SUFFIXES:
        raise UnreadableDocumentError(
            "The file is not a PDF, a Word or Excel file, or named .csv, .txt or .md."
        )
    return "text"


def _detect_archive_kind(path: Path) -> Literal["word", "workbook"]:
    with translate_parse_errors(), zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
    if any(part.flag_bits & 1 for part in parts):
        raise UnreadableDocumentError("The file is protected by a password. Save a copy without one.")
    # zipfile never unpacks more than a part's declared size.
    check_limit(len(parts), MAX_PARTS, "parts")
    check_limit(sum(part.file_size for part in parts) // MB, MAX_UNPACKED_BYTES // MB, "MB once unpacked")
    markup = sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels")))
    check_limit(markup // MB, MAX_XML_BYTES // MB, "MB of text and formatting")
    names = {part.filename for part in parts}
    if any(name.startswith("word/document") for name in names):
        return "word"
    if "xl/workbook.xml" in names:
        return "workbook"
    raise UnreadableDocumentError(
        "The file is an archive, but not a Word or Excel one. Save it as .docx or .xlsx."
    )


@contextmanager
def translate_parse_errors() -> Iterator[None]:
    """The libraries that open Office files raise all of these for a broken one."""
    try:
        yield
    except (
        zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError,
        SyntaxError, LookupError, ValueError, TypeError, AttributeError,
    ) as error:  # fmt: skip
        message = "The file is damaged or was cut short. Open it in Word or Excel and save it again."
        raise UnreadableDocumentError(message) from error


def check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise UnreadableDocumentError(f"The file is too large: it has more than {limit:,} {unit}.")


def read_text(path: Path) -> str:
    check_limit(-(-path.stat().st_size // MB), MAX_TEXT_BYTES // MB, "MB of text")
    if (found := decode_text(path.read_bytes())) is None:
        raise UnreadableDocumentError(
            "The file is not text, or is in an encoding that cannot be read. Save it as UTF-8."
        )
    return "\n".join(found.text.splitlines())
