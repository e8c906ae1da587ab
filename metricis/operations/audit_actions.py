actions = [("study_export", "Exported the inspection package")]
