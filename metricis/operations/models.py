from datetime import timedelta
from pathlib import Path
from typing import Self

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from metricis.core.models import UUIDModel
from metricis.studies.access import StudyAccess
from metricis.studies.models import Study

EXPORT_DIRECTORY_NAME = "exports"
EXPORT_LIFETIME = timedelta(hours=24)


class ExportKind(models.TextChoices):
    INSPECTION_PACKAGE = "inspection_package", "Inspection package"
    AUDIT_CSV = "audit_csv", "Audit trail (CSV)"
    AUDIT_JSON = "audit_json", "Audit trail (JSON)"


class ExportStatus(models.TextChoices):
    RUNNING = "running"
    READY = "ready"
    FAILED = "failed"


class BackgroundExportQuerySet(models.QuerySet["BackgroundExport"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """The user's own unexpired exports, made with the role and blinding that they have now."""
        return self.filter(
            study=access.study,
            created_by=access.user,
            role=access.member.role,
            shows_arms=access.can_view_arms,
            created_at__gt=timezone.now() - EXPORT_LIFETIME,
        )


class BackgroundExport(UUIDModel):
    """A file that a worker writes. `done` and `total` count the audit entries in it."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="+")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    role = models.CharField(max_length=20)
    shows_arms = models.BooleanField()
    kind = models.CharField(max_length=20, choices=ExportKind)
    filters = models.JSONField(default=dict)
    status = models.CharField(max_length=10, choices=ExportStatus, default=ExportStatus.RUNNING)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)
    warnings = models.JSONField(default=list)
    error_message = models.TextField(blank=True)

    objects = BackgroundExportQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.get_kind_display()

    def get_absolute_url(self) -> str:
        return reverse("operations:background-export", args=[self.study_id, self.pk])

    @property
    def path(self) -> Path:
        """In the document directory, which every web process and worker shares."""
        return settings.DOCUMENT_DIR / EXPORT_DIRECTORY_NAME / str(self.pk)

    @property
    def filename(self) -> str:
        if self.kind == ExportKind.INSPECTION_PACKAGE:
            return "inspection-package.zip"
        return f"audit-trail.{self.kind.removeprefix('audit_')}"
