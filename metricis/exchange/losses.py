"""Measures what an export loses, by comparing the design with the parsed export."""

from collections.abc import Iterator
from typing import Any

from metricis.design.artifacts.base import ArtifactPart
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design
from metricis.design.formatting import (
    NameResolver,
    SchemaField,
    format_entry_name,
    format_value,
    get_entry_identity,
    list_schema_fields,
)
from metricis.exchange.data_capture import WRITTEN_AS
from metricis.exchange.types import ExchangeLoss, LossCollector

MAX_VALUE_LENGTH = 60


def measure_losses(design: Design, read_back: Design) -> list[ExchangeLoss]:
    """Both designs use the same OIDs."""
    losses = LossCollector()
    same_order = [v.oid for v in design.visits] == [v.oid for v in read_back.visits]
    for artifact in design:
        noun = artifact.noun.capitalize()
        found = read_back.by_key.get(artifact.key)
        if found is None:
            representation = WRITTEN_AS.get(artifact.artifact_type)
            losses.add(f"{noun} ({representation})" if representation else noun, artifact.name)
            continue
        if same_order and isinstance(artifact, StudyEventDef):  # Only the relative order matters
            found = found.model_copy(update={"order": artifact.order})
        for label, example in _iter_differences(artifact, found, noun, artifact.name, design.get_name):
            losses.add(label, example)
    return losses.list_entries()


def _iter_differences(
    expected: ArtifactPart, actual: ArtifactPart, title: str, location: str, name_of: NameResolver
) -> Iterator[tuple[str, str]]:
    if expected == actual:
        return
    for spec in list_schema_fields(type(expected)):
        old, new = getattr(expected, spec.name), getattr(actual, spec.name)
        if old == new:
            continue
        label = f"{title} › {spec.title}"
        if not spec.part:
            yield (
                label,
                f"{location}: {_format_truncated_value(spec, old, name_of)} becomes "
                f"{_format_truncated_value(spec, new, name_of)}",
            )
            continue
        # A format may rename entries, but does not reorder them.
        by_name = {get_entry_identity(vars(entry)): entry for entry in new}
        matches = (
            new if len(old) == len(new) else [by_name.get(get_entry_identity(vars(entry))) for entry in old]
        )
        for entry, match in zip(old, matches, strict=True):
            entry_location = f"{location} › {format_entry_name(spec.part, vars(entry), name_of)}"
            yield from (
                _iter_differences(entry, match, label, entry_location, name_of)
                if match
                else [(label, entry_location)]
            )


def _format_truncated_value(spec: SchemaField, value: Any, name_of: NameResolver) -> str:
    text = format_value(spec, value, name_of)
    return f"“{text[:MAX_VALUE_LENGTH]}{'…' * (len(text) > MAX_VALUE_LENGTH)}”" if text else "empty"
