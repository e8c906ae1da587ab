from metricis.studies.navigation import NavigationLink

ASSISTANT_TABS = [NavigationLink("Documents", "documents:documents", "see_changesets", 20)]
