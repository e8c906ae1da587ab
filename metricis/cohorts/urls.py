from django.urls import include, path

from metricis.cohorts import api, views
from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX

app_name = "cohorts"

COHORT = "cohorts/<uuid:cohort_id>"
SET = "concept-sets/<uuid:concept_set_id>"

page_patterns = [
    path("cohorts/", views.cohort_list_view, name="cohorts"),
    path(f"{COHORT}/", views.cohort_detail_view, name="cohort"),
    path(f"{COHORT}/generate/", views.cohort_generate_view, name="cohort-generate"),
    path(f"{COHORT}/clone/", views.cohort_clone_view, name="cohort-clone"),
    path(f"{COHORT}/delete/", views.cohort_delete_view, name="cohort-delete"),
    path(f"{COHORT}/characteristics/", views.cohort_characteristics_view, name="cohort-characteristics"),
    path(f"{COHORT}/compare/<uuid:other_cohort_id>/", views.cohort_compare_view, name="cohort-compare"),
    path(f"{COHORT}/export/", views.cohort_export_view, name="cohort-export"),
    path("cohorts/exports/<uuid:export_id>/", views.export_download_view, name="cohort-file"),
    path("cohorts/concept-sets/", views.concept_set_create_view, name="concept-set-new"),
    path(f"cohorts/{SET}/", views.concept_set_detail_view, name="concept-set"),
    path(f"cohorts/{SET}/delete/", views.concept_set_delete_view, name="concept-set-delete"),
]
api_patterns = [
    path("terms", api.TermListView.as_view(), name="api-terms"),
    path("concept-sets", api.ConceptSetListView.as_view(), name="api-concept-sets"),
    path(SET, api.ConceptSetDetailView.as_view(), name="api-concept-set"),
    path("cohorts", api.CohortListView.as_view(), name="api-cohorts"),
    path(COHORT, api.CohortDetailView.as_view(), name="api-cohort"),
    path(f"{COHORT}/generate", api.CohortGenerateView.as_view(), name="api-cohort-generate"),
    path(f"{COHORT}/clone", api.CohortCloneView.as_view(), name="api-cohort-clone"),
    path(f"{COHORT}/members", api.CohortMemberListView.as_view(), name="api-cohort-members"),
    path(
        f"{COHORT}/characteristics",
        api.CohortCharacteristicsView.as_view(),
        name="api-cohort-characteristics",
    ),
    path(
        f"{COHORT}/compare/<uuid:other_cohort_id>", api.CohortCompareView.as_view(), name="api-cohort-compare"
    ),
    path(f"{COHORT}/export", api.CohortExportView.as_view(), name="api-cohort-export"),
    path("cohorts/exports/<uuid:export_id>", api.CohortExportDownloadView.as_view(), name="api-cohort-file"),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
