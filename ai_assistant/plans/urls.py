from django.urls import include, path

from ai_assistant.plans import api, views
from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX

app_name = "plans"

PLAN_API_PATH = "ai/plans/<uuid:plan_id>"

page_patterns = [
    path("assistant/ask/", views.conversation_view, name="conversation"),
    path("assistant/ask/<uuid:plan_id>/", views.plan_detail_view, name="plan"),
    path("assistant/ask/<uuid:plan_id>/answers/<slug:step>/", views.answer_edit_view, name="answer-edit"),
]
api_patterns = [
    path("ai/plans", api.PlanListView.as_view(), name="api-plans"),
    path(PLAN_API_PATH, api.PlanDetailView.as_view(), name="api-plan"),
    path(f"{PLAN_API_PATH}/approve", api.PlanApproveView.as_view(), name="api-plan-approve"),
    path(f"{PLAN_API_PATH}/cancel", api.PlanCancelView.as_view(), name="api-plan-cancel"),
    path(f"{PLAN_API_PATH}/dry-run", api.PlanDryRunView.as_view(), name="api-plan-dry-run"),
    path(f"{PLAN_API_PATH}/rollback", api.PlanRollbackView.as_view(), name="api-plan-rollback"),
    path(
        f"{PLAN_API_PATH}/steps/<slug:step>/confirm",
        api.PlanStepConfirmView.as_view(),
        name="api-plan-confirm",
    ),
    path("ai/questions", api.QuestionView.as_view(), name="api-questions"),
    path("ai/tools", api.PlanToolListView.as_view(), name="api-plan-tools"),
    path("ai/messages", api.PlanMessageListView.as_view(), name="api-plan-messages"),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
