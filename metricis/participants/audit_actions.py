DATA_ACTIONS = [
    ("participant_enrol", "Enrolled a participant"),
    ("participant_update", "Changed a participant's record"),
    ("participant_end", "Ended a participant's part in the study"),
    ("participant_reinstate", "Took back the end of a participant's part"),
    ("participant_import", "Imported participant data"),
    ("participant_move", "Moved a participant to a new version"),
    ("consent_record", "Recorded a consent"),
    ("visit_record", "Recorded a visit"),
    ("visit_correct", "Corrected a visit"),
    ("adverse_event_update", "Updated an adverse event"),
    ("adverse_event_record", "Recorded an adverse event"),
    ("site_activate", "Activated a version at a site"),
]
"""After any of these, an import that was being prepared must compare its rows again."""

actions = [
    *DATA_ACTIONS,
    ("participant_import_preview", "Uploaded participant data for preview"),
    ("participant_import_discard", "Discarded an import's preview"),
    ("participant_hold", "Asked a participant for re-consent"),
    ("participant_export", "Exported the participant list"),
    ("screening_value_record", "Recorded a screening value"),
    ("assessment_queue", "Updated a participant's assessment queue"),
    ("assessment_book", "Booked an assessment's time"),
    ("assessment_start", "Started an assessment"),
    ("assessment_complete", "Completed an assessment"),
    ("site_approval", "Recorded a site's approval after an urgent activation"),
    ("cutover_preview", "Made a dry run of a cutover"),
    ("cutover_start", "Started a cutover"),
    ("cutover_complete", "Completed a cutover"),
    ("cutover_fail", "A cutover stopped"),
    ("todo_done", "Finished a to-do"),
]
