"""Planned time points within a visit, from a row's marks, notes and sampling sections."""

import re

from ai_assistant.tasks.ingestion.forms.plan import PlannedForm
from documents.reading.facts.passages import Excerpt
from documents.reading.model import ScheduleActivity, ScheduleMark
from metricis.design.artifacts.forms import Code, FormField, PlannedTimePoint
from metricis.design.formatting import format_number
from metricis.design.library.field_notation import FieldDefinition

_NUMBER = r"(?<![\w.±])-?\d{1,3}(?:\.\d{1,2})?"
_UNIT = r"(?:h(?:ours?|rs?)?|min(?:ute)?s?)\b"
_WINDOW = r"(?: ?\([^()]{0,25}\))?"
_SEPARATOR = r"(?:\s*,\s*(?:and\s+)?|\s+and\s+)(?:at )?"
_RUN = rf"(?:{_NUMBER}(?:\s?{_UNIT})?{_WINDOW}{_SEPARATOR}){{0,30}}{_NUMBER}[\s-]?{_UNIT}"
AFTER_DOSE = re.compile(
    rf"(?i)({_RUN}){_WINDOW}\s*(?:post|after|following)\b(?![ -](?:a |the )?(?:rest|meal|sitting|collect))"
    rf"|({_RUN}){_WINDOW}\s*post-?\s?(?:dose|infusion)"
)
QUANTITY = re.compile(rf"(?i)({_NUMBER})[\s-]?({_UNIT})?")
PREDOSE = re.compile(
    r"(?i)\bpre-?\s?(?:dose|infusion|injection)|^P\b|\b(?:before|prior to) (?:dosing|the dose)"
)
END_OF_INFUSION = re.compile(r"(?i)\bend of (?:the )?infusion|\bEOI\b")
DEADLINE = re.compile(r"(?i)(?:within|least|than|up to|for|first|every|[±<>≤≥–-]|to)\s*(?:approximately )?$")
MARK_LIST = re.compile(rf"(?i)(?:(?:pre-?\s?dose|p|{_NUMBER}\s?(?:{_UNIT})?)[\s,;]*(?:and )?)+")
SAMPLE_DOMAINS = ("PC", "BE", "IS")
TIMED_DOMAINS = (*SAMPLE_DOMAINS, "VS", "EG", "LB", "PE", "QS", "FA", "RE", "OE")
PREDOSE_POINT = PlannedTimePoint(label="Pre-dose", minutes=0)


def _parse_quantities(text: str, default_unit: str) -> list[PlannedTimePoint]:
    """A number with no unit has that of the next number that has one."""
    points, unit = [], default_unit
    for number, own_unit in reversed(QUANTITY.findall(re.sub(r"\([^()]*\)", "", text))):
        unit, amount = own_unit[:1].lower() or unit, float(number)
        name = f"{format_number(abs(amount))} {'h' if unit == 'h' else 'min'}"
        label = f"{name} {'before' if amount < 0 else 'after'} the dose" if amount else "0 h"
        points.append(PlannedTimePoint(label=label, minutes=amount * (60 if unit == "h" else 1)))
    return points[::-1]


def find_time_points(text: str) -> list[PlannedTimePoint]:
    """Reads "predose and 0.5, 1 and 2 hours postdose", but not "within 2 hours after dosing"."""
    points = [PREDOSE_POINT] if PREDOSE.search(text) else []
    points += [PlannedTimePoint(label="End of infusion")] if END_OF_INFUSION.search(text) else []
    for match in AFTER_DOSE.finditer(text):
        if not DEADLINE.search(text[max(match.start() - 25, 0) : match.start()]):
            points += _parse_quantities(match[1] or match[2], "h")
    return points


def list_mark_time_points(row: ScheduleActivity, mark: ScheduleMark) -> list[PlannedTimePoint]:
    """A cell may print the times themselves: "Predose, 1, 2, 4"."""
    text = " ".join(mark.text.split())[:300]
    has_unit = re.search(rf"(?i){_UNIT}", f"{text} {row.name}")
    if MARK_LIST.fullmatch(text) and (has_unit or PREDOSE.search(text) or text.count(",") > 1):
        unit = (
            "m" if re.search(r"(?i)\bmin", f"{row.name} {text}") and "hour" not in row.name.lower() else "h"
        )
        return [PREDOSE_POINT] * bool(PREDOSE.search(text)) + _parse_quantities(text, unit)
    return [point for each in (text, *(note.text for note in mark.notes)) for point in find_time_points(each)]


def fit_time_points(form: PlannedForm) -> None:
    draft = form.draft
    if draft.domain not in TIMED_DOMAINS:
        return
    points = [point for row in form.rows for mark in row.marks for point in list_mark_time_points(row, mark)]
    points += find_time_points(form.row_text)
    source = "Protocol: Schedule"
    is_in_cells = len({point.label for point in points}) > 1
    for passage in form.passages if not is_in_cells else ():
        if (passage.location and draft.domain != "LB") or draft.domain == "PC":
            found = [*find_time_points(passage.text), *_find_table_time_points(passage.text)]
            if len(found) > (1 if PREDOSE_POINT in found else 2):
                points += found
                offset = match.start() if (match := AFTER_DOSE.search(passage.text)) else 0
                source = form.cite_excerpt(
                    "Time points", Excerpt(passage, passage.find_sentence(offset).start, offset + 300)
                )
    distinct = {(point.minutes, point.minutes or point.label): point for point in reversed(points)}
    if len(distinct) < 2:
        return
    draft.time_points = sorted(
        distinct.values(), key=lambda p: (0.5 if p.minutes is None else p.minutes, p != PREDOSE_POINT)
    )
    choices = [Code(code=point.label.upper(), label=point.label) for point in draft.time_points]
    choices.append(Code(code="OTHER", label="Other time"))
    name = f"{draft.domain}TPT"
    field = FormField(
        name=name,
        label="Planned time point",
        data_type="choice",
        required=True,
        choices=choices,
        sdtm_target=name,
        source=source,
    )
    draft.definitions = [definition for definition in draft.definitions if definition.field.name != name]
    index = next((i + 1 for i, d in enumerate(draft.definitions) if d.field.data_type == "date"), 0)
    draft.definitions.insert(index, FieldDefinition(field))
    draft.add_notation("--TIM | Time of assessment | time", "Library: Assessment", name)
    draft.repeating = True


def _find_table_time_points(text: str) -> list[PlannedTimePoint]:
    """A sampling table has one time in each row."""
    rows = re.findall(rf"(?im)^(?:\W*(?:day|cycle) \d+\s+)*({_NUMBER}\s?{_UNIT})", text)
    return [point for row in rows for point in _parse_quantities(row, "h")] if len(rows) > 2 else []
