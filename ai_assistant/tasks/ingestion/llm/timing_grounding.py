"""Checks that the timing values Claude returns are supported by its quotes."""

import re
from collections.abc import Mapping
from typing import Any

from ai_assistant.llm.grounding import extract_duration_days, extract_timepoint_days, normalize_text
from ai_assistant.tasks.ingestion.llm.relevance import extract_keywords
from documents.reading.timing.phrases import parse_timing_phrases

TOLERANCE = re.compile(r"(?:±|\+) ?\d+(?: ?(?:day|week|hour)s?)?")
WINDOW_WORDS = re.compile(r"window|within|either side|up to|earl(?:y|ier)|later?\b")
EARLIER = re.compile(r"before|prior|preced|earl(?:y|ier)|either side")
LATER = re.compile(r"after|later?\b|follow|post|either side")
START = re.compile(r"baseline|randomi[sz]|first (?:dose|administration|infusion)|enrol|day [01]\b")
NOT_THE_START = re.compile(r"\b(?:last|final|end of|discontinu|previous|discharge|every|each)")
ANY_VISIT = re.compile(r"\b(?:all|each|every|other|subsequent|thereafter|onwards?|beyond)\b")
REPEATS = re.compile(r"every|each|\bq\d|daily|weekly|monthly|annually|interval|\bper\b|cycle")


def find_unsupported_timing(
    stated: Mapping[str, Any], quote: str, day: int | None, has_day_zero: bool
) -> list[str]:
    """Names the values in `stated` that `quote` does not support. `day` is the visit's target day,
    if any.
    """
    text = normalize_text(quote)
    bare = TOLERANCE.sub(" ", text)
    spans, points = extract_duration_days(bare), extract_timepoint_days(bare, has_day_zero=has_day_zero)
    signed = {*(spans if LATER.search(text) or not EARLIER.search(text) else ())}
    signed |= {-span for span in spans if EARLIER.search(text)}
    # In "4 weeks after randomisation" the start is only what the time counts from.
    from_start = START.search(text) and not NOT_THE_START.search(text)
    days = points | ((signed or (set() if points else {0})) if from_start else set())
    window = stated.get("window_before"), stated.get("window_after")
    elsewhere = day is not None and points and not min(points) <= day <= max(points)
    checks = {
        "day": "target_day" not in stated or stated["target_day"] in days,
        "window": window == (None, None)
        or (_is_window_supported(window, text, days, day) and not (elsewhere and not ANY_VISIT.search(text))),
        "starting point": extract_keywords(stated.get("anchor", "")) <= extract_keywords(text),
        "offset": "anchor_offset_days" not in stated or stated["anchor_offset_days"] in signed,
        "repeat": "repeat_every_days" not in stated
        or (stated["repeat_every_days"] in spans and REPEATS.search(text)),
    }
    return [name for name, holds in checks.items() if not holds]


def _is_window_supported(window: tuple[Any, Any], text: str, days: set[int], day: int | None) -> bool:
    before, after = window
    if before is None or after is None or min(window) < 0:
        return False
    if printed := {(found.before, found.after) for found in parse_timing_phrases(text).windows}:
        return window in printed
    if day is not None and before + after:
        # A range, such as "Day -28 to Day -1" or "within 28 days before the first dose".
        up_to_start = {-1, 0} if day < 0 and WINDOW_WORDS.search(text) else set()
        if {day - before, day + after} <= days | up_to_start and len(days | up_to_start) > 1:
            return True
    early, late = bool(EARLIER.search(text)), bool(LATER.search(text))
    sides = (bool(before), bool(after)) == ((early, late) if early or late else (True, True))
    return sides and bool(WINDOW_WORDS.search(text)) and {before, after} - {0} <= extract_duration_days(text)


def describe_timing(timing: Mapping[str, Any]) -> str:
    """A timing in words, from whichever of its fields are given."""
    get, phrases = timing.get, []
    if get("target_day") is not None:
        phrases.append(f"day {get('target_day')}")
    if get("anchor") or get("anchor_offset_days") is not None:
        offset = (
            "timed from" if get("anchor_offset_days") is None else f"{get('anchor_offset_days')} days after"
        )
        phrases.append(f"{offset} {get('anchor') or 'an unnamed event'}")
    if get("window_before") is not None or get("window_after") is not None:
        before, after = (
            "?" if get(name) is None else get(name) for name in ("window_before", "window_after")
        )
        phrases.append(f"window ±{after}" if before == after else f"window -{before}/+{after}")
    elif get("target_day") is not None and "window_before" in timing:
        phrases.append("no window")
    if get("repeat_every_days"):
        phrases.append(f"every {get('repeat_every_days')} days")
    return ", ".join(phrases) or (
        "no timing" if get("type", "scheduled") == "scheduled" else str(get("type"))
    )
