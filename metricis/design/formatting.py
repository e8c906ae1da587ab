"""Formats artifact states as display text, using the labels in their schemas."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from metricis.design.artifacts import Key
from metricis.design.artifacts.base import ArtifactPart, RefersTo
from metricis.design.artifacts.forms import Code
from metricis.design.artifacts.schedule import StudyEventDef

NameResolver = Callable[[Key], str]

IDENTITY_FIELDS = ("form_oid", "code", "name", "task", "label")
"""A list entry is known by the first of these that it has."""


@dataclass(frozen=True)
class SchemaField:
    """One field of a schema. `part` is the model of its entries, if it is a list of parts."""

    name: str
    title: str
    default: Any
    refers_to: str | None
    part: type[ArtifactPart] | None
    is_choice: bool


@cache
def list_schema_fields(model: type[BaseModel]) -> tuple[SchemaField, ...]:
    found = []
    for name, info in model.model_fields.items():
        inner = next(iter(get_args(info.annotation)), None)
        found.append(
            SchemaField(
                name=name,
                title=info.title or name,
                default=None if info.is_required() else info.default,
                refers_to=next((m.artifact_type for m in info.metadata if isinstance(m, RefersTo)), None),
                part=inner if isinstance(inner, type) and issubclass(inner, ArtifactPart) else None,
                is_choice=get_origin(info.annotation) is Literal,
            )
        )
    return tuple(found)


def get_entry_identity(entry: Any) -> str:
    if isinstance(entry, Mapping):
        return str(next((entry[name] for name in IDENTITY_FIELDS if name in entry), entry))
    return str(entry)


def format_value(spec: SchemaField, value: Any, name_of: NameResolver) -> str:
    """Formats a field's JSON `value` as text. None and empty values give an empty string."""
    if value is None:
        return ""
    if isinstance(value, list):
        return "; ".join(format_value(spec, entry, name_of) for entry in value)
    if spec.part:
        return summarize_entry(spec.part, value, name_of)
    if spec.refers_to:
        return name_of((spec.refers_to, value))
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, float):
        return format_number(value)
    return str(value).replace("_", " ") if spec.is_choice else str(value)


def format_number(value: float) -> str:
    return str(value).removesuffix(".0")


def format_plural(noun: str) -> str:
    return {"criterion": "criteria", "battery": "batteries"}.get(noun, f"{noun}s")


def format_count(n: float, noun: str) -> str:
    return f"{format_number(n)} {noun if n == 1 else format_plural(noun)}"


def format_list(names: Sequence[str], limit: int = 6) -> str:
    """Returns 'A, B and C', truncated to `limit` items with 'and 4 more'."""
    shown = [*names[: limit - 1], f"{len(names) - limit + 1} more"] if len(names) > limit else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _find_name_field(model: type[ArtifactPart]) -> SchemaField:
    by_name = {spec.name: spec for spec in list_schema_fields(model)}
    return next(by_name[name] for name in ("name", *IDENTITY_FIELDS) if name in by_name)


def format_entry_name(model: type[ArtifactPart], entry: Mapping[str, Any], name_of: NameResolver) -> str:
    spec = _find_name_field(model)
    return format_value(spec, entry.get(spec.name), name_of)


def summarize_entry(model: type[ArtifactPart], entry: Mapping[str, Any], name_of: NameResolver) -> str:
    """Formats a list entry on one line: its name, then each field that differs from its default."""
    naming = _find_name_field(model)
    if model is Code and not entry.get("translations"):
        return " = ".join(dict.fromkeys(filter(None, [entry["code"], entry.get("label")])))
    details = [
        f"{spec.title}: {format_value(spec, entry[spec.name], name_of)}"
        for spec in list_schema_fields(model)
        if spec is not naming and entry.get(spec.name, spec.default) != spec.default
    ]
    name = format_entry_name(model, entry, name_of)
    return f"{name} ({', '.join(details)})" if details else name


def describe_path(
    model: type[ArtifactPart], path: Sequence[str], value: Any, name_of: NameResolver
) -> tuple[str, str]:
    """Returns the label of `path` in a state, and `value` as text. Used to display merge conflicts."""
    labels = []
    for position in range(0, len(path), 2):
        spec = next(spec for spec in list_schema_fields(model) if spec.name == path[position])
        labels.append(spec.title)
        if position + 1 < len(path):
            model = spec.part or model
            target = _find_name_field(model).refers_to if spec.part else spec.refers_to
            labels.append(name_of((target, path[position + 1])) if target else path[position + 1])
    return " › ".join(labels), format_value(spec, value, name_of)


def format_timing(visit: StudyEventDef, name_of: NameResolver) -> str:
    """A visit's timing: "Day 28", "30 days after last dose", "Day 84, then every 28 days"."""
    anchor = name_of(("study_event_def", visit.anchor_event_oid)) if visit.anchor_event_oid else visit.anchor
    offset = visit.anchor_offset_days
    parts = []
    if visit.target_day is not None:
        parts.append(f"day {visit.target_day}")
    elif anchor and offset:
        parts.append(f"{format_count(abs(offset), 'day')} {'after' if offset > 0 else 'before'} {anchor}")
    elif anchor:
        parts.append(f"{'timed from' if offset is None else 'at'} {anchor}")
    if visit.repeat_every_days:
        until = "" if visit.repeat_until_day is None else f" until day {visit.repeat_until_day}"
        parts.append(f"every {format_count(visit.repeat_every_days, 'day')}{until}")
    text = ", then ".join(parts) or ("timing unknown" if visit.type == "scheduled" else "as needed")
    return text[0].upper() + text[1:]


def format_window(visit: StudyEventDef) -> str:
    """A visit's window: "±3", "−7/+0", or an empty string if it is unknown."""
    before, after = visit.window_before, visit.window_after
    if before == after:
        return "" if before is None else f"±{before}"
    early, late = ("?" if n is None else f"({n})" if n < 0 else n for n in (before, after))
    return f"−{early}/+{late}"
