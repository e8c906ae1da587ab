"""Differences between artifacts and designs, and the three-way merge of an artifact's state."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any, Literal, NamedTuple

from metricis.design.artifacts import ARTIFACT_TYPES, Artifact, Key
from metricis.design.artifacts.base import ArtifactPart
from metricis.design.design import Design
from metricis.design.formatting import (
    NameResolver,
    SchemaField,
    format_entry_name,
    format_value,
    get_entry_identity,
    list_schema_fields,
    summarize_entry,
)

Path = tuple[str, ...]
"""Field names and, inside lists, entry identities: `("forms", "F.VITALS", "mandatory")`."""

MAX_WORDS_COMPARED = 2000  # Matching is quadratic: longer texts are shown whole.


class TextSpan(NamedTuple):
    text: str
    changed: bool


@dataclass(frozen=True)
class FieldChange:
    """One changed field. `before` and `after` are display text; `old` and `new` are the JSON values."""

    path: Path
    label: str
    before: str
    after: str
    kind: Literal["added", "removed", "changed", "moved"] = "changed"
    old: Any = None
    new: Any = None

    @property
    def words(self) -> tuple[list[TextSpan], list[TextSpan]]:
        """Both sides as runs of text, with the words that differ marked."""
        return diff_words(self.before, self.after)


@dataclass(frozen=True)
class ArtifactChange:
    action: Literal["create", "update", "deprecate"]
    before: Artifact | None
    after: Artifact | None
    name_of: NameResolver = field(compare=False, repr=False)

    @cached_property
    def changes(self) -> list[FieldChange]:
        """Computed lazily: in a first version every field is new, and few pages list them."""
        return diff_artifact(self.before, self.after, self.name_of)

    @property
    def artifact(self) -> Artifact:
        """`after`, or `before` if the artifact was removed."""
        artifact = self.after or self.before
        assert artifact is not None
        return artifact


def diff_words(before: str, after: str) -> tuple[list[TextSpan], list[TextSpan]]:
    old, new = (re.findall(r"\w+\s*|\W\s*", text) for text in (before, after))
    if max(len(old), len(new)) > MAX_WORDS_COMPARED:
        return [TextSpan(before, True)], [TextSpan(after, True)]
    matcher = SequenceMatcher(None, [w.strip() for w in old], [w.strip() for w in new], autojunk=False)
    runs = matcher.get_opcodes()
    return (
        [TextSpan("".join(old[i:j]), tag != "equal") for tag, i, j, _, _ in runs if i < j],
        [TextSpan("".join(new[i:j]), tag != "equal") for tag, _, _, i, j in runs if i < j],
    )


def diff_artifact(
    before: Artifact | None, after: Artifact | None, name_of: Callable[[Key], str]
) -> list[FieldChange]:
    """The fields that differ. For a new or removed artifact, the fields that are not at their default."""
    artifact = after or before
    if artifact is None:
        return []
    old, new = (side.dump_state() if side else None for side in (before, after))
    return list(_diff_part(type(artifact), old, new, (), "", name_of))


def diff_designs(old: Design, new: Design) -> list[ArtifactChange]:
    """Returns the changes from `old` to `new`, grouped by artifact type, with visits in time order."""

    def get_name(key: Key) -> str:
        return (new if key in new.by_key else old).get_name(key)

    changes = []
    for key in dict.fromkeys(a.key for a in (*new.visits, *new, *old.visits, *old)):
        before, after = old.by_key.get(key), new.by_key.get(key)
        if before is not after and before != after:
            changes.append(
                ArtifactChange(
                    "create" if before is None else "deprecate" if after is None else "update",
                    before,
                    after,
                    get_name,
                )
            )
    rank = {artifact_type: n for n, artifact_type in enumerate(ARTIFACT_TYPES)}
    return sorted(changes, key=lambda change: rank[change.artifact.artifact_type])


class ArtifactMove(NamedTuple):
    """Positions count from 1, among the artifacts of one type."""

    artifact: Artifact
    old_position: int
    new_position: int


def list_artifact_moves(old: Design, new: Design) -> list[ArtifactMove]:
    """The artifacts of both designs whose order differs. Visits are ordered by their own fields instead."""
    moves = []
    for artifact_type, model in ARTIFACT_TYPES.items():
        if artifact_type == "study_event_def":
            continue
        before, after = ({a.oid: n for n, a in enumerate(design.all(model), 1)} for design in (old, new))
        shared = [oid for oid in after if oid in before]
        unmoved = _find_unmoved_entries([oid for oid in before if oid in after], shared)
        moves += [
            ArtifactMove(new.by_key[artifact_type, oid], before[oid], after[oid])
            for oid in shared
            if oid not in unmoved
        ]
    return moves


def _diff_part(
    model: type[ArtifactPart],
    old: Mapping[str, Any] | None,
    new: Mapping[str, Any] | None,
    path: Path,
    prefix: str,
    name_of: NameResolver,
) -> Iterator[FieldChange]:
    for spec in list_schema_fields(model):
        old_value, new_value = (spec.default if side is None else side[spec.name] for side in (old, new))
        if old_value == new_value:
            continue
        child_path, label = (*path, spec.name), prefix + spec.title
        if spec.part:
            yield from _diff_entries(spec.part, old_value, new_value, child_path, label, name_of)
        elif old is None:
            yield FieldChange(
                child_path, label, "", format_value(spec, new_value, name_of), "added", None, new_value
            )
        elif new is None:
            yield FieldChange(
                child_path, label, format_value(spec, old_value, name_of), "", "removed", old_value, None
            )
        else:
            yield FieldChange(
                child_path,
                label,
                *_format_distinct_values(spec, old_value, new_value, name_of),
                "changed",
                old_value,
                new_value,
            )


def _format_distinct_values(
    spec: SchemaField, old_value: Any, new_value: Any, name_of: NameResolver
) -> tuple[str, str]:
    """Formats both values, adding OIDs if they reference different artifacts that have the same name."""
    before, after = format_value(spec, old_value, name_of), format_value(spec, new_value, name_of)
    if before == after and spec.refers_to:
        return _format_distinct_values(spec, old_value, new_value, lambda key: f"{name_of(key)} ({key[1]})")
    return before, after


def _diff_entries(
    model: type[ArtifactPart], old: list[Any], new: list[Any], path: Path, title: str, name_of: NameResolver
) -> Iterator[FieldChange]:
    old_entries, new_entries = _index_by_identity(old), _index_by_identity(new)
    old_positions = {name: n for n, name in enumerate(old_entries, 1)}
    unmoved = _find_unmoved_entries(
        [name for name in old_entries if name in new_entries],
        [name for name in new_entries if name in old_entries],
    )
    for position, (name, entry) in enumerate(new_entries.items(), 1):
        child_path = (*path, name)
        if name not in old_entries:
            yield FieldChange(
                child_path, title, "", summarize_entry(model, entry, name_of), "added", None, entry
            )
            continue
        label = f"{title} › {format_entry_name(model, entry, name_of)}"
        if name not in unmoved:
            start = old_positions[name]
            yield FieldChange(
                child_path, label, f"Position {start}", f"Position {position}", "moved", start, position
            )
        if entry != old_entries[name]:
            yield from _diff_part(model, old_entries[name], entry, child_path, f"{label} › ", name_of)
    for name, entry in old_entries.items():
        if name not in new_entries:
            yield FieldChange(
                (*path, name), title, summarize_entry(model, entry, name_of), "", "removed", entry
            )


def _find_unmoved_entries(old: list[str], new: list[str]) -> set[str]:
    """Returns the entries that kept their relative order, so that moving one entry is reported as
    one move.
    """
    if old == new:
        return set(old)
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    return {name for start, _, size in blocks for name in old[start : start + size]}


def _index_by_identity(entries: list[Any]) -> dict[str, Any]:
    """An invalid list may repeat an identity: the second occurrence is keyed `name#2`."""
    seen: Counter[str] = Counter()
    found = {}
    for entry in entries:
        name = unique = get_entry_identity(entry)
        while unique in found:
            seen[name] += 1
            unique = f"{name}#{seen[name] + 1}"
        found[unique] = entry
    return found


@dataclass(frozen=True)
class MergeConflict:
    """A value that both sides changed, differently. None stands for an entry that is absent."""

    path: Path
    base: Any
    proposed: Any
    current: Any


@dataclass
class MergeResult:
    """Both sides' changes. Where they conflict, `state` holds the proposed value."""

    state: dict[str, Any]
    conflicts: list[MergeConflict] = field(default_factory=list)


