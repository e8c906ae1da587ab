"""Page views for batteries, the battery builder and the module catalogue."""

from dataclasses import asdict
from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import render

from changesets.design_editor.battery_forms import BatteryBuilderForm, build_form_data
from changesets.design_editor.views import build_design_context, run_design_checks
from metricis.core.errors import InvalidInputError
from metricis.core.pages import render_page_or_fragment
from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.catalogue.burden import compute_burden
from metricis.design.catalogue.models import load_catalogue
from metricis.design.catalogue.services import preview_specification
from metricis.design.checks.batteries import check_batteries, check_links
from metricis.design.models import get_working_design
from metricis.studies.base_views import StudyRequest, require_study_permission


@require_study_permission(get="see_versions")
def battery_list_view(request: StudyRequest) -> HttpResponse:
    base_context = build_design_context(request)
    design = base_context["design"]
    links = {(link.battery_oid, link.event_oid): link for link in design.all(EventLinking)}
    context = {
        "batteries": [
            (
                battery,
                [(v, links[battery.oid, v.oid]) for v in design.visits if (battery.oid, v.oid) in links],
            )
            for battery in design.all(BatteryVersion)
        ],
        "burden": asdict(compute_burden(design, request.study.settings.max_visit_minutes)),
        "findings": run_design_checks(request, design, check_batteries, check_links),
    }
    return render(request, "design_editor/batteries.html", base_context | context)


@require_study_permission(get="manage_batteries")
def battery_builder_view(request: StudyRequest) -> HttpResponse:
    """Shows what a specification would give. Proposing it starts `battery_config`."""
    modules, data = load_catalogue(), request.GET or None
    if "oid" in request.GET:
        battery = get_working_design(request.study).get(BatteryVersion, request.GET["oid"])
        if battery is None:
            raise Http404("No such battery in the design.")
        form = BatteryBuilderForm(modules, build_form_data(battery, modules))
    else:
        form = BatteryBuilderForm(modules, data)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        try:
            context["suggestion"] = preview_specification(
                access=request.access, specification=form.specification
            )
            context["specification"] = form.specification.model_dump_json()
        except InvalidInputError as error:
            context["hint"] = error.message
    return render_page_or_fragment(
        request, "design_editor/builder.html", context, fragment="design_editor/builder.html#selection"
    )


@require_study_permission(get="see_versions")
def battery_catalogue_view(request: StudyRequest) -> HttpResponse:
    modules = sorted(load_catalogue(), key=lambda module: (module.needs_licence, module.name.casefold()))
    return render(request, "design_editor/catalogue.html", {"modules": modules})
