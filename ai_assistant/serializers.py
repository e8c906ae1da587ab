from rest_framework import serializers

from ai_assistant.models import AgentRun
from ai_assistant.registry import get_task_registry
from metricis.core.api import build_username_field


class RunSerializer(serializers.ModelSerializer):
    output_changeset_id = serializers.UUIDField(allow_null=True)
    created_by = build_username_field("created_by")

    class Meta:
        model = AgentRun
        exclude = ["study", "output_changeset"]


class RunStartSerializer(serializers.Serializer):
    task_type = serializers.ChoiceField(list(get_task_registry()))
    input_artifacts = serializers.DictField(default=dict)
    constraints = serializers.JSONField(
        default=list, allow_null=True, help_text='Such as ["do not create visits"].'
    )


class DiffParaphraseSerializer(serializers.Serializer):
    paragraphs = serializers.ListField(child=serializers.CharField())
    note = serializers.CharField()
