from django.urls import include, path

from changesets.design_editor import (
    api,
    battery_api,
    battery_views,
    consent_views,
    form_api,
    form_views,
    version_views,
    views,
)
from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX

app_name = "design_editor"

VERSION = "versions/<uuid:version_id>"

page_patterns = [
    path("design/", views.design_schedule_view, name="design"),
    path("design/grid/", views.schedule_edit_view, name="design-grid"),
    path("design/timeline/", views.design_timeline_view, name="design-timeline"),
    path("design/population/", views.design_population_view, name="design-population"),
    path("design/checks/", views.design_checks_view, name="design-checks"),
    path("design/about/<slug:artifact_type>/", views.artifact_detail_view, name="artifact"),
    path("forms/", views.form_list_view, name="design-forms"),
    path("forms/form/", views.form_detail_view, name="design-form"),
    path("forms/form/fields/", form_views.field_grid_view, name="field-grid"),
    path("forms/form/to-library/", form_views.form_to_library_view, name="form-to-library"),
    path("forms/form/<slug:operation>/", form_views.form_operation_view, name="form-operation"),
    path("forms/code-lists/", views.code_list_view, name="design-code-lists"),
    path("forms/edit-checks/", views.edit_check_list_view, name="design-edit-checks"),
    path("versions/", version_views.version_list_view, name="versions"),
    path("versions/compare/", version_views.version_compare_view, name="version-compare"),
    path(f"{VERSION}/", version_views.version_detail_view, name="version"),
    path(f"{VERSION}/submit/", version_views.version_submit_view, name="version-submit"),
    path(f"{VERSION}/return/", version_views.version_return_view, name="version-return"),
    path(f"{VERSION}/sign/", version_views.version_sign_view, name="version-sign"),
    path(f"{VERSION}/publish/", version_views.version_publish_view, name="version-publish"),
    path(f"{VERSION}/specification/", version_views.version_specification_view, name="version-specification"),
    path("batteries/", battery_views.battery_list_view, name="batteries"),
    path("batteries/builder/", battery_views.battery_builder_view, name="battery-builder"),
    path("batteries/catalogue/", battery_views.battery_catalogue_view, name="battery-catalogue"),
    path("consent/", consent_views.consent_designer_view, name="consent-designer"),
]
api_patterns = [
    path("forms/split", form_api.FormSplitView.as_view(), name="api-form-split"),
    path("forms/merge", form_api.FormMergeView.as_view(), name="api-form-merge"),
    path("forms/fill", form_api.FormFillView.as_view(), name="api-form-fill"),
    path(f"{VERSION}/diff", api.VersionDiffView.as_view(), name="api-version-diff"),
    path(f"{VERSION}/explanation", api.VersionExplanationView.as_view(), name="api-version-explanation"),
    path(f"{VERSION}/readiness", api.VersionReadinessView.as_view(), name="api-version-readiness"),
    path(f"{VERSION}/checks", api.VersionChecksView.as_view(), name="api-version-checks"),
    path(f"{VERSION}/provenance", api.ArtifactProvenanceView.as_view(), name="api-version-provenance"),
    path("batteries/catalogue", battery_api.BatteryModuleListView.as_view(), name="api-battery-catalogue"),
    path("batteries/selection", battery_api.BatterySelectionView.as_view(), name="api-battery-selection"),
    path(
        "versions/<uuid:version_id>/burden",
        api.VersionBurdenView.as_view(),
        name="api-version-burden",
    ),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
