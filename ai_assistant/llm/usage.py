"""Enforces a study's monthly token limit and records each model call."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from ai_assistant.llm.client import UsageMeter
from ai_assistant.llm.models import ModelCall, ModelPrice
from ai_assistant.llm.reply import TokenUsage
from ai_assistant.llm.request import hash_json
from ai_assistant.llm.streaming import StreamedCall
from ai_assistant.models import AgentRun
from metricis.design.artifacts.base import replace_unprintable
from metricis.studies.access import lock_study
from metricis.studies.models import Study

TOKEN_FIELDS = [field.name for field in fields(TokenUsage)]


def get_month_start() -> datetime:
    return timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def list_current_month_calls(study: Study) -> QuerySet[ModelCall]:
    return study.model_calls.filter(created_at__gte=get_month_start())


def count_used_tokens(study: Study) -> int:
    """This month's tokens, including those reserved for running calls."""
    return list_current_month_calls(study).aggregate(used=Sum("counted_tokens", default=0))["used"]


def aggregate_usage(calls: QuerySet[ModelCall]) -> dict[str, Any]:
    """The calls' tokens, time and cost. The cost is None if that of any call is unknown."""
    sums = calls.aggregate(
        made=Count("pk", filter=~Q(outcome="limit")),
        unpriced=Count("pk", filter=Q(cost_usd=None) & ~Q(outcome="running")),
        cost=Sum("cost_usd", default=0),
        time=Sum("seconds", default=0),
        **{f"all_{name}": Sum(name, default=0) for name in TOKEN_FIELDS},
    )
    return {
        "calls": sums["made"],
        **{name: sums[f"all_{name}"] for name in TOKEN_FIELDS},
        "cost_usd": None if sums["unpriced"] else round(float(sums["cost"]), 6),
        "seconds": round(sums["time"], 2),
    }


def close_abandoned_calls(run: AgentRun) -> None:
    """Closes calls left running by a dead worker. Their usage is unknown, so the reservation
    stays counted.
    """
    run.model_calls.filter(outcome="running").update(
        outcome="abandoned", reason="the worker stopped during the call, and the run started again"
    )


@dataclass
class StudyMeter(UsageMeter):
    study: Study
    actor: User | None
    run: AgentRun | None

    def reserve_tokens(self, call: StreamedCall[Any]) -> bool:
        """Reserves the call's maximum usage under the study lock, so parallel runs cannot exceed
        the limit.
        """
        reserved_tokens = call.estimated_input + call.body["max_tokens"]
        with lock_study(self.study.pk) as study:
            limit = study.settings.ai_monthly_token_limit
            if reserved_tokens > (remaining_tokens := max(limit - count_used_tokens(study), 0)):
                reason = f"the study's monthly limit of {limit:,} tokens has {remaining_tokens:,} left"
                call.set_outcome("limit", f"{reason}, too few for another call")
            record = ModelCall.objects.create(
                study=study,
                run=self.run,
                actor=self.actor,
                model_id=call.body["model"],
                prompt=call.request.prompt,
                prompt_hash=hash_json(call.request.system),
                input_hash=hash_json(call.body),
                withheld=call.request.withheld,
                is_repair=call.is_repair,
                outcome=call.outcome,
                estimated_input_tokens=call.estimated_input,
                counted_tokens=reserved_tokens if call.outcome == "running" else 0,
            )
        call.record_id = str(record.pk)
        return call.outcome == "running"

    def record_usage(self, call: StreamedCall[Any]) -> None:
        price = ModelPrice.objects.filter(model_id=call.body["model"]).first()
        call.cost = price.compute_cost(call.usage) if price else None if call.usage.total else Decimal(0)
        ModelCall.objects.filter(pk=call.record_id).update(
            outcome=call.outcome,
            reason=replace_unprintable(call.reason),
            # The records of a retry hold the final outcome.
            fallback=call.answer is None and call.outcome != "cancelled" and not call.will_be_retried,
            raw_output=replace_unprintable(call.text),
            counted_tokens=call.usage.total,
            cost_usd=call.cost,
            seconds=call.seconds,
            **asdict(call.usage),
        )
