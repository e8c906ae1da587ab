"""Audit events that record a design change as its changed fields, and the search for such entries."""

from collections.abc import Iterable, Iterator
from typing import Any
from uuid import UUID

from django.db.models import Q

from changesets.models import ChangeSet, ChangeSetItem, ItemAction
from metricis.audit.trail import AuditEvent
from metricis.design.artifacts import Artifact
from metricis.design.diff import diff_artifact
from metricis.design.formatting import NameResolver
from metricis.studies.models import Study

DEFAULT_RATIONALE = "Changed by hand."
DESIGN_ACTIONS: dict[str, str] = {
    ItemAction.CREATE: "design_add",
    ItemAction.UPDATE: "design_change",
    ItemAction.DEPRECATE: "design_remove",
}


def build_change_event(
    action: str,
    item: ChangeSetItem,
    states: tuple[Artifact | None, Artifact | None],
    reason: str,
    name_of: NameResolver,
) -> AuditEvent:
    """`before` and `after` hold only the fields that differ between `states`, keyed by dotted path.

    A scalar keeps its JSON value. A list or a list entry is stored as its display text.
    """
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    labels = {}
    for change in diff_artifact(*states, name_of):
        key, label = ".".join(change.path), change.label
        if change.kind == "moved":
            key, label = f"{key}.position", f"{label} › Position"
        labels[key] = label
        if change.kind != "added":
            before[key] = change.before if isinstance(change.old, list | dict) else change.old
        if change.kind != "removed":
            after[key] = change.after if isinstance(change.new, list | dict) else change.new
    return AuditEvent(action, item, before, after, reason, {"oid": item.artifact_oid}, labels=labels)


def format_change_reason(item: ChangeSetItem) -> str:
    """What people typed for `item` or, if they typed nothing, its rationale."""
    is_typed = item.origin == "person" and item.rationale != DEFAULT_RATIONALE
    typed = dict.fromkeys([item.rationale if is_typed else "", item.reviewer_notes])
    return " ".join(filter(None, typed)) or item.rationale


def iter_design_events(
    changeset: ChangeSet, items: Iterable[ChangeSetItem], version_number: int, name_of: NameResolver
) -> Iterator[AuditEvent]:
    """One event for each artifact that applying `items` changes. Its object is the artifact."""
    for item in items:
        if item.changes_nothing:
            continue
        action, reason = DESIGN_ACTIONS[item.action], format_change_reason(item)
        event = build_change_event(action, item, (item.before, item.after), reason, name_of)
        event.subject_type, event.subject_id = item.artifact_type, str(item.artifact_id)
        event.data = {"oid": item.artifact_oid, "version": version_number, "changeset": changeset.title}
        yield event


def find_audit_object_ids(study: Study, search_text: str) -> set[str]:
    """The ids under which the trail files the artifacts that `search_text` names, and all their items.

    `search_text` is part of an OID, or the id of an artifact or of one of its items.
    """
    items = ChangeSetItem.objects.filter(changeset__study=study).order_by()
    try:
        object_id = UUID(search_text)
    except ValueError:
        condition = Q(artifact_oid__icontains=search_text)
    else:
        named = items.filter(Q(pk=object_id) | Q(artifact_id=object_id))
        if not (key := named.values("artifact_type", "artifact_oid").first()):
            return set()
        condition = Q(**key)
    return {str(value) for row in items.filter(condition).values_list("pk", "artifact_id") for value in row}
