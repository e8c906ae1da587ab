"""Generates identifiers for exported files, and renames or removes artifacts while keeping
references valid.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.base import ArtifactPart
from metricis.design.formatting import list_schema_fields
from metricis.text.normalization import strip_accents

FIELD_REFERENCE = re.compile(r"\[([A-Za-z_]\w*)(?:\(([^()\]]*)\))?\]")
"""`[SYSBP]`, or `[RACE(2)]` for one choice of several."""

VARIABLE = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


def make_identifier(text: str, fallback: str) -> str:
    """ASCII letters, digits and underscores, starting with a letter."""
    name = "_".join(re.findall(r"[A-Za-z0-9]+", strip_accents(text)))
    return name if name[:1].isalpha() else f"{fallback}_{name}".rstrip("_")


class NameAllocator:
    """Allocates unique names: the second request for `a` returns `a_2`."""

    def __init__(self, taken: Iterable[str] = (), limit: int = 200) -> None:
        self.uses = dict.fromkeys(taken, 1)
        self.limit = limit

    def allocate(self, preferred_name: str) -> str:
        name = stem = preferred_name[: self.limit]
        while name in self.uses:
            self.uses[stem] += 1
            suffix = f"_{self.uses[stem]}"
            name = stem[: self.limit - len(suffix)] + suffix
        self.uses[name] = 1
        return name


def replace_oids[P: ArtifactPart](part: P, oids: Mapping[Key, str]) -> P:
    """Returns a copy of `part` with its own OID and every referenced OID mapped through `oids`."""
    changes: dict[str, Any] = {}
    if isinstance(part, Artifact) and part.key in oids:
        changes[part.oid_field] = oids[part.key]
    for spec in list_schema_fields(type(part)):
        value = getattr(part, spec.name)
        if not value:
            continue
        if kind := spec.refers_to:
            is_list = isinstance(value, list)
            new = [oids.get((kind, oid), oid) for oid in (value if is_list else [value])]
            changes[spec.name] = new if is_list else new[0]
        elif spec.part and any(inner.refers_to for inner in list_schema_fields(spec.part)):
            changes[spec.name] = [replace_oids(entry, oids) for entry in value]
    return part.model_copy(update=changes)


def remove_artifacts(artifacts: Iterable[Artifact], removed_keys: set[Key]) -> list[Artifact]:
    """Returns `artifacts` without those in `removed_keys` or references to them.

    Removal cascades through required references.
    """
    remaining, orphans = [], set()
    for original in artifacts:
        artifact = None if original.key in removed_keys else original
        for key in removed_keys.intersection(original.iter_references()):
            artifact = artifact and artifact.remove_reference(key)
        if artifact:
            remaining.append(artifact)
        elif original.key not in removed_keys:
            orphans.add(original.key)
    return remove_artifacts(remaining, orphans) if orphans else remaining
