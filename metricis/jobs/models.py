from django.db import models
from django.utils import timezone

from metricis.core.models import UUIDModel


class Job(UUIDModel):
    """A pending or running background job. The row is deleted when the job finishes."""

    handler = models.CharField(max_length=200)
    subject = models.CharField(max_length=200)
    queue = models.CharField(max_length=20, blank=True, default="", help_text="Blank for the default queue.")
    running = models.BooleanField(default=False)
    attempts = models.PositiveSmallIntegerField(default=0)
    seen_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.handler}({self.subject})"


class WorkerHeartbeat(models.Model):
    """The time of the last heartbeat from a cluster's workers."""

    cluster = models.CharField(primary_key=True, max_length=200)
    seen_at = models.DateTimeField()

    class Meta:
        db_table = "core_pulse"

    def __str__(self) -> str:
        return self.cluster
