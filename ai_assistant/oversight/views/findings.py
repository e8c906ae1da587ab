"""Pages for the findings inbox, and for one finding and its decision form."""

from typing import Any
from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.template.defaultfilters import pluralize

from ai_assistant.oversight import decisions, selectors
from ai_assistant.oversight.agents.eligibility import list_labelled_criteria
from ai_assistant.oversight.charts import build_forest_plot
from ai_assistant.oversight.filters import FINDING_FLAGS, FindingFilter
from ai_assistant.oversight.forms import AwarenessForm, FindingDecisionForm
from ai_assistant.oversight.models import Finding, FindingStatus, SafetyReport
from ai_assistant.oversight.registry import ELIGIBILITY, SUSAR, VERDICT_BADGES
from ai_assistant.oversight.rules.susar import SUSAR_REQUIRED
from ai_assistant.oversight.safety_reports.listing import list_safety_reports
from ai_assistant.oversight.triggers import has_active_run
from ai_assistant.services import get_disabled_reason, get_task
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.core.forms import ReasonForm, capture_form_errors, get_post_data, validate_form
from metricis.core.pages import is_htmx, paginate_rows, redirect_with_message, render_page_or_fragment
from metricis.participants.models import AdverseEvent
from metricis.participants.services.clinical import update_adverse_event
from metricis.studies.base_views import StudyRequest, require_study_permission

MAX_INBOX_REPORTS = 10
SEARCH_FILTERS = ("q", "verdict", "site", "flag", "participant")


def _build_filterset(request: StudyRequest) -> FindingFilter:
    query = request.GET.dict()
    if not (query.get("run") or query.get("status")):
        query["status"] = FindingStatus.OPEN
    findings = Finding.objects.visible_to(request.access).select_related("participant").defer("model")
    filterset = FindingFilter(query, findings)
    validate_form(filterset.form)
    return filterset


@require_study_permission(get="see_runs")
def finding_list_view(request: StudyRequest) -> HttpResponse:
    study, access, filterset = request.study, request.access, _build_filterset(request)
    filters, counts = filterset.form.cleaned_data, selectors.count_inbox(access)
    definitions = selectors.list_permitted_agents(access)
    has_decided = filters["status"] != FindingStatus.OPEN
    runs = study.runs.defer("result")
    context = {
        "page": paginate_rows(request, filterset.qs.prefetch_related(*["safety_reports"] * has_decided)),
        "owed_reports": list_safety_reports(access).filter(sent_on=None)[:MAX_INBOX_REPORTS]
        if counts["reports"]
        else [],
        "lapsed_count": filterset.qs.filter(selectors.OPEN, lapsed=True).count() if counts["lapsed"] else 0,
        "is_searching": any(filters[name] for name in SEARCH_FILTERS),
        "verdicts": [(code, VERDICT_BADGES[code][0]) for agent in definitions for code in agent.verdicts],
        "flags": FINDING_FLAGS,
        "sites": access.list_sites(),
        "active_filters": filters,
        "counts": counts,
        "agents": [
            (
                agent,
                runs.filter(task_type=agent.task_type).first(),
                get_disabled_reason(study, get_task(agent.task_type)),
            )
            for agent in definitions
        ],
        "has_active_run": has_active_run(study, definitions),
    }
    return render_page_or_fragment(
        request, "oversight/inbox.html", context, fragment="oversight/inbox.html#inbox"
    )


@require_study_permission(post="see_runs")
def close_lapsed_view(request: StudyRequest) -> HttpResponse:
    """Closes the lapsed findings that match the inbox's filters, which are in the query string."""
    closed_count = decisions.close_lapsed_findings(
        study=request.study,
        actor=request.user,
        finding_ids=list(_build_filterset(request).qs.values_list("pk", flat=True)),
        **validate_form(ReasonForm(request.POST)),
    )
    message = f"Closed {closed_count:,} finding{pluralize(closed_count)}."
    return redirect_with_message(request, "oversight:findings", request.study.pk, message=message)


@require_study_permission(post="see_runs")
def finding_reopen_view(request: StudyRequest, finding_id: UUID) -> HttpResponse:
    finding = _get_finding_or_404(request, finding_id)
    decisions.reopen_finding(finding=finding, actor=request.user, **validate_form(ReasonForm(request.POST)))
    return redirect_with_message(request, finding.decision_url, message="The finding is open again.")