def merge_states(base: dict[str, Any], proposed: dict[str, Any], current: dict[str, Any]) -> MergeResult:
    """Three-way merge of states.

    Swap `proposed` and `current` to resolve conflicts in favour of the current value.
    """
    conflicts: list[MergeConflict] = []
    return MergeResult(_merge_value(base, proposed, current, (), conflicts), conflicts)


def _merge_value(base: Any, proposed: Any, current: Any, path: Path, conflicts: list[MergeConflict]) -> Any:
    if current in (base, proposed):
        return proposed
    if proposed == base:
        return current
    if isinstance(proposed, dict) and isinstance(current, dict):
        base = base or {}
        return {
            name: _merge_value(
                base.get(name), proposed.get(name), current.get(name), (*path, name), conflicts
            )
            for name in proposed | current
        }
    both_lists = isinstance(proposed, list) and isinstance(current, list)
    if both_lists and not _is_replaced_on_both_sides(base or [], proposed, current):
        return _merge_list(base or [], proposed, current, path, conflicts)
    conflicts.append(MergeConflict(path, base, proposed, current))
    return proposed


def _is_replaced_on_both_sides(base: list[Any], proposed: list[Any], current: list[Any]) -> bool:
    """Detects an entry renamed or reworded differently on each side, which appears as one removal and two
    additions.
    """
    base_ids, proposed_ids, current_ids = (
        {get_entry_identity(entry) for entry in side} for side in (base, proposed, current)
    )
    return bool(
        base_ids - proposed_ids - current_ids
        and proposed_ids - base_ids - current_ids
        and current_ids - base_ids - proposed_ids
    )


