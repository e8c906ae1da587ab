"""Endpoints for one's own tokens. A token cannot make another, so that a stolen one still expires."""

from typing import Any, cast

from django.contrib.auth.models import User
from rest_framework import generics

from metricis.accounts.models import ApiToken
from metricis.accounts.serializers import TokenSerializer
from metricis.accounts.tokens import revoke_token


class TokenBaseView(generics.GenericAPIView):
    serializer_class = TokenSerializer

    def get_queryset(self) -> Any:
        return ApiToken.objects.filter(user=cast(User, self.request.user))


class TokenListView(TokenBaseView, generics.ListAPIView):
    """Your API tokens."""


class TokenDetailView(TokenBaseView, generics.DestroyAPIView):
    """Revokes a token."""

    def perform_destroy(self, instance: ApiToken) -> None:
        revoke_token(token=instance, actor=cast(User, self.request.user))
