"""Participants, their consents, visits and assessments, and how amendments reach them."""
