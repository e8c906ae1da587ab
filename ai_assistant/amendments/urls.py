from django.urls import include, path

from ai_assistant.amendments import api, checklist_views, views
from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX

app_name = "amendments"

REPORT_PAGE_PATH, REPORT_API_PATH = "amendments/<uuid:report_id>/", "ai/impact-reports/<uuid:report_id>"

page_patterns = [
    path("checklist/", checklist_views.checklist_view, name="checklist"),
    path("amendments/", views.amendment_list_view, name="amendments"),
    path("amendments/preview/", views.amendment_preview_view, name="amendment-preview"),
    path("amendments/of/<uuid:changeset_id>/", views.changeset_impact_view, name="changeset-impact"),
    path(REPORT_PAGE_PATH, views.impact_report_view, name="impact-report"),
    path(f"{REPORT_PAGE_PATH}again/", views.impact_report_rerun_view, name="impact-again"),
    path(
        f"{REPORT_PAGE_PATH}export/<slug:file_type>/", views.impact_report_export_view, name="impact-export"
    ),
]
api_patterns = [
    path("checklist", checklist_views.CutoverChecklistView.as_view(), name="api-checklist"),
    path("ai/amendment-preview", api.AmendmentPreviewView.as_view(), name="api-amendment-preview"),
    path("ai/impact-reports", api.ImpactReportListView.as_view(), name="api-impact-reports"),
    path(REPORT_API_PATH, api.ImpactReportDetailView.as_view(), name="api-impact-report"),
    path(
        f"{REPORT_API_PATH}/participants",
        api.ImpactParticipantListView.as_view(),
        name="api-impact-participants",
    ),
    path(
        f"{REPORT_API_PATH}/export/<slug:file_type>",
        api.ImpactReportExportView.as_view(),
        name="api-impact-export",
    ),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
