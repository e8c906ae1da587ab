from metricis.studies.navigation import NavigationLink

SIDEBAR_LINKS = [
    NavigationLink("Study design", "design_editor:design", "see_versions", 20, "Design", "grid"),
    NavigationLink("Forms", "design_editor:design-forms", "see_versions", 22, "Design", "form"),
    NavigationLink("Versions", "design_editor:versions", "see_versions", 30, "Design", "layers"),
    NavigationLink("Batteries", "design_editor:batteries", "see_versions", 24, "Design", "battery"),
    NavigationLink("Consent design", "design_editor:consent-designer", "see_versions", 26, "Design", "pen"),
]
