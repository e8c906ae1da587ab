"""Whether a change to a value makes an adverse event, or a participant's outcome, less serious."""

import re
from collections.abc import Mapping
from typing import Any

from metricis.participants.models import AdverseEvent

FLAGS = ("serious", *AdverseEvent.CRITERIA, "cancer", "overdose", "died")
# For each text field, its patterns from the least to the most serious. The first that matches decides.
SCALES = {
    "severity": ("mild", "moderate", "severe", "life", "fatal|death"),
    "causality": (r"^n$|\b(no|not|none)\b|unrelated", "unlikely|remote|doubtful|improbable", "."),
}
FATAL_OUTCOME = re.compile(r"fatal|death|died", re.I)


def _compute_rank(name: str, value: Any) -> int:
    if name in FLAGS:
        return int(bool(value))
    if name == "grade":
        return value or 0
    if name == "outcome":
        return int(bool(FATAL_OUTCOME.search(value)))
    if name == "causality" and not value:
        return len(SCALES[name])  # a missing causality counts as suspected
    matches = (rank for rank, p in enumerate(SCALES.get(name, ()), 1) if re.search(p, value, re.I))
    return next(matches, 0)


def is_serious(row: Mapping[str, Any]) -> bool:
    is_fatal = bool(FATAL_OUTCOME.search(row.get("outcome") or ""))
    return is_fatal or (row.get("grade") or 0) >= 4 or any(row.get(name) for name in FLAGS)


def is_less_serious(row: Mapping[str, Any], values: Mapping[str, Any]) -> bool:
    """Whether writing any of `values` to `row` lowers its seriousness. Giving a first causality to an event
    that is not serious does not."""
    return any(
        _compute_rank(name, value) < _compute_rank(name, row[name])
        for name, value in values.items()
        if name in row and (name != "causality" or row[name] or is_serious(row))
    )
