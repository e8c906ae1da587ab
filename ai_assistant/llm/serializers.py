from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from ai_assistant.llm import selectors
from ai_assistant.llm.models import ModelCall
from metricis.core.api import build_username_field


class CallDecisionSerializer(serializers.Serializer):
    id = serializers.CharField(help_text="Of a ChangeSet item, or of a record such as a plan.")
    name = serializers.CharField()
    status = serializers.CharField()
    edited = serializers.BooleanField()


class ModelCallSerializer(serializers.ModelSerializer):
    run_id = serializers.UUIDField(allow_null=True)
    actor = build_username_field("actor")
    cost_usd = serializers.FloatField(allow_null=True, help_text="Null when the price is unknown.")

    class Meta:
        model = ModelCall
        exclude = ["study", "run", "raw_output", "artifact_oids", "subject_type", "subject_id"]


class ModelCallDetailSerializer(ModelCallSerializer):
    decisions = serializers.SerializerMethodField()

    class Meta(ModelCallSerializer.Meta):
        exclude = [name for name in ModelCallSerializer.Meta.exclude if name != "raw_output"]

    @extend_schema_field(CallDecisionSerializer(many=True))
    def get_decisions(self, call: ModelCall) -> list[dict[str, Any]]:
        return selectors.list_call_decisions(call)


class UsageDaySerializer(serializers.Serializer):
    day = serializers.DateField()
    tokens = serializers.IntegerField()


class ModelUsageSerializer(serializers.Serializer):
    key_configured = serializers.BooleanField()
    month = serializers.DateField(help_text="The first day of the month that the totals cover.")
    limit = serializers.IntegerField()
    used = serializers.IntegerField(help_text="With tokens set aside for calls that are still running.")
    calls = serializers.IntegerField()
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()
    cache_write_tokens = serializers.IntegerField()
    cache_read_tokens = serializers.IntegerField()
    cost_usd = serializers.FloatField(allow_null=True, help_text="Null when any call's price is unknown.")
    seconds = serializers.FloatField()
    days = UsageDaySerializer(many=True)
