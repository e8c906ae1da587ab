"""Serializers for metadata versions."""

from typing import Any

from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema_field
from rest_framework import serializers

from metricis.design.artifacts import ARTIFACT_TYPES
from metricis.design.models import MetadataVersion
from metricis.studies.serializers import CredentialsSerializer, SignatureSerializer

ARTIFACT_MODELS: list[Any] = list(ARTIFACT_TYPES.values())


@extend_schema_field(
    PolymorphicProxySerializer("ArtifactState", ARTIFACT_MODELS, resource_type_field_name=None)
)
class ArtifactStateField(serializers.DictField):
    """An artifact's state. Its Pydantic model gives the schema."""


class ArtifactSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    artifact_type = serializers.ChoiceField(list(ARTIFACT_TYPES), source="artifact.artifact_type")
    artifact_oid = serializers.CharField(source="artifact.oid")
    state = ArtifactStateField(source="artifact.dump_state")
    author = serializers.CharField()
    source_item_id = serializers.UUIDField(source="source_item")


class VersionSerializer(serializers.ModelSerializer):
    signatures = SignatureSerializer(many=True)
    return_reason = serializers.SerializerMethodField()

    class Meta:
        model = MetadataVersion
        fields = [
            "id",
            "number",
            "status",
            "content_hash",
            "signatures",
            "return_reason",
            "created_at",
            "submitted_at",
            "published_at",
        ]

    def get_return_reason(self, version: MetadataVersion) -> str:
        """Why the version was sent back. It is empty once the version is submitted again."""
        return "" if version.is_released else version.return_reason


class FullVersionSerializer(VersionSerializer):
    artifacts = ArtifactSerializer(many=True)

    class Meta(VersionSerializer.Meta):
        fields = [*VersionSerializer.Meta.fields, "artifacts"]


class ApprovalSerializer(CredentialsSerializer):
    content_hash = serializers.CharField(required=False, help_text="Refuse if the content is not this.")
