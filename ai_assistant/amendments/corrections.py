"""The form that shows how each clause was read, and the corrections that a user makes in it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from ai_assistant.amendments.parser.operations import ARGUMENT_LABELS, OPERATIONS
from ai_assistant.amendments.parser.parsing import MAX_SENTENCE_LENGTH, MAX_TEXT_LENGTH, ClauseReading
from ai_assistant.amendments.parser.state import QUOTED, ChangeRequest, search_text
from metricis.design.artifacts.base import replace_unprintable

MAX_CORRECTIONS, MAX_CHANGES = 100, 12
MAX_EMPTY_FIELDS_SHOWN = 4


def _validate_argument(text: str) -> str:
    if search_text(QUOTED, text):
        raise ValueError("An argument must not contain private-use characters.")
    return " ".join(replace_unprintable(text).split())


class CorrectedChange(BaseModel):
    operation: Annotated[str, Field(pattern=f"^(?:{'|'.join(OPERATIONS)})$")]
    arguments: dict[
        Annotated[str, Field(pattern=f"^(?:{'|'.join(ARGUMENT_LABELS)})$")],
        Annotated[str, Field(max_length=MAX_SENTENCE_LENGTH), AfterValidator(_validate_argument)],
    ] = {}


class ClauseCorrection(BaseModel):
    """The changes that replace the parser's reading of the clause `text`."""

    text: Annotated[str, Field(max_length=MAX_TEXT_LENGTH), AfterValidator(replace_unprintable)]
    changes: list[CorrectedChange] = Field(min_length=1, max_length=MAX_CHANGES)


def index_corrections(corrections: Iterable[ClauseCorrection]) -> dict[str, list[ChangeRequest]]:
    return {c.text: [ChangeRequest(**change.model_dump()) for change in c.changes] for c in corrections}


def _encode_changes(changes: Sequence[Mapping[str, Any]]) -> str:
    return json.dumps(changes, sort_keys=True)


def read_posted_corrections(data: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns the clauses whose form differs from the parser's reading, or that the user confirmed."""
    corrections = []
    for index in range(MAX_CORRECTIONS):
        prefix = f"reading-{index}"
        if f"{prefix}-text" not in data or data.get("reset") == prefix:
            continue
        changes = []
        for row in (f"{prefix}-{number}" for number in range(MAX_CHANGES)):
            if operation := OPERATIONS.get(name := data.get(f"{row}-operation", "")):
                values = {key: data.get(f"{row}-{key}", "").strip() for key in operation.parameters}
                changes.append(
                    {"operation": name, "arguments": {key: text for key, text in values.items() if text}}
                )
        if changes and (
            data.get("confirm") == prefix or _encode_changes(changes) != data.get(f"{prefix}-parsed")
        ):
            corrections.append({"text": data[f"{prefix}-text"], "changes": changes})
    return corrections


def describe_change_request(change: Mapping[str, Any]) -> str:
    label = OPERATIONS[change["operation"]].label
    values = "; ".join(
        f"{ARGUMENT_LABELS[name].lower()}: {text}" for name, text in change["arguments"].items()
    )
    return f"{label} ({values})" if values else label


def serialize_reading(reading: ClauseReading) -> dict[str, Any]:
    return asdict(reading) | {"status": reading.status}


def build_reading_forms(readings: Sequence[ClauseReading], opened_id: str = "") -> list[dict[str, Any]]:
    """The template context of each clause's form. `opened_id` is the ID of the control that was last used."""
    forms = []
    for index, reading in enumerate(readings[:MAX_CORRECTIONS]):
        prefix, changes = f"reading-{index}", [asdict(change) for change in reading.changes]
        rows = [*reading.changes, ChangeRequest("")][:MAX_CHANGES]
        forms.append(
            serialize_reading(reading)
            | {
                "prefix": prefix,
                # A corrected reading matches no form, so it is posted as a correction again.
                "parsed": "" if reading.is_corrected else _encode_changes(changes),
                "descriptions": [describe_change_request(change) for change in changes],
                "is_open": bool(reading.problem) or opened_id.startswith(f"{prefix}-"),
                "rows": [_build_change_row(f"{prefix}-{number}", row) for number, row in enumerate(rows)],
            }
        )
    return forms


def _build_change_row(prefix: str, change: ChangeRequest) -> dict[str, Any]:
    parameters = OPERATIONS[change.operation].parameters if change.operation else {}
    fields = [
        {
            "name": f"{prefix}-{name}",
            "label": ARGUMENT_LABELS[name],
            "value": change.arguments.get(name, ""),
            "is_missing": is_required and name not in change.arguments,
            "options": "visits" if name in ("visits", "old_visits", "like") else "forms" * ("form" in name),
        }
        for index, (name, is_required) in enumerate(parameters.items())
        if index < MAX_EMPTY_FIELDS_SHOWN or name in change.arguments
    ]
    return {"prefix": prefix, "operation": change.operation, "fields": fields}
