"""Pages for the DSMB reports, the conduct report, and reviewer agreement with each agent."""

from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from ai_assistant.oversight import charts, decisions, selectors
from ai_assistant.oversight.dsmb_document import download_dsmb_report
from ai_assistant.oversight.registry import AGENT_DEFINITIONS, DSMB, SUPERVISION
from ai_assistant.oversight.serializers import ReportQuerySerializer, SafetyReportQuerySerializer
from metricis.core.errors import InvalidInputError
from metricis.core.pages import paginate_rows
from metricis.studies.base_views import StudyRequest, require_study_permission

MIN_PLOTTED_ROWS = 12


def _validate_report_query(
    request: StudyRequest, serializer_class: type[ReportQuerySerializer]
) -> dict[str, Any]:
    query = serializer_class(data=request.GET)
    if not query.is_valid():
        raise InvalidInputError("There is no such report.")
    return query.validated_data


@require_study_permission(get=DSMB.permission)
def safety_report_view(request: StudyRequest) -> HttpResponse:
    """Blinded by default, since other people may be able to see the screen."""
    params = _validate_report_query(request, SafetyReportQuerySerializer)
    report = selectors.find_oversight_report(request.access, DSMB, params.get("run"))
    unblinded = params["view"] == "unblinded"
    context: dict[str, Any] = {"report": report, "agent_definition": DSMB, "unblinded": unblinded}
    if report:
        content = report.content[params["view"]]
        rows = content["rows"]
        plotted = [row for row in rows if row.get("signal") or row["overall"]]
        plotted += [row for row in rows if row not in plotted][: max(0, MIN_PLOTTED_ROWS - len(plotted))]
        context |= {
            "content": content,
            "page": paginate_rows(request, rows, 25),
            "overall": [row for row in rows if row["overall"]],
            "forest": charts.build_forest_plot(plotted),
            "sites": [site | {"plot": charts.build_site_plot(site["rows"])} for site in content["sites"]],
        }
    return render(request, "oversight/safety.html", context)


@require_study_permission(get=DSMB.permission)
def safety_report_download_view(request: StudyRequest) -> StreamingHttpResponse:
    params = _validate_report_query(request, SafetyReportQuerySerializer)
    return download_dsmb_report(study=request.study, actor=request.user, **params)


@require_study_permission(get=SUPERVISION.permission)
def conduct_report_view(request: StudyRequest) -> HttpResponse:
    run_id = _validate_report_query(request, ReportQuerySerializer).get("run")
    report = selectors.find_oversight_report(request.access, SUPERVISION, run_id)
    context: dict[str, Any] = {"report": report, "agent_definition": SUPERVISION}
    if report:
        content = report.content
        context |= {
            "content": content,
            "curve": charts.build_enrolment_curve(content["enrolment"], content["as_of"]),
            "indicators": [
                indicator | {"plot": charts.build_site_plot(indicator["rows"])}
                for indicator in content["indicators"]
            ],
        }
    return render(request, "oversight/conduct.html", context)


@require_study_permission(get="see_runs")
def agreement_view(request: StudyRequest) -> HttpResponse:
    rows = [decisions.compute_agreement(request.study, agent) for agent in AGENT_DEFINITIONS.values()]
    context = {
        "rows": rows,
        "threshold": rows[0].threshold,
        "recent": decisions.AGREEMENT_WINDOW_SIZE,
        "min_decisions": decisions.MIN_DECISIONS,
    }
    return render(request, "oversight/agreement.html", context)
