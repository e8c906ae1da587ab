from django.urls import include, path

from ai_assistant.oversight import api
from ai_assistant.oversight.safety_reports import api as reports_api
from ai_assistant.oversight.views import checklist, findings, reports, safety_reports, settings
from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX

app_name = "oversight"

REPORT_PAGE = "oversight/safety-reports/<uuid:report_pk>/"
REPORTS_API = "ai/oversight/safety-reports"
REPORT_API = f"{REPORTS_API}/<uuid:report_pk>"
CHECKLIST = "participants/<uuid:participant_pk>/eligibility"

page_patterns = [
    path("oversight/", findings.finding_list_view, name="findings"),
    path("oversight/findings/<uuid:finding_id>/", findings.finding_detail_view, name="finding"),
    path(
        "oversight/findings/<uuid:finding_id>/awareness/",
        findings.finding_awareness_view,
        name="finding-awareness",
    ),
    path("oversight/findings/<uuid:finding_id>/reopen/", findings.finding_reopen_view, name="finding-reopen"),
    path("oversight/findings/close-lapsed/", findings.close_lapsed_view, name="close-lapsed"),
    path("oversight/safety-reports/", safety_reports.line_listing_view, name="expedited-reports"),
    path(
        "oversight/safety-reports/export/",
        safety_reports.line_listing_export_view,
        name="expedited-reports-export",
    ),
    path(REPORT_PAGE, safety_reports.report_detail_view, name="expedited-report"),
    path(f"{REPORT_PAGE}summary/", safety_reports.case_summary_view, name="case-summary"),
    path(f"{CHECKLIST}/", checklist.checklist_view, name="checklist"),
    path(f"{CHECKLIST}/decide/", checklist.eligibility_decision_view, name="checklist-decide"),
    path("oversight/safety/", reports.safety_report_view, name="safety-report"),
    path("oversight/safety/download/", reports.safety_report_download_view, name="safety-report-download"),
    path("oversight/conduct/", reports.conduct_report_view, name="conduct-report"),
    path("oversight/agreement/", reports.agreement_view, name="agreement"),
    path("oversight/settings/safety/", settings.safety_settings_view, name="safety-settings"),
    path("oversight/settings/conduct/", settings.conduct_settings_view, name="conduct-settings"),
]
api_patterns = [
    path("ai/findings", api.FindingListView.as_view(), name="api-findings"),
    path("ai/findings/<uuid:finding_id>", api.FindingDetailView.as_view(), name="api-finding"),
    path("ai/findings/<uuid:finding_id>/decide", api.FindingDecideView.as_view(), name="api-finding-decide"),
    path("ai/findings/<uuid:finding_id>/reopen", api.FindingReopenView.as_view(), name="api-finding-reopen"),
    path("ai/findings/close-lapsed", api.CloseLapsedFindingsView.as_view(), name="api-close-lapsed"),
    path(CHECKLIST, api.ChecklistView.as_view(), name="api-checklist"),
    path(f"{CHECKLIST}/decide", api.EligibilityDecideView.as_view(), name="api-checklist-decide"),
    path(REPORTS_API, reports_api.ReportListView.as_view(), name="api-expedited-reports"),
    path(
        f"{REPORTS_API}/export", reports_api.ReportExportView.as_view(), name="api-expedited-reports-export"
    ),
    path(
        f"{REPORTS_API}/timeliness",
        reports_api.ReportTimelinessView.as_view(),
        name="api-expedited-reports-timeliness",
    ),
    path(REPORT_API, reports_api.ReportDetailView.as_view(), name="api-expedited-report"),
    path(f"{REPORT_API}/send", reports_api.ReportSendView.as_view(), name="api-expedited-report-send"),
    path(
        f"{REPORT_API}/retract", reports_api.ReportRetractView.as_view(), name="api-expedited-report-retract"
    ),
    path(
        f"{REPORT_API}/receive", reports_api.ReportReceiptView.as_view(), name="api-expedited-report-receive"
    ),
    path(f"{REPORT_API}/waive", reports_api.ReportWaiveView.as_view(), name="api-expedited-report-waive"),
    path("ai/oversight/dsmb-report", api.SafetyReportView.as_view(), name="api-safety-report"),
    path(
        "ai/oversight/dsmb-report/download",
        api.SafetyReportDownloadView.as_view(),
        name="api-safety-report-download",
    ),
    path("ai/oversight/supervision-report", api.ConductReportView.as_view(), name="api-conduct-report"),
    path("ai/oversight/agreement", api.AgreementListView.as_view(), name="api-agreement"),
    path("ai/oversight/settings/safety", api.SafetySettingsView.as_view(), name="api-safety-settings"),
    path("ai/oversight/settings/conduct", api.ConductSettingsView.as_view(), name="api-conduct-settings"),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
