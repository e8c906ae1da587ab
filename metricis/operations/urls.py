from django.urls import include, path

from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX
from metricis.operations import export_views, health, inspection, metrics

app_name = "operations"

page_patterns = [
    path("audit/inspection-package/", inspection.inspection_package_view, name="inspection-package"),
    path("audit/exports/", export_views.export_start_view, name="background-export-start"),
    path(
        "audit/exports/<uuid:background_export_id>/",
        export_views.export_detail_view,
        name="background-export",
    ),
    path(
        "audit/exports/<uuid:background_export_id>/file/",
        export_views.export_file_view,
        name="background-export-file",
    ),
]
api_patterns = [
    path("inspection-package", inspection.InspectionPackageView.as_view(), name="api-inspection-package"),
    path("exports", export_views.ExportStartView.as_view(), name="api-background-export-start"),
    path(
        "exports/<uuid:background_export_id>",
        export_views.ExportDetailView.as_view(),
        name="api-background-export",
    ),
    path(
        "exports/<uuid:background_export_id>/file",
        export_views.BackgroundExportFileView.as_view(),
        name="api-background-export-file",
    ),
]
urlpatterns = [
    path("healthz", health.health_view, name="health"),
    path("metrics", metrics.metrics_view, name="metrics"),
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
