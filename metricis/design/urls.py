from django.urls import include, path

from metricis.core.url_prefixes import STUDY_API_PREFIX
from metricis.design import api

app_name = "design"

api_patterns = [
    path("versions", api.VersionListView.as_view(), name="api-versions"),
    path("versions/<uuid:version_id>", api.VersionDetailView.as_view(), name="api-version"),
    path("versions/<uuid:version_id>/submit", api.VersionSubmitView.as_view(), name="api-version-submit"),
    path("versions/<uuid:version_id>/return", api.VersionReturnView.as_view(), name="api-version-return"),
    path("versions/<uuid:version_id>/approve", api.VersionApproveView.as_view(), name="api-version-approve"),
    path("versions/<uuid:version_id>/publish", api.VersionPublishView.as_view(), name="api-version-publish"),
]
urlpatterns = [
    path(STUDY_API_PREFIX, include(api_patterns)),
]
