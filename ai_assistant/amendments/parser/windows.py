"""Operations on visit windows."""

from ai_assistant.amendments.parser import reference_resolution
from ai_assistant.amendments.parser.state import (
    AmendmentParseState,
    ClauseParseError,
    match_full_text,
)
from ai_assistant.amendments.parser.time_expressions import (
    parse_duration_days,
    parse_window_days,
)
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.formatting import format_count, format_list, format_window
from metricis.text.windows import parse_window


def _resolve_window_visits(state: AmendmentParseState, visits: str) -> list[StudyEventDef]:
    """A window for visits in general is not one for day 0, from which the others are counted."""
    found = reference_resolution.resolve_visits(state, visits)
    if match_full_text(r"(?:all|every|each)\b.*", visits):
        return [visit for visit in found if visit.target_day is None or visit.target_day > 0]
    return found


def _parse_window_size(size: str) -> tuple[int, int]:
    return parse_window_days(size if parse_window(size) else f"±{size}")


def parse_window_bounds(state: AmendmentParseState, size: str) -> tuple[int, int]:
    """A bare length may be each side's or the whole window's, so it is asked about."""
    before, after = _parse_window_size(size)
    if not parse_window(size):
        state.add_confirmation_question(
            f"Does a window of {size} mean {format_count(after, 'day')} on each side?"
        )
    return before, after


def _apply_windows(
    state: AmendmentParseState, verb: str, new_windows: list[tuple[StudyEventDef, int, int]]
) -> None:
    changed = [entry for entry in new_windows if (entry[0].window_before, entry[0].window_after) != entry[1:]]
    if not changed:
        raise ClauseParseError(
            f"{format_list([v.name for v, *_ in new_windows]) or 'Every visit'} already has that window."
        )
    for visit, before, after in changed:
        if min(before, after) < 0:
            raise ClauseParseError(
                f"The window of {visit.name} is {format_window(visit)}, so it cannot shrink by that much."
            )
        old = (visit.window_before, visit.window_after)
        moves = [new - was for new, was in zip((before, after), old, strict=True) if was is not None]
        asked = []
        if (verb == "widen" and min(moves, default=0) < 0) or (
            verb == "narrow" and max(moves, default=0) > 0
        ):
            text = (
                f"The window of {visit.name} is {format_window(visit)}, so "
                f"this does not only {verb} it. Change it?"
            )
            kept = {"window_before": old[0], "window_after": old[1]}
            asked = [state.build_question(text, [("Change it", {}), ("Keep it as it is", kept)])]
        state.edit(visit, ask=asked, window_before=before, window_after=after)


def set_window(
    state: AmendmentParseState,
    visits: str,
    window: str = "",
    early: str = "",
    late: str = "",
    old_window: str = "",
    direction: str = "",
) -> None:
    """`early` and `late` each set one side and keep the other. `old_window` and `direction` are verified."""
    found = _resolve_window_visits(state, visits)
    if not (window or early or late):
        raise ClauseParseError("Say what the window becomes, as in “to ±5 days”.")
    for visit in found:
        if old_window and (visit.window_before, visit.window_after) != _parse_window_size(old_window):
            raise ClauseParseError(
                f"The window of {visit.name} is {format_window(visit) or 'unknown'}, not {old_window}."
            )
    if not window:
        sides = {"window_before": early, "window_after": late}
        days = {
            name: parse_duration_days(f"{text} days" if text.isdigit() else text)
            for name, text in sides.items()
            if text
        }
        for visit in found:
            state.edit(visit, "", (), **days)
        return
    # In "from ±3 days to 5 days", the old window shows that the new one is for each side.
    before, after = parse_window_bounds(
        state, f"±{window}" if "±" in old_window and not parse_window(window) else window
    )
    if match_full_text(r"[-+][^-+/]*", window) and any(
        v.window_before if after else v.window_after for v in found
    ):
        state.add_confirmation_question(
            f"Does {window} mean that the visit may no longer be {'early' if after else 'late'}?"
        )
    _apply_windows(state, direction, [(visit, before, after) for visit in found])


def adjust_window(state: AmendmentParseState, visits: str, direction: str, amount: str) -> None:
    found, new_windows = _resolve_window_visits(state, visits), []
    early, late = _parse_window_size(amount)
    if direction not in ("widen", "narrow") or early != late:
        raise ClauseParseError("Say “widen” or “narrow”, and by how many days on each side.")
    days = early if direction == "widen" else -early
    for visit in found:
        if visit.window_before is None or visit.window_after is None:
            raise ClauseParseError(
                f"The window of {visit.name} is unknown. Say what it becomes, as in “to ±5 days”."
            )
        new_windows.append((visit, visit.window_before + days, visit.window_after + days))
    if not parse_window(amount):
        state.add_confirmation_question(f"Does “by {amount}” mean on each side?")
    _apply_windows(state, direction, new_windows)
