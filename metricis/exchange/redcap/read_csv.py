"""Reads REDCap's CSV files, each recognised by its header."""

import csv
import io
import re
from collections import defaultdict

from metricis.core.text import decode_text
from metricis.design.formatting import format_list
from metricis.exchange.parsed_file import MAX_PARTS, ParsedDesignFile
from metricis.exchange.redcap import terms
from metricis.exchange.redcap.read import RedcapTables, read_tables
from metricis.exchange.tree import SourceNode
from metricis.exchange.types import ExchangeError, NotADesignError
from metricis.text.normalization import squash_text

SEPARATORS = ",;\t|"
MAX_HEADER_LINES = 20  # A title may precede the header
RECORD_COLUMN = re.compile(r"redcap_[a-z_]+|\w+_complete|Complete\?")

# The columns that identify each table.
IDENTIFYING_COLUMNS = {
    "dictionary": {"field_name", "form_name", "field_type"},
    "mapping": {"unique_event_name", "form"},
    "events": {"event_name", "arm_num"},
    "arms": {"arm_num", "name"},
    "instruments": {"instrument_name", "instrument_label"},
    "repeating": {"form_name", "custom_form_label"},
    "data_quality_rules": {"rule_name", "rule_logic"},
}


class MissingDictionaryError(ExchangeError):
    def __init__(self, tables: list[str]) -> None:
        super().__init__(
            f"This is REDCap's {format_list(tables)}. Import it together with the project's data dictionary."
        )


COLUMNS = {squash_text(name): name for names in terms.TABLES.values() for name in names}
COLUMNS |= {squash_text(heading): name for name, heading, _ in terms.COLUMNS}


def read_csv_files(files: list[bytes]) -> ParsedDesignFile:
    rows: dict[str, list[SourceNode]] = defaultdict(list)
    texts = list(filter(None, map(decode_text, files)))
    if len(texts) < len(files):
        raise NotADesignError
    for text, _ in texts:
        name, found = _read_table(text)
        if rows[name]:
            raise ExchangeError(f"Two of the files are REDCap's {name}. Give each only once.")
        rows[name] = found
    given = list(rows)
    if not rows["dictionary"]:
        raise MissingDictionaryError([name for name in rows if rows[name]])
    reading = ParsedDesignFile("redcap-csv", "REDCap CSV files")
    if len(files) == 1:
        reading = ParsedDesignFile("redcap-dictionary", "REDCap data dictionary")
    read_tables(RedcapTables(rows), reading)
    reading.tables = given
    if not all(text.is_unicode for text in texts):
        advice = "If letters look wrong, save it as CSV UTF-8."
        reading.add_flag("encoding", f"The text is not Unicode, and was read as Western European. {advice}")
    if rows["events"] and "day_offset" not in rows["events"][0].attrs:
        reading.add_flag(
            "no_offsets", "The events have no days: REDCap exports them only when scheduling is on."
        )
    if rows["events"] and not rows["mapping"]:
        reading.add_flag("no_mapping", "The visits have no forms, as no instrument-event mapping was given.")
    return reading


def _read_table(text: str) -> tuple[str, list[SourceNode]]:
    """Returns the REDCap table's name and its rows, with spreadsheet row numbers."""
    table, separator, start = _find_header(text)
    lines = io.StringIO(text, newline=None)
    for _ in range(start):
        next(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows, number = [], start + 1
    try:
        columns = _map_headings(next(reader))
        if repeated := sorted(c for c in set(COLUMNS.values()) if columns.count(c) > 1):
            raise ExchangeError(f"The {table} has more than one column for {repeated[0]}.")
        for number, cells in enumerate(reader, start + 2):
            values = [cell.strip() for cell in cells]
            if any(values[len(columns) :]):
                raise ExchangeError(
                    f"Row {number} of the {table} has more cells than the header. Check its quotes."
                )
            if any(values) and _map_headings(values[:3]) != columns[:3]:
                rows.append(
                    SourceNode(table, dict(zip(columns, values, strict=False)), f"{table} row {number}")
                )
            if number > MAX_PARTS:
                raise ExchangeError(f"The {table} has more than {MAX_PARTS:,} rows.")
    except csv.Error as error:
        raise ExchangeError(f"The {table} is not valid CSV after row {number} ({error}).") from error
    if not rows:
        raise ExchangeError(f"The {table} has a header but no rows.")
    return table, rows


def _map_headings(headings: list[str]) -> list[str]:
    return [COLUMNS.get(squash_text(heading), heading.strip() or "no heading") for heading in headings]


def _find_header(text: str) -> tuple[str, str, int]:
    for start, line in zip(range(MAX_HEADER_LINES), io.StringIO(text, newline=None), strict=False):
        for separator in SEPARATORS:
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            columns = set(_map_headings(cells))
            if table := next(
                (
                    name
                    for name, required_columns in IDENTIFYING_COLUMNS.items()
                    if required_columns <= columns
                ),
                None,
            ):
                return table, separator, start
            if start == 0 and any(map(RECORD_COLUMN.fullmatch, cells)):
                raise ExchangeError(
                    "This holds a REDCap project's records, not its design. Upload its data dictionary."
                )
    raise NotADesignError
