actions = [("version_export", "Exported a version")]
