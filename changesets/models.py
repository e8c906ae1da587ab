import json
import secrets
import uuid
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models.base import ModelState
from django.db.models.query_utils import DeferredAttribute
from django.urls import reverse
from pydantic import ConfigDict

from metricis.core.models import UUIDModel
from metricis.design.artifacts import ARTIFACT_TYPES, Artifact, Key
from metricis.design.content import parse_shared_artifact
from metricis.design.models import MetadataVersion
from metricis.design.proposals import SourceCitation
from metricis.studies.models import Study

USER = settings.AUTH_USER_MODEL
PARSE_CACHE_SIZE = 4096

type StoredRow = Mapping[str, Any]
"""An item's column values. A JSON column is held as text, under its name and the suffix `_json`."""


class ChangeSetStatus(models.TextChoices):
    DRAFT = "draft"  # open, and failing validation
    VALIDATING = "validating"
    READY = "ready"
    APPLIED = "applied"
    REJECTED = "rejected"


class ValidationStatus(models.TextChoices):
    PASSED = "passed"
    WARNINGS = "warnings"
    FAILED = "failed"


class ItemAction(models.TextChoices):
    CREATE = "create"
    UPDATE = "update"
    DEPRECATE = "deprecate"

    @classmethod
    def from_states(cls, before: Artifact | None, after: Artifact | None) -> ItemAction:
        return cls.DEPRECATE if after is None else cls.UPDATE if before else cls.CREATE


class ItemStatus(models.TextChoices):
    PENDING = "pending"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    NEEDS_INPUT = "needs_input"


CLOSED_STATUSES = [ChangeSetStatus.APPLIED, ChangeSetStatus.REJECTED]
UNDECIDED_STATUSES = [ItemStatus.PENDING, ItemStatus.NEEDS_INPUT]


class ChangeSet(UUIDModel):
    """A set of proposed changes to a design.

    `run` is the reverse relation to the run that created it, if any.
    """

    study = models.ForeignKey(Study, models.PROTECT, related_name="changesets")
    title = models.CharField(max_length=300)
    summary = models.TextField(blank=True)
    risk_flags = models.JSONField(default=list)
    status = models.CharField(max_length=12, choices=ChangeSetStatus, default=ChangeSetStatus.VALIDATING)
    validation_status = models.CharField(max_length=10, choices=ValidationStatus, blank=True)
    validation_results = models.JSONField(default=list)
    target_metadata_version = models.ForeignKey(
        MetadataVersion, models.PROTECT, null=True, related_name="changesets"
    )
    created_by = models.ForeignKey(USER, models.PROTECT, related_name="+")
    applied_by = models.ForeignKey(USER, models.PROTECT, null=True, related_name="+")
    applied_at = models.DateTimeField(null=True)
    rejected_by = models.ForeignKey(USER, models.PROTECT, null=True, related_name="+")
    rejected_at = models.DateTimeField(null=True)
    rejection_reason = models.TextField(blank=True)
    reverts = models.ForeignKey("self", models.PROTECT, null=True, related_name="reverted_by")
    gathers_edits = models.BooleanField(default=False, help_text="Its creator's edits by hand go here.")
    revision = models.PositiveIntegerField(default=0, help_text="Rises with every change to it.")
    stale_items = models.JSONField(default=list, help_text="The items under which the draft has changed.")
    validated_revision = models.PositiveIntegerField(default=0)
    validated_against = models.CharField(max_length=100, blank=True)

    class Meta:
        ordering = ["-created_at"]
        verbose_name = "ChangeSet"

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("changesets:changeset", args=[self.study_id, self.pk])

    @property
    def is_open(self) -> bool:
        return self.status not in CLOSED_STATUSES

    def find_revert(self) -> ChangeSet | None:
        """The inverse of this ChangeSet that is applied or waiting for review."""
        return self.reverted_by.exclude(status=ChangeSetStatus.REJECTED).first()


def new_stamp() -> str:
    return secrets.token_hex(8)


class LazyJSONAttribute(DeferredAttribute):
    """Decodes the field from the instance's `StoredRow` on first access, so no two instances share it."""

    def __get__(self, instance: Any, cls: Any = None) -> Any:
        name = self.field.attname
        if instance is None or f"{name}_json" not in vars(instance):
            return super().__get__(instance, cls)
        text = vars(instance).pop(f"{name}_json") or "null"
        value = vars(instance)[name] = json.loads(text)
        vars(instance)[f"_encoded_{name}"] = (value, text)
        return value


class LazyJSONField(models.JSONField):
    descriptor_class = LazyJSONAttribute

    def deconstruct(self) -> Any:
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.JSONField", args, kwargs


@lru_cache(maxsize=PARSE_CACHE_SIZE)
def _parse_state(artifact_type: str, text: str) -> tuple[Artifact | None, frozenset[Key]]:
    """Returns the artifact and the keys that it refers to."""
    if (state := json.loads(text)) is None:
        return None, frozenset()
    # Sharing the design's own object makes comparisons quick, and reuses its cached findings.
    artifact = parse_shared_artifact(artifact_type, json.dumps(state))
    return artifact, frozenset(artifact.iter_references())


class FrozenSourceCitation(SourceCitation):
    model_config = ConfigDict(frozen=True)


@lru_cache(maxsize=PARSE_CACHE_SIZE)
def _parse_sources(text: str) -> tuple[SourceCitation, ...]:
    return tuple(FrozenSourceCitation(**source) for source in json.loads(text))


