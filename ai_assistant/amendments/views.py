"""The Amendments page, and the page of an impact report."""

from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Q
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from ai_assistant import services
from ai_assistant.amendments import export
from ai_assistant.amendments.charts import build_site_chart
from ai_assistant.amendments.corrections import (
    build_reading_forms,
    describe_change_request,
    read_posted_corrections,
)
from ai_assistant.amendments.cutover_plan import UNPARSED_QUESTION_PREFIX
from ai_assistant.amendments.filters import FilteredImpactReport
from ai_assistant.amendments.forms import SOURCES, AmendmentForm
from ai_assistant.amendments.models import PERMISSION, ImpactReport
from ai_assistant.amendments.narratives import NARRATIVE_TEMPLATES
from ai_assistant.amendments.parser.operations import OPERATIONS
from ai_assistant.amendments.preview import build_amendment_preview
from ai_assistant.amendments.report_status import compute_report_status
from ai_assistant.amendments.selectors import REPORT_BLINDED_MESSAGE
from ai_assistant.amendments.task import AMENDMENT_TASK
from ai_assistant.models import ACTIVE_STATUSES
from ai_assistant.views import start_task_and_redirect
from changesets.selectors import list_changeset_items
from documents.services import upload_document
from metricis.cohorts.models import list_cohorts
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.core.forms import capture_form_errors
from metricis.core.pages import paginate_rows, redirect_with_message, render_page_or_fragment
from metricis.design.artifacts.cutover import CutoverPlan
from metricis.design.models import get_working_design
from metricis.participants.cutover.plan_display import describe_cutover_plan
from metricis.participants.impact import TOTALS
from metricis.studies.base_views import StudyRequest, require_study_permission

MAX_CHANGES_SHOWN, MAX_IMPACT_TILES = 12, 3
LEVEL_TONES = {"breaking": "bad", "compatible": "info", "cosmetic": "plain"}
NEED_BADGES = {
    "reconsent": ("Re-consent", "warn"),
    "notice": ("Notice", "info"),
    "nothing": ("Nothing", "plain"),
}


@require_study_permission(get=PERMISSION, post="manage_amendments")
def amendment_list_view(request: StudyRequest) -> HttpResponse:
    study, is_post = request.study, request.method == "POST"
    request_data = request.POST if is_post else request.GET
    source = next((name for name in SOURCES if name in request_data), "description")
    bound = (request.POST, request.FILES) if is_post else ()
    form = AmendmentForm(study, source, *bound, initial=request_data.dict())
    if not services.get_disabled_reason(study, AMENDMENT_TASK) and form.is_valid():
        inputs = {name: value for name, value in form.cleaned_data.items() if value}
        if source == "description" and (corrections := read_posted_corrections(request.POST)):
            inputs["corrections"] = corrections
        with capture_form_errors(form, ConflictError):
            if file := inputs.pop("file", None):
                inputs[source] = upload_document(
                    study=study, actor=request.user, file=file, document_type="protocol"
                ).pk
            return start_task_and_redirect(request, AMENDMENT_TASK, input_artifacts=inputs)
    return _render_amendment_list(request, form, source)


def _render_amendment_list(
    request: StudyRequest, form: AmendmentForm, source: str, status: int = 200
) -> HttpResponse:
    study, task = request.study, AMENDMENT_TASK
    reports = ImpactReport.objects.visible_to(request.access).select_related(
        "changeset__target_metadata_version"
    )
    context = {
        "form": form,
        "source": source,
        "sources": SOURCES,
        "task": task,
        "disabled_reason": services.get_disabled_reason(study, task),
        "has_design": bool(len(get_working_design(study))),
        "active_runs": study.runs.filter(task_type=task.task_type, status__in=ACTIVE_STATUSES).defer(
            "result"
        ),
        "page": paginate_rows(request, reports.defer("changes", "by_site", "affected", "plan"), 20),
    }
    return render(request, "amendments/list.html", context, status=status)


@require_study_permission(post="manage_amendments")
def amendment_preview_view(request: StudyRequest) -> HttpResponse:
    """Render the live preview of how the description parses."""
    description, context = request.POST.get("description", ""), dict[str, Any](operations=OPERATIONS)
    try:
        preview = build_amendment_preview(request.study, description, read_posted_corrections(request.POST))
    except InvalidInputError as error:
        preview, context["error"] = build_amendment_preview(request.study, description), error.message
    readings = build_reading_forms(preview.readings, request.headers.get("HX-Trigger", ""))
    context |= {"preview": preview, "readings": readings}
    return render(request, "amendments/_preview.html", context)


