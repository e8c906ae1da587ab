"""Appends events to the audit trail. Call these functions inside the transaction that makes the change."""

import json
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models, transaction
from django.utils import timezone

from metricis.audit.actions import get_action_labels
from metricis.audit.context import current_request
from metricis.audit.hashing import CHAINED_FIELDS, compute_detail_hash, compute_entry_hash
from metricis.audit.models import SYSTEM, AuditDetail, AuditEntry, Chain, ObjectLabel

BATCH_SIZE = 2000
Values = Mapping[str, Any]


@dataclass(slots=True)
class AuditEvent:
    """An event to log. `blinded` holds arm or dose values, which are shown only to unblinded users.

    `labels` gives display names for the keys of `before` and `after`.
    """

    action: str
    subject: models.Model | None = None
    before: Values | None = None
    after: Values | None = None
    reason: str = ""
    data: Values | None = None
    blinded: Values | None = None
    subject_id: str = ""
    subject_type: str = ""
    labels: Mapping[str, str] | None = None

    def serialize(self, address: str) -> str:
        values = {
            "object": self.subject and str(self.subject),
            "before": self.before,
            "after": self.after,
            "reason": self.reason,
            "data": self.data,
            "blinded": self.blinded,
            "labels": self.labels,
            "address": address,
        }
        return json.dumps({key: value for key, value in values.items() if value}, cls=DjangoJSONEncoder)


def log_event(
    study_id: UUID | None, actor: User | None, action: str, subject: models.Model | None = None, **detail: Any
) -> None:
    """Appends one `AuditEvent` to a study's chain, or the system's. No actor means the system
    itself acted.
    """
    log_events(study_id, actor, [AuditEvent(action, subject, **detail)])


@transaction.atomic(savepoint=False)
def log_events(study_id: UUID | None, actor: User | None, events: Iterable[AuditEvent]) -> None:
    """Appends many events under one lock, in batches."""
    chain, _ = Chain.objects.select_for_update().get_or_create(id=str(study_id or SYSTEM))
    remaining = iter(events)
    while batch := list(islice(remaining, BATCH_SIZE)):
        details = [_build_chained_entry(chain, actor, event) for event in batch]
        AuditEntry.objects.bulk_create([detail.entry for detail in details])
        AuditDetail.objects.bulk_create(details)
        labels = {
            (detail.entry.object_pk, str(event.subject))
            for detail, event in zip(details, batch, strict=True)
            if event.subject
        }
        rows = [ObjectLabel.from_label(chain.id, *label) for label in labels]
        ObjectLabel.objects.bulk_create(rows, ignore_conflicts=True)
    chain.save(force_update=True)


def _build_chained_entry(chain: Chain, actor: User | None, event: AuditEvent) -> AuditDetail:
    if event.action not in get_action_labels():
        raise LookupError(f"Audit action {event.action!r} is not listed in any audit_actions.py")
    current = current_request.get()
    salt = secrets.token_hex(16)
    body = event.serialize(current.request.META.get("REMOTE_ADDR", "") if current else "")
    chain.length += 1
    entry = AuditEntry(
        chain=chain.id,
        sequence=chain.length,
        timestamp=timezone.now(),
        action=event.action,
        actor_id=actor.pk if actor else None,
        actor_name=actor.username if actor else "",
        object_type=event.subject_type or (event.subject._meta.model_name if event.subject else ""),
        object_pk=event.subject_id or (str(event.subject.pk) if event.subject else ""),
        cid=current.request_id if current else "",
        detail_hash=compute_detail_hash(salt, body),
    )
    fields = (getattr(entry, name) for name in CHAINED_FIELDS)
    entry.hash = chain.last_hash = compute_entry_hash(chain.last_hash, entry.timestamp, *fields)
    return AuditDetail(entry=entry, salt=salt, body=body)


def get_request_user() -> User | None:
    """The current request's user, authenticated by session or by token."""
    current = current_request.get()
    user = current.request.user if current else None
    return user if isinstance(user, User) else None


def log_tracked_change(instance: models.Model, action: int, changes: Values) -> None:
    """Logs a change to a model registered with django-auditlog, such as one that admins edit."""
    code = ("record_create", "record_update", "record_delete")[action]
    log_event(
        getattr(instance, "study_id", None),
        get_request_user(),
        code,
        instance,
        before=None if code == "record_create" else _select_change_values(changes, 0),
        after=None if code == "record_delete" else _select_change_values(changes, 1),
    )


def _select_change_values(changes: Values, index: int) -> dict[str, Any]:
    return {name: pair[index] for name, pair in changes.items()}
