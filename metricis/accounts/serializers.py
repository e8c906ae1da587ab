"""Serializers for API tokens."""

from rest_framework import serializers

from metricis.accounts.models import ApiToken


class TokenSerializer(serializers.ModelSerializer):
    status = serializers.CharField()

    class Meta:
        model = ApiToken
        fields = ["id", "name", "status", "created_at", "expires_at"]
