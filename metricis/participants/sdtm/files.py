"""Turns .xpt, Dataset-JSON, .xlsx and .csv files into tables of text, in a child process under limits.

`python -m metricis.participants.sdtm.files PATH NAME...` writes the tables, or an error, to its output.
"""

import csv
import io
import marshal
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, NamedTuple

from metricis.core import subprocesses
from metricis.core.text import decode_text
from metricis.participants.sdtm import UnreadableSdtmError
from metricis.participants.sdtm.dataset_json import iter_datasets
from metricis.text.normalization import squash_text

MAX_ROWS = 1_000_000
MAX_COLUMNS = 500
TIMEOUT_SECONDS = 300
MAX_HEADER_ROW = 50
SEPARATORS = ",;\t|"
Lines = Iterable[tuple[int, Sequence[str]]]


class SdtmTable(NamedTuple):
    """`numbers` has each row's number as its file shows it. A table with no header has no columns."""

    source: str
    columns: list[str]
    rows: list[list[str]]
    numbers: list[int]


def normalize_column_name(cell: str) -> str:
    return squash_text(cell).upper()


def _build_table(source: str, lines: Lines) -> SdtmTable:
    """Finds the header below any title, and drops empty rows and repeats of the header."""
    table, heading = SdtmTable(source, [], [], []), None
    for number, cells in lines:
        row = [cell.strip() for cell in cells]
        if not any(row) or row == heading:
            continue
        if len(row) > MAX_COLUMNS and any(row[MAX_COLUMNS:]):
            raise UnreadableSdtmError(f"{source} has more than {MAX_COLUMNS} columns.")
        if heading:
            table.rows.append(row[:MAX_COLUMNS])
            table.numbers.append(number)
            if len(table.rows) > MAX_ROWS:
                raise UnreadableSdtmError(f"{source} has more than {MAX_ROWS:,} rows. Import it in parts.")
        elif number > MAX_HEADER_ROW:
            break
        elif _is_header(row):
            heading = row
            table.columns.extend(map(normalize_column_name, row[:MAX_COLUMNS]))
    return table


def _is_header(row: Sequence[str]) -> bool:
    names = set(map(normalize_column_name, row))
    return "USUBJID" in names or {"STUDYID", "DOMAIN"} <= names


def _format_value(value: Any) -> str:
    if value is None or value != value:  # SAS's missing number is NaN
        return ""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    return value.isoformat() if isinstance(value, date) else str(value)


def _read_transport(path: Path, name: str) -> Iterator[SdtmTable]:
    import pyreadstat

    # The format does not record its encoding. Latin-1 hands over the bytes as they are.
    columns, _ = pyreadstat.read_xport(path, encoding="latin1", output_format="dict", row_limit=MAX_ROWS + 1)
    texts = [[_format_value(value) for value in column] for column in columns.values()]
    for column in texts:
        if not (joined := "\x1f".join(column)).isascii():
            column[:] = _decode_or_raise(joined.encode("latin1"), name).split("\x1f")
    yield _build_table(name, enumerate([list(columns), *zip(*texts, strict=True)]))


def _format_cell(cell: Any) -> str:
    """Excel makes 2013-07 the first of July, and 007 the number 7. Only the format tells what was typed."""
    value = cell.value
    if isinstance(value, datetime):
        number_format = re.sub(r'\[.*?\]|".*?"', "", cell.number_format).lower()
        if "d" not in number_format:
            return f"{value:%Y-%m}" if "m" in number_format else f"{value:%Y}"
    elif isinstance(value, int) and set(cell.number_format or "") == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return _format_value(value)


def _read_workbook(path: Path, name: str) -> Iterator[SdtmTable]:
    import openpyxl

    warnings.simplefilter("ignore")  # about features that are of no use here
    with path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs record them wrongly
            rows = ([_format_cell(cell) for cell in row] for row in sheet.iter_rows())
            yield _build_table(f"{name}, sheet {sheet.title}", enumerate(rows, 1))


