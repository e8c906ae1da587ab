from dataclasses import astuple
from decimal import Decimal
from typing import Self

from auditlog.registry import auditlog
from django.conf import settings
from django.contrib.contenttypes.fields import GenericForeignKey
from django.contrib.contenttypes.models import ContentType
from django.core.validators import MinValueValidator
from django.db import models

from ai_assistant.llm.reply import TokenUsage
from ai_assistant.models import AgentRun
from metricis.core.models import UUIDModel
from metricis.studies.access import StudyAccess
from metricis.studies.models import Study

MILLION = 1_000_000


def _build_rate_field(label: str) -> models.DecimalField[Decimal, Decimal]:
    return models.DecimalField(
        label,
        max_digits=10,
        decimal_places=4,
        validators=[MinValueValidator(0)],
        help_text="US dollars per million tokens.",
    )


class ModelPrice(models.Model):
    """Token prices. Cost is stored with each call, so a price change does not alter past calls."""

    model_id = models.CharField("model", max_length=100, unique=True, help_text="As in AI_MODEL_ID.")
    input = _build_rate_field("input")
    output = _build_rate_field("output")
    cache_write = _build_rate_field("cache write")
    cache_read = _build_rate_field("cache read")
    source = models.CharField(max_length=300, blank=True, help_text="Where these prices come from.")

    class Meta:
        ordering = ["model_id"]

    def __str__(self) -> str:
        return self.model_id

    def compute_cost(self, usage: TokenUsage) -> Decimal:
        rates = (self.input, self.output, self.cache_write, self.cache_read)
        return sum((rate * n for rate, n in zip(rates, astuple(usage), strict=True)), Decimal(0)) / MILLION


auditlog.register(ModelPrice)


class ModelCallQuerySet(models.QuerySet["ModelCall"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """Calls of the runs that the user may see, plus the user's own calls that have no run."""
        is_visible = models.Q(run__in=AgentRun.objects.visible_to(access)) | models.Q(
            run=None, actor=access.user
        )
        return self.filter(is_visible, study=access.study)


class ModelCall(UUIDModel):
    """One request to the model, or one that the study's limit refused."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="model_calls")
    run = models.ForeignKey(AgentRun, models.PROTECT, null=True, related_name="model_calls")
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    model_id = models.CharField(max_length=100)
    prompt = models.CharField(max_length=100, help_text="Its name and version.")
    prompt_hash = models.CharField(max_length=64)
    input_hash = models.CharField(max_length=64)
    withheld = models.JSONField(default=list, help_text="The kind of each passage that was not sent.")
    is_repair = models.BooleanField(default=False)
    outcome = models.CharField(
        max_length=12,
        help_text="Such as running, answered, refused, truncated, timeout, error, limit or cancelled.",
    )
    reason = models.TextField(blank=True)
    fallback = models.BooleanField(default=False, help_text="The built-in result was used instead.")
    raw_output = models.TextField(blank=True)
    estimated_input_tokens = models.PositiveIntegerField()
    input_tokens = models.PositiveIntegerField(default=0)
    output_tokens = models.PositiveIntegerField(default=0)
    cache_write_tokens = models.PositiveIntegerField(default=0)
    cache_read_tokens = models.PositiveIntegerField(default=0)
    counted_tokens = models.PositiveIntegerField(
        help_text="Against the limit: the most it could use while it runs, and then what it used."
    )
    cost_usd = models.DecimalField(
        max_digits=16, decimal_places=6, null=True, help_text="Null when the price is unknown."
    )
    seconds = models.FloatField(default=0)
    # The output under review: items of the run's ChangeSet, or a record such as a plan.
    artifact_oids = models.JSONField(null=True, help_text="Null stands for every item the model shaped.")
    subject_type = models.ForeignKey(ContentType, models.PROTECT, null=True, related_name="+")
    subject_id = models.CharField(max_length=40, blank=True)
    subject = GenericForeignKey("subject_type", "subject_id")

    objects = ModelCallQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["study", "created_at"])]

    def __str__(self) -> str:
        return f"{self.prompt} ({self.outcome})"
