"""The tables that imports and users both write, and how their rows are labelled."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Model

from metricis.participants import models
from metricis.participants.sdtm.domains import FINDINGS

MODELS: dict[str, type[Any]] = {
    "participants": models.Participant,
    "consents": models.Consent,
    "visits": models.Visit,
    "dispositions": models.Disposition,
    "adverse_events": models.AdverseEvent,
    "exposures": models.Exposure,
    "conditions": models.Condition,
    "medications": models.Medication,
    "screening_values": models.ScreeningValue,
}
KINDS_BY_MODEL = {model: kind for kind, model in MODELS.items()}
KINDS_BY_DOMAIN = {
    "DM": "participants",
    "SV": "visits",
    "DS": "dispositions",
    "AE": "adverse_events",
    "EX": "exposures",
    "MH": "conditions",
    "CM": "medications",
    **dict.fromkeys(FINDINGS, "screening_values"),
}


def get_row_values(row: Model) -> dict[str, Any]:
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}


def decode_values(model: type[Any], values: Mapping[str, Any] | None) -> dict[str, Any]:
    """Converts field values that were stored as JSON back to their Python types."""
    return {name: model._meta.get_field(name).to_python(value) for name, value in (values or {}).items()}


def format_row_label(kind: str, row: Mapping[str, Any]) -> str:
    if kind == "participants":
        return ""
    if kind == "consents":
        return f"Consent, {row['signed_on'] or 'no date'}"
    if kind == "screening_values":
        return f"{row['name']} {row['value']} {row['unit']}".strip()
    name = row.get("name") or row["term"]
    return f"{name}, {row['start']}" if row.get("start") else name
