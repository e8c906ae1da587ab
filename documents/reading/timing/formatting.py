"""Formats a timing in a few words."""

from documents.reading.model import ExtractedTiming
from documents.reading.timing.events import DAY_ZERO


def format_timing(timing: ExtractedTiming) -> str:
    offset, before, after = timing.anchor_offset_days, timing.window_before or 0, timing.window_after or 0
    day = offset if timing.anchor == DAY_ZERO else timing.target_day
    if day is not None and after and not before and not timing.repeat_every_days:
        return f"days {day} to {day + after}"
    if day is not None:
        text = f"{'from ' * bool(timing.anchor)}day {day}"
    elif timing.anchor and offset:
        side = "after" if offset > 0 else "before"
        text = f"{abs(offset)} day{'s' * (abs(offset) > 1)} {side} {timing.anchor}"
    elif timing.anchor and timing.anchor != DAY_ZERO:
        text = f"{'from' if timing.repeat_every_days else 'at'} {timing.anchor}"
    else:
        text = {"scheduled": "no fixed day", "common": "throughout"}.get(timing.type, timing.type)
    if before or after:
        text += f" ±{after}" if before == after else f" (-{before}/+{after})"
    text += f", every {timing.repeat_every_days} days" * bool(timing.repeat_every_days)
    return text + f" until day {timing.repeat_until_day}" * bool(timing.repeat_until_day)
