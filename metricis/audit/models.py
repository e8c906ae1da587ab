import json
from functools import cached_property
from hashlib import sha256
from typing import Any

from auditlog.models import AbstractLogEntry, LogEntryManager
from django.conf import settings
from django.db import models

from metricis.audit.actions import get_action_labels

SYSTEM = "system"


class Chain(models.Model):
    """The head of one hash chain. Its row is locked to append. `id` is a study's id, or "system"."""

    id = models.CharField(primary_key=True, max_length=36)
    length = models.PositiveBigIntegerField(default=0)
    last_hash = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return self.id


class AuditEntryManager(LogEntryManager):
    def log_create(self, instance: models.Model, force_log: bool = False, **kwargs: Any) -> None:
        """Append a change that django-auditlog detected on a registered model to the hash chain."""
        from metricis.audit.trail import log_tracked_change

        log_tracked_change(instance, kwargs["action"], kwargs["changes"] or {})

    def log_m2m_changes(self, changed: Any, instance: models.Model, operation: str, field_name: str) -> None:
        if names := [str(row) for row in changed]:
            change = (None, {"added" if operation == "add" else "removed": names})
            self.log_create(instance, action=AbstractLogEntry.Action.UPDATE, changes={field_name: change})


class AuditEntry(AbstractLogEntry):
    """The chained part of an entry. Whatever could hold stray personal data is in its `detail`."""

    chain = models.CharField(max_length=36)
    sequence = models.PositiveBigIntegerField()
    timestamp = models.DateTimeField()
    action = models.CharField(max_length=60)
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    actor_name = models.CharField(max_length=150, blank=True)
    object_type = models.CharField(max_length=60, blank=True)
    object_pk = models.CharField(max_length=255, blank=True)
    cid = models.CharField("request id", max_length=32, blank=True)
    detail_hash = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)

    content_type = object_id = object_repr = serialized_data = changes = changes_text = None
    remote_addr = remote_port = additional_data = actor_email = None

    objects = AuditEntryManager()

    class Meta:
        verbose_name_plural = "audit entries"
        constraints = [models.UniqueConstraint(fields=["chain", "sequence"], name="audit_one_per_place")]
        indexes = [
            models.Index(fields=["chain", "action", "sequence", "timestamp"]),
            models.Index(fields=["chain", "actor_name", "sequence", "timestamp"]),
            models.Index(fields=["chain", "timestamp", "sequence"]),
            models.Index(fields=["object_pk"]),
        ]

    def __str__(self) -> str:
        return f"Entry {self.sequence}"

    @property
    def label(self) -> str:
        return get_action_labels().get(self.action, self.action)


class AuditDetail(models.Model):
    """An entry's label, values and reason, as the JSON text that was hashed."""

    entry = models.OneToOneField(AuditEntry, models.PROTECT, primary_key=True, related_name="detail")
    salt = models.CharField(max_length=32)
    body = models.TextField()
    redaction = models.ForeignKey(AuditEntry, models.PROTECT, null=True, related_name="+", db_index=False)

    def __str__(self) -> str:
        return f"Detail of entry {self.entry_id}"

    @cached_property
    def values(self) -> dict[str, Any]:
        return json.loads(self.body)


class ObjectLabel(models.Model):
    """A search index: each label under which a chain names an object, case-folded. It is not chained."""

    id = models.CharField(primary_key=True, max_length=64)
    chain = models.CharField(max_length=36, db_index=True)
    object_pk = models.CharField(max_length=255)
    text = models.TextField()

    def __str__(self) -> str:
        return self.text

    @classmethod
    def from_label(cls, chain: str, object_pk: str, label: str) -> ObjectLabel:
        return cls(**build_label_row(chain, object_pk, label))


def build_label_row(chain: str, object_pk: str, label: str) -> dict[str, str]:
    text = label.casefold().replace("\0", " ").encode(errors="replace").decode()
    digest = sha256(f"{chain} {object_pk} {text}".encode()).hexdigest()
    return {"id": digest, "chain": chain, "object_pk": object_pk, "text": text}
