"""The time that a column prints, as a label."""

from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.terms import HeaderTimepoint


def format_timing_label(parsed: ParsedColumn) -> str:
    """The timing as printed, tidied: "Cycle 2 Day 1", "Week 4 (Day 29)", "30 days after last dose"."""
    shown = parsed.points | ({"d": parsed.day_of_cycle} if parsed.day_of_cycle else {})
    units = ("c", "d") if {"c", "d"} <= shown.keys() else ("c", "y", "m", "w", "d", "")
    points = [str(shown[unit]) for unit in units if unit in shown]
    if len(points) > 1 and "c" not in parsed.points:
        points = [points[0], f"({', '.join(points[1:])})"]
    label_parts = [" ".join(points), str(parsed.allowed_days or "") if not points else ""]
    if parsed.amount and (parsed.amount.unit != "h" or not parsed.moment):
        label_parts.append(parsed.amount.text if not points or parsed.amount.anchor else "")
    if parsed.every:
        then = "then " * (
            parsed.every.unit != "c" and any(p.single is not None for p in parsed.points.values())
        )
        label_parts.append(
            then + parsed.every.text + f" after {parsed.every.anchor}" * bool(parsed.every.anchor)
        )
    text = ", ".join(filter(None, [*label_parts, parsed.moment]))
    return text[:1].upper() + text[1:]


def find_finest_point(parsed: ParsedColumn) -> HeaderTimepoint | None:
    """A printed day wins over a week, and a week over a month."""
    return next((parsed.points[unit] for unit in "dwmy" if unit in parsed.points), None)
