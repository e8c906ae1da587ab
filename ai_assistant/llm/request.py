"""Builds a Messages API request body from a prompt name and untrusted data. Does not import Django."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ai_assistant.llm.config import LLMConfig
from ai_assistant.llm.input_filters import redact_text
from ai_assistant.llm.reply import LLMOutput

PROMPT_DIRECTORY = Path(__file__).resolve().parent.parent / "prompts"
GROUND_RULES_PROMPT = "ground_rules.v1"
# Low for English prose, so that an estimate errs towards too many tokens.
CHARACTERS_PER_TOKEN = 3
CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}

PromptData = Mapping[str, Any]


def estimate_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // CHARACTERS_PER_TOKEN)


@cache
def load_prompt(name: str) -> str:
    if not re.fullmatch(r"\w+\.v\d+", name):
        raise LookupError(f"A prompt's name ends in its version, as in {GROUND_RULES_PROMPT!r}; got {name!r}")
    return (PROMPT_DIRECTORY / f"{name}.md").read_text(encoding="utf-8").strip()


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@dataclass
class LLMRequest[T: LLMOutput]:
    """`data` maps a name to text or to JSON. `shared` is data that several requests repeat, and is cached.

    `split`, if set, returns smaller requests that together ask the same. See `splitting.py`.
    """

    prompt: str
    data: PromptData
    output: type[T]
    shared: PromptData = field(default_factory=dict)
    split: Callable[[], list[LLMRequest[T]]] | None = None
    withheld: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if not issubclass(self.output, LLMOutput):
            raise TypeError(f"{self.output.__name__} must derive from Output")
        self.system = f"{load_prompt(GROUND_RULES_PROMPT)}\n\n{load_prompt(self.prompt)}"

    @cached_property
    def content(self) -> list[dict[str, Any]]:
        shared = (
            [{"type": "text", "text": self._format_data_blocks(self.shared), **CACHE_CONTROL}]
            if self.shared
            else []
        )
        return [*shared, {"type": "text", "text": self._format_data_blocks(self.data) or "There is no data."}]

    @property
    def schema(self) -> dict[str, Any]:
        import anthropic

        return anthropic.transform_schema(self.output)

    def build_body(self, config: LLMConfig, *later_turns: dict[str, str]) -> dict[str, Any]:
        """Returns the SDK's keyword arguments.

        No tools are declared, so the model's output cannot trigger actions.
        """
        return {
            "model": config.model_id,
            "max_tokens": config.max_tokens,
            "system": [{"type": "text", "text": self.system, **CACHE_CONTROL}],
            "messages": [{"role": "user", "content": self.content}, *later_turns],
            "output_config": {"format": {"type": "json_schema", "schema": self.schema}}
            | ({} if config.is_legacy_model else {"effort": config.effort}),
            # The SDK has no such argument, and newer models refuse it.
            "extra_body": {} if config.temperature is None else {"temperature": config.temperature},
        }

    def _format_data_blocks(self, data: PromptData) -> str:
        blocks = []
        for name, value in data.items():
            safe = self._redact_value(value)
            text = safe if isinstance(safe, str) else json.dumps(safe, ensure_ascii=False)
            text = re.sub(r"(?i)<(?=[\s/]{0,9}data)", "‹", text.encode(errors="replace").decode())
            blocks.append(f'<data name="{name}">\n{text}\n</data>')
        return "\n".join(blocks)

    def _redact_value(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self._redact_value(key): self._redact_value(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self._redact_value(inner) for inner in value]
        if value is None or isinstance(value, int | float):
            return value
        text, kinds = redact_text(str(value))
        self.withheld += kinds
        return text
