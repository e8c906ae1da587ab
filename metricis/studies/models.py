from django.conf import settings
from django.db import models
from django.urls import reverse

from metricis.core.models import UUIDModel
from metricis.studies.config import StudyConfig
from metricis.studies.roles import Role


class Study(UUIDModel):
    name = models.CharField(max_length=200)
    config = models.JSONField(default=dict, blank=True)
    archived_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["name", "created_at"]
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("studies:study", args=[self.pk])

    @property
    def settings(self) -> StudyConfig:
        return StudyConfig.model_validate(self.config)


class Site(UUIDModel):
    study = models.ForeignKey(Study, models.PROTECT, related_name="sites")
    code = models.CharField(max_length=40)
    name = models.CharField(max_length=200, blank=True)
    country = models.CharField(max_length=60, blank=True)
    time_zone = models.CharField(max_length=60, default="UTC")

    class Meta:
        ordering = ["code"]
        constraints = [models.UniqueConstraint(fields=["study", "code"], name="one_site_per_code")]

    def __str__(self) -> str:
        return f"{self.code} {self.name}".strip()


class Member(UUIDModel):
    """A person's one role in a study. `sites` limits what a coordinator sees."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    sites = models.ManyToManyField(Site, blank=True, related_name="members")

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="one_role_per_person")]

    def __str__(self) -> str:
        return self.user.username


class Signature(UUIDModel):
    """An electronic signature, bound to the hash of what was signed. It is never changed or removed."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="signatures")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="signatures")
    signer_name = models.CharField(max_length=310)
    meaning = models.CharField(max_length=200)
    subject_id = models.UUIDField(db_index=True)
    content_hash = models.CharField(max_length=64)

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"{self.signer_name}: {self.meaning}"


class IdentityConfirmation(UUIDModel):
    """Ends the suspension of signing that `reset` caused in `study`. The audit trail names who confirmed."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="+")
    reset = models.ForeignKey("accounts.CredentialReset", models.PROTECT, related_name="confirmations")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "reset"], name="one_confirmation_per_reset")]

    def __str__(self) -> str:
        return f"Confirmation of {self.reset}"


class Notification(UUIDModel):
    """An email that is waiting to be sent. The row is deleted once it is."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="+")
    text = models.TextField()
    path = models.TextField()

    def __str__(self) -> str:
        return self.text
