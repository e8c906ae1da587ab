"""Collects the schedule's activity rows and matches them to batteries. Does not import Django."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ai_assistant.tasks.batteries.vocabulary import COGNITIVE
from ai_assistant.tasks.common.document_text import DocumentText
from ai_assistant.tasks.ingestion import citations
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.catalogue.lookup import ModuleCatalogue, build_phrase_pattern
from metricis.design.design import Design
from metricis.design.proposals import SourceCitation
from metricis.text.normalization import fold_case

GENERIC_BATTERY_NAME = re.compile(
    rf"{COGNITIVE.pattern}|^(?:cognition|(?:neuro)?cognitive(?: function\w*)?|neuropsychology|battery)\W*$"
)
ABOUT_COGNITION = re.compile(r"(?i)cognit|neuropsych|psychometric|\bmemory\b|\bcogstate\b|\bcantab\b|-cog\b")


class ActivityMark(NamedTuple):
    mandatory: bool
    condition: str
    note: str


@dataclass
class LinkableActivityRow:
    """`marks` maps a visit's OID to what its cell says."""

    name: str
    marks: dict[str, ActivityMark]
    codes: list[str]
    sources: list[SourceCitation]
    in_design: bool = True

    @property
    def is_general(self) -> bool:
        """Whether the row has a generic name such as "Cognitive battery" and names no instrument."""
        return bool(GENERIC_BATTERY_NAME.search(self.name)) and not self.codes

    @property
    def is_cognitive(self) -> bool:
        return bool(self.codes or self.is_general or ABOUT_COGNITION.search(self.name))


def collect_activity_rows(
    design: Design, protocol: DocumentText, catalogue: ModuleCatalogue
) -> list[LinkableActivityRow]:
    """The design's rows, which were reviewed; then the protocol's that the design has no form for."""
    rows = {
        form.oid: LinkableActivityRow(
            form.name, {}, catalogue.find_module_codes(form.name), protocol.locate_schedule_row(form.name)
        )
        for form in design.forms
    }
    for visit in design.visits:
        for ref in (ref for ref in visit.forms if ref.form_oid in rows):
            rows[ref.form_oid].marks[visit.oid] = ActivityMark(ref.mandatory, ref.condition, ref.note)
    found = [row for row in rows.values() if row.marks]
    names, codes = {fold_case(row.name) for row in found}, {code for row in found for code in row.codes}
    has_general = any(row.is_general for row in found)
    return found + [
        row
        for row in _collect_protocol_rows(design, protocol, catalogue)
        if fold_case(row.name) not in names
        and not codes & set(row.codes)
        and not (row.is_general and has_general)
    ]


def _collect_protocol_rows(
    design: Design, protocol: DocumentText, catalogue: ModuleCatalogue
) -> list[LinkableActivityRow]:
    """Returns the protocol's rows, with marks only in columns whose name matches exactly one visit of
    `design`.
    """
    by_name = defaultdict(list)
    for visit in design.visits:
        by_name[fold_case(visit.name)].append(visit.oid)
    rows: dict[str, LinkableActivityRow] = {}
    for schedule in protocol.reading.schedules:
        for activity in schedule.activities:
            name = activity.name
            if name not in rows:
                rows[name] = LinkableActivityRow(
                    name,
                    {},
                    catalogue.find_module_codes(name),
                    protocol.locate_schedule_row(name),
                    in_design=False,
                )
            for mark in activity.marks:
                column, note = schedule.visits[mark.visit], " ".join(citations.list_note_texts(mark.notes))
                for part in column.parts or [column]:
                    if len(oids := by_name[fold_case(part.name)]) == 1:
                        rows[name].marks[oids[0]] = ActivityMark(not mark.condition, mark.condition, note)
    return [row for row in rows.values() if row.marks]


def match_battery_rows(battery: BatteryVersion, rows: list[LinkableActivityRow]) -> list[LinkableActivityRow]:
    """Returns the first non-empty of: rows with the battery's name, rows covering all its modules, generic
    rows, rows naming some of its modules.
    """
    name = re.compile(rf"(?i)\b{build_phrase_pattern(battery.name) or '(?!)'}\b")
    battery_catalogue = ModuleCatalogue(battery.modules)
    first_parts = {module.code for module in battery.modules if not module.follows}
    naming = [
        (row, {*row.codes, *battery_catalogue.find_module_codes(row.name)} & first_parts) for row in rows
    ]
    by_module = [row for row, codes in naming if codes]
    is_whole = first_parts <= {code for _, codes in naming for code in codes}
    return (
        [row for row in rows if (name.search if row.is_cognitive else name.fullmatch)(row.name)]
        or (by_module if is_whole else [])
        or [row for row in rows if row.is_general]
        or by_module
    )
