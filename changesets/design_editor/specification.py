"""Lays out any artifact for display from its schema alone, so that no signed field is omitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from metricis.design.artifacts import ARTIFACT_TYPES, Artifact
from metricis.design.artifacts.base import ArtifactPart
from metricis.design.artifacts.schedule import FormRef
from metricis.design.design import Design
from metricis.design.formatting import NameResolver, format_plural, format_value, list_schema_fields

MAX_TABLE_COLUMNS = 3


@dataclass(frozen=True)
class SpecificationTable:
    title: str
    columns: list[str]
    rows: list[tuple[list[str], str]]


@dataclass(frozen=True)
class ArtifactSpecification:
    artifact: Artifact
    facts: list[tuple[str, str]] = field(default_factory=list)
    tables: list[SpecificationTable] = field(default_factory=list)


def build_artifact_specification(artifact: Artifact, name_of: NameResolver) -> ArtifactSpecification:
    result, state = ArtifactSpecification(artifact), artifact.dump_state()
    for spec in list_schema_fields(type(artifact)):
        value = state[spec.name]
        if spec.name == "name" or value in (None, "", []) or value is spec.default is False:
            continue
        if spec.part and spec.part is not FormRef:
            result.tables.append(_build_table(spec.title, spec.part, value, name_of))
        elif spec.name in ("notes", "forms"):
            result.facts.append(
                (spec.title, "\n".join(format_value(spec, entry, name_of) for entry in value))
            )
        else:
            result.facts.append((spec.title, format_value(spec, value, name_of)))
    return result


def _build_table(
    title: str, model: type[ArtifactPart], entries: Sequence[Mapping[str, Any]], name_of: NameResolver
) -> SpecificationTable:
    """The first few fields in use are columns. The rest go on a line below, so that the table fits a page."""
    used = [
        s
        for s in list_schema_fields(model)
        if s.name == "data_type" or any(e[s.name] != s.default for e in entries)
    ]
    column_specs, detail_specs = used[:MAX_TABLE_COLUMNS], used[MAX_TABLE_COLUMNS:]
    rows = []
    for entry in entries:
        row = [format_value(spec, entry[spec.name], name_of) for spec in column_specs]
        details = [
            f"{s.title}: {format_value(s, entry[s.name], name_of)}"
            for s in detail_specs
            if entry[s.name] != s.default
        ]
        rows.append((row, " · ".join(details)))
    return SpecificationTable(title, [spec.title for spec in column_specs], rows)


def build_specification_sections(design: Design) -> list[tuple[str, list[ArtifactSpecification]]]:
    """Every artifact, under its type's heading."""
    found = []
    for artifact_type, model in ARTIFACT_TYPES.items():
        artifacts = design.visits if artifact_type == "study_event_def" else design.all(model)
        if artifacts:
            heading = model.noun if len(artifacts) == 1 else format_plural(model.noun)
            found.append(
                (
                    heading.capitalize(),
                    [build_artifact_specification(artifact, design.get_name) for artifact in artifacts],
                )
            )
    return found
