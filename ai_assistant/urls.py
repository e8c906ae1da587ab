from django.urls import include, path

from ai_assistant import api, version_explanation, views
from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX

app_name = "ai_assistant"

page_patterns = [
    path("assistant/", views.assistant_overview_view, name="assistant"),
    path("assistant/read/", views.protocol_upload_view, name="read-protocol"),
    path("assistant/import/", views.design_import_view, name="import-design"),
    path("assistant/start/<slug:task_type>/", views.run_start_view, name="run-start"),
    path("assistant/runs/", views.run_list_view, name="runs"),
    path("assistant/runs/<uuid:run_id>/", views.run_detail_view, name="run"),
    path("assistant/runs/<uuid:run_id>/cancel/", views.run_cancel_view, name="run-cancel"),
    path(
        "versions/<uuid:version_id>/prose/", version_explanation.version_paraphrase_view, name="version-prose"
    ),
]
api_patterns = [
    path("ai/runs", api.RunListView.as_view(), name="api-runs"),
    path("ai/runs/<uuid:run_id>", api.RunDetailView.as_view(), name="api-run"),
    path("ai/runs/<uuid:run_id>/cancel", api.RunCancelView.as_view(), name="api-run-cancel"),
    path(
        "versions/<uuid:version_id>/prose",
        version_explanation.VersionParaphraseView.as_view(),
        name="api-version-prose",
    ),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
