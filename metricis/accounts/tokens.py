"""API token creation, revocation, authentication and rate limiting. Only a token's hash is stored."""

import secrets
from datetime import timedelta
from hashlib import sha256

from django.contrib.auth.models import User
from django.core.cache import caches
from django.db import transaction
from django.utils import timezone
from django.utils.connection import ConnectionProxy
from rest_framework import authentication, exceptions, throttling

from metricis.accounts.authentication import can_authenticate
from metricis.accounts.models import ApiToken
from metricis.audit.trail import log_event
from metricis.core.errors import InvalidInputError, PermissionDeniedError

DEFAULT_DAYS = 90
MAX_DAYS = 366


def _hash_key(key: str) -> str:
    return sha256(key.encode()).hexdigest()


@transaction.atomic
def create_token(*, user: User, actor: User | None, name: str = "", days: int = DEFAULT_DAYS) -> str:
    if not 1 <= days <= MAX_DAYS:
        raise InvalidInputError(f"A token lasts from 1 to {MAX_DAYS} days.")
    key, expires_at = secrets.token_hex(32), timezone.now() + timedelta(days=days)
    token = ApiToken.objects.create(user=user, name=name, digest=_hash_key(key), expires_at=expires_at)
    log_event(None, actor, "token_create", token, after={"name": name, "expires_at": expires_at})
    return key


@transaction.atomic
def revoke_token(*, token: ApiToken, actor: User) -> None:
    if token.user_id != actor.pk and not actor.has_perm("accounts.delete_apitoken"):
        raise PermissionDeniedError("Only its owner or an administrator can revoke a token.")
    if ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        log_event(None, actor, "token_revoke", token)


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, ApiToken]:
        token = ApiToken.objects.select_related("user").filter(digest=_hash_key(key)).first()
        if token is None or not can_authenticate(token.user):
            raise exceptions.AuthenticationFailed("Invalid token.")
        if token.status != "active":
            raise exceptions.AuthenticationFailed(f"This token is {token.status}.")
        return token.user, token


class PerProcessRateThrottle(throttling.UserRateThrottle):
    """Counts in each web process, which spares every request a database write."""

    cache = ConnectionProxy(caches, "local")  # type: ignore[assignment]
