from django.urls import include, path

from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX
from metricis.exchange import api, views

app_name = "exchange"

EXPORT = "versions/<uuid:version_id>/export"

page_patterns = [
    path(EXPORT, views.export_page_view, name="version-export"),
    path(f"{EXPORT}/<slug:format_name>", views.export_file_view, name="version-export-file"),
    path(f"{EXPORT}/<slug:format_name>/losses", views.export_losses_view, name="version-export-losses"),
    path(f"{EXPORT}/<slug:format_name>/job", views.export_document_view, name="version-export-document"),
]
api_patterns = [
    path(f"{EXPORT}/<slug:format_name>/job", api.DocumentJobView.as_view(), name="api-version-export-job"),
    path(f"{EXPORT}/<slug:format_name>", api.ExportFileView.as_view(), name="api-version-export"),
    path(
        f"{EXPORT}/<slug:format_name>/losses",
        api.ExportLossListView.as_view(),
        name="api-version-export-losses",
    ),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
