actions = [
    ("ai_impact_export", "Exported an impact report"),
    ("checklist_step_update", "Recorded a step of a cutover checklist"),
]
