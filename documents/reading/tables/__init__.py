"""From tables as printed, in any file format, to Schedules of Activities."""
