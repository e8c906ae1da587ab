"""The design editor: schedule, form, battery, consent and version pages."""
