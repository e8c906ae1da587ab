"""Turns a file into pages, sections, facts and schedules. Plain Python: no Django here."""
