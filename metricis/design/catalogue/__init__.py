"""The catalogue of cognitive modules, and selecting a battery from it."""
