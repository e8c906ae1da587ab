from metricis.studies.navigation import NavigationLink

SIDEBAR_LINKS = [
    NavigationLink(
        "Participants", "participants:participants", "see_participants", 50, "Participants", "person"
    ),
    NavigationLink("To-do", "participants:todos", "enter_participants", 51, "Participants", "inbox"),
    NavigationLink("Rollout", "participants:rollout", "see_participants", 52, "Participants", "swap"),
]
