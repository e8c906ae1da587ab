"""SDTM readers: the formats and encodings that users save, and damaged files."""

import csv
import io
import json
import random
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metricis.participants.dates import parse_date_range
from metricis.participants.sdtm import UnreadableSdtmError, files
from metricis.participants.sdtm.domains import DOMAINS, read_tables
from metricis.participants.sdtm.values import DateOrderError, parse_date, parse_number
from tests.shared import STANDARDS, needs_standards

ROWS = [
    ["USUBJID", "SITEID", "RFSTDTC", "AGE", "RACE"],
    ["A-1", "007", "2024-03-25", "61.5", "Métis, other"],
    ["A-2", "007", "2024-03", "70", ""],
]
CLEAN = [
    {"subject": "A-1", "site": "007", "started": "2024-03-25", "age": 61.5, "race": "Métis, other"},
    {"subject": "A-2", "site": "007", "started": "2024-03", "age": 70.0, "race": ""},
]


@pytest.fixture
def read(tmp_path):
    """Reads in this process, which is quicker than the child that an import uses."""

    def read_extract(data, order=""):
        (tmp_path / "file").write_bytes(data)
        return read_tables(files.read_file(tmp_path / "file", "dm"), order)

    return read_extract


def get_dm_rows(extract):
    assert extract.problems == []
    return [{name: value for name, value in row.items() if name != "at"} for row in extract.rows["DM"]]


