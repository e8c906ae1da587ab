"""The model's connection settings, loaded from environment variables. Does not import Django."""

import os
import re
from typing import Literal

import pydantic
from pydantic import BaseModel, Field, SecretStr

from metricis.core.errors import InvalidInputError, format_validation_error

DEFAULT_MODEL = "claude-sonnet-5-6"
MAX_OUTPUT_TOKENS = 128_000
# Models of the 4.5 generation, by id prefix. They write less, and are not sent an effort.
LEGACY_MODELS = ("claude-haiku-4-5", "claude-sonnet-4-5", "claude-opus-4-5")
LEGACY_MAX_OUTPUT_TOKENS = 64_000
NO_API_KEY_REASON = "no API key is configured (ANTHROPIC_API_KEY)"


class LLMConfig(BaseModel):
    key: SecretStr = Field(default=SecretStr(""), alias="ANTHROPIC_API_KEY")
    base_url: pydantic.HttpUrl = Field(
        default=pydantic.HttpUrl("https://api.anthropic.com"), alias="ANTHROPIC_BASE_URL"
    )
    model_id: str = Field(default=DEFAULT_MODEL, max_length=100, alias="AI_MODEL_ID")
    requested_max_tokens: int = Field(default=16_000, ge=256, alias="AI_MAX_TOKENS")
    effort: Literal["low", "medium", "high", "xhigh", "max"] = Field(default="medium", alias="AI_EFFORT")
    temperature: float | None = Field(default=None, ge=0, le=1, alias="AI_TEMPERATURE")
    timeout: float = Field(default=120, gt=0, le=600, alias="AI_TIMEOUT")

    @property
    def is_legacy_model(self) -> bool:
        return self.model_id.startswith(LEGACY_MODELS)

    @property
    def max_tokens(self) -> int:
        """`AI_MAX_TOKENS`, lowered to the model's output limit."""
        limit = LEGACY_MAX_OUTPUT_TOKENS if self.is_legacy_model else MAX_OUTPUT_TOKENS
        return min(self.requested_max_tokens, limit)

    @pydantic.field_validator("key")
    @classmethod
    def _validate_key_characters(cls, key: SecretStr) -> SecretStr:
        # The HTTP library's own error message would include the key.
        if not re.fullmatch(r"[!-~]*", key.get_secret_value()):
            raise ValueError("It holds a space or a character that no key has")
        return key


def has_api_key() -> bool:
    return bool(os.environ.get("ANTHROPIC_API_KEY", "").strip())


def load_config() -> LLMConfig:
    """Raises `InvalidInputError`, naming the variable at fault."""
    try:
        return LLMConfig.model_validate({name: v.strip() for name, v in os.environ.items() if v.strip()})
    except pydantic.ValidationError as error:
        raise InvalidInputError(f"a setting is wrong ({format_validation_error(error)})") from None


def get_max_output_tokens() -> int:
    """Returns `AI_MAX_TOKENS`, or its default if a setting is invalid; `send_requests` reports
    that error.
    """
    try:
        return load_config().max_tokens
    except InvalidInputError:
        return LLMConfig().max_tokens
