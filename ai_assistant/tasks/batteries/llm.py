"""Adds requirements that Claude extracts to a `BatteryRequest`.

Each needs a supporting quote and confirmation.
"""

from typing import Any, Literal

from ai_assistant.llm.grounding import is_supported_by_quote
from ai_assistant.llm.reply import LLMOutput
from ai_assistant.tasks.batteries.request_parser import BatteryRequest
from ai_assistant.tasks.batteries.vocabulary import LANGUAGES
from ai_assistant.tasks.common.document_text import DocumentText
from ai_assistant.tasks.ingestion.llm.evidence import format_quote
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.specification import MAX_AGE, MAX_DURATION_MINUTES

PROMPT = "read_battery.v1"
MAX_REQUIREMENTS = 40


class BatteryRequirement(LLMOutput):
    kind: Literal["domain", "module", "language", "max_minutes", "minimum_age", "maximum_age"]
    value: str
    quote: str


class BatteryRequirementsOutput(LLMOutput):
    needs: list[BatteryRequirement]


def build_prompt_data(text: str, request: BatteryRequest, catalogue: ModuleCatalogue) -> dict[str, Any]:
    return {
        "text": text,
        "read": request.build_specification(catalogue).model_dump(exclude_defaults=True),
        "not_understood": list(request.unknown),
        "domains": catalogue.domains,
        "modules": {module.code: module.name for module in catalogue},
    }


def apply_answer(
    answer: BatteryRequirementsOutput,
    request: BatteryRequest,
    prose: DocumentText,
    catalogue: ModuleCatalogue,
) -> tuple[list[str], int]:
    """Fills unset values of `request`. Returns a description of each addition, and the ungrounded count."""
    added, dropped = [], 0
    for requirement in answer.needs[:MAX_REQUIREMENTS]:
        source = prose.locate_quote(requirement.quote)
        term = source and _parse_requirement(requirement, source.quote, catalogue)
        if not (source and term):
            dropped += 1
        elif _is_unspecified(request, *term[:2]):
            request.add_value(*term[:2], source)
            added.append(f"{format_quote(source.quote)} as {term[2]}")
    return added, dropped


def _parse_requirement(
    requirement: BatteryRequirement, quote: str, catalogue: ModuleCatalogue
) -> tuple[str, Any, str] | None:
    """Returns the term's kind, value and description, or None if the requirement is invalid."""
    value = requirement.value.strip()
    if requirement.kind == "domain":
        return ("domain", value, value) if value in catalogue.domains else None
    if requirement.kind == "module":
        return ("module", value, catalogue.modules[value].name) if value in catalogue.modules else None
    if requirement.kind == "language":
        return ("language", value, f"the language {value}") if value in LANGUAGES.values() else None
    if not (
        value.isascii() and value.isdecimal() and len(value) < 5 and is_supported_by_quote(int(value), quote)
    ):
        return None
    number = int(value)
    if requirement.kind == "max_minutes":
        return (
            ("minutes", number, f"a limit of {number} minutes")
            if 0 < number <= MAX_DURATION_MINUTES
            else None
        )
    if number > MAX_AGE:
        return None
    if requirement.kind == "minimum_age":
        return "ages", (number, None), f"a youngest age of {number}"
    return "ages", (None, number), f"an oldest age of {number}"


def _is_unspecified(request: BatteryRequest, kind: str, value: Any) -> bool:
    if kind == "minutes":
        return not request.get_values(kind)
    if kind == "ages":
        end = int(value[0] is None)
        return all(ages[end] is None for ages in request.get_values(kind))
    return value not in (*request.get_values(kind), *request.get_values(f"not {kind}"))
