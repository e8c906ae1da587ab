"""Decides which adverse events are treatment-emergent."""

from datetime import date
from functools import lru_cache

from metricis.participants.dates import parse_date_range


@lru_cache(maxsize=2**13)
def _parse_latest_day(text: str) -> date:
    """The last day that a stored date could be. A missing date could be any day."""
    bounds = parse_date_range(text)
    return bounds[1] if bounds else date.max


def is_treatment_emergent(first_dose: date | None, start: str, end: str, worsened_on: date | None) -> bool:
    """False only if the event certainly began, and did not worsen, before `first_dose`."""
    if first_dose is None or (worsened_on and worsened_on >= first_dose):
        return True
    # An end before the first dose settles an onset that is too partial to tell.
    onset = parse_date_range(start)
    if onset and onset[0] >= first_dose:
        return True
    return min(_parse_latest_day(start), _parse_latest_day(end)) >= first_dose
