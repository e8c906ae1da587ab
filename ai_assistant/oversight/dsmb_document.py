"""The DSMB report as a PDF. The open version is built from the blinded content alone."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Count
from django.http import Http404, StreamingHttpResponse
from django.utils import timezone

from ai_assistant.oversight.charts import compute_ticks
from ai_assistant.oversight.pdf_writer import NOTE, STRONG, Cell, CellPainter, Column, PdfWriter
from ai_assistant.oversight.registry import DSMB
from ai_assistant.oversight.rules.statistics import Proportion
from ai_assistant.oversight.safety_reports.listing import compute_timeliness, list_safety_reports
from ai_assistant.oversight.selectors import find_oversight_report
from ai_assistant.oversight.templatetags.oversight import (
    format_p_value_cell,
    format_percent,
    format_percentage_points,
    format_proportion,
)
from metricis.audit.trail import log_event
from metricis.core.spreadsheets import build_download_response
from metricis.core.template_tags import format_timestamp, humanize_code
from metricis.exchange.documents.pdf import BLACK, BOLD, GREY, Page, TextStyle
from metricis.participants.dates import format_date
from metricis.participants.models import Participant, ParticipantStatus
from metricis.studies.access import StudyAccess, lock_and_authorize
from metricis.studies.models import Study

ReportContent = dict[str, Any]
SESSIONS = {"blinded": "open", "unblinded": "closed"}
MARKINGS = {
    "open": "Confidential. Open session: all arms are pooled.",
    "closed": "Confidential. CLOSED SESSION, UNBLINDED: for members of the board only.",
}
RULE_STATES = {True: "MET", False: "Not met", None: "No matching term"}
SITE_LEVELS = {"red": "Very ", "amber": ""}
MIN_PLOTTED_ROWS, PLOT_MARGIN = 15, 8
METHODS = [
    "Each rate is the participants with the event, over those exposed. An event counts if it began or "
    "worsened on or after the first dose, or if its dates are too partial to tell. Every death counts.",
    "A stopping rule is met when, under a uniform prior, the probability that the true rate is above the "
    "rule's rate reaches its limit. Sites are compared with exact tests or, from ten sites, with z-scores "
    "adjusted for overdispersion. No allowance is made for repeated looks or for time at risk.",
]


def _add_summary(writer: PdfWriter, access: StudyAccess, content: ReportContent) -> None:
    writer.add_heading("Summary")
    writer.add_paragraph(
        f"{content['events']:,} adverse events are counted, in {content['exposed']:,} exposed participants."
    )
    if pre_dose_count := content.get("pre_dose_events"):
        writer.add_paragraph(f"Events from before the first dose, which are not counted: {pre_dose_count:,}.")
    if met := [f"{rule['subject']} ({rule['arm']})" for rule in content["boundaries"] if rule["met"]]:
        writer.add_paragraph(f"Stopping rules met: {'; '.join(met)}.", STRONG)
    if "arms" in content:
        signals = [row["term"] for row in content["rows"] if row["signal"]]
        writer.add_paragraph(f"Signals between arms: {'; '.join(signals) or 'none'}.", STRONG)
    _add_incidence_table(writer, content, [row for row in content["rows"] if row["overall"]])
    writer.add_heading("Data warnings")
    for warning in content.get("gaps") or ["None."]:
        writer.add_paragraph(warning)
    writer.add_heading("Participants")
    counts = dict(access.study.participants.order_by().values_list("status").annotate(Count("pk")))
    rows = [[str(status.label), f"{counts[status]:,}"] for status in ParticipantStatus if status in counts]
    writer.add_table([Column("Status at download", 3), Column("Participants", is_numeric=True)], rows)


def _add_incidence_table(writer: PdfWriter, content: ReportContent, rows: Sequence[ReportContent]) -> None:
    groups = [*(arm["name"] for arm in content.get("arms", [])), "All exposed"]
    columns = [Column("Participants with", 2), *(Column(name, is_numeric=True) for name in groups)]
    cells = ([row["term"], *map(format_proportion, [*row.get("by_arm", []), row["total"]])] for row in rows)
    writer.add_table(columns, cells)


def _add_stopping_rules(writer: PdfWriter, content: ReportContent) -> None:
    writer.add_heading("Stopping rules")
    if not content["boundaries"]:
        writer.add_paragraph("None is set.")
        return
    numbers = [Column(name, 1.1, True) for name in ("Observed", "Probability", "Limit")]
    rows = (
        [
            f"{rule['subject']} above {format_percent(rule['rate'])}",
            rule["arm"],
            "–" if rule["met"] is None else format_proportion(rule["share"]),
            "–" if rule["met"] is None else f"{rule['chance']:.3f}",
            f"{rule['probability']:.3f}",
            RULE_STATES[rule["met"]],
        ]
        for rule in content["boundaries"]
    )
    writer.add_table([Column("Rule", 2), Column("Group", 1.4), *numbers, Column("State", 1.4, True)], rows)


def _build_interval_painter(contrast: ReportContent, low: float, high: float) -> CellPainter:
    def draw_interval(page: Page, left: float, top: float, width: float, height: float) -> None:
        start, end, estimate, zero = (
            left + PLOT_MARGIN + (value - low) / (high - low) * (width - 2 * PLOT_MARGIN)
            for value in (*contrast["interval"], contrast["difference"], 0)
        )
        middle = top + height / 2
        page.draw_lines([(zero, top, zero, top + height)], GREY)
        page.draw_lines([(start, middle, end, middle)], BLACK)
        fill = BLACK if contrast["signal"] else (1, 1, 1)
        page.draw_box(estimate - 2.5, middle - 2.5, 5, 5, fill=fill, stroke=BLACK, is_round=True)

    return draw_interval


def _add_forest_plot(writer: PdfWriter, content: ReportContent) -> None:
    """The rows are in the report's order, with the strongest excess first."""
    pairs = [
        (row["term"], contrast)
        for index, row in enumerate(content["rows"])
        for contrast in row.get("contrasts", [])
        if row["signal"] or index < MIN_PLOTTED_ROWS
    ]
    if not pairs:
        return
    ends = [0, *(end for _, contrast in pairs for end in contrast["interval"])]
    low, *_, high = compute_ticks(min(ends), max(ends))
    writer.add_heading(f"Each arm against {content['control'] or 'the others'}")
    rows: list[list[Cell]] = [
        [
            term,
            contrast["arm"],
            _build_interval_painter(contrast, low, high),
            "{} ({} to {})".format(
                *map(format_percentage_points, [contrast["difference"], *contrast["interval"]])
            ),
            format_p_value_cell(contrast["p"]),
            format_p_value_cell(contrast["q"]),
        ]
        for term, contrast in pairs
    ]
    axis = f"From {format_percentage_points(low)} to {format_percentage_points(high)} points"
    numbers = [Column("Difference (95% interval)", 2.1, True), Column("p", 0.9, True), Column("q", 0.9, True)]
    writer.add_table([Column("Term", 2.4), Column("Arm", 2), Column(axis, 2.6), *numbers], rows)
    writer.add_paragraph(
        f"By {content['group_by']} arm. The difference is in percentage points, with Newcombe's interval. "
        "The vertical line is no difference. p is Fisher's exact, two-sided, and q is its Benjamini-Hochberg "
        "adjustment. A filled point is a signal at a false discovery rate of "
        f"{format_percent(content['false_discovery_rate'])}.",
        NOTE,
    )


