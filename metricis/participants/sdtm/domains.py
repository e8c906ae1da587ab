"""Maps SDTM variables to fields, and parses each table into rows of those fields."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from metricis.design.artifacts.base import replace_unprintable
from metricis.participants.dates import parse_date_range
from metricis.participants.sdtm import UnreadableSdtmError
from metricis.participants.sdtm.files import SdtmTable
from metricis.participants.sdtm.values import (
    MISSING,
    DateOrderError,
    detect_date_order,
    parse_date,
    parse_flag,
    parse_number,
)

SdtmRow = dict[str, Any]
SEXES = {"FEMALE": "F", "MALE": "M", "UNKNOWN": "U"}
UNCODED = {"uncoded", "not coded", "uncodable"}
MAX_QUOTE_LENGTH = 40
# How R, SAS, pandas, databases and Excel write a blank.
BLANK_MARKERS = {"NA", "<NA>", ".", "NaN", "nan", "NULL", "#N/A"}
UNPLANNED_VISIT_NAME = "Unscheduled"


def build_text_parser(max_length: int) -> Callable[[str], str]:
    def parse_text(value: str) -> str:
        if len(value) > max_length:
            raise ValueError(f"is longer than {max_length} characters")
        return "" if value in BLANK_MARKERS else " ".join(replace_unprintable(value).split())

    return parse_text


parse_short_text, parse_line = build_text_parser(40), build_text_parser(200)


def parse_test_name(value: str) -> str:
    """NA is the code of sodium."""
    return value if value == "NA" else parse_line(value)


def parse_past_date(value: str, order: str, today: date) -> str:
    text = parse_date(value, order)
    if (bounds := parse_date_range(text)) and bounds[0] > today:
        raise ValueError("is in the future")
    return text


def parse_coded_term(value: str) -> str:
    return "" if value.lower() in UNCODED | MISSING else parse_line(value)


def parse_numeric_id(value: str) -> str:
    """Normalize a number that is used as an identifier: 3.0 and 3,0 become 3."""
    if re.fullmatch(r"\d{1,15}([.,]\d+)?", value):
        return f"{float(value.replace(',', '.')):.15g}"
    return "" if value.lower() in MISSING else parse_short_text(value)


def parse_subject_id(value: str) -> str:
    if re.fullmatch(r"(grand |sub-?)?totals?:?|sum", value, re.I):
        raise ValueError("marks a row of totals, not a participant")
    return build_text_parser(100)(value)


def parse_site_code(value: str) -> str:
    """A spreadsheet may have written the code 101 as 101.0 or 1.01E+02."""
    value = unicodedata.normalize("NFKC", value)
    if re.fullmatch(r"\d(\.\d+)?[eE]\+\d\d", value):
        value = f"{float(value):.15g}"
    return parse_short_text(re.sub(r"^(\d+)[.,]0+$", r"\1", value))


def parse_visit_name(value: str) -> str:
    """SDTM leaves VISIT blank for an unplanned visit."""
    return parse_line(value) or UNPLANNED_VISIT_NAME


def parse_sex(value: str) -> str:
    return SEXES.get(value.upper()) or build_text_parser(20)(value).upper()


def parse_grade(value: str) -> int | None:
    match = re.fullmatch(r"(?:grade\s*)?([1-5])(?:[.,]0+)?", value, re.I)
    if not match and value.lower() not in MISSING:
        raise ValueError("is not a grade from 1 to 5")
    return int(match[1]) if match else None


class SdtmColumn(NamedTuple):
    """The first of `variables` that the table has is used. "--" stands for the domain's code."""

    field: str
    variables: str
    parse: Callable[..., Any] = parse_line
    required: bool = False


