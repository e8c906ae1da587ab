"""The authentication backend, and re-authentication for electronic signatures."""

from typing import Any

from axes.utils import reset
from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.http import HttpRequest

DEMO_DOMAIN = "@demo.invalid"
"""The end of a demo account's email address, by which it is known."""


def can_authenticate(user: Any) -> bool:
    """Demo accounts stop working, by password, session or token, once the server has a public address."""
    return user.is_active and not (settings.PUBLIC_URL and user.email.endswith(DEMO_DOMAIN))


class AccountBackend(ModelBackend):
    def user_can_authenticate(self, user: Any) -> bool:
        return can_authenticate(user)


def get_credentials_error(actor: User, username: str, password: str) -> str:
    """Return why `username` and `password` do not authenticate `actor`, or "" if they do.

    Wrong passwords count towards the same lockout as at sign-in.
    """
    if username != actor.username:
        return "You can only sign as yourself, with your own user name and password."
    attempt = HttpRequest()  # django-axes reports a lockout on it, leaving the real response to the caller
    if authenticate(attempt, username=username, password=password, to_confirm=True):
        reset(username=username)
        return ""
    if getattr(attempt, "axes_locked_out", False):
        return "Your account is locked for 15 minutes after too many wrong passwords."
    return "The password is wrong."
