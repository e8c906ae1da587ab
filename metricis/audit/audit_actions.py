actions = [
    ("record_create", "Created a record"),
    ("record_update", "Changed a record"),
    ("record_delete", "Deleted a record"),
    ("audit_redact", "Redacted an entry"),
]
