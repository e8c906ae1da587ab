from django.urls import include, path

from metricis.core.url_prefixes import STUDY_API_PREFIX, STUDY_PAGE_PREFIX
from metricis.participants.api import cutover as cutover_api
from metricis.participants.api import imports as imports_api
from metricis.participants.api import participants as people_api
from metricis.participants.api import records as records_api
from metricis.participants.api import striking as striking_api
from metricis.participants.views import cutover, imports, participants, records, striking

app_name = "participants"

PARTICIPANT = "participants/<uuid:participant_pk>"
ASSESSMENT = f"{PARTICIPANT}/assessments/<uuid:assessment_id>"
EVENT = f"{PARTICIPANT}/adverse-events/<uuid:adverse_event_id>"
IMPORT = "participants/imports/<uuid:import_id>"
STRUCK_RECORD = "participants/struck-records/<uuid:struck_record_id>"
CUTOVER = "cutovers/<uuid:cutover_id>"

page_patterns = [
    path("participants/", participants.participant_list_view, name="participants"),
    path("participants/export.csv", participants.participant_export_view, name="participants-export"),
    path("participants/enrol/", participants.participant_enrol_view, name="participant-enrol"),
    path("participants/imports/", imports.import_list_view, name="participant-imports"),
    path(f"{IMPORT}/", imports.import_detail_view, name="participant-import"),
    path(f"{PARTICIPANT}/", participants.participant_detail_view, name="participant"),
    path(f"{PARTICIPANT}/edit/", participants.participant_edit_view, name="participant-edit"),
    path(f"{PARTICIPANT}/withdraw/", participants.participant_withdraw_view, name="participant-withdraw"),
    path(f"{PARTICIPANT}/reinstate/", participants.participant_reinstate_view, name="participant-reinstate"),
    path(f"{PARTICIPANT}/consent/", records.consent_create_view, name="participant-consent"),
    path(
        f"{PARTICIPANT}/consents/<uuid:signature_id>/",
        records.consent_correct_view,
        name="participant-consent-correct",
    ),
    path(f"{PARTICIPANT}/visits/new/", records.visit_create_view, name="participant-visit"),
    path(
        f"{PARTICIPANT}/visits/<int:visit_id>/", records.visit_correct_view, name="participant-visit-correct"
    ),
    path(f"{ASSESSMENT}/book/", records.assessment_book_view, name="assessment-book"),
    path(f"{ASSESSMENT}/start/", records.assessment_start_view, name="assessment-start"),
    path(f"{ASSESSMENT}/complete/", records.assessment_complete_view, name="assessment-complete"),
    path(f"{PARTICIPANT}/adverse-events/new/", records.adverse_event_create_view, name="adverse-event-new"),
    path(f"{EVENT}/", records.adverse_event_update_view, name="adverse-event"),
    path(
        f"{PARTICIPANT}/screening-values/new/",
        records.screening_value_create_view,
        name="screening-value-new",
    ),
    path("participants/imports/decisions/", imports.import_decision_view, name="import-decisions"),
    path(f"{IMPORT}/undo/", imports.import_undo_view, name="import-undo"),
    path(f"{ASSESSMENT}/correct/", records.assessment_correct_view, name="assessment-correct"),
    path(f"{PARTICIPANT}/strike/", striking.participant_strike_view, name="participant-strike"),
    path(
        f"{PARTICIPANT}/visits/<int:visit_id>/strike/",
        striking.visit_strike_view,
        name="participant-visit-strike",
    ),
    path(f"{EVENT}/strike/", striking.adverse_event_strike_view, name="adverse-event-strike"),
    path("participants/struck-records/", striking.struck_record_list_view, name="struck-records"),
    path(f"{STRUCK_RECORD}/restore/", striking.struck_record_restore_view, name="struck-record-restore"),
    path("rollout/", cutover.rollout_view, name="rollout"),
    path("rollout/<uuid:version_id>/sites/<uuid:site_id>/", cutover.site_activate_view, name="site-activate"),
    path("rollout/<uuid:version_id>/dry-run/", cutover.cutover_dry_run_view, name="cutover-dry-run"),
    path(f"rollout/{CUTOVER}/", cutover.cutover_detail_view, name="cutover"),
    path("todos/", cutover.todo_list_view, name="todos"),
    path("todos/<uuid:todo_id>/done/", cutover.todo_finish_view, name="todo-done"),
]
api_patterns = [
    path("participants", people_api.ParticipantListView.as_view(), name="api-participants"),
    path("participants/export", people_api.ParticipantExportView.as_view(), name="api-participants-export"),
    path("participants/import", imports_api.DirectImportView.as_view(), name="api-import"),
    path("participants/imports", imports_api.DataImportListView.as_view(), name="api-imports"),
    path(IMPORT, imports_api.DataImportDetailView.as_view(), name="api-one-import"),
    path(f"{IMPORT}/confirm", imports_api.DataImportConfirmView.as_view(), name="api-import-confirm"),
    path(PARTICIPANT, people_api.ParticipantDetailView.as_view(), name="api-participant"),
    path(
        f"{PARTICIPANT}/withdraw",
        people_api.ParticipantWithdrawView.as_view(),
        name="api-participant-withdraw",
    ),
    path(
        f"{PARTICIPANT}/reinstate",
        people_api.ParticipantReinstateView.as_view(),
        name="api-participant-reinstate",
    ),
    path(
        f"{PARTICIPANT}/timeline",
        people_api.ParticipantTimelineView.as_view(),
        name="api-participant-timeline",
    ),
    path(
        f"{PARTICIPANT}/consents",
        records_api.ParticipantConsentListView.as_view(),
        name="api-participant-consents",
    ),
    path(
        f"{PARTICIPANT}/consents/<uuid:signature_id>",
        records_api.ParticipantConsentDetailView.as_view(),
        name="api-participant-consent",
    ),
    path(
        f"{PARTICIPANT}/visits", records_api.ParticipantVisitListView.as_view(), name="api-participant-visits"
    ),
    path(
        f"{PARTICIPANT}/visits/<int:visit_id>",
        records_api.ParticipantVisitDetailView.as_view(),
        name="api-participant-visit",
    ),
    path(f"{PARTICIPANT}/assessments", records_api.AssessmentListView.as_view(), name="api-assessments"),
    path(f"{ASSESSMENT}/book", records_api.AssessmentBookView.as_view(), name="api-assessment-book"),
    path(f"{ASSESSMENT}/start", records_api.AssessmentStartView.as_view(), name="api-assessment-start"),
    path(
        f"{ASSESSMENT}/complete", records_api.AssessmentCompleteView.as_view(), name="api-assessment-complete"
    ),
    path(
        f"{PARTICIPANT}/adverse-events", records_api.AdverseEventListView.as_view(), name="api-adverse-events"
    ),
    path(EVENT, records_api.AdverseEventDetailView.as_view(), name="api-adverse-event"),
    path(
        f"{PARTICIPANT}/screening-values",
        records_api.ScreeningValueListView.as_view(),
        name="api-screening-values",
    ),
    path(
        "participants/imports/decisions",
        imports_api.ImportDecisionView.as_view(),
        name="api-import-decisions",
    ),
    path(f"{IMPORT}/changes", imports_api.ImportChangeListView.as_view(), name="api-import-changes"),
    path(f"{IMPORT}/undo", imports_api.DataImportUndoView.as_view(), name="api-import-undo"),
    path(ASSESSMENT, records_api.AssessmentCorrectView.as_view(), name="api-assessment"),
    path(
        f"{PARTICIPANT}/strike", striking_api.ParticipantStrikeView.as_view(), name="api-participant-strike"
    ),
    path(
        f"{PARTICIPANT}/visits/<int:visit_id>/strike",
        striking_api.VisitStrikeView.as_view(),
        name="api-participant-visit-strike",
    ),
    path(f"{EVENT}/strike", striking_api.AdverseEventStrikeView.as_view(), name="api-adverse-event-strike"),
    path(
        "participants/struck-records", striking_api.StruckRecordListView.as_view(), name="api-struck-records"
    ),
    path(
        f"{STRUCK_RECORD}/restore",
        striking_api.StruckRecordRestoreView.as_view(),
        name="api-struck-record-restore",
    ),
    path("activations", cutover_api.SiteActivationListView.as_view(), name="api-activations"),
    path("rollout", cutover_api.RolloutView.as_view(), name="api-rollout"),
    path("cutovers", cutover_api.CutoverListView.as_view(), name="api-cutovers"),
    path(CUTOVER, cutover_api.CutoverDetailView.as_view(), name="api-cutover"),
    path(f"{CUTOVER}/start", cutover_api.CutoverStartView.as_view(), name="api-cutover-start"),
    path(f"{CUTOVER}/moves", cutover_api.CutoverMoveListView.as_view(), name="api-cutover-moves"),
    path("todos", cutover_api.TodoListView.as_view(), name="api-todos"),
    path("todos/<uuid:todo_id>/done", cutover_api.TodoFinishView.as_view(), name="api-todo-done"),
]
urlpatterns = [
    path(STUDY_PAGE_PREFIX, include(page_patterns)),
    path(STUDY_API_PREFIX, include(api_patterns)),
]
