actions = [
    ("ai_plan_create", "Asked for a plan"),
    ("ai_plan_question", "A request was answered without a plan"),
    ("ai_plan_approve", "Approved a plan"),
    ("ai_plan_cancel", "Cancelled a plan"),
    ("ai_plan_expire", "A plan lapsed"),
    ("ai_plan_finish", "A plan finished"),
    ("ai_step_confirm", "Confirmed a high-risk step"),
    ("ai_step_complete", "A plan's step completed"),
    ("ai_step_fail", "A plan's step failed"),
    ("ai_step_skip", "A plan's step was skipped"),
    ("ai_step_rollback", "Rolled back a plan's step"),
]
