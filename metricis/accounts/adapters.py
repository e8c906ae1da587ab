"""django-allauth's account adapter and login form."""

from typing import Any

from allauth.account import forms
from allauth.account.adapter import DefaultAccountAdapter
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.urls import reverse

from metricis.accounts.installation import has_administrator
from metricis.accounts.passwords import has_temporary_password


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        """Administrators make accounts. Single sign-on only opens one that its owner has linked."""
        return False

    def clean_password(self, password: str, user: Any = None) -> str:
        if user and has_temporary_password(user) and user.check_password(password):
            raise ValidationError("The new password must differ from the one that the administrator set.")
        return super().clean_password(password, user)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("studies:home")

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kwargs: Any
    ) -> None:
        if not message_template.endswith("logged_in.txt"):
            super().add_message(request, level, message_template, *args, **kwargs)


class LoginForm(forms.LoginForm):
    def needs_administrator(self) -> bool:
        return not has_administrator()

    def add_prefix(self, field_name: str) -> str:
        """django-axes looks for the name `username`."""
        return "username" if field_name == "login" else super().add_prefix(field_name)
