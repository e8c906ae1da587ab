"""Keeps participants' records out of stored documents. It runs in the parser's subprocess."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from lxml import etree

from documents.reading.model import UnreadableDocumentError
from metricis.core.text import decode_text
from metricis.exchange.archive import DESIGN_SUFFIXES, create_zip
from metricis.exchange.tree import RECORD_TAGS

MAX_HEADER_ROW = 50
VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]{1,31}")
SUBJECT_VARIABLES = ("USUBJID", "SUBJID")
RECORD_MEMBERS = {tag.casefold() for tag in RECORD_TAGS}
PLACEHOLDER_TAG = "Removed"
REFUSAL = "This holds participants' records, not a study design. Import it under Participants."


def _is_record_table(rows: Iterable[Sequence[object]]) -> bool:
    """Whether a header of variable names, one of them the participant's ID, has an ID under it. A
    specification that lists USUBJID as a variable has no such header."""
    cleaned = ([str(cell or "").strip().upper() for cell in row] for row in islice(rows, MAX_HEADER_ROW))
    table = [row for row in cleaned if any(row)]
    for index, header in enumerate(table):
        names = [name for name in header if name]
        variable = next((name for name in SUBJECT_VARIABLES if name in names), None)
        if variable and len(names) == len(set(names)) > 1 and all(map(VARIABLE_NAME.fullmatch, names)):
            column = header.index(variable)
            # SAS may write a row of labels under the names.
            if any(
                re.search(r"\d", "".join(row[column : column + 1])) for row in table[index + 1 : index + 3]
            ):
                return True
    return False


def _iter_tables(path: Path) -> Iterator[Iterable[Sequence[object]]]:
    if path.suffix == ".xlsx":
        import openpyxl

        for sheet in openpyxl.load_workbook(path, read_only=True, data_only=True).worksheets:
            yield sheet.iter_rows(values_only=True)
    elif decoded := decode_text(path.read_bytes()):
        lines = decoded.text[: 2**16].splitlines()
        yield from (csv.reader(lines, delimiter=delimiter) for delimiter in ",;\t|")


def refuse_record_table(path: Path) -> None:
    """Raises if `path` is a table of participants' records, such as an SDTM domain."""
    try:
        has_records = any(map(_is_record_table, _iter_tables(path)))
    except MemoryError:
        raise
    except Exception:  # the reader reports a damaged file, and it is then deleted
        return
    if has_records:
        raise UnreadableDocumentError(REFUSAL)


def _remove_from_xml(content: bytes) -> bytes:
    """A placeholder stays, so that an import still lists the records as left out."""
    root = etree.fromstring(content, etree.XMLParser(resolve_entities=False, no_network=True))
    elements = [
        element
        for element in root.iter(*(f"{{*}}{tag}" for tag in RECORD_TAGS))
        if any(str(child.tag).rpartition("}")[2] != PLACEHOLDER_TAG for child in element)
    ]
    for element in elements:
        element.clear()
        etree.SubElement(element, PLACEHOLDER_TAG)
    return etree.tostring(root, encoding="utf-8") if elements else content


def _remove_from_json(content: bytes) -> bytes:
    document = json.loads(content)
    names = [name for name in document if name.casefold() in RECORD_MEMBERS and document[name]]
    return json.dumps(document | {name: [] for name in names}, indent=1).encode() if names else content


def _remove_from_zip(content: bytes) -> bytes:
    """The members that the import does not read are emptied, as nothing has checked what they hold."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        is_read = {
            m.filename: m.filename.lower().endswith(DESIGN_SUFFIXES)
            and not Path(m.filename).name.startswith(".")
            for m in members
        }
        originals = {name: archive.read(name) for name in is_read if is_read[name]}
    cleaned = {name: _remove_from_content(originals[name]) if is_read[name] else b"" for name in is_read}
    has_others = any(m.file_size and not is_read[m.filename] for m in members)
    return (
        create_zip(cleaned) if has_others or any(cleaned[n] != originals[n] for n in originals) else content
    )


def _remove_from_content(content: bytes) -> bytes:
    if content.startswith(b"PK\x03\x04"):
        return _remove_from_zip(content)
    start = content[:1000].lstrip(b"\x00\xef\xbb\xbf\xfe\xff \t\r\n")[:1]
    return (
        _remove_from_xml(content)
        if start == b"<"
        else _remove_from_json(content)
        if start == b"{"
        else content
    )


def remove_records(path: Path) -> None:
    """Rewrites the design file at `path`, which has been parsed, without its clinical data."""
    content = path.read_bytes()
    if (cleaned := _remove_from_content(content)) != content:
        replacement = path.with_name("cleaned")
        replacement.write_bytes(cleaned)
        replacement.replace(path)
