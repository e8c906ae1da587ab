from django.urls import include, path, re_path

from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX
from metricis.studies import api, audit_trail, redaction, views

app_name = "studies"

page_patterns = [
    path("", views.study_home_view, name="study"),
    path("team/", views.team_view, name="team"),
    path("team/members/<uuid:member_id>/remove/", views.member_remove_view, name="member-remove"),
    path(
        "team/members/<uuid:member_id>/confirm-identity/",
        views.confirm_member_identity,
        name="member-confirm-identity",
    ),
    path("team/sites/new/", views.site_edit_view, name="site-new"),
    path("team/sites/<uuid:site_id>/", views.site_edit_view, name="site"),
    path("settings/", views.study_settings_view, name="study-settings"),
    path("settings/blind/", views.study_blind_view, name="study-blind"),
    path("settings/archive/", views.study_archive_view, name="study-archive"),
    path("settings/unarchive/", views.study_archive_view, {"archived": False}, name="study-unarchive"),
    path("blinding/", views.study_unblind_view, name="study-unblind"),
    path("audit/", audit_trail.audit_trail_view, name="audit"),
    path("audit/<int:sequence>/redact/", redaction.audit_redact_view, name="audit-redact"),
    re_path(r"^audit/export/(?P<kind>csv|json)/$", audit_trail.audit_export_view, name="audit-export"),
]
api_patterns = [
    path("unblind", api.StudyUnblindView.as_view(), name="api-unblind"),
    path("archive", api.StudyArchiveView.as_view(), name="api-archive"),
    path("unarchive", api.StudyUnarchiveView.as_view(), name="api-unarchive"),
    path("sites", api.SiteListView.as_view(), name="api-sites"),
    path("sites/<uuid:site_id>", api.SiteDetailView.as_view(), name="api-site"),
    path("members", api.MemberListView.as_view(), name="api-members"),
    path("members/<uuid:member_id>", api.MemberDetailView.as_view(), name="api-member"),
    path(
        "members/<uuid:member_id>/confirm-identity",
        api.IdentityConfirmationView.as_view(),
        name="api-member-confirm-identity",
    ),
    path("audit", audit_trail.AuditEntryListView.as_view(), name="api-audit"),
    path("audit/<int:sequence>/redact", redaction.AuditRedactView.as_view(), name="api-audit-redact"),
    re_path(
        r"^audit/export/(?P<kind>csv|json)$", audit_trail.AuditExportView.as_view(), name="api-audit-export"
    ),
]
urlpatterns = [
    path("", views.home_view, name="home"),
    path("api/studies", api.StudyListView.as_view(), name="api-studies"),
    path("api/studies/<uuid:study_id>", api.StudyDetailView.as_view(), name="api-study"),
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
