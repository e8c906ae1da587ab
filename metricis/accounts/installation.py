"""Detects an installation that has no administrator yet."""

from django.contrib.auth.models import User

from metricis.accounts.authentication import can_authenticate

FIRST_ADMINISTRATOR_HINT = (
    "There is no administrator yet. To create one, run `metricis createsuperuser` with the same settings."
)


def has_administrator() -> bool:
    """Return whether any superuser can sign in."""
    return any(map(can_authenticate, User.objects.filter(is_superuser=True)))
