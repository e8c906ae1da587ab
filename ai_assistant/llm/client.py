"""Sends model requests concurrently, with metering, cancellation and one repair retry. No Django imports."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from decimal import Decimal
from typing import Any

from ai_assistant.llm.config import NO_API_KEY_REASON, LLMConfig, has_api_key, load_config
from ai_assistant.llm.reply import LLMReply, TokenUsage
from ai_assistant.llm.request import LLMRequest, estimate_tokens, load_prompt
from ai_assistant.llm.streaming import StreamedCall
from metricis.core.errors import InvalidInputError

MAX_CONCURRENT_CALLS = 4
PROGRESS_INTERVAL_SECONDS = 0.4
REPAIR_PROMPT = "repair.v1"


class UsageMeter:
    """A meter that allows every call and records nothing. `StudyMeter` enforces the limit and
    records calls.
    """

    def reserve_tokens(self, call: StreamedCall[Any]) -> bool:
        """Called before `call` starts. To refuse it, set its outcome and reason and return False."""
        return True

    def record_usage(self, call: StreamedCall[Any]) -> None:
        """Called once when `call` has ended, including when it was refused."""
        call.cost = None


def send_requests(
    requests: Sequence[LLMRequest[Any]],
    meter: UsageMeter | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> list[LLMReply[Any]]:
    """Returns one reply per request. If `progress` raises, streams are closed and the
    exception propagates.
    """
    if not has_api_key():
        return [LLMReply(reason=NO_API_KEY_REASON, prompt=request.prompt) for request in requests]
    try:
        config = load_config()
    except InvalidInputError as error:
        return [
            LLMReply(outcome="error", reason=error.message, prompt=request.prompt) for request in requests
        ]
    attempts = [[StreamedCall(request, request.build_body(config))] for request in requests]
    _execute_calls([calls[0] for calls in attempts], config, meter or UsageMeter(), progress)
    for calls in attempts:
        if calls[0].outcome == "invalid":
            calls.append(_build_repair_call(calls[0], config))
    _execute_calls(
        [call for calls in attempts for call in calls[1:]], config, meter or UsageMeter(), progress
    )
    return [_build_reply(calls, config) for calls in attempts]


def _build_repair_call(call: StreamedCall[Any], config: LLMConfig) -> StreamedCall[Any]:
    assistant_turn = {"role": "assistant", "content": call.text.strip() or "(nothing)"}
    error_turn = {"role": "user", "content": f"{load_prompt(REPAIR_PROMPT)}\n\n{call.reason}"}
    return StreamedCall(
        call.request, call.request.build_body(config, assistant_turn, error_turn), is_repair=True
    )


def _execute_calls(
    calls: list[StreamedCall[Any]], config: LLMConfig, meter: UsageMeter, progress: Callable[[str], None]
) -> None:
    """Streams `calls` on a separate event loop, so that a stalled stream can also be cancelled."""
    if not calls:
        return
    import anthropic
    from anyio.from_thread import start_blocking_portal

    client = anthropic.AsyncAnthropic(
        api_key=config.key.get_secret_value(), base_url=str(config.base_url), timeout=config.timeout
    )
    waiting = deque(calls)
    running: dict[Future[None], StreamedCall[Any]] = {}
    try:
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
            try:
                while waiting or running:
                    progress(_format_progress(calls))
                    while waiting and len(running) < MAX_CONCURRENT_CALLS:
                        if meter.reserve_tokens(call := waiting.popleft()):
                            running[portal.start_task_soon(call.stream_response, client, config)] = call
                        else:
                            meter.record_usage(call)
                    for future in wait(running, PROGRESS_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                        future.result()
                        meter.record_usage(running.pop(future))
            finally:
                for future in running:
                    future.cancel()
    finally:
        for call in running.values():
            call.set_outcome("cancelled", "the run was stopped")
            meter.record_usage(call)


def _format_progress(calls: list[StreamedCall[Any]]) -> str:
    done = sum(call.outcome != "running" for call in calls)
    parts = f" ({done} of {len(calls)} parts done)" if len(calls) > 1 else ""
    if written := sum(estimate_tokens(call.text) for call in calls):
        return f"Claude is answering: about {written:,} tokens so far{parts}"
    return f"Claude is reading about {sum(call.estimated_input for call in calls):,} tokens{parts}"


def _build_reply(calls: list[StreamedCall[Any]], config: LLMConfig) -> LLMReply[Any]:
    last = calls[-1]
    costs = [call.cost for call in calls if call.cost is not None]
    return LLMReply(
        answer=last.answer,
        outcome=last.outcome,
        reason=last.reason,
        model_id=config.model_id,
        prompt=last.request.prompt,
        usage=sum((call.usage for call in calls), TokenUsage()),
        cost=sum(costs, Decimal(0)) if len(costs) == len(calls) else None,
        seconds=sum(call.seconds for call in calls),
        withheld=last.request.withheld,
        call_ids=[call.record_id for call in calls if call.record_id],
    )
