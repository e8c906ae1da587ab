"""Endpoints for participants, imports and cutovers."""
