"""Timings that a visit's footnotes or the protocol's text state, offered as answers."""

import re
from dataclasses import replace
from itertools import islice

from documents.reading.model import ExtractedTiming, SourceLocation
from documents.reading.timing import events
from documents.reading.timing.counting import TimingConventions
from documents.reading.timing.days import resolve_timing
from documents.reading.timing.labels import format_timing_label
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.phrases import parse_timing_phrases
from documents.reading.timing.prose import ProseIndex

MAX_SUGGESTIONS = 4
MAX_SEARCHED_SENTENCES = 25
MIN_NAME_LENGTH = 6
HAS_DURATION = re.compile(r"(?i)\d\)?[ -]?(?:day|week|month|year)|\bQ\d|(?:week|month|year|annual)ly")


def suggest_timings(
    parsed: ParsedColumn, name: str, conventions: TimingConventions, prose: ProseIndex
) -> list[tuple[str, ExtractedTiming]]:
    """Labelled timings from the column's footnotes, then from the nearest sentences that name the visit."""
    locations = [
        location
        for note in parsed.notes
        for location in prose.search_note(note, "day", "Day", "week", "month", "year", "Q")
    ]
    if len(name) >= MIN_NAME_LENGTH and not parsed.has_any_kind(events.BEFORE_START):
        # Without its first letter, the name matches at the start of a sentence too.
        spellings = dict.fromkeys((name[1:], name.title()[1:]))
        locations += islice(prose.search_text(*spellings), MAX_SEARCHED_SENTENCES)
    suggestions: list[tuple[str, ExtractedTiming]] = []
    for location in locations:
        suggestion = _parse_suggestion(parsed, location, conventions)
        if suggestion and all(suggestion[1] != timing for _, timing in suggestions):
            suggestions.append(suggestion)
    return suggestions[:MAX_SUGGESTIONS]


def _parse_suggestion(
    parsed: ParsedColumn, location: SourceLocation, conventions: TimingConventions
) -> tuple[str, ExtractedTiming] | None:
    if not HAS_DURATION.search(location.quote):
        return None
    phrases = parse_timing_phrases(location.quote)
    amount = next((one for one in phrases.amounts if one.anchor and one.unit != "h"), None)
    if not amount and not phrases.every:
        return None
    window = parsed.window or next(iter(phrases.windows), None)
    stated = replace(
        parsed, points={}, amount=None if phrases.every else amount, every=phrases.every, window=window
    )
    label = format_timing_label(stated) + f" (page {location.page})" * bool(location.page)
    return label, resolve_timing(stated, conventions).timing
