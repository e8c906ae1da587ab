from metricis.studies.navigation import NavigationLink

SIDEBAR_LINKS = [
    NavigationLink("Amendments", "amendments:amendments", "see_impact_reports", 32, "Design", "chart"),
    NavigationLink("Checklist", "amendments:checklist", "complete_checklists", 53, "Participants", "check"),
]