def _add_sites(writer: PdfWriter, content: ReportContent) -> None:
    writer.add_heading("Sites")
    for table in content["sites"]:
        rows = (
            [
                row["site"],
                format_proportion(row["share"]),
                (SITE_LEVELS[row["level"]] + row["direction"]).capitalize() if row["level"] else "",
            ]
            for row in table["rows"]
        )
        writer.add_table([Column("Site"), Column(table["name"], 1, True), Column("Flag", 1, True)], rows)
    for cluster in content["clusters"]:
        writer.add_paragraph(
            f"{cluster['term']} clusters at site {cluster['site']}: {Proportion(*cluster['share'])}, "
            f"against {Proportion(*cluster['others'])} elsewhere."
        )


def _get_arm(participant: Participant | None) -> str:
    return (
        (participant.actual_arm or participant.arm or participant.arm_code) if participant else "Struck out"
    )


def _add_expedited_reports(writer: PdfWriter, access: StudyAccess, is_closed: bool) -> None:
    reports = list_safety_reports(access)
    figures = compute_timeliness(reports)
    writer.add_heading("Expedited reports")
    writer.add_paragraph(
        f"Cases at download: {reports.order_by().values('event_id').distinct().count():,}. Reports sent: "
        f"{figures['sent']:,} ({figures['late']:,} late). "
        f"Owed: {figures['owed']:,} ({figures['overdue']:,} overdue)."
    )
    if is_closed and reports:
        headers = {"Event": 2, "Participant": 1.4, "Arm": 1.6, "Report": 1, "Due": 1.2, "Status": 1}
        rows = (
            [
                report.finding.title,
                report.participant_label,
                _get_arm(report.participant),
                report.get_kind_display(),
                format_date(report.due_on) if report.due_on else "No date",
                humanize_code(report.status),
            ]
            for report in reports
        )
        writer.add_table([Column(*header) for header in headers.items()], rows)


def download_dsmb_report(
    *, study: Study, actor: User, view: str, run: UUID | None = None
) -> StreamingHttpResponse:
    """`view` is "blinded" for the open version, or "unblinded" for the closed one. Audits the download."""
    session = SESSIONS[view]
    with lock_and_authorize(study.pk, actor, DSMB.permission) as access:
        if not (report := find_oversight_report(access, DSMB, run)):
            raise Http404("No such report.")
        log_event(study.pk, actor, "dsmb_report_download", report, data={"version": session})
    content, writer = report.content[view], PdfWriter()
    writer.add_paragraph(f"DSMB report: {session} session", TextStyle(18, BOLD))
    writer.add_paragraph(study.name, TextStyle(12))
    writer.add_paragraph(
        f"Data as of {format_timestamp(report.created_at)}. "
        f"Downloaded by {actor} on {format_timestamp(timezone.now())}.",
        NOTE,
    )
    _add_summary(writer, access, content)
    _add_stopping_rules(writer, content)
    _add_forest_plot(writer, content)
    _add_expedited_reports(writer, access, session == "closed")
    _add_sites(writer, content)
    writer.add_heading("All adverse events, by term")
    _add_incidence_table(writer, content, [row for row in content["rows"] if not row["overall"]])
    writer.add_heading("Methods")
    for paragraph in METHODS:
        writer.add_paragraph(paragraph)
    title = f"DSMB report, {session} session: {study.name}"
    document = writer.render_document(title, MARKINGS[session], report.created_at)
    filename = f"dsmb-{session}-{report.created_at:%Y-%m-%d}.pdf"
    return build_download_response(filename, [document], "application/pdf")
