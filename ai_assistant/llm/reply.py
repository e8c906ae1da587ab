"""The reply to a model request, its token usage and the base output schema. Does not import Django."""

from dataclasses import asdict, astuple, dataclass, field
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ConfigDict


class LLMOutput(BaseModel):
    """Base class of structured output schemas. A test checks every subclass against the API's limits.

    Use no `dict` field and no recursion, at most 24 fields with defaults and at most 16 unions (`| None`).
    """

    model_config = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class TokenUsage:
    input_tokens: int = 0
    output_tokens: int = 0
    cache_write_tokens: int = 0
    cache_read_tokens: int = 0

    def __add__(self, other: TokenUsage) -> TokenUsage:
        return TokenUsage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def total(self) -> int:
        return sum(astuple(self))


@dataclass
class LLMReply[T: LLMOutput]:
    """A model's reply. `answer` matches the requested schema but has not been checked against the source.

    If `answer` is None, `reason` says why. `configured` is false with no key or a disabled assistant, and
    true if a call was attempted.
    """

    answer: T | None = None
    outcome: str = "off"
    reason: str = ""
    model_id: str = ""
    prompt: str = ""
    usage: TokenUsage = field(default_factory=TokenUsage)
    cost: Decimal | None = Decimal(0)  # in US dollars; None when the price is unknown
    seconds: float = 0.0
    withheld: list[str] = field(default_factory=list)  # the kind of each passage that was not sent
    call_ids: list[str] = field(default_factory=list)

    @property
    def configured(self) -> bool:
        return self.outcome != "off"

    @property
    def fallback(self) -> bool:
        return self.answer is None

    @property
    def note(self) -> str:
        """A sentence to show beside the result."""
        return (
            f"Claude was not used: {self.reason}." if self.fallback else f"Claude ({self.model_id}) was used."
        )

    def to_audit_data(self) -> dict[str, Any]:
        return {
            "model_id": self.model_id,
            "prompt": self.prompt,
            **asdict(self.usage),
            "cost_usd": None if self.cost is None else float(self.cost),
            "seconds": round(self.seconds, 2),
            "fallback": self.fallback,
            "reason": self.reason,
            "call_ids": self.call_ids,
        }
