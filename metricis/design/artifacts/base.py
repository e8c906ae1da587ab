"""Base classes and field types of the artifact schemas.

Schemas validate structure only. Semantic errors (a negative window, a missing form) are left to the design
checks, which report them to a reviewer instead of rejecting the proposal.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

Key = tuple[str, str]
"""An artifact's type and OID, which identify it across versions."""

# Characters that XML, spreadsheets and PostgreSQL's JSON cannot store.
UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def replace_unprintable(text: str) -> str:
    return text if text.isprintable() else UNPRINTABLE.sub(" ", text)


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number, not true or false")
    return value


Line = Annotated[str, Field(max_length=1000), AfterValidator(replace_unprintable)]
Text = Annotated[str, Field(max_length=50_000), AfterValidator(replace_unprintable)]
Oid = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(replace_unprintable)]
Days = Annotated[int, Field(ge=-100_000, le=100_000), BeforeValidator(_reject_boolean)]
Count = Annotated[int, Field(ge=-1_000_000, le=1_000_000), BeforeValidator(_reject_boolean)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_reject_boolean)]


@dataclass(frozen=True)
class RefersTo:
    """Marks a field that holds the OID, or a list of the OIDs, of artifacts of this type."""

    artifact_type: str


class ArtifactPart(BaseModel):
    """An artifact, or a structure nested in one. Field titles are the labels shown in the UI."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def iter_references(self) -> Iterator[Key]:
        """Yields the key of each artifact that this part references, at any depth."""
        for name, target in _list_reference_fields(type(self)):
            value = getattr(self, name)
            for entry in value if isinstance(value, list) else [value]:
                if isinstance(entry, ArtifactPart):
                    yield from entry.iter_references()
                elif target and entry:
                    yield target, entry

    def remove_reference(self, key: Key) -> Self | None:
        """Returns a copy with no reference to `key`, or None if a required field references it."""
        changes: dict[str, Any] = {}
        for name, target in _list_reference_fields(type(self)):
            value = getattr(self, name)
            if isinstance(value, list):
                remaining = (
                    e.remove_reference(key) if isinstance(e, ArtifactPart) else e
                    for e in value
                    if (target, e) != key
                )
                changes[name] = [entry for entry in remaining if entry is not None]
            elif (target, value) == key:
                if type(self).model_fields[name].is_required():
                    return None
                changes[name] = None
        return self.model_copy(update=changes) if changes else self


@cache
def _list_reference_fields(model: type[ArtifactPart]) -> list[tuple[str, str | None]]:
    """The fields that can reference an artifact: (name, artifact type), or (name, None) for a list
    of parts.
    """
    links: list[tuple[str, str | None]] = []
    for name, info in model.model_fields.items():
        inner = next(iter(get_args(info.annotation)), None)
        if targets := [m.artifact_type for m in info.metadata if isinstance(m, RefersTo)]:
            links.append((name, targets[0]))
        elif isinstance(inner, type) and issubclass(inner, ArtifactPart) and _list_reference_fields(inner):
            links.append((name, None))
    return links


class Artifact(ArtifactPart):
    artifact_type: ClassVar[str]
    noun: ClassVar[str]
    oid_field: ClassVar[str]
    oid_prefix: ClassVar[str]

    name: Line = Field(title="Name")

    @property
    def oid(self) -> str:
        return getattr(self, self.oid_field)

    @property
    def key(self) -> Key:
        return self.artifact_type, self.oid

    def dump_state(self) -> dict[str, Any]:
        """The JSON that is stored, signed and sent over the API."""
        return self.model_dump(mode="json")
