"""Serializers for studies, sites, members, signatures and audit entries."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from metricis.core.api import build_username_field
from metricis.studies.config import StudyConfig
from metricis.studies.models import Member, Signature, Site, Study
from metricis.studies.roles import Role


@extend_schema_field(StudyConfig)  # type: ignore[arg-type]
class ConfigField(serializers.DictField):
    pass


class StudySerializer(serializers.ModelSerializer):
    config = ConfigField(read_only=True)

    class Meta:
        model = Study
        fields = ["id", "name", "config", "created_at", "archived_at"]


class StudyChangeSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=200, required=False)
    config = ConfigField(required=False)


class CredentialsSerializer(serializers.Serializer):
    username = serializers.CharField()
    password = serializers.CharField(trim_whitespace=False)


class ReasonSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=2000)


class UnblindSerializer(CredentialsSerializer, ReasonSerializer):
    pass


class SignatureSerializer(serializers.ModelSerializer):
    username = build_username_field("user")
    signed_at = serializers.DateTimeField(source="created_at")

    class Meta:
        model = Signature
        fields = ["id", "username", "signer_name", "meaning", "content_hash", "signed_at"]


class SiteSerializer(serializers.ModelSerializer):
    class Meta:
        model = Site
        fields = ["id", "code", "name", "country", "time_zone"]


class MemberSerializer(serializers.ModelSerializer):
    username = build_username_field("user")
    sites: Any = serializers.SlugRelatedField(slug_field="code", many=True, read_only=True)

    class Meta:
        model = Member
        fields = ["id", "username", "role", "sites"]


class MemberChangeSerializer(serializers.Serializer):
    username = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(Role.choices)
    sites = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        max_length=5000,
        help_text="A coordinator's site codes.",
    )


class MemberUpdateSerializer(MemberChangeSerializer):
    username = None  # type: ignore[assignment]


class IdentityConfirmationSerializer(CredentialsSerializer, ReasonSerializer):
    pass


class AuditEntrySerializer(serializers.Serializer):
    """One entry of the audit trail."""

    sequence = serializers.IntegerField()
    timestamp = serializers.DateTimeField()
    actor = serializers.CharField(allow_null=True, help_text="Null when the system itself acted.")
    action = serializers.CharField()
    action_label = serializers.CharField()
    object_type = serializers.CharField()
    object_id = serializers.CharField()
    object = serializers.CharField()
    before = serializers.JSONField(allow_null=True)
    after = serializers.JSONField(allow_null=True)
    reason = serializers.CharField()
    detail = serializers.JSONField(allow_null=True)
    redacted = serializers.BooleanField()
    request_id = serializers.CharField()
    hash = serializers.CharField()
    withheld = serializers.BooleanField(help_text="The entry has values that your role may not see.")


class RedactionSerializer(ReasonSerializer):
    text = serializers.CharField(max_length=2000)
