actions = [
    ("ai_changeset_create", "Created a ChangeSet"),
    ("ai_changeset_validate", "Validated a ChangeSet"),
    ("ai_changeset_apply", "Applied a ChangeSet"),
    ("ai_changeset_reject", "Rejected a ChangeSet"),
    ("ai_item_accepted", "Accepted an item"),
    ("ai_item_rejected", "Rejected an item"),
    ("ai_item_modified", "Edited an item"),
    ("ai_item_needs_input", "Flagged an item"),
    ("ai_item_pending", "Reopened an item"),
]
