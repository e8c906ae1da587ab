"""Three-way merges of an artifact, with their conflicts in words."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pydantic

from metricis.core.errors import ConflictError, InvalidInputError, format_validation_error
from metricis.design.artifacts import Artifact, parse_artifact
from metricis.design.diff import merge_states
from metricis.design.formatting import NameResolver, describe_path, format_list


@dataclass(frozen=True)
class FieldConflict:
    """A value that two sides changed differently."""

    label: str
    base: str
    proposed: str
    current: str


@dataclass(frozen=True)
class ThreeWayMerge:
    """A merge's two results: conflicts resolved for the `proposed` side, and for the `current` side."""

    proposed: Artifact
    current: Artifact
    clashes: list[FieldConflict]


class EditConflictError(ConflictError):
    """Another user changed the same fields. `now` is the artifact's current state."""

    def __init__(self, outcome: ThreeWayMerge, now: Artifact) -> None:
        labels = format_list([field_conflict.label for field_conflict in outcome.clashes])
        super().__init__(
            f"{now.name} was changed while you were editing it, in the same place: {labels}.",
            conflicts=[asdict(field_conflict) for field_conflict in outcome.clashes],
            current_state=now.dump_state(),
            merged_state=outcome.proposed.dump_state(),
        )
        self.outcome, self.now = outcome, now


def validate_artifact(artifact_type: str, state: Mapping[str, Any]) -> Artifact:
    try:
        return parse_artifact(artifact_type, state)
    except pydantic.ValidationError as error:
        raise InvalidInputError(format_validation_error(error)) from error


def merge_three_way(
    base: Artifact | None, proposed: Artifact, current: Artifact, name_of: NameResolver
) -> ThreeWayMerge:
    """If `base` is None, both sides created the artifact."""
    model, start = type(proposed), base.dump_state() if base else {}
    ours = merge_states(start, proposed.dump_state(), current.dump_state())
    theirs = merge_states(start, current.dump_state(), proposed.dump_state()) if ours.conflicts else ours
    clashes = []
    for conflict in ours.conflicts:
        sides = (conflict.base, conflict.proposed, conflict.current)
        described = [describe_path(model, conflict.path, value, name_of) for value in sides]
        clashes.append(FieldConflict(described[0][0], *(text for _, text in described)))
    kind = model.artifact_type
    return ThreeWayMerge(validate_artifact(kind, ours.state), validate_artifact(kind, theirs.state), clashes)


def merge_edit(base: Artifact, edited: Artifact, current: Artifact, name_of: NameResolver) -> Artifact:
    """Merges an edit of `base` with the changes made since. Raises `EditConflictError` on a conflict."""
    if base == current:
        return edited
    outcome = merge_three_way(base, edited, current, name_of)
    if outcome.clashes:
        raise EditConflictError(outcome, current)
    return outcome.proposed
