"""Pages for versions: their history, differences, signing and printed specification."""

from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from changesets.design_editor.comparison import VersionComparison, check_version, find_version
from changesets.design_editor.readiness import VersionReadiness
from changesets.design_editor.schedule import build_design_grids
from changesets.design_editor.specification import build_specification_sections
from metricis.core.errors import PermissionDeniedError
from metricis.core.forms import ReasonForm, capture_form_errors
from metricis.core.pages import redirect_with_message
from metricis.design import services
from metricis.design.models import MetadataVersion, VersionStatus
from metricis.studies.base_views import StudyRequest, require_study_permission
from metricis.studies.forms import SignatureForm
from metricis.studies.roles import Role

STAGES = ("Draft", "In review", "Approved", "Published")
VISITS_ON_A_PRINTED_PAGE = 12


class VersionSignatureForm(SignatureForm):
    content_hash = forms.CharField(widget=forms.HiddenInput)


@require_study_permission(get="see_versions")
def version_list_view(request: StudyRequest) -> HttpResponse:
    return render(
        request,
        "design_editor/versions.html",
        {"versions": list(MetadataVersion.objects.visible_to(request.access).without_content().reverse())},
    )


@require_study_permission(get="see_versions")
def version_detail_view(request: StudyRequest, version_id: UUID) -> HttpResponse:
    return _render_version(request, version_id)


def _render_version(
    request: StudyRequest, version_id: UUID, status: int = 200, **bound_forms: forms.Form
) -> HttpResponse:
    """Renders the changes since the last approved version and the user's next step."""
    comparison = VersionComparison.from_version_ids(request.access, version_id)
    version, is_staff = comparison.new, request.access.can("see_draft_versions")
    applied = (
        version.changesets.select_related("applied_by").defer("validation_results").order_by("applied_at")
    )
    context = {
        "version": version,
        "comparison": comparison,
        "version_query": f"version={version.pk}",
        "grids": [] if comparison.old else build_design_grids(version.design),
        "stages": STAGES,
        "stage": VersionStatus.values.index(version.status),
        "findings": check_version(version) if is_staff and not version.is_released else [],
        "changesets": applied if request.access.can("see_changesets") else [],
        "readiness": VersionReadiness(request.access, version) if is_staff else None,
        "is_author": version.authors.filter(pk=request.user.pk).exists(),
        "investigators": request.study.members.filter(role=Role.PI).select_related("user"),
        "meaning": services.APPROVAL_MEANING,
        "signature_form": VersionSignatureForm(initial={"content_hash": version.content_hash}),
        "return_form": ReasonForm(),
    }
    return render(request, "design_editor/version.html", context | bound_forms, status=status)


@require_study_permission(post="publish_versions")
def version_submit_view(request: StudyRequest, version_id: UUID) -> HttpResponse:
    version = services.submit_version(version=find_version(request.access, version_id), actor=request.user)
    message = f"{version} is submitted for the principal investigator's signature."
    return redirect_with_message(request, version, message=message)


@require_study_permission(post="return_versions")
def version_return_view(request: StudyRequest, version_id: UUID) -> HttpResponse:
    version, form = find_version(request.access, version_id), ReasonForm(request.POST)
    if not form.is_valid():
        return _render_version(request, version_id, 400, return_form=form)
    services.return_version(version=version, actor=request.user, **form.cleaned_data)
    return redirect_with_message(request, version, message=f"{version} is a draft again.")


@require_study_permission(post="approve_versions")
def version_sign_view(request: StudyRequest, version_id: UUID) -> HttpResponse:
    version, form = find_version(request.access, version_id), VersionSignatureForm(request.POST)
    if not form.is_valid():
        return _render_version(request, version_id, 400, signature_form=form)
    with capture_form_errors(form, PermissionDeniedError):
        services.approve_version(version=version, actor=request.user, **form.cleaned_data)
        message = f"You have signed {str(version).lower()}. A data manager can now publish it."
        return redirect_with_message(request, version, message=message)
    return _render_version(request, version_id, 403, signature_form=form)


@require_study_permission(post="publish_versions")
def version_publish_view(request: StudyRequest, version_id: UUID) -> HttpResponse:
    version = services.publish_version(version=find_version(request.access, version_id), actor=request.user)
    return redirect_with_message(request, version, message=f"{version} is published.")


@require_study_permission(get="see_versions")
def version_compare_view(request: StudyRequest) -> HttpResponse:
    """`?new=` and `?old=` default to the newest version and the one before it."""
    choices = list(MetadataVersion.objects.visible_to(request.access).without_content().reverse())
    if not choices:
        return redirect_with_message(request, "design_editor:versions", request.study.pk)
    comparison = VersionComparison.from_version_ids(
        request.access, request.GET.get("new") or choices[0].pk, request.GET.get("old")
    )
    return render(request, "design_editor/compare.html", {"versions": choices, "comparison": comparison})


@require_study_permission(get="see_versions")
def version_specification_view(request: StudyRequest, version_id: UUID) -> HttpResponse:
    version = find_version(request.access, version_id)
    context = {
        "version": version,
        "version_query": f"version={version.pk}",
        "grids": build_design_grids(version.design, max_columns=VISITS_ON_A_PRINTED_PAGE),
        "chapters": build_specification_sections(version.design),
    }
    return render(request, "design_editor/specification.html", context)
