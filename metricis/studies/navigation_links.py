from metricis.studies.navigation import NavigationLink

SIDEBAR_LINKS = [
    NavigationLink("Audit trail", "studies:audit", "read_audit", 90, "Study", "shield"),
    NavigationLink("Team and sites", "studies:team", "see_study", 92, "Study", "people"),
    NavigationLink("Settings", "studies:study-settings", "manage_study", 94, "Study", "sliders"),
    NavigationLink("Blinding", "studies:study-unblind", "unblind_study", 96, "Study", "eye"),
]
ASSISTANT_TABS = [NavigationLink("Audit", "studies:audit", "read_audit", 90)]
