from metricis.studies.navigation import NavigationLink

SIDEBAR_LINKS = [NavigationLink("Oversight", "oversight:findings", "see_runs", 12, icon="inbox")]
