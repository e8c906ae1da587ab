"""The design pages. Each shows the newest version that the person may see, or the one in `?version=`."""

from collections import Counter, defaultdict
from typing import Any
from urllib.parse import unquote

from django.http import Http404, HttpResponse
from django.shortcuts import render

from changesets.design_editor import schedule
from changesets.design_editor.comparison import check_version, find_version
from changesets.design_editor.form_preview import FormPreview
from changesets.design_editor.provenance import get_artifact_or_404, list_provenance_steps
from changesets.design_editor.services import propose_marks
from changesets.design_editor.specification import build_artifact_specification
from changesets.models import CLOSED_STATUSES
from metricis.core.errors import InvalidInputError
from metricis.core.pages import paginate_rows, redirect_with_message
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.artifacts.forms import Code, FormDef, Rule
from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyInfo
from metricis.design.checks.context import CheckContext
from metricis.design.design import Design
from metricis.design.models import MetadataVersion
from metricis.studies.base_views import StudyRequest, require_study_permission

MAX_REASON_LENGTH = 2000
EDIT_CHECKS_PER_PAGE = 300


def build_design_context(request: StudyRequest) -> dict[str, Any]:
    """The template context shared by all design pages.

    `pin` is the query that keeps links on an older version.
    """
    versions = list(MetadataVersion.objects.visible_to(request.access).without_content().reverse())
    newest = versions[0] if versions else None
    version_id = request.GET.get("version") or (newest and newest.pk)
    version = find_version(request.access, version_id) if version_id else None
    return {
        "versions": versions,
        "version": version,
        "design": version.design if version else Design(),
        "version_query": f"version={version.pk}" if version and version != newest else "",
        "editable": version == newest
        and request.access.can("manage_study_design")
        and not request.study.archived_at,
        "open_changesets": request.study.changesets.exclude(status__in=CLOSED_STATUSES).only(
            "title", "study_id"
        )
        if request.access.can("review_changesets")
        else [],
    }


@require_study_permission(get="see_versions")
def design_schedule_view(request: StudyRequest) -> HttpResponse:
    base_context = build_design_context(request)
    return render(
        request,
        "design_editor/schedule.html",
        base_context | {"grids": schedule.build_design_grids(base_context["design"])},
    )


@require_study_permission(get="manage_study_design", post="manage_study_design")
def schedule_edit_view(request: StudyRequest) -> HttpResponse:
    if request.method == "POST":
        marks = [
            _parse_cell(cell, name == "add")
            for name in ("add", "remove")
            for cell in request.POST.getlist(name)
        ]
        reason = replace_unprintable(request.POST.get("reason", "")).strip()[:MAX_REASON_LENGTH]
        return redirect_with_message(
            request, propose_marks(study=request.study, actor=request.user, marks=marks, reason=reason)
        )
    base_context = build_design_context(request)
    grids = schedule.build_design_grids(base_context["design"], every_form=True)
    return render(request, "design_editor/schedule_edit.html", base_context | {"grids": grids})


def _parse_cell(cell: str, is_scheduled: bool) -> tuple[str, str, bool]:
    """A cell is its visit's and its form's OID, each percent-encoded, with a space between."""
    event_oid, space, form_oid = cell.partition(" ")
    if not space:
        raise InvalidInputError("That is not a cell of the grid.")
    return unquote(event_oid), unquote(form_oid), is_scheduled


@require_study_permission(get="see_versions")
def design_timeline_view(request: StudyRequest) -> HttpResponse:
    base_context = build_design_context(request)
    return render(
        request,
        "design_editor/timeline.html",
        base_context | {"timelines": schedule.build_timelines(base_context["design"])},
    )


@require_study_permission(get="see_versions")
def design_population_view(request: StudyRequest) -> HttpResponse:
    base_context = build_design_context(request)
    criteria = base_context["design"].all(EligibilityCriterion)
    context = {
        "infos": base_context["design"].all(StudyInfo),
        "arms": base_context["design"].all(Arm),
        "aims": [(model.noun, base_context["design"].all(model)) for model in (Objective, Endpoint)],
        "criteria": [(kind, [c for c in criteria if c.kind == kind]) for kind in ("inclusion", "exclusion")],
    }
    return render(request, "design_editor/population.html", base_context | context)


