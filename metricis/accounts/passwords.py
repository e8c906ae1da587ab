"""Passwords that an administrator sets, and the forced change that follows."""

from typing import Any

from axes.utils import reset
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.utils.crypto import get_random_string

from metricis.accounts.models import CredentialReset, TemporaryPassword
from metricis.audit.context import View
from metricis.audit.trail import log_event
from metricis.core.errors import PermissionDeniedError
from metricis.core.pages import redirect_with_message

SESSION_KEY = "password_change_required"
CHANGE_REQUIRED_MESSAGE = "An administrator set your password. Change it before you continue."
TEMPORARY_PASSWORD_LENGTH = 16
# Excludes characters that are ambiguous in print, such as "l" and "1".
TEMPORARY_PASSWORD_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"


def has_temporary_password(user: Any) -> bool:
    return TemporaryPassword.objects.filter(user_id=user.pk).exists()


def mark_password_temporary(user: User) -> None:
    """Require `user` to change their password. A user without a usable password has none to change."""
    if user.has_usable_password():
        TemporaryPassword.objects.get_or_create(user=user)
    else:
        TemporaryPassword.objects.filter(user=user).delete()


@transaction.atomic
def record_credential_reset(*, user: User, actor: User) -> None:
    """Suspend signing for `user`, and log that on the system's chain and on each of their studies' chains.

    An account that has never been used has no established owner, so nothing is recorded for it.
    """
    if user.last_login or user.signatures.exists():
        CredentialReset.objects.create(user=user, administrator=actor)
        for study_id in [None, *user.memberships.order_by("study_id").values_list("study_id", flat=True)]:
            log_event(study_id, actor, "credential_reset", user)


@transaction.atomic
def issue_temporary_password(*, user: User, actor: User) -> str:
    """Replace the password of `user` with a random one, unlock the account and return the password."""
    if not actor.has_perm("auth.change_user"):
        raise PermissionDeniedError("Only an administrator can issue a temporary password.")
    if user == actor:
        raise PermissionDeniedError("Change your own password on your account page.")
    password = get_random_string(TEMPORARY_PASSWORD_LENGTH, TEMPORARY_PASSWORD_ALPHABET)
    user.set_password(password)
    user.save(update_fields=["password"])
    mark_password_temporary(user)
    record_credential_reset(user=user, actor=actor)
    reset(username=user.username)
    return password


def flag_session(request: HttpRequest, user: User, **_: Any) -> None:
    """Receive `user_logged_in`. Setting a password ends the user's sessions, so none lacks the flag."""
    if has_temporary_password(user):
        request.session[SESSION_KEY] = True


def clear_temporary_password(request: HttpRequest, user: User, **_: Any) -> None:
    """Receive django-allauth's signals that `user` has chosen a password."""
    TemporaryPassword.objects.filter(user=user).delete()
    if request.user == user:
        request.session.pop(SESSION_KEY, None)


def require_password_change(get_response: View) -> View:
    """Restrict a session that was opened with a temporary password to changing it or signing out."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not (request.session.get(SESSION_KEY) and request.user.is_authenticated):
            return get_response(request)
        if request.path in (reverse("account_change_password"), reverse("account_logout")):
            return get_response(request)
        if request.path.startswith("/api/"):
            return JsonResponse({"detail": CHANGE_REQUIRED_MESSAGE}, status=403)
        return redirect_with_message(request, "account_change_password")

    return middleware
