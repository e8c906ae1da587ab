"""Concept sets and cohorts over a study's participant data."""