def build_csv(rows=ROWS, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def build_workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Exported for the sponsor"])
    sheet = book.create_sheet("DM")
    sheet.append(["Demographics"])
    sheet.append(ROWS[0])
    sheet.append(["A-1", 7, date(2024, 3, 25), 61.5, "Métis, other"])
    sheet.append(["A-2", 7, date(2024, 3, 1), 70, None])
    sheet["B3"].number_format = sheet["B4"].number_format = "000"
    sheet["C4"].number_format = "mmm-yy"
    book.save(saved)
    return saved.getvalue()


EUROPEAN = [
    ROWS[0],
    ["A-1", "007", "25.03.2024", "61,5", "Métis, other"],
    ["A-2", "007", "03.2024", "70", ""],
]
LABELS = ["Unique Subject Identifier", "Study Site Identifier", "Start", "Age", "Race"]
DATASET = {"datasetJSONVersion": "1.1.0", "records": 2, "columns": [{"name": name} for name in ROWS[0]]}
JSON_ROWS = [["A-1", "007", "2024-03-25", 61.5, "Métis, other"], ["A-2", "007", "2024-03", 70, None]]
SAVED = {
    "plain": build_csv(),
    "with a byte order mark": build_csv(encoding="utf-8-sig"),
    "Excel's Unicode text": build_csv(encoding="utf-16", delimiter="\t"),
    "European Windows": build_csv(EUROPEAN, "cp1252", delimiter=";"),
    "an old Mac": build_csv(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "a title and gaps": build_csv(
        [["Demographics, March"], [], ROWS[0], ROWS[1], [""] * 5, ROWS[0], ROWS[2]]
    ),
    "SAS's labels": build_csv([ROWS[0], LABELS, *ROWS[1:]]),
    "loose spelling": build_csv([[f" {name.lower()} " for name in ROWS[0]], *ROWS[1:]]),
    "a workbook": build_workbook(),
    "R's blanks": build_csv([[cell or "NA" for cell in row] for row in ROWS]),
    "Dataset-JSON": json.dumps(DATASET | {"rows": JSON_ROWS}, indent=1).encode(),
    "Dataset-NDJSON": "\n".join(map(json.dumps, [DATASET, *JSON_ROWS])).encode(),
    "Dataset-JSON 1.0": json.dumps(
        {"clinicalData": {"itemGroupData": {"IG.DM": {"items": DATASET["columns"], "itemData": JSON_ROWS}}}}
    ).encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_same_table_however_it_was_saved(read, how):
    assert get_dm_rows(read(SAVED[how])) == CLEAN


@needs_standards
def test_a_transport_file_reads_like_its_csv(read):
    path = STANDARDS / "pilot" / "dm.xpt"
    (table,) = files.read_file(path, "dm")
    assert get_dm_rows(read(path.read_bytes())) == get_dm_rows(read(build_csv([table.columns, *table.rows])))
    with pytest.raises(UnreadableSdtmError, match="cut short"):
        read(path.read_bytes()[:-30])


@needs_standards
@pytest.mark.parametrize("domain", ["DM", "SV", "AE"])
def test_cdiscs_dataset_json_examples_are_read_whole(read, domain):
    content = (STANDARDS / "dataset-json" / f"{domain.lower()}.json").read_bytes()
    extract = read(content)
    assert (len(extract.rows[domain]), extract.problems) == (json.loads(content)["records"], [])


def test_a_site_code_that_a_spreadsheet_reformatted_is_the_same_site(read):
    extract = read("USUBJID,SITEID\nA,101.0\nB,1.01E+02\nC,\uff11\uff10\uff11".encode())
    assert {row["site"] for row in extract.rows["DM"]} == {"101"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no USUBJID column"),
        (b"Subject,Site\n1,2", "no USUBJID column"),
        (b"USUBJID,AESTDTC\nA,2024", "no AETERM column"),
        (b"USUBJID,SITEID,SITEID\nA,1,2", "two SITEID columns"),
        (b'USUBJID,SITEID\n"A,1\nB,2', "stray quotation mark"),
        (b"USUBJID,PCTEST\nA,Sodium", "None of these is an SDTM"),
        (
            b"USUBJID,SITEID,RFSTDTC\nA,1,03/04/2024",
            "row 2: RFSTDTC 03/04/2024 could be day first or month first",
        ),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as plain .xlsx"),
        (b"PK\x03\x04" + bytes(99), "damaged"),
        (SAVED["Dataset-JSON"][:-20], "not valid JSON"),
        (SAVED["Dataset-NDJSON"].rpartition(b"\n")[0], "states 2 records, but has 1"),
        (b'{"study": {}}', "not Dataset-JSON"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, data, cause):
    with pytest.raises(UnreadableSdtmError, match=cause):
        read(data)


def test_a_row_of_totals_and_a_date_saved_as_a_number_are_named(read):
    extract = read(b"USUBJID,SITEID,RFSTDTC\nA,1,41661\nTotal,1,")
    assert extract.rows["DM"] == []
    assert "count of days" in extract.problems[0].cause and "row of totals" in extract.problems[1].cause


def test_the_order_of_day_and_month_is_shown_or_stated_and_never_guessed(read):
    table = b"USUBJID,SITEID,RFSTDTC\nA,1,03/04/2024"
    assert get_dm_rows(read(table, "mdy"))[0]["started"] == "2024-03-04"
    assert get_dm_rows(read(table + b"\nB,1,25/04/2024"))[0]["started"] == "2024-04-03"


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("25MAR2024", "2024-03-25"),
        ("March 25th, 2024", "2024-03-25"),
        ("20240325", "2024-03-25"),
        ("2024-03-25 9:05 PM", "2024-03-25T21:05"),
        ("UN-MAR-2024", "2024-03"),
        ("UN-UNK-2024", "2024"),
        ("2024---25", "2024---25"),
        ("--11-15", "--11-15"),
        ("2026-11-01T08:00/2026-11-10", "2026-11-01/2026-11-10"),
        ("N/A", ""),
    ],
)
def test_dates_keep_just_what_is_known(typed, stored):
    assert parse_date(typed) == stored


@given(st.dates(date(1900, 1, 1), date(2100, 1, 1)))
def test_a_date_survives_any_usual_spelling(day):
    spellings = {"%Y-%m-%d": "", "%d%b%Y": "", "%B %d, %Y": "", "%d/%m/%Y": "dmy", "%m/%d/%Y": "mdy"}
    assert {parse_date(day.strftime(date_format), order) for date_format, order in spellings.items()} == {
        day.isoformat()
    }


PIECES = [
    "2024",
    "03",
    "31",
    "0",
    "99",
    "-",
    "/",
    ".",
    ",",
    " ",
    "T",
    ":",
    "10:30",
    "Z",
    "+25:00",
    "UN",
    "Mar",
    "²",
]


def test_any_text_is_a_date_that_can_be_used_or_is_refused():
    rng = random.Random(1)
    for _ in range(20_000):
        text = rng.choice(["", "", "2024-03-25T10:30"]) + "".join(rng.choices(PIECES, k=rng.randint(1, 6)))
        try:
            stored = parse_date(text, rng.choice(["", "dmy", "mdy"]))
        except DateOrderError, ValueError:
            continue
        bounds = parse_date_range(stored)
        assert (bounds is None) == (stored[:2] in ("", "--")) and parse_date(stored) == stored, text
        assert len(stored) <= 10 or "/" in stored or datetime.fromisoformat(stored).date() == bounds[0], text


def test_a_number_is_read_only_if_it_can_mean_one_thing():
    assert [parse_number(text) for text in ("1.5", "1,5", "1 500", "1.234,5", "1,234.5")] == [
        *(1.5, 1.5, 1500, 1234.5, 1234.5)
    ]
    for text in ("1,500", "inf", "5 mg", "1e999"):
        with pytest.raises(ValueError):
            parse_number(text)


@pytest.mark.parametrize("how", ["plain", "Excel's Unicode text", "a workbook", "Dataset-JSON"])
def test_damaged_files_are_read_or_refused(read, how):
    rng, outcomes = random.Random(how), set()
    for _ in range(60):
        data = bytearray(SAVED[how])
        for _ in range(rng.randint(0, 4)):
            at = rng.randrange(len(data))
            data[at : at + rng.choice([0, 1, 9])] = rng.choice([b"", b'"', b"\0", b"\n", b",", b"\xff"])
        try:
            outcomes.add(bool(read(bytes(data)).rows))
        except UnreadableSdtmError:
            outcomes.add(False)
    assert outcomes == {True, False}


@pytest.mark.parametrize("domain", DOMAINS)
def test_every_row_of_noise_is_kept_or_named(domain):
    rng = random.Random(domain)
    names = list(
        dict.fromkeys(["DOMAIN", *(c.variables.replace("--", domain).split()[0] for c in DOMAINS[domain])])
    )
    noise = ["", "1", "Y", "2024-03", "x" * 1200, "\0", "=1+1", "-1e99", "٣"]
    rows = [
        [domain, *(rng.choice(noise) if rng.random() < 0.1 else "" for _ in names[1:])] for _ in range(200)
    ]
    extract = read_tables([files.SdtmTable("noise", names, rows, list(range(200)))])
    found = [row["at"][1] for row in extract.rows[domain]] + [problem.row for problem in extract.problems]
    assert sorted(found) == list(range(200))
