"""The line listing of expedited reports, its on-time figures and its CSV export."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count, F, Q, QuerySet
from django.http import StreamingHttpResponse
from django.utils import timezone

from ai_assistant.oversight.models import SafetyReport
from ai_assistant.oversight.safety_reports.tracking import CHANGE_LABELS
from metricis.core.spreadsheets import build_download_response, iter_csv_chunks
from metricis.studies.access import StudyAccess

EXPORT_COLUMNS = [
    *("participant", "site", "event", "onset", "causality", "outcome", "aware_on", "kind", "period_days"),
    *("received_on", "due_on", "sent_on", "status", "days_late", "recipient", "reference", "recorded_by"),
    "new_information",
]


def list_safety_reports(access: StudyAccess) -> QuerySet[SafetyReport]:
    """The reports that are owed or sent."""
    reports = SafetyReport.objects.visible_to(access).filter_active()
    return reports.select_related("participant__site", "finding", "recorded_by")


def compute_timeliness(reports: QuerySet[SafetyReport]) -> dict[str, Any]:
    """`on_time_rate` is over the reports that are sent or overdue, so not sending one cannot raise it."""
    counts: dict[str, Any] = reports.aggregate(
        owed=Count("pk", filter=Q(sent_on=None)),
        overdue=Count("pk", filter=Q(sent_on=None, due_on__lt=timezone.localdate())),
        undated=Count("pk", filter=Q(due_on=None)),
        sent=Count("sent_on"),
        on_time=Count("pk", filter=Q(sent_on__lte=F("due_on"))),
        late=Count("pk", filter=Q(sent_on__gt=F("due_on"))),
    )
    measured = counts["on_time"] + counts["late"] + counts["overdue"]
    return counts | {"measured": measured, "on_time_rate": counts["on_time"] / measured if measured else None}


def format_fact(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return "Not recorded" if value in (None, "") else str(value)


def describe_changes(report: SafetyReport) -> list[str]:
    return [
        f"{label}: {' → '.join(map(format_fact, report.changes[name]))}"
        for name, label in CHANGE_LABELS.items()
        if name in report.changes
    ]


def _iter_export_rows(reports: QuerySet[SafetyReport]) -> Iterator[list[Any]]:
    yield list(EXPORT_COLUMNS)
    for report in reports:
        yield [
            report.participant_label,
            report.participant and report.participant.site.code,
            report.finding.title,
            *(report.facts.get(name) for name in ("start", "causality", "outcome", "aware_on")),
            *(getattr(report, name) for name in EXPORT_COLUMNS[7:-2]),
            report.recorded_by and report.recorded_by.username,
            "; ".join(describe_changes(report)),
        ]


def export_safety_reports(reports: QuerySet[SafetyReport]) -> StreamingHttpResponse:
    return build_download_response("expedited-reports.csv", iter_csv_chunks(_iter_export_rows(reports)))
