from metricis.studies.navigation import NavigationLink

SIDEBAR_LINKS = [NavigationLink("Study Assistant", "ai_assistant:assistant", "see_runs", 10, icon="spark")]
ASSISTANT_TABS = [
    NavigationLink("Overview", "ai_assistant:assistant", "see_runs", 10),
    NavigationLink("Runs", "ai_assistant:runs", "see_runs", 30),
]
