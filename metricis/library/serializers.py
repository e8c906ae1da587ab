from typing import Any

import pydantic
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from metricis.core.api import build_username_field
from metricis.core.errors import format_validation_error
from metricis.design.artifacts import Artifact
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.library.models import LibraryForm, LibraryFormVersion


@extend_schema_field(OpenApiTypes.OBJECT)
class LibraryArtifactField(serializers.Field):
    """An artifact's state. OIDs may be left out, since each study gives its own."""

    def __init__(self, model: type[Artifact], **options: Any) -> None:
        super().__init__(**options)
        self.model = model

    def to_internal_value(self, data: Any) -> Artifact:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Expected an object.")
        defaults = {
            "form_oid": "F.LIBRARY",
            self.model.oid_field: f"{self.model.oid_prefix}.{data.get('name')}"[:200],
        }
        try:
            return self.model.model_validate(defaults | data)
        except pydantic.ValidationError as error:
            raise serializers.ValidationError(format_validation_error(error)) from error


class LibraryFormVersionSerializer(serializers.ModelSerializer):
    version = serializers.IntegerField(source="number")
    form = serializers.DictField(source="form_state")
    rules = serializers.ListField(source="rule_states", child=serializers.DictField())
    aliases = serializers.ListField(child=serializers.CharField())
    created_by = build_username_field("created_by")

    class Meta:
        model = LibraryFormVersion
        fields = ["version", "aliases", "form", "rules", "reason", "created_by", "created_at"]


class LibraryFormSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="version.form.name")
    version = serializers.IntegerField(source="version.number")
    aliases = serializers.ListField(source="version.aliases", child=serializers.CharField())
    form = serializers.DictField(source="version.form_state")
    rules = serializers.ListField(source="version.rule_states", child=serializers.DictField())

    class Meta:
        model = LibraryForm
        fields = ["id", "name", "version", "aliases", "retired", "form", "rules"]


class LibraryAliasesSerializer(serializers.Serializer):
    aliases = serializers.ListField(
        child=serializers.CharField(), help_text="Other row names that it matches."
    )


class NewLibraryFormSerializer(serializers.Serializer):
    form = LibraryArtifactField(FormDef, help_text="A form_def's state.")
    rules = serializers.ListField(child=LibraryArtifactField(Rule), default=list, max_length=1000)
    aliases = serializers.ListField(child=serializers.CharField(), required=False)
    reason = serializers.CharField(default="", allow_blank=True, max_length=2000)


class LibraryRetirementSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=2000)


class LibraryFileSerializer(serializers.Serializer):
    file = serializers.FileField()


class LibraryImportSerializer(serializers.Serializer):
    saved = LibraryFormSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())
