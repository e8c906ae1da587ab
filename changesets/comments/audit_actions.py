actions = [
    ("comment_add", "Commented"),
    ("comment_resolve", "Resolved a comment thread"),
    ("comment_reopen", "Reopened a comment thread"),
]
