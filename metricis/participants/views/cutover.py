"""The rollout dashboard, site activation, cutovers and coordinators' to-dos."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRefresh

from metricis.core.pages import is_htmx, paginate_rows, redirect_with_message
from metricis.design.models import MetadataVersion
from metricis.participants import forms
from metricis.participants.cutover import runs
from metricis.participants.cutover.activation import activate_site
from metricis.participants.cutover.plan_display import describe_cutover_plan
from metricis.participants.cutover.rollout import SiteRollout, get_signed_plan, list_site_rollouts
from metricis.participants.cutover.todos import finish_todo
from metricis.participants.filters import TodoFilterSet
from metricis.participants.impact import TOTALS
from metricis.participants.impact.engine import sum_site_totals
from metricis.participants.impact.queue import DEFAULT_POLICY
from metricis.participants.models import Cutover, CutoverStatus, Todo
from metricis.participants.version_history import VersionHistory
from metricis.studies.base_views import StudyRequest, require_study_permission

BAR_WIDTH = 140
RESULTS = ("moves", "awaits_consent", "awaits_site", "current", "left")
CONTEXT_TOTALS = ("participants", "started", "on_study", "screening", "not_enrolled")


def _iter_bar_segments(site_rollout: SiteRollout, version: MetadataVersion) -> Iterator[dict[str, Any]]:
    """One segment for each version, newest first."""
    x = 0.0
    for number, count in reversed(site_rollout.by_version.items()):
        width = count / site_rollout.active * BAR_WIDTH
        yield {"x": f"{x:.1f}", "width": f"{width:.1f}", "on": number >= version.number}
        x += width


@require_study_permission(get="see_participants")
def rollout_view(request: StudyRequest) -> HttpResponse:
    access, version_history = request.access, VersionHistory(request.study)
    requested_versions = (v for v in version_history.versions if str(v.number) == request.GET.get("version"))
    version = next(requested_versions, version_history.newest)
    if version is None:
        return render(request, "participants/rollout.html")
    site_rollouts, plan = (
        list_site_rollouts(access, version_history),
        get_signed_plan(version_history, version),
    )
    live = [s for s in site_rollouts if s.version and s.version.number >= version.number]
    cutovers = (
        Cutover.objects.visible_to(access).filter(version=version)[:10] if access.can("see_all_sites") else []
    )
    behind = {s.version for s in site_rollouts if s.awaiting_cutover and s.version}
    context = {
        "version_history": version_history,
        "version": version,
        "is_amendment": version != version_history.start,
        "rows": [
            {"summary": s, "bars": list(_iter_bar_segments(s, version)), "live": s in live}
            for s in site_rollouts
        ],
        "sites_live": len(live),
        "active": sum(s.active for s in site_rollouts),
        "on_version": sum(n for s in site_rollouts for v, n in s.by_version.items() if v >= version.number),
        "awaiting_consent": sum(s.awaiting_consent for s in site_rollouts),
        "awaiting_cutover": sum(s.awaiting_cutover for s in site_rollouts if s.version == version),
        "other_outdated_versions": sorted(behind - {version}, key=lambda other: other.number),
        "plan": plan,
        **describe_cutover_plan(plan or DEFAULT_POLICY),
        "cutovers": [(cutover, sum_site_totals(cutover.totals or cutover.expected)) for cutover in cutovers],
    }
    return render(request, "participants/rollout.html", context)


def _get_rollout_url(version: MetadataVersion) -> str:
    return f"{reverse('participants:rollout', args=[version.study_id])}?version={version.number}"


@require_study_permission(get="run_cutover", post="run_cutover")
def site_activate_view(request: StudyRequest, version_id: UUID, site_id: UUID) -> HttpResponse:
    version = get_object_or_404(MetadataVersion.objects.visible_to(request.access), pk=version_id)
    site = get_object_or_404(request.study.sites, pk=site_id)

    def save_form(values: dict[str, Any]) -> HttpResponse:
        activate_site(site=site, version=version, actor=request.user, **values)
        return redirect_with_message(
            request, _get_rollout_url(version), message=f"{version} is live at site {site.code}."
        )

    live = site.activations.filter(version=version).exists()
    context = {
        "title": f"Record site {site.code}'s approval of version {version.number}",
        "lead": "New participants then join on this version. Those already enrolled move in the cutover.",
        "submit": "Record approval" if live else "Activate site",
        "back_url": _get_rollout_url(version),
    }
    return forms.handle_form_page(request, forms.ActivationForm, save_form, context, already_live=live)


@require_study_permission(post="run_cutover")
def cutover_dry_run_view(request: StudyRequest, version_id: UUID) -> HttpResponse:
    version = get_object_or_404(MetadataVersion.objects.visible_to(request.access), pk=version_id)
    return redirect_with_message(
        request, runs.preview_cutover(version=version, actor=request.user, in_background=True)
    )


@require_study_permission(get="see_all_sites", post="run_cutover")
def cutover_detail_view(request: StudyRequest, cutover_id: UUID) -> HttpResponse:
    found = get_object_or_404(Cutover.objects.visible_to(request.access), pk=cutover_id)
    if request.method == "POST":
        return redirect_with_message(request, runs.start_cutover(cutover=found, actor=request.user))
    if is_htmx(request):
        progress = render(request, "participants/_progress.html", {"cutover": found})
        return progress if found.is_busy else HttpResponseClientRefresh()
    back_url = _get_rollout_url(found.version)
    if not found.has_dry_run:
        return render(request, "participants/dry_run_progress.html", {"cutover": found, "back_url": back_url})
    expected, totals = sum_site_totals(found.expected), sum_site_totals(found.totals)
    complete, differing = found.status == CutoverStatus.COMPLETED, "differs" in request.GET
    effects = [kind for kind in TOTALS if kind not in (*RESULTS, *CONTEXT_TOTALS)]
    version_history = VersionHistory(request.study)
    context = {
        "cutover": found,
        "complete": complete,
        "results": [
            (TOTALS[kind], (totals if complete else expected)[kind], expected[kind]) for kind in RESULTS
        ],
        "effects": [(TOTALS[k], expected[k], totals[k]) for k in effects if expected[k] or totals[k]],
        "sites": [
            (site, [counts[kind] for kind in RESULTS[:3]])
            for site, counts in sorted((found.totals if complete else found.expected).items())
        ],
        "differing": differing,
        "differences": runs.list_moves(found, differing=True).count(),
        "page": paginate_rows(request, runs.list_moves(found, differing=differing)),
        "withheld": []
        if found.tells_arms
        else version_history.build_evaluator(found.version, blind=True).withheld,
        "back_url": back_url,
    }
    return render(request, "participants/cutover.html", context)


@require_study_permission(get="see_participants")
def todo_list_view(request: StudyRequest) -> HttpResponse:
    done = "done" in request.GET
    rows = TodoFilterSet({"done": done}, Todo.objects.visible_to(request.access)).qs
    if site := request.GET.get("site", "").replace("\0", ""):
        rows = rows.filter(participant__site__code=site)
    context = {
        "page": paginate_rows(request, rows.select_related("participant__site")),
        "done": done,
        "site": site,
    }
    return render(request, "participants/todos.html", context)


@require_study_permission(post="enter_participants")
def todo_finish_view(request: StudyRequest, todo_id: UUID) -> HttpResponse:
    todo = finish_todo(
        todo=get_object_or_404(Todo.objects.visible_to(request.access), pk=todo_id), actor=request.user
    )
    if "stay" in request.POST:
        return redirect_with_message(request, todo.participant, message="The to-do is done.")
    return redirect_with_message(
        request, "participants:todos", request.study.pk, message=f"The to-do for {todo.participant} is done."
    )
