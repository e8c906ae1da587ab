from metricis.studies.navigation import NavigationLink

SIDEBAR_LINKS = [NavigationLink("Cohorts", "cohorts:cohorts", "manage_cohorts", 58, "Participants", "filter")]
