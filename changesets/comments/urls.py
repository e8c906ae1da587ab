from django.urls import include, path

from changesets.comments import api, views
from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX

app_name = "comments"

page_patterns = [
    path("comments/", views.thread_list_view, name="threads"),
    path("comments/<uuid:thread_id>/", views.thread_detail_view, name="thread"),
]
api_patterns = [
    path("comment-threads", api.ThreadListView.as_view(), name="api-threads"),
    path("comment-threads/<uuid:thread_id>", api.ThreadDetailView.as_view(), name="api-thread"),
    path("comment-threads/<uuid:thread_id>/comments", api.ThreadReplyView.as_view(), name="api-thread-reply"),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
