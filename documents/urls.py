from django.urls import include, path

from documents import api, views
from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX

app_name = "documents"

page_patterns = [
    path("assistant/documents/", views.document_list_view, name="documents"),
    path("assistant/documents/purge/", views.document_purge_view, name="documents-purge"),
    path("assistant/documents/<uuid:document_id>/", views.document_detail_view, name="document"),
    path(
        "assistant/documents/<uuid:document_id>/archive/",
        views.document_archive_view,
        name="document-archive",
    ),
    path("assistant/documents/<uuid:document_id>/file/", views.document_file_view, name="document-file"),
    path(
        "assistant/documents/<uuid:document_id>/pages/<int:page>.png",
        views.page_image_view,
        name="document-image",
    ),
]
api_patterns = [
    path("ai/documents", api.DocumentListView.as_view(), name="api-documents"),
    path("ai/documents/purge", api.DocumentPurgeView.as_view(), name="api-documents-purge"),
    path("ai/documents/<uuid:document_id>", api.DocumentDetailView.as_view(), name="api-document"),
    path("ai/documents/<uuid:document_id>/file", api.DocumentFileView.as_view(), name="api-document-file"),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
