"""Reads visits from running text and lists, for a protocol that has no schedule table."""

from documents.reading.prose_schedule.schedule import find_prose_schedule, parse_typed_schedule

__all__ = ["find_prose_schedule", "parse_typed_schedule"]
