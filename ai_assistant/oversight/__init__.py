"""Oversight agents and their findings."""
