from django.conf import settings
from django.db import models
from django.utils import timezone

from metricis.core.models import UUIDModel


class ApiToken(UUIDModel):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="api_tokens")
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-created_at"]
        verbose_name = "API token"

    def __str__(self) -> str:
        return f"API token of {self.user}"

    @property
    def status(self) -> str:
        return "revoked" if self.revoked_at else "expired" if self.expires_at <= timezone.now() else "active"


class TemporaryPassword(models.Model):
    """Marks a user whose password was set by someone else and must be changed at the next sign-in."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")

    def __str__(self) -> str:
        return f"Temporary password of {self.user}"


class CredentialReset(UUIDModel):
    """An administrator's change to the password or password reset address of an account that is in use.

    `user` cannot sign in a study until their identity is confirmed: see `studies.identity_confirmation`.
    """

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="credential_resets")
    administrator = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"Credential reset of {self.user}"
