"""The root URLconf. Each app's `urls.py` has its own namespace and its full paths."""

from allauth.account.decorators import secure_admin_login
from django.conf import settings
from django.contrib import admin
from django.urls import include, path
from django.utils.csp import CSP
from django.views.decorators.csp import csp_override
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

admin.site.site_header = admin.site.site_title = "Metricis administration"
# A single login path, so that the admin site cannot be used to skip a second factor.
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]

# Swagger UI styles its elements inline.
api_docs = csp_override(settings.SECURE_CSP | {"style-src": [CSP.SELF, CSP.UNSAFE_INLINE]})(
    SpectacularSwaggerSplitView.as_view(url_name="api-schema")
)

urlpatterns = [
    path("", include("metricis.accounts.urls")),
    path("accounts/", include("allauth.urls")),  # after the routes that replace some of these
    path("", include("metricis.studies.urls")),
    path("", include("metricis.design.urls")),
    path("", include("metricis.exchange.urls")),
    path("", include("metricis.library.urls")),
    path("", include("metricis.participants.urls")),
    path("", include("metricis.cohorts.urls")),
    path("", include("documents.urls")),
    path("", include("changesets.urls")),
    path("", include("changesets.comments.urls")),
    path("", include("changesets.design_editor.urls")),
    path("", include("ai_assistant.urls")),
    path("", include("ai_assistant.amendments.urls")),
    path("", include("ai_assistant.llm.urls")),
    path("", include("ai_assistant.oversight.urls")),
    path("", include("ai_assistant.plans.urls")),
    path("", include("metricis.operations.urls")),
    path("api/schema", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/docs", api_docs, name="api-docs"),
    path("admin/", admin.site.urls),
]

handler404 = "metricis.core.pages.not_found_view"