def _decode_or_raise(data: bytes, name: str) -> str:
    if (decoded := decode_text(data)) is None:
        raise UnreadableSdtmError(f"{name} is not an .xpt, .json, .xlsx or .csv file.")
    return decoded.text


def _read_text(path: Path, name: str) -> Iterator[SdtmTable]:
    text = _decode_or_raise(path.read_bytes(), name).rstrip("\x1a")
    if text[:1000].lstrip().startswith("{"):
        for columns, rows in iter_datasets(text, name):
            yield _build_table(name, enumerate([columns, *(list(map(_format_value, row)) for row in rows)]))
        return
    top = text[: 2**16].splitlines()[:MAX_HEADER_ROW]
    separator = next((s for line in top for s in SEPARATORS if s in line and _is_header(line.split(s))), ",")
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        yield _build_table(name, enumerate(reader, 1))
    except csv.Error as error:
        raise UnreadableSdtmError(
            f"{name} is not valid CSV by line {reader.line_num} ({error}). Look for a stray quotation mark."
        ) from error


def read_file(path: Path, name: str) -> list[SdtmTable]:
    with path.open("rb") as file:
        magic_bytes = file.read(16)
    if magic_bytes.startswith(b"\xd0\xcf\x11\xe0"):
        raise UnreadableSdtmError(f"{name} is an old or password-protected workbook. Save it as plain .xlsx.")
    if magic_bytes.startswith(b"**COMPRESSED**"):
        raise UnreadableSdtmError(f"{name} was written by PROC CPORT. Write it with SAS's XPORT engine.")
    reader = {b"HEAD": _read_transport, b"PK\x03\x04": _read_workbook}.get(magic_bytes[:4], _read_text)
    if reader is _read_transport and not magic_bytes.startswith(b"HEADER RECORD*"):
        reader = _read_text
    if reader is _read_transport and path.stat().st_size % 80:
        raise UnreadableSdtmError(f"{name} is cut short. Copy it from its source again.")
    try:
        tables = list(reader(path, name))
    except UnreadableSdtmError, MemoryError:
        raise
    except Exception as error:
        raise UnreadableSdtmError(
            f"{name} is damaged, or is not an .xpt, .json, .xlsx or .csv file."
        ) from error
    if not any(table.columns for table in tables):
        raise UnreadableSdtmError(f"{name} has no USUBJID column. Its header must use SDTM's variable names.")
    return tables


def read_files(files: Sequence[tuple[Path, str]]) -> list[SdtmTable]:
    """The tables in these files, each given as its path and the name that its owner knows it by."""
    with subprocesses.start_subprocess(__name__, (part for file in files for part in file)) as child:
        output, _ = child.communicate()
    if cause := subprocesses.describe_failure(child, TIMEOUT_SECONDS):
        raise UnreadableSdtmError(cause)
    result = marshal.loads(output)
    if isinstance(result, str):
        raise UnreadableSdtmError(result)
    return [SdtmTable(*table) for table in result]


def _run_reader(arguments: list[str]) -> None:
    subprocesses.set_resource_limits(TIMEOUT_SECONDS)
    tables: list[SdtmTable] = []
    try:
        for path, name in zip(arguments[::2], arguments[1::2], strict=True):
            tables += read_file(Path(path), name)
            if sum(len(table.rows) for table in tables) > MAX_ROWS:
                raise UnreadableSdtmError(
                    f"The files have more than {MAX_ROWS:,} rows. Import them in parts."
                )
        result = marshal.dumps([tuple(table) for table in tables])
    except UnreadableSdtmError as error:
        result = marshal.dumps(str(error))
    except MemoryError:
        tables.clear()
        result = marshal.dumps(subprocesses.OUT_OF_MEMORY)
    sys.stdout.buffer.write(result)


if __name__ == "__main__":
    import gc

    gc.disable()
    _run_reader(sys.argv[1:])
