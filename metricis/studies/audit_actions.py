actions = [
    ("study_create", "Created the study"),
    ("study_update", "Changed the study's settings"),
    ("study_unblind", "Turned blinding off"),
    ("site_create", "Added a site"),
    ("site_update", "Changed a site"),
    ("member_add", "Added a member"),
    ("member_update", "Changed a member's role or sites"),
    ("member_remove", "Removed a member"),
    ("signature_create", "Signed"),
    ("signature_refused", "Signature refused"),
    ("audit_export", "Exported the audit trail"),
]
