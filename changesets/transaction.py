"""One review action: its changes to any number of items are saved, audited and undone together."""

import contextlib
import copy
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.utils import timezone

from changesets.audit_events import build_change_event, format_change_reason
from changesets.models import ChangeSet, ChangeSetItem, ItemAction, ItemStatus, ReviewStep, new_stamp
from changesets.selectors import list_changeset_items
from changesets.validation import build_name_resolver, build_resulting_design, refresh_validation
from metricis.audit.trail import AuditEvent, log_events
from metricis.core.errors import ConflictError
from metricis.design.artifacts import Artifact, Key
from metricis.design.design import Design
from metricis.design.formatting import NameResolver
from metricis.design.models import MetadataVersion
from metricis.studies.access import lock_and_authorize

CONTENT_FIELDS = ("action", "artifact_oid", "before_state", "after_state")
REVIEWER_FIELDS = ("reviewed_by_id", "reviewed_at")
TRACKED_FIELDS = (*CONTENT_FIELDS, "status", "flagged", "reviewer_notes", "answers", "detached")


@contextlib.contextmanager
def lock_open_changeset(changeset: ChangeSet, actor: User) -> Iterator[None]:
    """Lock, check the role, and check that the ChangeSet is still open."""
    with lock_and_authorize(changeset.study_id, actor, "review_changesets") as access:
        changeset.refresh_from_db()
        changeset.study = access.study
        if not changeset.is_open:
            raise ConflictError(f"This ChangeSet is already {changeset.status}.")
        yield


class ReviewTransaction:
    """Pending changes to a ChangeSet's items; `commit` saves and audits them atomically."""

    def __init__(self, changeset: ChangeSet, actor: User) -> None:
        self.changeset, self.actor, self.now = changeset, actor, timezone.now()
        self.original_items = {item.pk: item for item in list_changeset_items(changeset)}
        self.items = dict(self.original_items)
        self.reasons: dict[UUID, str] = {}  # audit reasons, with a key for every modified item
        self.step: ReviewStep | None = None
        self.status_of_additions: str = ItemStatus.PENDING

    @cached_property
    def newest(self) -> MetadataVersion | None:
        return self.changeset.study.versions.last()

    @cached_property
    def base(self) -> Design:
        return self.newest.design if self.newest else Design()

    def build_design(self) -> Design:
        return build_resulting_design(self.base, self.items.values())

    def get_artifact_name(self, key: Key) -> str:
        return build_name_resolver(self.base, self.items.values())(key)

    def get_item(self, item_id: UUID) -> ChangeSetItem:
        if item_id not in self.items:
            raise ConflictError("That item has been withdrawn.")
        return self.items[item_id]

    def find_item_by_key(self, key: Key) -> ChangeSetItem | None:
        matching = [item for item in self.items.values() if item.key == key]
        return min(matching, key=lambda item: item.status == ItemStatus.REJECTED, default=None)

    def is_key_taken(self, key: Key) -> bool:
        return key in self.base.by_key or self.find_item_by_key(key) is not None

    def is_in_design(self, key: Key) -> bool:
        item = self.find_item_by_key(key)
        return bool(item.after) if item and item.status != ItemStatus.REJECTED else key in self.base.by_key

    def find_referrer_ids(self, key: Key) -> list[UUID]:
        return [pk for pk, item in self.items.items() if key in item.references and item.key != key]

    def update_item(self, item: ChangeSetItem, reason: str = "", **values: Any) -> ChangeSetItem:
        """Updates an item without setting its reviewer, for cascaded changes.

        `reason` goes to the audit trail.
        """
        changed = self.items[item.pk] = copy.copy(self.items[item.pk])
        for name, value in values.items():
            setattr(changed, name, value)
        self.reasons[item.pk] = reason or self.reasons.get(item.pk, "")
        return changed

    def update_as_reviewer(self, item: ChangeSetItem, reason: str = "", **values: Any) -> ChangeSetItem:
        """Updates an item and records the actor as its reviewer."""
        return self.update_item(item, reason, **values, reviewed_by_id=self.actor.pk, reviewed_at=self.now)

    def add_item(
        self, before: Artifact | None, after: Artifact | None, reason: str, origin: str
    ) -> ChangeSetItem:
        artifact = after or before
        assert artifact is not None
        last = next(reversed(self.items.values()), None)
        item = ChangeSetItem(
            changeset_id=self.changeset.pk,
            position=last.position + 1 if last else 0,
            artifact_type=artifact.artifact_type,
            artifact_oid=artifact.oid,
            action=ItemAction.from_states(before, after),
            before_state=before and before.dump_state(),
            proposed_state=after and after.dump_state(),
            after_state=after and after.dump_state(),
            rationale=reason,
            confidence=1,
            origin=origin,
        )
        if self.newest and item.key in self.newest.entries:
            item.artifact_id = UUID(self.newest.entries[item.key].id)
        self.items[item.pk], self.reasons[item.pk] = item, ""
        return item

    def withdraw_item(self, item: ChangeSetItem, reason: str) -> None:
        del self.items[item.pk]
        self.reasons[item.pk] = reason

    def set_undo_step(self, label: str, item: ChangeSetItem | None = None, question: str = "") -> str:
        """Records this transaction as an undoable `ReviewStep`. Returns `label`."""
        self.step = ReviewStep(
            changeset=self.changeset,
            actor=self.actor,
            label=label,
            item=item.pk if item else None,
            question=question,
        )
        return label

    def commit(self) -> None:
        changes: dict[str, Any] = {}
        events: list[AuditEvent] = []
        updates: dict[tuple[str, ...], list[ChangeSetItem]] = defaultdict(list)
        added, withdrawn, design_changed = [], [], False
        name_of = build_name_resolver(self.base, self.items.values())
        for pk, reason in self.reasons.items():
            old_item, new_item = self.original_items.get(pk), self.items.get(pk)
            if old_item and new_item:
                if not (
                    names := [
                        name for name in TRACKED_FIELDS if getattr(old_item, name) != getattr(new_item, name)
                    ]
                ):
                    continue
                names += REVIEWER_FIELDS
                changes[str(pk)] = [_get_field_values(old_item, names), _get_field_values(new_item, names)]
                updates[tuple(names)].append(new_item)
                events += _build_audit_events(old_item, new_item, reason, name_of)
                design_changed |= _get_design_effect(old_item) != _get_design_effect(new_item)
            elif new_item:
                new_item.proposed_state = new_item.after_state
                changes[str(pk)] = [None, _get_field_values(new_item, TRACKED_FIELDS)]
                added.append(new_item)
                states, reason = (new_item.before, new_item.after), reason or format_change_reason(new_item)
                events.append(build_change_event("ai_item_added", new_item, states, reason, name_of))
            elif old_item:
                withdrawn.append(pk)
                states = old_item.after, old_item.before
                events.append(build_change_event("ai_item_withdrawn", old_item, states, reason, name_of))
        if not (changes or withdrawn):
            return
        self.changeset.revision += 1
        self._write_items(updates, added, withdrawn)
        log_events(self.changeset.study_id, self.actor, events)
        if self.step:
            self.step.changes = changes
            self.step.save()
        if design_changed or added or withdrawn:
            refresh_validation(self.changeset, list(self.items.values()))
        else:
            self.changeset.save(update_fields=["revision"])

    def _write_items(
        self,
        updates: dict[tuple[str, ...], list[ChangeSetItem]],
        added: list[ChangeSetItem],
        withdrawn_ids: list[UUID],
    ) -> None:
        rows, version_fields = (
            ChangeSetItem.objects,
            {"revision": self.changeset.revision, "stamp": new_stamp()},
        )
        for names, items in updates.items():
            first = _get_field_values(items[0], names)
            differing = [n for n in names if any(getattr(item, n) != first[n] for item in items[1:])]
            shared = {name: value for name, value in first.items() if name not in differing}
            rows.filter(pk__in=[item.pk for item in items]).update(**shared, **version_fields)
            if differing:
                rows.bulk_update(items, differing)
            for item in items:
                vars(item).update(version_fields)
        for item in added:
            item.revision = self.changeset.revision
        rows.bulk_create(added)
        if withdrawn_ids:
            rows.filter(pk__in=withdrawn_ids).delete()


