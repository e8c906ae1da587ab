"""Extracts screening values from findings tables. Later results, which may reveal an arm, are dropped."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from metricis.participants.sdtm.domains import SdtmRow
from metricis.participants.sdtm.values import try_parse_number

MAX_VALUE_LENGTH = 200
BLOOD = re.compile(r"serum|plasma|blood", re.I)
# Laboratories that send no --SPEC show the specimen in the category.
SPECIMEN_CATEGORIES = {"urin": "Urine", "csf|cerebrospinal": "Cerebrospinal fluid", "stool|fa?ec": "Stool"}


def _get_specimen(row: SdtmRow) -> str:
    """Blank for blood, which a test's bare name means."""
    if specimen := row.get("specimen"):
        return "" if BLOOD.search(specimen) else specimen.capitalize()
    category = row.get("category", "")
    return next((name for p, name in SPECIMEN_CATEGORIES.items() if re.match(p, category, re.I)), "")


def assign_test_names(rows: Sequence[SdtmRow]) -> None:
    """Gives each pair of test code and specimen its own `name`, such as "Urine creatinine"."""
    codes_by_name: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        name, specimen = row["name"], _get_specimen(row)
        if specimen.casefold() not in name.casefold():
            row["name"] = f"{specimen} {name.lower() if name.istitle() else name}"[:150]
        if row.get("code"):
            codes_by_name[row["name"].casefold()].add(row["code"].upper())
    for row in rows:
        if row.get("code") and len(codes_by_name[row["name"].casefold()]) > 1:
            row["name"] = f"{row['name'][:150]} ({row['code'].upper()})"


def is_screening_result(row: SdtmRow, person: SdtmRow) -> bool:
    """By its date if that and the start date are known, and otherwise by its visit or epoch."""
    is_named = "SCREEN" in f"{row.get('visit', '')} {row.get('epoch', '')}".upper()
    day, start = row.get("start_date"), person["anchor_date"]
    if day and start:
        return day < start or (day == start and is_named)
    return is_named or person["status"] in ("screening", "screen_failed")


def select_latest_values(rows: Sequence[SdtmRow], person: SdtmRow) -> list[SdtmRow]:
    """One for each test in one participant's `rows`. Results that differ within its last day are kept
    together as text, so that nobody is judged on one of them picked at random."""
    tests: dict[str, list[SdtmRow]] = defaultdict(list)
    for row in rows:
        if row.get("value") and is_screening_result(row, person):
            tests[row["name"].casefold()].append(row)
    return list(map(_merge_latest_results, tests.values()))


def _merge_latest_results(rows: list[SdtmRow]) -> SdtmRow:
    day = max((row.get("start_date") for row in rows), key=lambda day: day or date.min)
    results = sorted({(r["value"], r.get("unit", "")) for r in rows if r.get("start_date") in (day, None)})
    value, unit = results[0]
    if len(results) > 1:
        value, unit = "; ".join(" ".join(result).strip() for result in results)[:MAX_VALUE_LENGTH], ""
    found = {"value": value, "unit": unit, "number": try_parse_number(value), "measured_on": day}
    return {"subject": rows[0]["subject"], "name": rows[0]["name"], **found}
