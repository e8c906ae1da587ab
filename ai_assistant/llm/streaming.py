"""One streamed Messages API call and its outcome. Does not import Django."""

import json
import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import pydantic

from ai_assistant.llm.config import LLMConfig
from ai_assistant.llm.reply import LLMOutput, TokenUsage
from ai_assistant.llm.request import LLMRequest, estimate_tokens
from metricis.core.errors import format_validation_error
from metricis.design.artifacts.base import replace_unprintable

if TYPE_CHECKING:
    from anthropic import APIStatusError, AsyncAnthropic
    from anthropic.types import RefusalStopDetails

CALL_TIMEOUT_SECONDS = 900
STOP_REASON_OUTCOMES = {
    "max_tokens": ("truncated", "its answer was cut off at the limit set by AI_MAX_TOKENS"),
    "model_context_window_exceeded": ("truncated", "the request was too long for the model"),
    "schema_enforcement_failed": ("invalid", "its answer did not have the required form"),
}
REFUSAL_CAUSES = {
    "bio": "its biological safety filter was triggered, as harmless life-science text can do",
    "reasoning_extraction": "it took the request as one for its internal reasoning",
}
HTTP_STATUS_REASONS = {
    401: "the API key was rejected",
    402: "the account has a billing problem",
    403: "the API key may not use this model",
    404: "the API does not know the model in AI_MODEL_ID",
    413: "the request was too large",
    429: "the API's rate limit was reached",
    529: "the API is overloaded",
}


@dataclass
class StreamedCall[T: LLMOutput]:
    """A call whose fields are updated while streaming, so an interrupted call still reports its usage."""

    request: LLMRequest[T]
    body: dict[str, Any]
    is_repair: bool = False
    outcome: str = "running"
    reason: str = ""
    answer: T | None = None
    text: str = ""
    stop_details: RefusalStopDetails | None = None
    usage: TokenUsage = field(default_factory=TokenUsage)
    seconds: float = 0.0
    # Set by `UsageMeter`.
    record_id: str = ""
    cost: Decimal | None = Decimal(0)

    @property
    def estimated_input(self) -> int:
        return estimate_tokens(json.dumps(self.body, ensure_ascii=False))

    @property
    def will_be_retried(self) -> bool:
        """An invalid first answer gets a repair call, and a truncated one is split if its request can be."""
        if self.outcome == "truncated":
            return self.request.split is not None
        return self.outcome == "invalid" and not self.is_repair

    def set_outcome(self, outcome: str, reason: str = "") -> None:
        self.outcome, self.reason = outcome, reason

    async def stream_response(self, client: AsyncAnthropic, config: LLMConfig) -> None:
        import anthropic
        import anyio
        import httpx2

        started = time.monotonic()
        try:
            with anyio.fail_after(CALL_TIMEOUT_SECONDS):
                stop_reason = await self._receive_events(client)
        except anthropic.APIStatusError as error:
            self.set_outcome("error", _describe_status_error(error, config))
        except anthropic.APITimeoutError, httpx2.TimeoutException, TimeoutError:
            self.set_outcome("timeout", "the API did not answer in time")
        except anthropic.APIError, httpx2.HTTPError:
            self.set_outcome(
                "error", "the connection broke" if self.usage.total else "the API could not be reached"
            )
        except ValueError, AttributeError, TypeError:
            # The SDK does not validate events, so a proxy's HTML page or a malformed event raises these.
            self.set_outcome("error", "what came back was not a Messages API stream")
        else:
            self._parse_response(stop_reason)
        finally:
            self.seconds = time.monotonic() - started

    async def _receive_events(self, client: AsyncAnthropic) -> str | None:
        """Returns why the model stopped, or None if the stream ended before it said."""
        stop_reason = None
        try:
            async with await client.messages.create(**self.body, stream=True) as events:
                async for event in events:
                    if event.type == "message_start":
                        self._update_usage(event.message.usage)
                    elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                        self.text += event.delta.text
                    elif event.type == "message_delta":
                        self._update_usage(event.usage)
                        stop_reason, self.stop_details = event.delta.stop_reason, event.delta.stop_details
        finally:
            if stop_reason is None:  # The final usage event never arrived, but streamed tokens are billed.
                self.usage += TokenUsage(output_tokens=estimate_tokens(self.text))
        return stop_reason

    def _update_usage(self, usage: Any) -> None:
        self.usage = TokenUsage(
            usage.input_tokens or self.usage.input_tokens,
            usage.output_tokens or self.usage.output_tokens,
            usage.cache_creation_input_tokens or self.usage.cache_write_tokens,
            usage.cache_read_input_tokens or self.usage.cache_read_tokens,
        )

    def _parse_response(self, stop_reason: str | None) -> None:
        if stop_reason is None:
            self.set_outcome("error", "the stream ended before the answer did")
        elif stop_reason == "refusal":
            self.set_outcome("refused", _describe_refusal(self.stop_details))
        elif stop_reason != "end_turn":
            self.set_outcome(
                *STOP_REASON_OUTCOMES.get(stop_reason, ("error", f"it stopped early ({stop_reason[:40]})"))
            )
        else:
            try:
                self.answer = self.request.output.model_validate_json(_strip_null_escapes(self.text))
                self.set_outcome("answered")
            except pydantic.ValidationError as error:
                self.set_outcome(
                    "invalid",
                    f"its answer did not have the required form ({format_validation_error(error)[:300]})",
                )


def _describe_refusal(details: RefusalStopDetails | None) -> str:
    category, explanation = (details.category, details.explanation) if details else (None, None)
    causes = [REFUSAL_CAUSES.get(category or ""), category and f"category {category}", explanation]
    cause = replace_unprintable("; ".join(str(text)[:300].rstrip(".") for text in causes if text))
    return f"it declined to answer ({cause})" if cause else "it declined to answer"


def _strip_null_escapes(text: str) -> str:
    """Replaces NUL escapes in JSON `text` with spaces, because PostgreSQL cannot store them."""
    return text.replace("\\\\", "\\u005c").replace("\\u0000", " ")


def _describe_status_error(error: APIStatusError, config: LLMConfig) -> str:
    status = error.status_code
    if status in HTTP_STATUS_REASONS:
        return f"{HTTP_STATUS_REASONS[status]} (HTTP {status})"
    if status >= 500:
        return f"the API had a fault (HTTP {status})"
    detail = error.body.get("error") if isinstance(error.body, dict) else None
    api_message = str(detail.get("message", "")) if isinstance(detail, dict) else ""
    api_message = replace_unprintable(api_message.replace(config.key.get_secret_value(), "[key]"))[
        :300
    ].rstrip(".")
    if status == 200:
        return f"the stream broke off ({api_message})"
    return f"the API refused the request (HTTP {status}: {api_message})"
