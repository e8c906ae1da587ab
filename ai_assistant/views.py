"""The Study Assistant's Overview and Runs tabs."""

from functools import partial
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render

from ai_assistant import services
from ai_assistant.forms import RunStartForm
from ai_assistant.models import AgentRun
from ai_assistant.registry import get_task_registry
from ai_assistant.task import TaskDefinition
from ai_assistant.tasks.design_import import DESIGN_IMPORT_TASK, DesignImportInputs
from ai_assistant.tasks.ingestion.build_check import has_imported_design
from ai_assistant.tasks.ingestion.task import INGESTION_TASK
from changesets.models import CLOSED_STATUSES, UNDECIDED_STATUSES
from documents.forms import UploadForm
from documents.services import upload_document
from metricis.core.errors import InvalidInputError, PermissionDeniedError
from metricis.core.forms import capture_form_errors, get_post_data
from metricis.core.pages import is_htmx, paginate_rows, redirect_with_message, render_page_or_fragment
from metricis.studies.base_views import StudyRequest, require_study_permission

RECENT_COUNT = 5


@require_study_permission(get="see_runs")
def assistant_overview_view(request: StudyRequest) -> HttpResponse:
    return _render_overview(request, UploadForm())


def _render_overview(request: StudyRequest, upload_form: UploadForm) -> HttpResponse:
    study, access = request.study, request.access
    context: dict[str, Any] = {
        "tasks": [
            (t, services.get_disabled_reason(study, t))
            for t in get_task_registry().values()
            if access.can(t.permission)
        ],
        "runs": AgentRun.objects.visible_to(access).defer("result")[:RECENT_COUNT],
        "disabled_reason": services.get_disabled_reason(study),
        "upload": upload_form,
    }
    if access.can("see_changesets"):
        context["has_build"] = has_imported_design(study)
        context["version"] = study.versions.last()
        context["open_changesets"] = (
            study.changesets.exclude(status__in=CLOSED_STATUSES)
            .annotate(
                total=Count("items"), undecided=Count("items", filter=Q(items__status__in=UNDECIDED_STATUSES))
            )
            .order_by("-created_at")[:RECENT_COUNT]
        )
    return render(request, "assistant/overview.html", context, status=400 if upload_form.errors else 200)


@require_study_permission(post="manage_study_design")
def protocol_upload_view(request: StudyRequest) -> HttpResponse:
    """Uploads a protocol and starts reading it, in one step."""
    study, actor = request.study, request.user
    if reason := services.get_disabled_reason(study, INGESTION_TASK):
        raise PermissionDeniedError(reason)
    form = UploadForm(request.POST, request.FILES)
    if form.is_valid():
        with capture_form_errors(form):
            document = upload_document(study=study, actor=actor, **form.cleaned_data)
            return start_task_and_redirect(
                request, INGESTION_TASK, input_artifacts={"protocol_document_id": document.pk}
            )
    return _render_overview(request, form)


@require_study_permission(post="manage_study_design")
def design_import_view(request: StudyRequest) -> HttpResponse:
    """Uploads a design file, or REDCap's CSV files, and starts the import, in one step."""
    study, actor = request.study, request.user
    if reason := services.get_disabled_reason(study, DESIGN_IMPORT_TASK):
        raise PermissionDeniedError(reason)
    files, names = request.FILES.getlist("files"), list(DesignImportInputs.get_document_fields())
    try:
        if not 1 <= len(files) <= len(names):
            raise InvalidInputError(
                "Choose one design file, or REDCap's data dictionary with its arms, events and mapping."
            )
        inputs = {
            name: upload_document(study=study, actor=actor, file=file, document_type="crf_spec").pk
            for name, file in zip(names, files, strict=False)
        }
        return start_task_and_redirect(request, DESIGN_IMPORT_TASK, input_artifacts=inputs)
    except InvalidInputError as error:
        form = RunStartForm(DESIGN_IMPORT_TASK, study, request.GET, None)
        return _render_start_page(request, DESIGN_IMPORT_TASK, form, upload_error=error.message)


def start_task_and_redirect(request: StudyRequest, task: TaskDefinition, **arguments: Any) -> HttpResponse:
    run = services.start_run(study=request.study, actor=request.user, task_type=task.task_type, **arguments)
    return redirect_with_message(request, run)


@require_study_permission(get="see_runs", post="see_runs")
def run_start_view(request: StudyRequest, task_type: str) -> HttpResponse:
    if task_type not in get_task_registry():
        raise Http404("No such task.")
    task = get_task_registry()[task_type]
    request.access.require(task.permission)
    form = RunStartForm(task, request.study, request.GET, get_post_data(request))
    if form.is_valid():
        with capture_form_errors(form):
            return start_task_and_redirect(request, task, **form.get_run_arguments())
    return _render_start_page(request, task, form)


def _render_start_page(
    request: StudyRequest, task: TaskDefinition, form: RunStartForm, upload_error: str = ""
) -> HttpResponse:
    context = {
        "task": task,
        "form": form,
        "disabled_reason": services.get_disabled_reason(request.study, task),
        "has_build": partial(has_imported_design, request.study),
        "takes_documents": bool(task.inputs.get_document_fields()),
        "upload_error": upload_error,
    }
    return render(request, "assistant/start.html", context, status=400 if upload_error else 200)


@require_study_permission(get="see_runs")
def run_list_view(request: StudyRequest) -> HttpResponse:
    page = paginate_rows(
        request, AgentRun.objects.visible_to(request.access).select_related("created_by").defer("result")
    )
    context = {"page": page, "has_active_run": any(run.is_active for run in page)}
    return render_page_or_fragment(
        request, "assistant/runs.html", context, fragment="assistant/runs.html#run_list"
    )


@require_study_permission(get="see_runs")
def run_detail_view(request: StudyRequest, run_id: UUID) -> HttpResponse:
    agent_run = get_object_or_404(AgentRun.objects.visible_to(request.access), pk=run_id)
    task = services.get_task(agent_run.task_type)
    if is_htmx(request) and not agent_run.is_active:
        # When a polled run finishes, redirects to its output.
        has_result_page = task.result_template and agent_run.result
        destination = agent_run if has_result_page else agent_run.output_changeset or agent_run
        return redirect_with_message(request, agent_run.result.get("page") or destination)
    context = {"run": agent_run, "task": task, "may_start": request.access.can(task.permission)}
    context["retry_query"] = urlencode(
        {name: v for name, v in agent_run.input_artifacts.items() if isinstance(v, str)}
    )
    return render_page_or_fragment(
        request, "assistant/run.html", context, fragment="assistant/run.html#progress"
    )


@require_study_permission(post="see_runs")
def run_cancel_view(request: StudyRequest, run_id: UUID) -> HttpResponse:
    agent_run = get_object_or_404(AgentRun.objects.visible_to(request.access), pk=run_id)
    services.cancel_run(run=agent_run, actor=request.user)
    return redirect_with_message(request, agent_run, message="The run is cancelled.")
