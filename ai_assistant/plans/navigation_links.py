from metricis.studies.navigation import NavigationLink

ASSISTANT_TABS = [NavigationLink("Ask", "plans:conversation", "manage_plans", 15)]
