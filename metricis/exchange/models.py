from django.db import models

from metricis.core.models import UUIDModel
from metricis.design.models import MetadataVersion


class DocumentStatus(models.TextChoices):
    RUNNING = "running"
    READY = "ready"
    FAILED = "failed"


class PreparedDocument(UUIDModel):
    """A document that a background job generates. It is a cache: any row can be generated again."""

    version = models.ForeignKey(MetadataVersion, models.CASCADE, related_name="+")
    format_name = models.CharField(max_length=40)
    fingerprint = models.CharField(max_length=64)
    """A hash of everything that the content depends on."""
    status = models.CharField(max_length=10, choices=DocumentStatus, default=DocumentStatus.RUNNING)
    percent_done = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)
    content = models.BinaryField(default=b"")
    losses = models.JSONField(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["version", "format_name"], name="one_document_per_format")
        ]

    def __str__(self) -> str:
        return f"{self.format_name} of {self.version}"