SUBJECT = SdtmColumn("subject", "USUBJID", parse_subject_id, required=True)
COMMON = [
    SUBJECT,
    SdtmColumn("sequence", "--SEQ", parse_numeric_id),
    SdtmColumn("term", "--TERM --TRT --DECOD", build_text_parser(1000), required=True),
    SdtmColumn("start", "--STDTC", parse_date),
    SdtmColumn("end", "--ENDTC", parse_date),
]
MEDDRA = [
    SdtmColumn("lowest_term", "--LLT", parse_coded_term),
    SdtmColumn("coded_term", "--DECOD", parse_coded_term),
    SdtmColumn("high_term", "--HLT", parse_coded_term),
    SdtmColumn("group_term", "--HLGT", parse_coded_term),
    SdtmColumn("body_system", "--BODSYS --SOC", parse_coded_term),
    SdtmColumn("severity", "--SEV", parse_short_text),
]
DOSING = [
    SdtmColumn("dose", "--DOSE", parse_number),
    SdtmColumn("unit", "--DOSU", parse_short_text),
    SdtmColumn("frequency", "--DOSFRQ", parse_short_text),
    SdtmColumn("route", "--ROUTE"),
]
FINDINGS = ("LB", "VS", "EG", "QS", "SC")
FINDING = [
    SUBJECT,
    SdtmColumn("name", "--TEST --TESTCD", parse_test_name, required=True),
    SdtmColumn("code", "--TESTCD", parse_short_text),
    SdtmColumn("specimen", "--SPEC"),
    SdtmColumn("category", "--CAT"),
    SdtmColumn("value", "--ORRES"),
    SdtmColumn("unit", "--ORRESU", parse_short_text),
    SdtmColumn("start", "--DTC", parse_date),
    SdtmColumn("visit", "VISIT"),
    SdtmColumn("epoch", "EPOCH"),
]
DOMAINS = {
    "DM": [
        SUBJECT,
        SdtmColumn("site", "SITEID", parse_site_code, required=True),
        SdtmColumn("death_flag", "DTHFL", parse_flag),
        SdtmColumn("started", "RFSTDTC", parse_date),
        SdtmColumn("first_dose", "RFXSTDTC", parse_date),
        SdtmColumn("ended", "RFENDTC", parse_date),
        SdtmColumn("left", "RFPENDTC", parse_date),
        SdtmColumn("died", "DTHDTC", parse_date),
        SdtmColumn("consented", "RFICDTC", parse_date),
        SdtmColumn("collected", "DMDTC", parse_date),
        SdtmColumn("age", "AGE", parse_number),
        SdtmColumn("age_unit", "AGEU", parse_short_text),
        SdtmColumn("sex", "SEX", parse_sex),
        SdtmColumn("race", "RACE"),
        SdtmColumn("ethnicity", "ETHNIC"),
        SdtmColumn("country", "COUNTRY", build_text_parser(60)),
        SdtmColumn("arm", "ARM"),
        SdtmColumn("arm_code", "ARMCD"),
        SdtmColumn("actual_arm", "ACTARM"),
        SdtmColumn("no_arm_reason", "ARMNRS"),
    ],
    "SV": [
        SUBJECT,
        SdtmColumn("name", "VISIT VISITNUM", parse_visit_name, required=True),
        SdtmColumn("number", "VISITNUM", parse_numeric_id),
        SdtmColumn("planned_day", "VISITDY", parse_number),
        SdtmColumn("occurred", "SVOCCUR", parse_flag),
        SdtmColumn("start", "SVSTDTC", parse_date),
    ],
    "DS": [
        *COMMON,
        SdtmColumn("coded_term", "DSDECOD", parse_coded_term),
        SdtmColumn("category", "DSCAT"),
        SdtmColumn("subcategory", "DSSCAT"),
        SdtmColumn("epoch", "EPOCH"),
    ],
    "AE": [
        *COMMON,
        *MEDDRA,
        SdtmColumn("grade", "AETOXGR", parse_grade),
        SdtmColumn("serious", "AESER", parse_flag),
        SdtmColumn("death", "AESDTH", parse_flag),
        SdtmColumn("life_threatening", "AESLIFE", parse_flag),
        SdtmColumn("hospitalisation", "AESHOSP", parse_flag),
        SdtmColumn("disability", "AESDISAB", parse_flag),
        SdtmColumn("congenital_anomaly", "AESCONG", parse_flag),
        SdtmColumn("medically_important", "AESMIE", parse_flag),
        SdtmColumn("cancer", "AESCAN", parse_flag),
        SdtmColumn("overdose", "AESOD", parse_flag),
        SdtmColumn("causality", "AEREL"),
        SdtmColumn("outcome", "AEOUT"),
        SdtmColumn("action_taken", "AEACN"),
    ],
    "EX": [*COMMON, *DOSING],
    "MH": [*COMMON, *MEDDRA, SdtmColumn("category", "MHCAT"), SdtmColumn("occurred", "MHOCCUR", parse_flag)],
    "CM": [
        *COMMON,
        *DOSING,
        SdtmColumn("coded_term", "CMDECOD", parse_coded_term),
        SdtmColumn("drug_class", "CMCLAS", parse_coded_term),
        SdtmColumn("indication", "CMINDC"),
        SdtmColumn("occurred", "CMOCCUR", parse_flag),
    ],
    **dict.fromkeys(FINDINGS, FINDING),
}


class SdtmRowProblem(NamedTuple):
    source: str
    row: int
    cause: str
    domain: str = ""
    subject: str = ""  # blank if the row was kept


