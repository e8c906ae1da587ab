"""Pages for the line listing of expedited reports, for one report, and for the printable case summary."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from ai_assistant.oversight.filters import REPORT_STATES, SafetyReportFilter
from ai_assistant.oversight.forms import ReceiptForm, SubmissionForm
from ai_assistant.oversight.models import Decision, SafetyReport
from ai_assistant.oversight.registry import SUSAR
from ai_assistant.oversight.rules.susar import CRITERIA
from ai_assistant.oversight.safety_reports import listing, services
from ai_assistant.oversight.safety_reports.cases import load_event_rows, serialize_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.core.forms import ReasonForm, capture_form_errors, validate_form
from metricis.core.pages import paginate_rows, redirect_with_message, render_form_page
from metricis.participants.models import AdverseEvent
from metricis.studies.base_views import StudyRequest, require_study_permission

ACTIONS: dict[str, tuple[Callable[..., SafetyReport], str]] = {
    "send": (services.record_submission, "The report is recorded as sent."),
    "receive": (services.record_receipt, "The date is recorded, and the deadline is set."),
    "waive": (services.waive_follow_up, "The follow-up is recorded as not needed."),
    "retract": (services.retract_submission, "The report is owed again."),
}


def _build_filterset(request: StudyRequest) -> SafetyReportFilter:
    filterset = SafetyReportFilter(request.GET, listing.list_safety_reports(request.access))
    validate_form(filterset.form)
    return filterset


@require_study_permission(get=SUSAR.permission)
def line_listing_view(request: StudyRequest) -> HttpResponse:
    filterset = _build_filterset(request)
    context = {
        "page": paginate_rows(request, filterset.qs),
        "active_filters": filterset.form.cleaned_data,
        "states": REPORT_STATES,
        "figures": listing.compute_timeliness(listing.list_safety_reports(request.access)),
    }
    return render(request, "oversight/line_listing.html", context)


@require_study_permission(get=SUSAR.permission)
def line_listing_export_view(request: StudyRequest) -> StreamingHttpResponse:
    return listing.export_safety_reports(_build_filterset(request).qs)


def _load_case_context(request: StudyRequest, report_pk: UUID) -> dict[str, Any]:
    reports = SafetyReport.objects.visible_to(request.access).select_related("participant__site", "finding")
    report = get_object_or_404(reports, pk=report_pk)
    row = load_event_rows(AdverseEvent.objects.filter(pk=report.event_id)).first()
    findings = request.study.findings.filter(task_type=SUSAR.task_type, key=report.finding.key)
    return {
        "report": report,
        "participant": report.participant,
        "case_reports": list(reports.filter(event_id=report.event_id).order_by("created_at")),
        "event": serialize_event(row) if row else report.facts,
        "is_removed": row is None,
        "finding": findings.latest("created_at"),
    }


@require_study_permission(get=SUSAR.permission, post=SUSAR.permission)
def report_detail_view(request: StudyRequest, report_pk: UUID) -> HttpResponse:
    context = _load_case_context(request, report_pk)
    report, action = context["report"], request.POST.get("action", "")
    data = {name: request.POST if name == action else None for name in ACTIONS}
    has_other_owed = any(other.is_owed and other != report for other in context["case_reports"])
    action_forms: dict[str, forms.Form] = {
        "send": SubmissionForm(report, data["send"], has_other_owed),
        "receive": ReceiptForm(report, data["receive"]),
        "waive": ReasonForm(data["waive"], auto_id="waive_%s"),
        "retract": ReasonForm(data["retract"], auto_id="retract_%s"),
    }
    if request.method == "POST":
        if action not in ACTIONS:
            raise InvalidInputError(f"action must be one of: {', '.join(ACTIONS)}.")
        form, (service, message) = action_forms[action], ACTIONS[action]
        if form.is_valid():
            with capture_form_errors(form, ConflictError):
                service(report=report, actor=request.user, **form.cleaned_data)
                return redirect_with_message(request, report, message=message)
            report.refresh_from_db()
    context |= {f"{name}_form": form for name, form in action_forms.items()}
    return render_form_page(request, "oversight/expedited_report.html", context)


def _list_case_tables(report: SafetyReport, unblinded: bool) -> dict[str, Any]:
    if not (participant := report.participant):
        return {}
    tables: dict[str, Any] = {"Study treatment": participant.exposures} if unblinded else {}
    tables |= {
        "Other medications": participant.medications,
        "Medical history": participant.conditions,
        "Other adverse events": participant.adverse_events.exclude(pk=report.event_id),
    }
    return {heading: rows.order_by("start", "pk") for heading, rows in tables.items()}


@require_study_permission(get=SUSAR.permission)
def case_summary_view(request: StudyRequest, report_pk: UUID) -> HttpResponse:
    """Blinded unless `view=unblinded`, since investigators receive the same summary."""
    context = _load_case_context(request, report_pk)
    finding = context["finding"]
    unblinded = request.GET.get("view") == "unblinded"
    decisions = Decision.objects.filter(finding__study=request.study, finding__key=finding.key)
    context |= {
        "unblinded": unblinded,
        "printed_at": timezone.now(),
        "criteria": {label: context["event"].get(name) for name, label in CRITERIA.items()},
        # The safety officer's reasons may name the arm, so the template shows them only if `unblinded`.
        "decisions": decisions.select_related("reviewer"),
        "tables": _list_case_tables(context["report"], unblinded),
    }
    return render(request, "oversight/case_summary.html", context)
