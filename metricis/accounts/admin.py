"""Administering accounts. Nothing here lets an administrator sign as someone else."""

from typing import Any

from allauth.mfa.models import Authenticator
from allauth.mfa.signals import authenticator_removed
from axes.utils import reset
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Permission, User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from metricis.accounts import passwords
from metricis.accounts.forms import AddUserForm
from metricis.accounts.models import ApiToken
from metricis.accounts.tokens import revoke_token
from metricis.audit.trail import log_event
from metricis.core.admin import ReadOnlyAdmin
from metricis.core.errors import PermissionDeniedError

# These would let an administrator redirect a reset, read a second factor's secret or queue any function.
HIDDEN_APPS = {"account", "mfa", "socialaccount", "axes", "django_q"}
for model in [m for m in admin.site._registry if m._meta.app_label in HIDDEN_APPS or m is User]:
    admin.site.unregister(model)


def is_another_signer(user: User | None, administrator: User) -> bool:
    """Whether `user` is not `administrator`, and either has signed or is a PI who has logged in."""
    if user is None or user == administrator:
        return False
    return user.signatures.exists() or bool(user.last_login and user.memberships.filter(role="pi").exists())


@admin.register(User)
class AccountAdmin(UserAdmin):
    actions = ["issue_temporary_password", "unlock", "remove_second_factor"]
    add_form = AddUserForm
    add_fieldsets = (
        (
            None,
            {
                "fields": (
                    "username",
                    "first_name",
                    "last_name",
                    "email",
                    "may_create_studies",
                    "may_manage_library",
                )
            },
        ),
        (
            "Temporary password",
            {
                "description": "The user must change this password at their first sign-in.",
                "fields": ("usable_password", "password1", "password2"),
            },
        ),
    )
    list_display = ("username", "email", "first_name", "last_name", "is_active", "is_staff", "last_login")

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        """Audit entries reference users, so accounts are deactivated instead of deleted."""
        return False

    def get_readonly_fields(self, request: Any, obj: Any = None) -> tuple[str, ...]:
        identity = (
            ("username", "email", "first_name", "last_name") if is_another_signer(obj, request.user) else ()
        )
        return ("last_login", "date_joined", *identity)

    def save_model(self, request: Any, obj: User, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if not change:
            passwords.mark_password_temporary(obj)
            if form.cleaned_data["may_manage_library"]:
                obj.user_permissions.add(Permission.objects.get(codename="manage_library"))
            if form.cleaned_data["may_create_studies"]:
                obj.user_permissions.add(
                    Permission.objects.get(content_type__app_label="studies", codename="add_study")
                )
        elif settings.MAIL_CONFIGURED and "email" in form.changed_data and obj != request.user:
            # The new address receives password reset links.
            passwords.record_credential_reset(user=obj, actor=request.user)

    @transaction.atomic
    def user_change_password(self, request: Any, id: str, form_url: str = "") -> HttpResponse:
        user = self.get_object(request, id)
        if is_another_signer(user, request.user):
            raise PermissionDeniedError(
                "This person signs with their password, so you cannot choose it. Select them in the list of "
                "users and run the action “Issue a temporary password”."
            )
        response = super().user_change_password(request, id, form_url)
        if (
            user
            and user != request.user
            and (saved := User.objects.get(pk=user.pk)).password != user.password
        ):
            passwords.mark_password_temporary(saved)
            passwords.record_credential_reset(user=saved, actor=request.user)
        return response

    @admin.action(description="Issue a temporary password", permissions=["change"])
    def issue_temporary_password(self, request: Any, users: QuerySet[User]) -> HttpResponse | None:
        if len(users) != 1:
            self.message_user(request, "Select exactly one user.", messages.ERROR)
            return None
        password = passwords.issue_temporary_password(user=users[0], actor=request.user)
        return render(request, "account/temporary_password.html", {"account": users[0], "password": password})

    @admin.action(description="Unlock after wrong passwords", permissions=["change"])
    @transaction.atomic
    def unlock(self, request: Any, users: QuerySet[User]) -> None:
        for user in users:
            reset(username=user.username)
            log_event(None, request.user, "account_unlock", user)
        self.message_user(request, "The accounts are unlocked.")

    @admin.action(description="Remove a lost second factor", permissions=["change"])
    @transaction.atomic
    def remove_second_factor(self, request: Any, users: QuerySet[User]) -> None:
        for factor in Authenticator.objects.filter(user__in=users):
            factor.delete()
            authenticator_removed.send(Authenticator, request=request, user=factor.user, authenticator=factor)
        self.message_user(request, "The accounts now sign in with their password alone.")


@admin.register(ApiToken)
class TokenAdmin(ReadOnlyAdmin):
    list_display = fields = ("user", "name", "status", "created_at", "expires_at")
    actions = ["revoke"]

    @admin.action(description="Revoke")
    def revoke(self, request: Any, tokens: QuerySet[ApiToken]) -> None:
        for token in tokens:
            revoke_token(token=token, actor=request.user)
