"""Serializers for the review summary and the review actions."""

from typing import Any

from rest_framework import serializers

from changesets.serializers import RevisionSerializer


def build_item_ids_field(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.UUIDField(), **options)


class GroupedQuestionSerializer(serializers.Serializer):
    key = serializers.CharField()
    text = serializers.CharField()
    options = serializers.ListField(child=serializers.CharField())
    is_open = serializers.BooleanField()
    answer = serializers.DictField(allow_null=True)
    item_ids = build_item_ids_field()


class ApplyBlockerSerializer(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()


class StaleItemSerializer(serializers.Serializer):
    item_id = serializers.UUIDField()
    conflicts = serializers.ListField(
        child=serializers.DictField(), help_text="Each has `label`, `base`, `proposed` and `current`."
    )


class ReviewSummarySerializer(serializers.Serializer):
    revision = serializers.IntegerField()
    statuses = serializers.DictField(child=serializers.IntegerField())
    questions = GroupedQuestionSerializer(many=True)
    confident_item_ids = build_item_ids_field()
    stale = StaleItemSerializer(many=True)
    blockers = ApplyBlockerSerializer(many=True, help_text="Why apply would be refused.")


class QuestionAnswerSerializer(RevisionSerializer):
    key = serializers.CharField(trim_whitespace=False)
    option = serializers.IntegerField(required=False, allow_null=True, help_text="Its position, from 0.")
    note = serializers.CharField(required=False, allow_blank=True, max_length=5000)


class DraftMergeSerializer(RevisionSerializer):
    item_id = serializers.UUIDField(required=False, help_text="By default, every item.")
    keep = serializers.ChoiceField(
        ["proposed", "current"], required=False, help_text="Which wins a conflict."
    )


class FormToggleSerializer(serializers.Serializer):
    event_oid = serializers.CharField()
    form_oid = serializers.CharField()
    on = serializers.BooleanField(default=None, allow_null=True, help_text="By default, the opposite of now.")


class ReviewActionResultSerializer(serializers.Serializer):
    revision = serializers.IntegerField()
    item_ids = build_item_ids_field(help_text="The items acted on.")
