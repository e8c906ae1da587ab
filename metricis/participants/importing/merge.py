"""The three-way merge of one row: its stored values, their merge base, and the values in the file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from metricis.participants.importing.seriousness import is_less_serious
from metricis.participants.models import ACTIVE_STATUSES, ParticipantStatus
from metricis.participants.sdtm.subjects import ACTIVE, ENDING_FIELDS, get_start_text
from metricis.participants.sdtm.values import to_complete_date

Values = dict[str, Any]
# The fields of each group are merged as one value.
FIELD_GROUPS: dict[str, list[tuple[str, ...]]] = {
    "participants": [ENDING_FIELDS],
    "visits": [("event_oid", "name", "number")],
    "screening_values": [("value", "unit", "number", "measured_on")],
}


@dataclass
class RowMergeResult:
    """Each of the first four holds values from the file.

    `escalated` are conflicts in which the file's value is the more serious, so it applies until decided.
    `conflicts` and `downgrades` are not written. `edc_values` is the row's new merge base.
    """

    updates: Values = field(default_factory=dict)
    escalated: Values = field(default_factory=dict)
    conflicts: Values = field(default_factory=dict)
    downgrades: Values = field(default_factory=dict)
    edc_values: Values = field(default_factory=dict)


def normalize_status(values: Mapping[str, Any]) -> Values:
    """Screening and on study follow from the start date, so they are merged as one status."""
    return {**values, "status": ACTIVE} if values.get("status") in ACTIVE_STATUSES else dict(values)


def add_derived_values(kind: str, row: Mapping[str, Any], values: Mapping[str, Any]) -> Values:
    """`values`, with the fields that follow from writing them to `row`."""
    derived = dict(values)
    if kind == "participants":
        merged = {**row, **values}
        if merged["status"] in (ACTIVE, *ACTIVE_STATUSES):
            start = get_start_text(merged["edc_facts"] or {})
            has_started = merged["anchor_date"] or (start and not to_complete_date(start))
            derived["status"] = (
                ParticipantStatus.ON_STUDY if has_started else ParticipantStatus.SCREENING
            ).value
    for name in values.keys() & {"start", "end"}:
        derived[f"{name}_date"] = to_complete_date(values[name])
    return derived


def _is_equivalent(name: str, stored: Any, incoming: Any) -> bool:
    """Whether `incoming` says what `stored` does, in another case or with more precision."""
    if not (isinstance(stored, str) and isinstance(incoming, str)):
        return stored == incoming
    if name in ("start", "end") and stored:
        return incoming.startswith(stored)
    return stored.casefold() == incoming.casefold()


def _iter_field_groups(kind: str, incoming: Mapping[str, Any]) -> Iterator[list[str]]:
    groups = [[name for name in group if name in incoming] for group in FIELD_GROUPS.get(kind, [])]
    yield from filter(None, groups)
    yield from ([name] for name in incoming if not any(name in group for group in groups))


def merge_row(
    kind: str, stored: Mapping[str, Any], edc_values: Mapping[str, Any], incoming: Mapping[str, Any]
) -> RowMergeResult:
    """`edc_values` has the merge base of each field of `stored` that a user has changed."""
    stored, result = normalize_status(stored), RowMergeResult(edc_values=normalize_status(edc_values))
    base = stored | result.edc_values
    for names in _iter_field_groups(kind, incoming):
        if all(incoming[name] == base[name] for name in names):
            continue
        changes = {name: incoming[name] for name in names if incoming[name] != stored[name]}
        is_corrected = any(stored[name] != base[name] for name in names)
        is_conflict = is_corrected and not all(_is_equivalent(n, stored[n], v) for n, v in changes.items())
        if is_less_serious(stored, changes):
            result.downgrades |= changes
        elif is_conflict and not is_less_serious(stored | changes, {name: stored[name] for name in changes}):
            result.conflicts |= changes
        else:
            (result.escalated if is_conflict else result.updates).update(changes)
            for name in names:
                result.edc_values.pop(name, None)
    return result
