"""A report's participants as CSV, or the whole report as an Excel workbook."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.http import Http404, StreamingHttpResponse
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from ai_assistant.amendments.filters import FilteredImpactReport
from ai_assistant.amendments.report_status import compute_report_status
from ai_assistant.amendments.selectors import PERMISSION, ImpactRowSequence
from metricis.audit.trail import log_event
from metricis.core.spreadsheets import build_download_response, iter_csv_chunks
from metricis.design.artifacts.base import replace_unprintable
from metricis.participants.impact import TOTALS
from metricis.studies.access import lock_and_authorize

XLSX_CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
VISIT_KINDS = (
    "added",
    "not_applicable",
    "moved",
    "removed",
    "out_of_window",
    "window_changed",
    "forms_changed",
)
WIDE_COLUMNS = {"Narrative", "Change", "Why", "Why it needs that", "Task", "Value"}


def export_impact_report(selection: FilteredImpactReport, kind: str) -> StreamingHttpResponse:
    """The filters apply to the participants. Each export is audited."""
    if kind not in ("csv", "xlsx"):
        raise Http404("A report is exported as csv or xlsx.")
    report, access, rows = selection.report, selection.access, selection.rows
    with lock_and_authorize(report.study_id, access.user, PERMISSION):
        filters = selection.filters
        log_event(
            report.study_id,
            access.user,
            "ai_impact_export",
            report,
            data={"format": kind, "filters": filters},
        )
    filename = f"impact-{report.as_of}.{kind}"
    if kind == "csv":
        return build_download_response(filename, iter_csv_chunks(_iter_participant_rows(rows)))
    return build_download_response(filename, [_build_workbook(selection)], XLSX_CONTENT_TYPE)


def _iter_participant_rows(rows: ImpactRowSequence) -> Iterator[Sequence[Any]]:
    visits = [TOTALS[kind] for kind in VISIT_KINDS]
    yield ["Participant", "Site", "On version", "Outcome", "Must sign", "Needs notice", *visits, "Narrative"]
    for row in rows:
        detail = json.loads(row.detail)
        names = ("; ".join(v["name"] for v in detail["visits"] if v["kind"] == kind) for kind in VISIT_KINDS)
        consent = "; ".join(detail["consents_owed"]), "Yes" if " notice " in row.kinds else ""
        yield [
            row.identifier,
            row.site,
            detail["version"],
            TOTALS[row.result],
            *consent,
            *names,
            row.narrative,
        ]


def _build_workbook(selection: FilteredImpactReport) -> bytes:
    report, counts, workbook = selection.report, selection.counts, Workbook(write_only=True)
    assert counts
    filters = selection.filters | ({"cohort": str(selection.cohort)} if selection.cohort else {})
    about_rows: list[list[Any]] = [
        ["Amendment", report.title],
        ["As of", report.as_of],
        ["Standing when exported", compute_report_status(report)],
        ["Summary (whole study)", report.summary],
        *([f"Filter: {name}", value] for name, value in filters.items()),
        *(["Not in this report", f"{clause['text']} ({clause['why']})"] for clause in report.unread),
        *(["Not counted, to keep the blind", name] for name in report.withheld),
    ]
    _write_sheet(workbook, "About", [["Item", "Value"], *about_rows])
    kinds = [kind for kind in TOTALS if counts.totals[kind]]
    sites = (
        [site, *map(site_totals.get, kinds)]
        for site, site_totals in [*counts.by_site.items(), ("All", counts.totals)]
    )
    _write_sheet(workbook, "By site", [["Site", *map(TOTALS.get, kinds)], *sites])
    columns = {
        "text": "Change",
        "level": "Class",
        "reason": "Why",
        "need": "Needs",
        "need_reason": "Why it needs that",
    }
    _write_sheet(
        workbook,
        "Changes",
        [list(columns.values()), *([c[name] for name in columns] for c in report.changes)],
    )
    steps = report.plan["checklist"] if report.plan else []
    _write_sheet(
        workbook, "Checklist", [["Owner", "Task"], *([step["owner"], step["task"]] for step in steps)]
    )
    _write_sheet(workbook, "Participants", _iter_participant_rows(selection.rows))
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _write_sheet(workbook: Workbook, name: str, rows: Iterable[Sequence[Any]]) -> None:
    sheet, lines = workbook.create_sheet(name), iter(rows)
    sheet.freeze_panes = "A2"
    headings = [WriteOnlyCell(sheet, heading) for heading in next(lines)]
    for column, cell in enumerate(headings, 1):
        cell.font = Font(bold=True)
        sheet.column_dimensions[get_column_letter(column)].width = 80 if cell.value in WIDE_COLUMNS else 24
    sheet.append(headings)
    for line in lines:
        sheet.append([_build_text_cell(sheet, value) if isinstance(value, str) else value for value in line])


def _build_text_cell(sheet: Any, text: str) -> Any:
    if not text.startswith(("=", "#")):
        return replace_unprintable(text) or None
    cell = WriteOnlyCell(sheet, replace_unprintable(text))
    cell.data_type = "s"  # Never a formula or an error value
    return cell
