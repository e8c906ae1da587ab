from django.urls import include, path

from changesets import api
from changesets.design_editor import artifact_views
from changesets.review import api as review_api
from changesets.review import views
from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX

app_name = "changesets"

REVIEW_PATH = "assistant/changesets/<uuid:changeset_id>/"
MANUAL_EDIT_PATH = "design/by-hand/<slug:artifact_type>/"
API_DETAIL_PATH = "ai/changesets/<uuid:changeset_id>"

page_patterns = [
    path("assistant/changesets/", views.changeset_list_view, name="changesets"),
    path(REVIEW_PATH, views.changeset_review_view, name="changeset"),
    path(f"{REVIEW_PATH}decide/", views.item_decide_view, name="changeset-decide"),
    path(f"{REVIEW_PATH}answer/", views.question_answer_view, name="changeset-answer"),
    path(f"{REVIEW_PATH}accept-confident/", views.accept_confident_view, name="changeset-accept-confident"),
    path(f"{REVIEW_PATH}undo/", views.review_undo_view, name="changeset-undo"),
    path(f"{REVIEW_PATH}merge/", views.draft_merge_view, name="changeset-merge"),
    path(f"{REVIEW_PATH}toggle/", views.form_toggle_view, name="changeset-toggle"),
    path(f"{REVIEW_PATH}save/", views.item_save_view, name="changeset-save"),
    path(f"{REVIEW_PATH}apply/", views.changeset_apply_view, name="changeset-apply"),
    path(f"{REVIEW_PATH}reject/", views.changeset_reject_view, name="changeset-reject"),
    path(f"{REVIEW_PATH}revert/", views.changeset_revert_view, name="changeset-revert"),
    path(f"{MANUAL_EDIT_PATH}new/", artifact_views.artifact_create_view, name="artifact-new"),
    path(f"{MANUAL_EDIT_PATH}edit/", artifact_views.artifact_edit_view, name="artifact-edit"),
    path(f"{MANUAL_EDIT_PATH}remove/", artifact_views.artifact_remove_view, name="artifact-remove"),
    path(f"{MANUAL_EDIT_PATH}entry/", artifact_views.artifact_list_entry_view, name="artifact-entry"),
]
api_patterns = [
    path("ai/changesets", api.ChangeSetListView.as_view(), name="api-changesets"),
    path(API_DETAIL_PATH, api.ChangeSetDetailView.as_view(), name="api-changeset"),
    path(f"{API_DETAIL_PATH}/diff", api.ChangeSetDiffView.as_view(), name="api-changeset-diff"),
    path(f"{API_DETAIL_PATH}/validate", api.ChangeSetValidateView.as_view(), name="api-changeset-validate"),
    path(f"{API_DETAIL_PATH}/apply", api.ChangeSetApplyView.as_view(), name="api-changeset-apply"),
    path(f"{API_DETAIL_PATH}/reject", api.ChangeSetRejectView.as_view(), name="api-changeset-reject"),
    path(f"{API_DETAIL_PATH}/revert", api.ChangeSetRevertView.as_view(), name="api-changeset-revert"),
    path(f"{API_DETAIL_PATH}/review", review_api.ReviewSummaryView.as_view(), name="api-changeset-review"),
    path(f"{API_DETAIL_PATH}/answer", review_api.AnswerQuestionView.as_view(), name="api-changeset-answer"),
    path(
        f"{API_DETAIL_PATH}/accept-confident",
        review_api.AcceptConfidentItemsView.as_view(),
        name="api-changeset-accept-confident",
    ),
    path(f"{API_DETAIL_PATH}/merge", review_api.MergeDraftView.as_view(), name="api-changeset-merge"),
    path(f"{API_DETAIL_PATH}/toggle", review_api.ToggleFormView.as_view(), name="api-changeset-toggle"),
    path(f"{API_DETAIL_PATH}/undo", review_api.UndoReviewStepView.as_view(), name="api-changeset-undo"),
    path(f"{API_DETAIL_PATH}/items", api.ChangeSetItemListView.as_view(), name="api-items"),
    path(f"{API_DETAIL_PATH}/items/<uuid:item_id>", api.ChangeSetItemDetailView.as_view(), name="api-item"),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
