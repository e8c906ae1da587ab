from pathlib import Path

from django.conf import settings
from django.db import models
from django.urls import reverse

from documents.reading.model import Reading
from documents.stored_reading import deserialize_reading
from metricis.core.models import UUIDModel
from metricis.studies.models import Study


class DocumentType(models.TextChoices):
    PROTOCOL = "protocol", "Protocol"
    SOA = "soa", "Schedule of Activities"
    CRF_SPEC = "crf_spec", "CRF specification or EDC export"
    CONSENT = "consent", "Consent document"
    BATTERY_PLAN = "battery_plan", "Battery plan"


class ProcessingStatus(models.TextChoices):
    PENDING = "pending"
    PROCESSING = "processing"
    READY = "ready"
    FAILED = "failed"


IN_PROGRESS_STATUSES = [ProcessingStatus.PENDING, ProcessingStatus.PROCESSING]


class DocumentManager(models.Manager["AgentDocument"]):
    def get_queryset(self) -> models.QuerySet[AgentDocument]:
        """Defers the extracted content, which can be megabytes."""
        return super().get_queryset().defer("extracted_text", "extracted_sections", "reading_json")


class AgentDocument(UUIDModel):
    study = models.ForeignKey(Study, models.PROTECT, related_name="documents")
    document_type = models.CharField(max_length=20, choices=DocumentType)
    filename = models.CharField(max_length=255)
    mime_type = models.CharField(max_length=100)
    file_size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64)
    uploaded_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    archived_at = models.DateTimeField(null=True)

    processing_status = models.CharField(
        max_length=12, choices=ProcessingStatus, default=ProcessingStatus.PENDING
    )
    progress = models.CharField(max_length=200, blank=True)
    error_message = models.TextField(blank=True)
    extracted_text = models.TextField(blank=True)
    extracted_sections = models.JSONField(default=list)
    page_sizes = models.JSONField(default=list, help_text="Width and height in points. PDFs only.")
    reading_json = models.TextField(blank=True)

    objects = DocumentManager()

    class Meta:
        ordering = ["-created_at"]
        verbose_name = "document"

    def __str__(self) -> str:
        return self.filename

    def get_absolute_url(self) -> str:
        return reverse("documents:document", args=[self.study_id, self.pk])

    @property
    def storage_directory(self) -> Path:
        return settings.DOCUMENT_DIR / str(self.study_id) / str(self.pk)

    @property
    def path(self) -> Path:
        """The stored file. Of the uploaded name it keeps only the suffix, which upload has checked."""
        return self.storage_directory / f"original{Path(self.filename).suffix.lower()}"

    @property
    def is_being_read(self) -> bool:
        return self.processing_status in IN_PROGRESS_STATUSES

    def load_reading(self) -> Reading:
        return deserialize_reading(self.reading_json)


def list_usable_documents(study: Study) -> models.QuerySet[AgentDocument]:
    """The documents that a task can take as input (neither archived nor failed), newest first."""
    return study.documents.filter(archived_at=None).exclude(processing_status=ProcessingStatus.FAILED)
