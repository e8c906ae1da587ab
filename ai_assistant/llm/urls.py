from django.urls import include, path

from ai_assistant.llm import api
from metricis.core.url_prefixes import STUDY_API_PREFIX

app_name = "llm"

api_patterns = [
    path("ai/calls", api.ModelCallListView.as_view(), name="api-model-calls"),
    path("ai/calls/<uuid:call_id>", api.ModelCallDetailView.as_view(), name="api-model-call"),
    path("ai/usage", api.ModelUsageView.as_view(), name="api-model-usage"),
]
urlpatterns = [
    path(STUDY_API_PREFIX, include(api_patterns)),
]