def _get_field_values(item: ChangeSetItem, names: Any) -> dict[str, Any]:
    return {name: getattr(item, name) for name in names}


def _get_design_effect(item: ChangeSetItem) -> dict[str, Any] | None:
    return None if item.status == ItemStatus.REJECTED else _get_field_values(item, CONTENT_FIELDS)


def _build_audit_events(
    old_item: ChangeSetItem, new_item: ChangeSetItem, reason: str, name_of: NameResolver
) -> Iterator[AuditEvent]:
    if old_item.answers != new_item.answers:
        yield AuditEvent(
            "ai_item_answered", new_item, {"answers": old_item.answers}, {"answers": new_item.answers}, reason
        )
    decided = old_item.status != new_item.status or (new_item.flagged and not old_item.flagged)
    shown = ("action",) if decided else ("action", "reviewer_notes")
    edited = [name for name in shown if getattr(old_item, name) != getattr(new_item, name)]
    if edited or any(getattr(old_item, name) != getattr(new_item, name) for name in CONTENT_FIELDS):
        new_note = new_item.reviewer_notes if new_item.reviewer_notes != old_item.reviewer_notes else ""
        states = old_item.after, new_item.after
        event = build_change_event("ai_item_modified", new_item, states, reason or new_note, name_of)
        event.before = {**(event.before or {}), **_get_field_values(old_item, edited)}
        event.after = {**(event.after or {}), **_get_field_values(new_item, edited)}
        yield event
    if decided:
        decision_reason = " ".join(filter(None, [reason, new_item.reviewer_notes]))
        yield AuditEvent(
            f"ai_item_{new_item.status}",
            new_item,
            {"status": old_item.status},
            {"status": new_item.status},
            decision_reason,
        )


@contextlib.contextmanager
def open_review_transaction(changeset: ChangeSet, actor: User) -> Iterator[ReviewTransaction]:
    with lock_open_changeset(changeset, actor):
        review = ReviewTransaction(changeset, actor)
        yield review
        review.commit()
