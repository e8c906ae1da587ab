from metricis.studies.navigation import NavigationLink

ASSISTANT_TABS = [NavigationLink("ChangeSets", "changesets:changesets", "see_changesets", 40)]
SIDEBAR_LINKS = [
    NavigationLink("ChangeSets", "changesets:changesets", "see_changesets", 28, "Design", "check"),
    NavigationLink("Comments", "comments:threads", "see_changesets", 29, "Design", "chat"),
]