@require_study_permission(get=PERMISSION)
def impact_report_view(request: StudyRequest, report_id: UUID) -> HttpResponse:
    selection = FilteredImpactReport(request.access, report_id, request.GET)
    impact_report, counts = selection.report, selection.counts
    changes = [
        c | {"tone": LEVEL_TONES[c["level"]], "badge": NEED_BADGES[c["need"]]} for c in impact_report.changes
    ]
    context: dict[str, Any] = {
        "report": impact_report,
        "report_status": compute_report_status(impact_report),
        "newer_report": impact_report.changeset
        and impact_report.changeset.impact_reports.filter(created_at__gt=impact_report.created_at).first(),
        "changes": changes[:MAX_CHANGES_SHOWN],
        "more_changes": changes[MAX_CHANGES_SHOWN:],
        "readings": [
            reading | {"descriptions": [describe_change_request(change) for change in reading["changes"]]}
            for reading in impact_report.readings
        ],
        "filters": selection.filters,
        "cohort": selection.cohort,
        "blinded_since": REPORT_BLINDED_MESSAGE,
        "retry_query": impact_report.unread and _build_first_run_query(impact_report),
        **_build_plan_context(impact_report),
    }
    if counts:
        totals = counts.totals
        kinds = [kind for kind in NARRATIVE_TEMPLATES if totals[kind]]
        narratives = (
            {} if selection.cohort else impact_report.narratives | impact_report.wording.get("narratives", {})
        )
        context |= {
            "totals": totals,
            "tiles": [
                (k, TOTALS[k], totals[k])
                for k in ["started", "on_study", *_select_tile_kinds(kinds), "reconsent"]
            ],
            "impacts": [(kind, TOTALS[kind], totals[kind], narratives.get(kind, "")) for kind in kinds],
            "kinds": {
                kind: label
                for kind, label in TOTALS.items()
                if totals[kind] or kind == request.GET.get("kind")
            },
            "sites": list(counts.by_site),
            "page": paginate_rows(request, selection.rows, 25),
            "chart": build_site_chart(counts, selection.filters.get("kind") or next(iter(kinds), "on_study")),
            "cohorts": list_cohorts(request.study) if request.access.can("manage_cohorts") else [],
        }
    return render_page_or_fragment(
        request, "amendments/report.html", context, fragment="amendments/report.html#report"
    )


def _build_first_run_query(report: ImpactReport) -> str:
    """The query string that prefills the start form with the inputs of the amendment's first report."""
    first = (
        ImpactReport.objects.filter(changeset=report.changeset).select_related("run").earliest("created_at")
    )
    return urlencode(
        {name: value for name, value in first.run.input_artifacts.items() if name != "corrections"}
    )


def _select_tile_kinds(kinds: list[str]) -> list[str]:
    return [kind for kind in kinds if kind not in ("reconsent", "consent_unknown")][:MAX_IMPACT_TILES]


def _build_plan_context(report: ImpactReport) -> dict[str, Any]:
    """The plan that the counts assume, and the questions that its ChangeSets still have open."""
    changesets = [c for c in dict.fromkeys([report.changeset, report.plan_changeset]) if c]
    items = [item for changeset in changesets for item in list_changeset_items(changeset)]
    open_questions = {q["key"]: q["text"] for item in items for q in item.blocking_questions}
    plan = report.plan
    item = next((i for i in items if plan and i.key == ("cutover_plan", plan["plan_oid"])), None)
    unparsed_question_keys = {
        q["key"] for item in items for q in item.questions if q["key"].startswith(UNPARSED_QUESTION_PREFIX)
    }
    context = {
        "questions": [
            text for key, text in open_questions.items() if not key.startswith(UNPARSED_QUESTION_PREFIX)
        ],
        "are_unparsed_clauses_resolved": bool(unparsed_question_keys)
        and not unparsed_question_keys & open_questions.keys(),
        "caveats": [
            f["message"] for c in changesets for f in c.risk_flags if f["code"] == "text_not_assessed"
        ],
        "plan_url": item
        and f"{reverse('changesets:changeset', args=[report.study_id, item.changeset_id])}?item={item.pk}",
    }
    if not plan:
        return context
    reconsent_changes = [
        c for c in report.changes if c["need"] == "reconsent" and "consent" not in c["artifact_type"]
    ]
    return context | {
        **describe_cutover_plan(CutoverPlan(**plan)),
        "plan_is_strict": plan["reconsent"] == "required"
        and all(c["need"] != "reconsent" for c in report.changes),
        "plan_is_lax": bool(reconsent_changes) and plan["reconsent"] != "required",
    }


@require_study_permission(post="manage_amendments")
def impact_report_rerun_view(request: StudyRequest, report_id: UUID) -> HttpResponse:
    """Start a new analysis of the current state of the report's ChangeSet."""
    impact_report = get_object_or_404(ImpactReport.objects.visible_to(request.access), pk=report_id)
    inputs = {"changeset_id": impact_report.changeset_id, "as_of": request.POST.get("as_of") or None}
    try:
        return start_task_and_redirect(request, AMENDMENT_TASK, input_artifacts=inputs)
    except InvalidInputError as error:
        form = AmendmentForm(request.study, "changeset_id", inputs)
        form.add_error(None, error.message)
        return _render_amendment_list(request, form, "changeset_id", status=400)


@require_study_permission(get=PERMISSION)
def changeset_impact_view(request: StudyRequest, changeset_id: UUID) -> HttpResponse:
    """Redirect to the ChangeSet's newest report or, if it has none, to the form that creates one."""
    changeset = get_object_or_404(request.study.changesets, pk=changeset_id)
    reports = ImpactReport.objects.visible_to(request.access)
    newest = reports.filter(Q(changeset=changeset) | Q(plan_changeset=changeset)).first()
    return redirect_with_message(
        request,
        newest or f"{reverse('amendments:amendments', args=[request.study.pk])}?changeset_id={changeset.pk}",
    )


@require_study_permission(get=PERMISSION)
def impact_report_export_view(
    request: StudyRequest, report_id: UUID, file_type: str
) -> StreamingHttpResponse:
    return export.export_impact_report(
        FilteredImpactReport(request.access, report_id, request.GET), file_type
    )
