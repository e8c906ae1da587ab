from django.urls import path

from metricis.library import api, views

app_name = "library"

FORM = "api/library/forms/<uuid:form_id>"

urlpatterns = [
    path("library/", views.library_list_view, name="library"),
    path("library/<uuid:form_id>/", views.library_form_view, name="library-form"),
    path("api/library/forms", api.LibraryFormListView.as_view(), name="api-library-forms"),
    path(FORM, api.LibraryFormDetailView.as_view(), name="api-library-form"),
    path(f"{FORM}/versions", api.LibraryFormVersionListView.as_view(), name="api-library-form-versions"),
    path(f"{FORM}/retire", api.LibraryFormRetireView.as_view(), name="api-library-form-retire"),
    path("api/library/imports", api.LibraryImportView.as_view(), name="api-library-imports"),
]