@require_study_permission(get="see_draft_versions")
def design_checks_view(request: StudyRequest) -> HttpResponse:
    base_context = build_design_context(request)
    findings = check_version(base_context["version"]) if base_context["version"] else []
    return render(request, "design_editor/checks.html", base_context | {"findings": findings})


@require_study_permission(get="see_versions")
def form_list_view(request: StudyRequest) -> HttpResponse:
    base_context = build_design_context(request)
    visits = Counter(ref.form_oid for visit in base_context["design"].visits for ref in visit.forms)
    rules = Counter(rule.form_oid for rule in base_context["design"].all(Rule))
    search_text = request.GET.get("q", "").strip().casefold()
    rows = [
        (form, visits[form.oid], rules[form.oid])
        for form in base_context["design"].forms
        if any(
            search_text in text.casefold()
            for text in (form.name, *(f"{f.name} {f.label}" for f in form.fields))
        )
    ]
    return render(request, "design_editor/forms.html", base_context | {"rows": rows})


@require_study_permission(get="see_versions")
def code_list_view(request: StudyRequest) -> HttpResponse:
    base_context = build_design_context(request)
    uses: dict[Any, dict[str, FormDef]] = defaultdict(dict)
    for form in base_context["design"].forms:
        for field in form.fields:
            if codes := tuple((choice.code, choice.label) for choice in field.choices):
                uses[field.code_list or field.name, codes][form.oid] = form
    rows = [
        (name, [Code(code=code, label=label) for code, label in codes], list(users.values()))
        for (name, codes), users in uses.items()
    ]
    return render(
        request,
        "design_editor/code_lists.html",
        base_context | {"rows": sorted(rows, key=lambda row: row[0])},
    )


@require_study_permission(get="see_versions")
def edit_check_list_view(request: StudyRequest) -> HttpResponse:
    base_context = build_design_context(request)
    page = paginate_rows(request, base_context["design"].all(Rule), EDIT_CHECKS_PER_PAGE)
    rows = [(rule, base_context["design"].get(FormDef, rule.form_oid)) for rule in page]
    return render(request, "design_editor/edit_checks.html", base_context | {"rows": rows, "page": page})


@require_study_permission(get="see_versions", post="see_versions")
def form_detail_view(request: StudyRequest) -> HttpResponse:
    """A POST evaluates the submitted answers in the preview."""
    base_context = build_design_context(request)
    if "oid" not in request.GET:
        return redirect_with_message(request, "design_editor:design-forms", request.study.pk)
    found = base_context["design"].get(FormDef, request.GET["oid"])
    if found is None:
        raise Http404("No such form in this version.")
    rules = [rule for rule in base_context["design"].all(Rule) if rule.form_oid == found.oid]
    if request.method == "POST":
        tried = FormPreview(
            found, rules, request.POST, "finish" in request.POST, base_context["design"].forms
        )
        return render(request, "design_editor/_preview_update.html", {"preview": tried})
    context = {
        "form": found,
        "rows": [(rule, None) for rule in rules],
        "preview": FormPreview(found, rules, other_forms=base_context["design"].forms),
        "visits": [
            v for v in base_context["design"].visits if any(ref.form_oid == found.oid for ref in v.forms)
        ],
    }
    return render(request, "design_editor/form.html", base_context | context)


@require_study_permission(get="see_versions")
def artifact_detail_view(request: StudyRequest, artifact_type: str) -> HttpResponse:
    """An artifact and its provenance."""
    base_context = build_design_context(request)
    version, key = base_context["version"], (artifact_type, request.GET.get("oid", ""))
    if version is None or "oid" not in request.GET:
        return redirect_with_message(request, "design_editor:design", request.study.pk)
    found = get_artifact_or_404(version, key)
    steps = list_provenance_steps(request.access, version, key)
    sees_findings = request.access.can("see_draft_versions")
    context = {
        "artifact": found,
        "sheet": build_artifact_specification(found, version.design.get_name),
        "steps": steps,
        "citation_display": next(
            (citation for step in steps for citation in step.citations if citation.size), None
        ),
        "findings": [f for f in check_version(version) if f.key == key] if sees_findings else [],
        "used_by": [other for other in version.design if key in other.iter_references()],
    }
    return render(request, "design_editor/artifact.html", base_context | context)


def run_design_checks(request: StudyRequest, design: Design, *checks: Any) -> list[Any]:
    context = CheckContext(design, None, {})
    found = dict.fromkeys(finding for check in checks for finding in check(context))
    return list(found) if request.access.can("see_draft_versions") else []