def _get_finding_or_404(request: StudyRequest, finding_id: UUID) -> Finding:
    return get_object_or_404(
        Finding.objects.visible_to(request.access).select_related("participant"), pk=finding_id
    )


@require_study_permission(get="see_runs", post="see_runs")
def finding_detail_view(request: StudyRequest, finding_id: UUID) -> HttpResponse:
    finding = _get_finding_or_404(request, finding_id)
    if is_htmx(request):
        # The page is polling for a reassessment.
        is_running = has_active_run(request.study, [finding.agent_definition])
        return HttpResponse(status=204) if is_running else redirect_with_message(request, finding)
    form = FindingDecisionForm(finding, get_post_data(request))
    if form.is_valid():
        try:
            decisions.decide_finding(finding=finding, actor=request.user, **form.cleaned_data)
        except (InvalidInputError, ConflictError) as error:
            # Keep the reviewer's reason, and update the form's revision to the one now displayed.
            data = request.POST.copy()
            data["revision"] = str(finding.revision)
            form = FindingDecisionForm(finding, data)
            form.add_error(None, error.message)
        else:
            if finding.is_open:
                return redirect_with_message(request, finding, message="Recorded. The finding stays open.")
            owed = " Its report is owed until you record it as sent." * (finding.outcome == SUSAR_REQUIRED)
            return redirect_with_message(
                request, "oversight:findings", request.study.pk, message=f"Decided: {finding.title}.{owed}"
            )
    return render(request, "oversight/finding.html", _build_finding_context(request, finding, form))


def _build_finding_context(
    request: StudyRequest, finding: Finding, form: FindingDecisionForm
) -> dict[str, Any]:
    first = decisions.find_first_decision(finding) if finding.is_open else None
    return {
        "finding": finding,
        "form": form,
        "decisions": finding.decisions.select_related("reviewer"),
        "first_decision": first,
        "awaits_other_reviewer": first and decisions.has_other_reviewer(finding, first.reviewer),
        "requires_second_reviewer": finding.is_open
        and decisions.compute_agreement(request.study, finding.agent_definition).second_reviewer,
        "related": Finding.objects.visible_to(request.access)
        .filter(key=finding.key, task_type=finding.task_type)
        .exclude(pk=finding.pk)
        .defer("detail")[:10],
        "is_reassessing": "reassessing" in request.GET,
        **_build_agent_context(request, finding),
    }


def _build_agent_context(request: StudyRequest, finding: Finding) -> dict[str, Any]:
    detail = finding.detail
    if finding.agent_definition is SUSAR:
        # A decided finding keeps the dates on which it was decided, and the form edits the current ones.
        dates = AdverseEvent.objects.filter(pk=detail["event_id"]).values("aware_on", "worsened_on").first()
        reports = SafetyReport.objects.visible_to(request.access).filter(event_id=detail["event_id"])
        return {
            "awareness": dates and AwarenessForm(initial=dict(dates), auto_id="event_%s"),
            "case_reports": reports.order_by("created_at"),
        }
    if finding.agent_definition is ELIGIBILITY:
        version = request.study.versions.filter(number=detail["version"]).first()
        texts = {criterion.oid: criterion.text for _, criterion in list_labelled_criteria(version)}
        rows = [row | {"text": texts.get(row["oid"], "")} for row in detail["criteria"]]
        return {
            "criteria": sorted(rows, key=lambda row: (not row["bars"], row["state"] == "marginal")),
            "open_criteria": decisions.list_open_criteria(rows),
        }
    return {"forest": build_forest_plot([detail["row"]])} if "row" in detail else {}


@require_study_permission(post=SUSAR.permission)
def finding_awareness_view(request: StudyRequest, finding_id: UUID) -> HttpResponse:
    """Records the dates on the event itself, which starts a new assessment."""
    finding = _get_finding_or_404(request, finding_id)
    if finding.agent_definition is not SUSAR:
        raise Http404("This finding is not about an event.")
    event = get_object_or_404(AdverseEvent, study=request.study, pk=finding.detail["event_id"])
    form = AwarenessForm(request.POST, auto_id="event_%s")
    if form.is_valid():
        with capture_form_errors(form):
            update_adverse_event(event=event, actor=request.user, **form.cleaned_data)
            return redirect_with_message(
                request, f"{finding.get_absolute_url()}?reassessing", message="The dates are recorded."
            )
    context = _build_finding_context(request, finding, FindingDecisionForm(finding)) | {"awareness": form}
    return render(request, "oversight/finding.html", context, status=400)
