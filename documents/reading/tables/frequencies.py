"""Finds activities whose notes give them a schedule of their own within a column of repeated visits."""

import re

from documents.reading.model import Ambiguity, ScheduleActivity, ScheduleVisit
from documents.reading.timing.phrases import parse_timing_phrases
from documents.reading.timing.prose import find_sentences
from metricis.text.tokens import DAYS_PER_SYMBOL

FREQUENCY_WORDS = ("very ", "odd", "even", "lternat", "Q", " q")
MAX_QUOTE_LENGTH = 200
# A sentence this short has no other subject than its row.
MAX_BRIEF_WORDS = 8
STOP_WORDS = frozenset({"and", "with", "for", "the", "test", "tests", "blood", "sample", "samples"})
# "Every month" is the interval of a 28-day cycle.
MIN_INTERVAL_RATIO = 1.2


def flag_own_frequencies(activities: list[ScheduleActivity], visits: list[ScheduleVisit]) -> None:
    """Makes a mark conditional, and asks, where a note says that it is less frequent than its column's
    visits.
    """
    intervals = [_get_interval_days(visit) for visit in visits]
    for activity in activities:
        for mark in activity.marks:
            if mark.condition or not (interval := intervals[mark.visit]):
                continue
            notes = (*mark.notes, *activity.notes)
            sentences = (one for note in notes for one in find_sentences(note.text, FREQUENCY_WORDS))
            if sentence := next((one for one in sentences if _is_less_frequent(one, interval)), ""):
                mark.condition = sentence if _is_about_activity(sentence, activity.name) else ""
                text = (
                    f"A note says “{sentence[:MAX_QUOTE_LENGTH].rstrip('.')}”. "
                    "At which of the repeated visits is its activity done?"
                )
                if all(text != ambiguity.text for ambiguity in activity.doubts):
                    activity.doubts.append(Ambiguity(f"frequency:{text}", text))


def _get_interval_days(visit: ScheduleVisit) -> int | None:
    """The days between the visits that one column stands for, or None if it is one visit."""
    days = [part.timing.target_day for part in visit.parts if part.timing.target_day is not None]
    return visit.timing.repeat_every_days or (days[1] - days[0] if len(days) > 1 else None)


def _is_about_activity(sentence: str, name: str) -> bool:
    """A footnote that several rows share may give the frequency of only one of them."""
    words, name_words = (re.findall(r"\w+", text.lower()) for text in (sentence, name))
    return len(words) <= MAX_BRIEF_WORDS or any(
        len(word) > 2 and word in words for word in set(name_words) - STOP_WORDS
    )


def _is_less_frequent(sentence: str, interval_days: int) -> bool:
    if not (every := parse_timing_phrases(sentence).every):
        return False
    if every.unit == "c":
        return every.low > 1
    return every.low * DAYS_PER_SYMBOL[every.unit] > MIN_INTERVAL_RATIO * interval_days
