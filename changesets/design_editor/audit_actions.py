actions = [("ai_version_explain", "Asked Claude to explain differences")]
