"""Metricis: the platform apps, and the project's settings, URL configuration and command line."""