class ChangeSetItem(UUIDModel):
    """One artifact's change. `proposed_state` stays as proposed; a reviewer's edits go to `after_state`."""

    changeset = models.ForeignKey(ChangeSet, models.PROTECT, related_name="items")
    position = models.PositiveIntegerField()
    artifact_type = models.CharField(max_length=40)
    artifact_id = models.UUIDField(default=uuid.uuid4)
    artifact_oid = models.CharField(max_length=200)
    action = models.CharField(max_length=10, choices=ItemAction)
    before_state = LazyJSONField(null=True)
    proposed_state = LazyJSONField(null=True)
    after_state = LazyJSONField(null=True)
    rationale = models.TextField(blank=True)
    confidence = models.FloatField()
    origin = models.CharField(max_length=10, help_text="code, model, both or person")
    source_references = LazyJSONField(default=list)
    questions = LazyJSONField(default=list)
    status = models.CharField(max_length=12, choices=ItemStatus, default=ItemStatus.PENDING)
    reviewer_notes = models.TextField(blank=True)
    reviewed_by = models.ForeignKey(USER, models.PROTECT, null=True, related_name="+")
    reviewed_at = models.DateTimeField(null=True)
    answers = LazyJSONField(default=dict, help_text="By question key: the `option` chosen, and its `text`.")
    flagged = models.BooleanField(default=False, help_text="Held for a person, whatever its questions say.")
    detached = LazyJSONField(default=dict, help_text="What its going did to other items, by their ids.")
    revision = models.PositiveIntegerField(default=0, help_text="The ChangeSet's, when this last changed.")
    stamp = models.CharField(max_length=16, default=new_stamp, help_text="Every write must renew it.")

    class Meta:
        ordering = ["position"]
        verbose_name = "ChangeSet item"
        # A covering index, so that stamps are read without loading the large rows.
        indexes = [models.Index(fields=["changeset", "position", "stamp"], name="item_stamps")]

    def __str__(self) -> str:
        return f"{self.name} ({self.noun})"

    def save(self, **options: Any) -> None:
        self.stamp = new_stamp()
        if options.get("update_fields"):
            options["update_fields"] = [*options["update_fields"], "stamp"]
        super().save(**options)

    def refresh_from_db(self, using: Any = None, fields: Any = None, from_queryset: Any = None) -> None:
        for name in fields or [field.name for field in self._meta.concrete_fields]:
            vars(self).pop(f"{name}_json", None)
        super().refresh_from_db(using, fields, from_queryset)

    @classmethod
    def from_stored_row(cls, row: StoredRow, database: str) -> ChangeSetItem:
        item = cls.__new__(cls)
        vars(item).update(row, _state=ModelState())
        item._state.adding, item._state.db = False, database
        return item

    @property
    def name(self) -> str:
        artifact = self.after or self.before
        return (artifact and artifact.name) or self.artifact_oid

    @property
    def noun(self) -> str:
        return ARTIFACT_TYPES[self.artifact_type].noun

    @property
    def key(self) -> Key:
        return self.artifact_type, self.artifact_oid

    @property
    def before(self) -> Artifact | None:
        return _parse_state(self.artifact_type, self._get_json_text("before_state"))[0]

    @property
    def after(self) -> Artifact | None:
        return _parse_state(self.artifact_type, self._get_json_text("after_state"))[0]

    @after.setter
    def after(self, artifact: Artifact) -> None:
        self.after_state = artifact.dump_state()

    @property
    def sources(self) -> list[SourceCitation]:
        return list(_parse_sources(self._get_json_text("source_references")))

    @property
    def references(self) -> frozenset[Key]:
        """What the artifact would refer to."""
        return _parse_state(self.artifact_type, self._get_json_text("after_state"))[1]

    @property
    def changes_nothing(self) -> bool:
        """Such as an item that exists only to carry a question."""
        return self.before == self.after

    @property
    def open_questions(self) -> list[dict[str, Any]]:
        return [question for question in self.questions if question["key"] not in self.answers]

    @property
    def blocking_questions(self) -> list[dict[str, Any]]:
        """Deciding an item settles its questions. A binding one takes an answer or an accepting note."""
        if self.status == ItemStatus.ACCEPTED and self.reviewer_notes.strip():
            return []
        return [q for q in self.open_questions if self.status in UNDECIDED_STATUSES or q.get("binding")]

    def _get_json_text(self, field: str) -> str:
        """Returns the attribute `field` as JSON, which is encoded again only after reassignment."""
        attributes = vars(self)
        if field not in attributes and f"{field}_json" in attributes:
            return attributes[f"{field}_json"] or "null"
        value, encoded = getattr(self, field), attributes.get(f"_encoded_{field}")
        if encoded is None or encoded[0] is not value:
            encoded = attributes[f"_encoded_{field}"] = (value, json.dumps(value))
        return encoded[1]


class ReviewStep(models.Model):
    """One action's changes to items, stored for undo. The audit trail is the permanent record."""

    changeset = models.ForeignKey(ChangeSet, models.PROTECT, related_name="steps")
    actor = models.ForeignKey(USER, models.PROTECT, related_name="+")
    label = models.TextField()
    item = models.UUIDField(null=True, help_text="The item acted on, if it was one.")
    question = models.TextField(blank=True, help_text="The key of the question answered, if it was one.")
    changes = models.JSONField(encoder=DjangoJSONEncoder, help_text="By item id: values before and after.")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.label