def _merge_list(
    base: list[Any], proposed: list[Any], current: list[Any], path: Path, conflicts: list[MergeConflict]
) -> list[Any]:
    base_entries, proposed_entries, current_entries = (
        _index_by_identity(base),
        _index_by_identity(proposed),
        _index_by_identity(current),
    )
    shared = base_entries.keys() & proposed_entries.keys() & current_entries.keys()
    old_order, proposed_order, current_order = (
        [n for n in side if n in shared] for side in (base_entries, proposed_entries, current_entries)
    )
    if proposed_order != old_order and current_order not in (old_order, proposed_order):
        conflicts.append(MergeConflict(path, base, proposed, current))
        return proposed
    leading, other = (
        (current_entries, proposed_entries)
        if proposed_order == old_order
        else (proposed_entries, current_entries)
    )
    # Each entry added by `other` is inserted after its predecessor in `other`.
    following: dict[str | None, list[str]] = {}
    previous = None
    for name in other:
        if name in leading:
            previous = name
        else:
            following.setdefault(previous, []).append(name)
    order = [*following.get(None, []), *(n for name in leading for n in (name, *following.get(name, [])))]
    merged = (
        _merge_value(
            base_entries.get(n), proposed_entries.get(n), current_entries.get(n), (*path, n), conflicts
        )
        for n in order
    )
    return [entry for entry in merged if entry is not None]
