"""The agents' deterministic rules. They do not import Django, and import the statistics libraries lazily."""
