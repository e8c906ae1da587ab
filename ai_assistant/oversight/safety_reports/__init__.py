"""Expedited reports on confirmed SUSARs: what is owed, what was sent, and the line listing."""
