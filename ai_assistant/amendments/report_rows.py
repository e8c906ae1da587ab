"""Writes an impact report's rows, one transaction per batch, so that other writers are blocked
only briefly.
"""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from django.db import transaction

from ai_assistant.amendments.models import ImpactReport, ImpactRow
from metricis.participants.bulk import insert_rows
from metricis.participants.dates import DateWindow
from metricis.participants.impact import ParticipantOutcome, QueueEffect, VisitEffect

BATCH = 5000


def write_impact_rows(
    report: ImpactReport, outcomes: list[ParticipantOutcome], progress: Callable[[str], None]
) -> None:
    """Rows of participants who are still taking part are written first."""
    outcomes = sorted(outcomes, key=lambda outcome: outcome.result in ("left", "not_enrolled"))
    for start in range(0, len(outcomes), BATCH):
        progress(f"Writing the report: {start:,} of {len(outcomes):,} participants")
        rows = [_build_row_values(report, outcome) for outcome in outcomes[start : start + BATCH]]
        with transaction.atomic():
            insert_rows(ImpactRow, rows)


def _build_row_values(report: ImpactReport, outcome: ParticipantOutcome) -> dict[str, Any]:
    person = outcome.person
    detail = {
        "version": person.version,
        "stage": outcome.stage,
        "consents_owed": outcome.owed,
        "visits": list(map(_serialize_visit_effect, outcome.visits)),
        "queue": list(map(_serialize_queue_effect, outcome.queue)),
        "queue_on_consent": list(map(_serialize_queue_effect, outcome.queue_on_consent)),
    }
    return {
        "report_id": report.pk,
        "participant_id": person.id,
        "identifier": person.identifier,
        "site": person.site,
        "result": outcome.result,
        "kinds": f" {' '.join(sorted(outcome.kinds))} ",
        "narrative": outcome.narrative,
        "detail": json.dumps(detail, separators=(",", ":")),
    }


def _serialize_window(window: DateWindow | None) -> dict[str, str | None] | None:
    return {name: day and day.isoformat() for name, day in window._asdict().items()} if window else None


@lru_cache(maxsize=2**14)
def _serialize_visit_effect(effect: VisitEffect) -> dict[str, Any]:
    done_on = effect.done_on and effect.done_on.isoformat()
    return effect._asdict() | {
        "old": _serialize_window(effect.old),
        "new": _serialize_window(effect.new),
        "done_on": done_on,
    }


def _serialize_queue_effect(effect: QueueEffect) -> dict[str, Any]:
    due_on = effect.due_on or (effect.entry and effect.entry.due_on)
    return {
        "kind": effect.kind,
        "event_oid": effect.event_oid,
        "old_battery_oid": effect.entry.battery_oid if effect.entry else None,
        "new_battery_oid": effect.battery_oid or None,
        "due_on": due_on.isoformat() if due_on else None,
    }
