from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.urls import reverse

from metricis.core.models import UUIDModel
from metricis.studies.access import StudyAccess
from metricis.studies.models import Study

FIELD_LABELS = {"anchor_date": "Start date", "event_oid": "Visit of the design"}


def empty_report() -> dict[str, Any]:
    return {"tables": [], "new_sites": [], "visit_mapping": [], "error_count": 0, "errors": [], "notes": []}


class DataImportQuerySet(models.QuerySet["DataImport"]):
    def visible_to(self, access: StudyAccess) -> Self:
        uploads = self.filter(study=access.study).select_related("actor")
        return uploads if access.can_view_arms else uploads.filter(is_unblinded=False)


class DataImport(UUIDModel):
    """Files from the study's EDC. They hold arms, so they are never served, and are kept only until
    the import is confirmed or discarded."""

    class Work(models.TextChoices):
        PREVIEW = "previewing"
        IMPORT = "importing"
        UNDO = "undoing"

    study = models.ForeignKey(Study, models.PROTECT, related_name="imports")
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    files = models.JSONField(default=list, help_text="Each file's name and SHA-256.")
    mapping = models.JSONField(default=dict, help_text="Visit names that a person mapped, and their OIDs.")
    date_order = models.CharField(max_length=3, blank=True, help_text='"dmy" or "mdy", if a person said.')
    report = models.JSONField(default=empty_report)
    imported_at = models.DateTimeField(null=True, help_text="Null while it is only a preview.")
    work = models.CharField(
        max_length=10, choices=Work, blank=True, help_text="What a worker is doing to it."
    )
    progress = models.CharField(max_length=200, blank=True)
    error_message = models.TextField(blank=True, help_text="Why the latest background work stopped.")
    is_unblinded = models.BooleanField(default=False, help_text="It loads only arms and what reveals them.")
    study_identifier = models.CharField(max_length=200, blank=True, help_text="The files' STUDYID.")
    stated_identifier = models.CharField(
        max_length=200, blank=True, help_text="A new STUDYID, if one was given."
    )
    cursor = models.JSONField(null=True, help_text="Where an unfinished import resumes, and its counts.")
    undone_at = models.DateTimeField(null=True)
    undo_reason = models.TextField(blank=True)

    objects = DataImportQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        if self.is_unblinded:  # the audit trail shows this to blinded users
            return "Import of arms and exposure"
        return "Import of " + ", ".join(file["name"] for file in self.files)

    def get_absolute_url(self) -> str:
        return reverse("participants:participant-import", args=[self.study_id, self.pk])

    @property
    def status(self) -> str:
        """previewing, previewed, importing, interrupted, imported, undoing, undone, or failed if the files
        could not be read."""
        if self.work:
            return self.work
        if self.undone_at:
            return "undone"
        if self.cursor is not None:
            return "interrupted"
        return "imported" if self.imported_at else "previewed" if self.report["tables"] else "failed"

    @property
    def is_reversible(self) -> bool:
        """False for an import of release 0.1.0, which stored no `changes`."""
        return "lists_changes" in self.report

    @property
    def directory(self) -> Path:
        """Under `DOCUMENT_DIR`, which every machine of an installation shares."""
        return settings.DOCUMENT_DIR / "imports" / str(self.pk)


class ImportChangeQuerySet(models.QuerySet["ImportChange"]):
    def visible_to(self, access: StudyAccess) -> Self:
        changes = self.filter(study=access.study).exclude(action=ImportChange.Action.TRACKED)
        changes = changes.order_by("identifier", "kind", "label", "pk")
        if access.can_view_arms:
            return changes
        return changes.filter(is_blinded=False, data_import__is_unblinded=False)


class ImportChange(models.Model):
    """One difference between an extract and the stored rows. It is listed, decided and undone from here."""

    class Action(models.TextChoices):
        ADDED = "added"
        CHANGED = "changed"
        MISSING = "missing", "Missing from the file"
        CONFLICT = "conflict"
        LESS_SERIOUS = "less_serious", "Less serious"
        TRACKED = "tracked", "Only the merge base changed"

    class State(models.TextChoices):
        PREVIEWED = "previewed"
        APPLIED = "applied"
        OPEN = "open", "To decide"
        ACCEPTED = "accepted", "The file was followed"
        REJECTED = "rejected", "The stored record was kept"
        SUPERSEDED = "superseded", "Replaced by a later import"
        UNDONE = "undone"
        RETAINED = "retained", "Kept, as it has entries made by hand"

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    study = models.ForeignKey(Study, models.PROTECT, related_name="+", db_index=False)
    data_import = models.ForeignKey(DataImport, models.CASCADE, related_name="changes", db_index=False)
    identifier = models.CharField(max_length=100, help_text="The participant's ID.")
    kind = models.CharField(max_length=20, help_text='The table, such as "participants" or "visits".')
    action = models.CharField(max_length=12, choices=Action)
    state = models.CharField(max_length=10, choices=State)
    row_id = models.CharField(max_length=36, blank=True)
    row_count = models.PositiveIntegerField(default=1)
    label = models.TextField(blank=True)
    note = models.CharField(max_length=200, blank=True)
    differences = models.JSONField(
        null=True, encoder=DjangoJSONEncoder, help_text="Each `field`, with its `stored` and `file` values."
    )
    proposal = models.JSONField(null=True, encoder=DjangoJSONEncoder, help_text="What a decision writes.")
    journal = models.JSONField(null=True, encoder=DjangoJSONEncoder, help_text="What an undo restores.")
    is_blinded = models.BooleanField(default=False)
    is_serious = models.BooleanField(default=False, help_text="It concerns a death or a serious event.")
    superseded_by = models.UUIDField(null=True, help_text="The import that compared the row again.")

    objects = ImportChangeQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["data_import", "identifier"], name="changes_by_import"),
            models.Index(fields=["study", "state", "identifier"], name="changes_by_state"),
        ]

    def __str__(self) -> str:
        return f"{self.identifier} import change"

    def list_display_values(self) -> list[tuple[str, str, str]]:
        """Each difference as its field's label, the stored value and the file's."""

        def format_value(name: str, value: Any) -> str:
            if isinstance(value, bool):
                return "yes" if value else "no"
            if value in (None, ""):
                return "blank"
            return (
                f"{value:g}"
                if isinstance(value, float)
                else value.replace("_", " ")
                if name == "status"
                else str(value)
            )

        return [
            (
                FIELD_LABELS.get(name := each["field"]) or name.replace("_", " ").capitalize(),
                format_value(name, each["stored"]),
                format_value(name, each["file"]),
            )
            for each in self.differences or ()
        ]


def get_manual_visit_mapping(study: Study) -> dict[str, str]:
    """The visit names and OIDs that users mapped in completed imports; later imports take precedence."""
    earlier = study.imports.filter(undone_at=None).exclude(imported_at=None).order_by("imported_at")
    return {
        name: oid for mapping in earlier.values_list("mapping", flat=True) for name, oid in mapping.items()
    }
