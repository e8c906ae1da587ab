"""Uploading files from the EDC, previewing what they would change, and importing them."""

from typing import Any
from uuid import UUID

from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django_htmx.http import HttpResponseClientRefresh

from metricis.core.forms import capture_form_errors, get_post_data
from metricis.core.pages import is_htmx, paginate_rows, redirect_with_message, render_form_page
from metricis.participants import forms
from metricis.participants.filters import ImportChangeFilterSet
from metricis.participants.importing import decisions, services, undo
from metricis.participants.models import DataImport, ImportChange
from metricis.participants.version_history import VersionHistory
from metricis.studies.base_views import StudyRequest, require_study_permission

IMPORT_PERMISSIONS = {"get": "use_imports", "post": "use_imports"}
HELD_ACTIONS = [ImportChange.Action.CONFLICT, ImportChange.Action.LESS_SERIOUS, ImportChange.Action.MISSING]


@require_study_permission(**IMPORT_PERMISSIONS)
def import_list_view(request: StudyRequest) -> HttpResponse:
    form = forms.ImportOptionsForm(get_post_data(request))
    if form.is_valid():
        with capture_form_errors(form):
            files, values = request.FILES.getlist("files"), form.cleaned_data
            upload = services.preview_import(
                study=request.study, actor=request.user, files=files, in_background=True, **values
            )
            return redirect_with_message(request, upload)
    page = paginate_rows(request, DataImport.objects.visible_to(request.access), 20)
    return render_form_page(
        request,
        "participants/imports.html",
        {"page": page, "form": form, "open_count": decisions.list_open_changes(request.access).count()},
    )


def _get_changed_mapping(request: StudyRequest, upload: DataImport) -> dict[str, str]:
    """The visits whose match the person changed on the page."""
    current_mapping = {row["name"]: row["event_oid"] for row in upload.report["visit_mapping"]}
    chosen = {name: request.POST.get(f"visit:{name}", oid) for name, oid in current_mapping.items()}
    return {name: oid for name, oid in chosen.items() if oid != current_mapping[name]}


@require_study_permission(**IMPORT_PERMISSIONS)
def import_detail_view(request: StudyRequest, import_id: UUID) -> HttpResponse:
    upload, actor = (
        get_object_or_404(DataImport.objects.visible_to(request.access), pk=import_id),
        request.user,
    )
    if request.method == "POST":
        action = request.POST.get("action")
        if action == "discard":
            services.discard_import(upload=upload, actor=actor)
            return redirect_with_message(
                request,
                "participants:participant-imports",
                request.study.pk,
                message="The preview is discarded.",
            )
        if action == "import":
            upload.mapping |= _get_changed_mapping(request, upload)
            return redirect_with_message(
                request, services.confirm_import(upload=upload, actor=actor, in_background=True)
            )
        mapping = _get_changed_mapping(request, upload)
        return redirect_with_message(
            request,
            services.update_import_mapping(upload=upload, actor=actor, mapping=mapping, in_background=True),
        )
    if is_htmx(request):
        progress = render(request, "participants/import_progress.html#importing", {"upload": upload})
        return progress if upload.work else HttpResponseClientRefresh()
    is_manager = services.is_managed_by(upload, request.access)
    if upload.work or upload.status == "failed":
        return render(
            request, "participants/import_progress.html", {"upload": upload, "is_manager": is_manager}
        )
    changes = ImportChange.objects.visible_to(request.access).filter(data_import=upload)
    counts = dict(changes.order_by().values_list("action").annotate(Sum("row_count")))
    designs = VersionHistory(request.study).list_designs_to_match()
    context = {
        "upload": upload,
        "report": upload.report,
        "is_manager": is_manager,
        "can_undo": is_manager and upload.is_reversible and services.is_latest_import(upload),
        "page": paginate_rows(request, ImportChangeFilterSet(request.GET, changes).qs),
        "action_counts": [(action, counts[action]) for action in ImportChange.Action if action in counts],
        "held_counts": {action.value: counts[action] for action in HELD_ACTIONS if action in counts},
        "open_count": decisions.list_open_changes(request.access).filter(data_import=upload).count(),
        "visits": {visit.oid: visit.name for design in designs for visit in design.visits}.items(),
        "unmatched": sum(not row["event_oid"] for row in upload.report["visit_mapping"]),
        "withheld": any(table["withheld"] for table in upload.report["tables"]),
    }
    return render(request, "participants/import.html", context)


@require_study_permission(**IMPORT_PERMISSIONS)
def import_undo_view(request: StudyRequest, import_id: UUID) -> HttpResponse:
    upload = get_object_or_404(DataImport.objects.visible_to(request.access), pk=import_id)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        services.undo_import(upload=upload, actor=request.user, in_background=True, **values)
        return redirect_with_message(request, upload)

    page = paginate_rows(request, undo.list_serious_changes(upload))
    context = {"upload": upload, "page": page}
    return forms.handle_form_page(
        request,
        forms.ImportUndoForm,
        save_form,
        context,
        "participants/import_undo.html",
        is_serious=bool(page),
    )


@require_study_permission(**IMPORT_PERMISSIONS)
def import_decision_view(request: StudyRequest) -> HttpResponse:
    routine_rows = decisions.list_routine_missing_rows(request.access)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        is_bulk = values["decision"] == "strike_missing"
        count = decisions.decide_changes(
            study=request.study,
            actor=request.user,
            change_ids=list(routine_rows.values_list("pk", flat=True)) if is_bulk else values["changes"],
            accept=values["decision"] != "reject",
            reason=values["reason"],
        )
        message = f"{count:,} {'change is' if count == 1 else 'changes are'} decided."
        return redirect_with_message(
            request, "participants:import-decisions", request.study.pk, message=message
        )

    changes = ImportChangeFilterSet(request.GET, decisions.list_open_changes(request.access)).qs
    context = {
        "page": paginate_rows(request, changes),
        "routine_count": routine_rows.count(),
        "selected_ids": request.POST.getlist("changes"),
    }
    return forms.handle_form_page(
        request, forms.ImportDecisionForm, save_form, context, "participants/import_decisions.html"
    )
