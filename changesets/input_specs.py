"""Derives form inputs from a Pydantic model, for the artifact editor and the form that starts a run."""

from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pydantic
from pydantic_core import to_jsonable_python

from metricis.design.artifacts.base import ArtifactPart
from metricis.design.formatting import (
    SchemaField,
    list_schema_fields,
)

MAX_LINE_LENGTH = 1000


@dataclass(frozen=True)
class InputSpec:
    """How one field is edited. `many` makes it a list; `other` is a type carried through unchanged."""

    spec: SchemaField
    kind: Literal["line", "text", "number", "check", "select", "part", "other"]
    many: bool
    nullable: bool
    required: bool
    default: Any
    help: str
    choices: tuple[Any, ...]
    part: type[ArtifactPart] | None
    value_type: Any


def _unwrap_annotation(annotation: Any) -> tuple[Any, bool, bool, list[Any]]:
    """The bare type, whether it is in a list, whether it may be None, and its constraints."""
    many, nullable, limits = False, False, []
    while True:
        origin, args = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            annotation = args[0]
            limits += [limit for extra in args[1:] for limit in getattr(extra, "metadata", [])]
        elif origin in (Union, UnionType) and len(args) == 2 and NoneType in args:
            annotation, nullable = next(arg for arg in args if arg is not NoneType), True
        elif origin is list and not many:
            annotation, many = args[0], True
        else:
            return annotation, many, nullable, limits


@cache
def get_input_specs(model: type[pydantic.BaseModel]) -> tuple[InputSpec, ...]:
    found = []
    for spec in list_schema_fields(model):
        info = model.model_fields[spec.name]
        bare, many, nullable, limits = _unwrap_annotation(info.annotation)
        part = bare if isinstance(bare, type) and issubclass(bare, ArtifactPart) else None
        choices = get_args(bare) if get_origin(bare) is Literal else ()
        kind: Any
        if part:
            kind = "part"
        elif spec.refers_to or choices:
            kind = "select"
        elif bare is bool:
            kind, choices = ("select", (True, False)) if nullable else ("check", ())
        elif bare in (int, float):
            kind = "number"
        elif get_origin(bare) or bare in (dict, Any):
            kind = "other"
        else:
            longest = max((getattr(limit, "max_length", 0) for limit in [*info.metadata, *limits]), default=0)
            kind = "text" if longest > MAX_LINE_LENGTH else "line"
        required = info.is_required()
        default = None if required else to_jsonable_python(info.get_default(call_default_factory=True))
        found.append(
            InputSpec(
                spec, kind, many, nullable, required, default, info.description or "", choices, part, bare
            )
        )
    return tuple(found)
