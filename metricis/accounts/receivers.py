"""Signal receivers that log sign-ins and account changes to the system audit chain."""

from functools import partial
from typing import Any

from allauth.account.signals import password_changed, password_reset, password_set
from allauth.mfa.signals import authentication_failed, authenticator_added, authenticator_removed
from allauth.socialaccount.signals import social_account_added, social_account_removed
from auditlog.registry import auditlog
from axes.signals import user_locked_out
from django.contrib.auth import signals
from django.contrib.auth.models import Group, User
from django.db.models.signals import pre_save

from metricis.accounts.passwords import clear_temporary_password, flag_session
from metricis.audit.trail import get_request_user, log_event


def connect_receivers() -> None:
    auditlog.register(
        User, exclude_fields=["password", "last_login"], m2m_fields={"groups", "user_permissions"}
    )
    auditlog.register(Group, m2m_fields={"permissions"})
    for signal, action in {
        signals.user_logged_in: "sign_in",
        signals.user_logged_out: "sign_out",
        authentication_failed: "second_factor_refused",
        authenticator_added: "second_factor_add",
        authenticator_removed: "second_factor_remove",
        social_account_added: "sso_link",
        social_account_removed: "sso_unlink",
    }.items():
        signal.connect(partial(_log_user_event, action), weak=False)
    signals.user_logged_in.connect(flag_session)
    for signal in (password_changed, password_reset, password_set):
        signal.connect(clear_temporary_password)
    user_locked_out.connect(_log_lockout)
    signals.user_login_failed.connect(_log_failed_login)
    pre_save.connect(_log_password_change, sender=User)


def _log_user_event(action: str, user: User | None = None, **_: Any) -> None:
    if user := user or get_request_user():
        log_event(None, get_request_user() or user, action, user)


def _find_user(username: str | None) -> User | None:
    """An unknown `username` is not logged: it is often a password typed in the wrong field."""
    return User.objects.filter(username=username).first()


def _log_failed_login(credentials: dict[str, Any], **_: Any) -> None:
    if not credentials.get("to_confirm"):  # a refused signature goes on its study's chain
        log_event(None, None, "sign_in_refused", _find_user(credentials.get("username")))


def _log_lockout(username: str, **_: Any) -> None:
    log_event(None, None, "account_lock", _find_user(username))


def _log_password_change(instance: User, **_: Any) -> None:
    if instance.pk and User.objects.filter(pk=instance.pk).exclude(password=instance.password).exists():
        log_event(None, get_request_user(), "password_change", instance)
