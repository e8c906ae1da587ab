actions = [
    ("ai_task_start", "Started a task"),
    ("ai_task_complete", "A task completed"),
    ("ai_task_fail", "A task failed"),
    ("ai_task_cancel", "Cancelled a task"),
]
