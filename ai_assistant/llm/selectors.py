"""Queries on recorded model calls: review decisions and daily usage."""

from collections import Counter
from datetime import date, timedelta
from typing import Any

from django.db.models import Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from ai_assistant.llm.config import has_api_key
from ai_assistant.llm.models import ModelCall
from ai_assistant.llm.usage import (
    aggregate_usage,
    count_used_tokens,
    get_month_start,
    list_current_month_calls,
)
from changesets.models import ChangeSetItem, ChangeSetStatus, ItemStatus
from metricis.studies.models import Study

CHARTED_DAYS = 30


def list_call_decisions(call: ModelCall) -> list[dict[str, Any]]:
    """The current review status of each item or record that `call` contributed to."""
    if call.subject_id:
        status = getattr(call.subject, "status", "")
        return [{"id": call.subject_id, "name": str(call.subject), "status": status, "edited": False}]
    if not (call.run and call.run.output_changeset_id and call.outcome == "answered"):
        return []
    items = ChangeSetItem.objects.filter(changeset_id=call.run.output_changeset_id)
    if call.artifact_oids is None:
        items = items.filter(origin__in=["model", "both"])
    else:
        items = items.filter(artifact_oid__in=call.artifact_oids)
    is_changeset_rejected = items.filter(changeset__status=ChangeSetStatus.REJECTED).exists()
    return [
        {
            "id": str(item.pk),
            "name": str(item),
            "status": ItemStatus.REJECTED.value if is_changeset_rejected else item.status,
            "edited": item.after_state != item.proposed_state,
        }
        for item in items
    ]


def summarize_call_decisions(call: ModelCall) -> str:
    """Formats the decision counts, such as "3 accepted, 1 edited, 2 pending"."""
    counts = Counter(
        "edited" if decision["edited"] and decision["status"] == ItemStatus.ACCEPTED else decision["status"]
        for decision in list_call_decisions(call)
    )
    return ", ".join(f"{n} {status.replace('_', ' ')}" for status, n in sorted(counts.items()))


def compute_study_usage(study: Study) -> dict[str, Any]:
    """This calendar month's totals and limit, and daily token counts for the last `CHARTED_DAYS` days."""
    first: date = timezone.localdate() - timedelta(CHARTED_DAYS - 1)
    recent = study.model_calls.filter(created_at__date__gte=first).exclude(outcome="running")
    by_day = dict(recent.order_by().values_list(TruncDate("created_at")).annotate(Sum("counted_tokens")))
    days = [first + timedelta(n) for n in range(CHARTED_DAYS)]
    return {
        "key_configured": has_api_key(),
        "month": get_month_start().date(),
        "limit": study.settings.ai_monthly_token_limit,
        "used": count_used_tokens(study),
        **aggregate_usage(list_current_month_calls(study)),
        "days": [{"day": day, "tokens": by_day.get(day, 0)} for day in days],
    }