@dataclass
class SdtmExtract:
    """What the files hold. Each row also has `at`: its file and row number."""

    rows: dict[str, list[SdtmRow]] = field(default_factory=dict)
    problems: list[SdtmRowProblem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    study_identifiers: set[str] = field(default_factory=set)


def detect_domain(table: SdtmTable) -> str:
    """By its DOMAIN column, or else by the prefix of its variables. Blank if neither says."""
    if "DOMAIN" in table.columns:
        column_index = table.columns.index("DOMAIN")
        stated = (
            row[column_index].upper()
            for row in table.rows[:3]
            if len(row) > column_index and len(row[column_index]) == 2
        )
        if domain := next(stated, ""):
            return domain
    for domain in DOMAINS:
        if any(f"{domain}{suffix}" in table.columns for suffix in ("TERM", "TRT", "DECOD", "STDTC", "TEST")):
            return domain
    return "DM" if {"SITEID", "ARM", "ARMCD", "ACTARM"}.intersection(table.columns) else ""


def read_tables(
    tables: list[SdtmTable], order: str = "", today: date = date.max, *, needs_site: bool = True
) -> SdtmExtract:
    """`order` is "dmy" or "mdy", for a file whose own dates do not show which it uses. A date after `today`
    is an error. Without `needs_site`, DM may lack SITEID."""
    extract = SdtmExtract()
    for table in tables:
        domain = detect_domain(table)
        if domain in DOMAINS:
            columns = _resolve_columns(table, domain, needs_site)
            rows = _parse_rows(table, domain, columns, order, today, extract.problems)
            extract.rows.setdefault(domain, []).extend(rows)
            extract.study_identifiers |= _collect_study_identifiers(table, {row["at"][1] for row in rows})
        else:
            extract.notes.append(f"{table.source} was left out: it is not one of {', '.join(DOMAINS)}.")
    if not extract.rows:
        raise UnreadableSdtmError(f"None of these is an SDTM {', '.join(DOMAINS)} table.")
    return extract


def _collect_study_identifiers(table: SdtmTable, row_numbers: set[int]) -> set[str]:
    if "STUDYID" not in table.columns:
        return set()
    index = table.columns.index("STUDYID")
    rows = (row for row, number in zip(table.rows, table.numbers, strict=True) if number in row_numbers)
    return {parse_line(value[:200]) for value in {row[index] for row in rows if len(row) > index}} - {""}


def _resolve_columns(table: SdtmTable, domain: str, needs_site: bool) -> list[tuple[SdtmColumn, str]]:
    resolved = []
    for column in DOMAINS[domain]:
        variables = column.variables.replace("--", domain).split()
        if name := next((v for v in variables if v in table.columns), None):
            if table.columns.count(name) > 1:
                raise UnreadableSdtmError(f"{table.source} has two {name} columns. Remove one.")
            resolved.append((column, name))
        elif column.required and (needs_site or column.field != "site"):
            expected_variable = (
                f"{domain}TRT" if column.field == "term" and domain in ("EX", "CM") else variables[0]
            )
            raise UnreadableSdtmError(
                f"{table.source} has no {expected_variable} column, which {domain} needs."
            )
    return resolved


def _parse_rows(
    table: SdtmTable,
    domain: str,
    columns: list[tuple[SdtmColumn, str]],
    order: str,
    today: date,
    problems: list[SdtmRowProblem],
) -> list[SdtmRow]:
    """Works column by column, parsing each distinct value once."""
    width = len(table.columns)
    row_errors = {
        i: "It has more cells than the header. A value with a separator in it needs quotation marks."
        for i, row in enumerate(table.rows)
        if len(row) > width and any(row[width:])
    }
    padded = [row if len(row) >= width else row + [""] * (width - len(row)) for row in table.rows]
    cells = {
        name: [row[column_index] for row in padded]
        for _, name in columns
        for column_index in [table.columns.index(name)]
    }
    dates = {value for column, name in columns if column.parse is parse_date for value in set(cells[name])}
    read_date = partial(parse_past_date, order=detect_date_order(dates) or order, today=today)
    values, row_warnings = [], defaultdict(list)
    for column, name in columns:
        parsed, value_errors = {}, {}
        for value in dict.fromkeys(cells[name]):
            try:
                parsed[value] = (read_date if column.parse is parse_date else column.parse)(value)
            except DateOrderError:
                raise UnreadableSdtmError(
                    f"{table.source}, row {table.numbers[cells[name].index(value)]}: {name} {value} could be "
                    "day first or month first. Say which when you upload it, or write dates as 2024-03-25."
                ) from None
            except ValueError as error:
                # No value of an exposure or an arm is ever quoted: the report is for blinded readers.
                quote = (
                    ""
                    if domain == "EX" or "ARM" in name
                    else f' "{replace_unprintable(value[:MAX_QUOTE_LENGTH])}"'
                )
                value_errors[value] = f"{name}{quote} {error}."
            if column.required and parsed.get(value) == "":
                value_errors[value] = f"{name} is empty."
        # An adverse event must reach the safety officer, for whom anything unknown escalates.
        is_kept = domain == "AE" and not column.required
        for i, value in enumerate(cells[name] if value_errors else ()):
            if value in value_errors and is_kept:
                parsed[value] = column.parse("")
                row_warnings[i].append(value_errors[value])
            elif value in value_errors:
                row_errors.setdefault(i, value_errors[value])
        values.append(list(map(parsed.get, cells[name])))
    if padded and cells["USUBJID"][0].lower() == "unique subject identifier":
        row_errors[0] = ""  # SAS writes the labels under the names
    causes = {
        i: f"{' '.join(messages)} The event is kept, with that unknown."
        for i, messages in row_warnings.items()
    }
    problems += [
        SdtmRowProblem(table.source, table.numbers[i], cause, domain, cells["USUBJID"][i] * (i in row_errors))
        for i, cause in sorted((causes | row_errors).items())
        if cause
    ]
    names = [*(column.field for column, _ in columns), "at"]
    rows = zip(*values, ((table.source, number) for number in table.numbers), strict=True)
    return [dict(zip(names, row, strict=True)) for i, row in enumerate(rows) if i not in row_errors]
