"""Writes an Excel workbook: the schedule as a grid, then one sheet per artifact type and per nested part
type.

Those sheets are generated from the schemas, so they include every field.
"""

from collections.abc import Iterator
from typing import Any

from metricis.design.artifacts import ARTIFACT_TYPES
from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.design import Design
from metricis.design.formatting import SchemaField, format_entry_name, format_value, list_schema_fields
from metricis.exchange.types import PLURALS, ExportMetadata, WriterOutput
from metricis.exchange.workbook import Rows, WorkbookWriter

INLINE_FIELDS = ("choices", "translations")  # Shown in the parent's row, not on a sheet
LEGEND = "X: mandatory. (X): optional or conditional; see the sheet of each visit's forms."


def write(design: Design, stamp: ExportMetadata) -> WriterOutput:
    book = WorkbookWriter(stamp)
    grid, headings = _build_schedule_grid(design)
    book.add_sheet("Schedule", grid, headings, grid=True, below=[LEGEND, *stamp.lines])
    for model in ARTIFACT_TYPES.values():
        artifacts = design.visits if model is StudyEventDef else design.all(model)
        states: list[tuple[list[str], Any]] = [([], artifact.dump_state()) for artifact in artifacts]
        title = PLURALS.get(model.noun, f"{model.noun}s").capitalize()
        for name, rows in _iter_tables(title, model.noun.capitalize(), model, [], states, design):
            book.add_sheet(name, rows)
    book.add_sheet("About", [[line] for line in stamp.lines])
    return WriterOutput(book.save(), losses=book.losses.list_entries())


def _build_schedule_grid(design: Design) -> tuple[Rows, int]:
    visits = design.visits

    def format_window_cell(visit: StudyEventDef) -> str:
        early, late = visit.window_before, visit.window_after
        sides = [f"-{early}"] * (early is not None) + [f"+{late}"] * (late is not None)
        return f"±{early}" if early == late and sides else "/".join(sides)

    header: Rows = [
        ["Activity", *(v.name for v in visits)],
        ["Schedule", *(v.schedule for v in visits)],
        ["Period", *(v.period for v in visits)],
        ["Visit number", *(v.number for v in visits)],
        ["Printed timing", *(v.label for v in visits)],
        ["Days from day 0", *(v.target_day for v in visits)],
        ["Window (days)", *map(format_window_cell, visits)],
        ["Arms", *("; ".join(design.get_name(("arm", arm)) for arm in v.arms) for v in visits)],
    ]
    header = header[:1] + [row for row in header[1:] if any(value not in ("", None) for value in row[1:])]
    uses: dict[tuple[str, str, str], FormRef | EventLinking] = {
        (visit.oid, "form_def", ref.form_oid): ref for visit in visits for ref in visit.forms
    }
    uses |= {(link.event_oid, "battery_version", link.battery_oid): link for link in design.all(EventLinking)}
    body = []
    for artifact in (*design.forms, *design.all(BatteryVersion)):
        found = (uses.get((visit.oid, *artifact.key)) for visit in visits)
        body.append(
            [artifact.name, *(u and ("X" if u.mandatory and not u.condition else "(X)") for u in found)]
        )
    return header + body, len(header)


def _iter_tables(
    title: str, noun: str, model: Any, owners: list[str], states: list[tuple[list[str], Any]], design: Design
) -> Iterator[tuple[str, Rows]]:
    """Yields one table for `states`, with `owners` as leading columns, then one for each nested list of
    parts.
    """
    nested = [spec for spec in list_schema_fields(model) if spec.part and spec.name not in INLINE_FIELDS]
    used = [
        s
        for s in list_schema_fields(model)
        if s not in nested and any(x[s.name] not in ("", None, []) for _, x in states)
    ]
    if states:
        rows = [
            [*names, *(_format_cell_value(spec, state[spec.name], design) for spec in used)]
            for names, state in states
        ]
        yield title, [[*owners, *(spec.title for spec in used)], *rows]
    for spec in nested:
        parts = [
            ([*names, format_entry_name(model, state, design.get_name)], part)
            for names, state in states
            for part in state[spec.name]
        ]
        kind = spec.title.split(",")[0]
        yield from _iter_tables(
            f"{noun} {kind.lower()}", kind.removesuffix("s"), spec.part, [*owners, noun], parts, design
        )


def _format_cell_value(spec: SchemaField, value: Any, design: Design) -> Any:
    if type(value) in (int, float):
        return value
    if spec.name == "choices":
        return "\n".join(
            f"{c['code']} = {c['label']}" + "".join(f" [{t['code']}: {t['text']}]" for t in c["translations"])
            for c in value
        )
    return format_value(spec, value, design.get_name)
