"""Serializers for ChangeSets, their items and manual edits."""

from typing import Any

from rest_framework import serializers

from changesets.manual_edits import ManualEdit
from changesets.models import ChangeSet, ChangeSetItem, ItemAction, ItemStatus
from metricis.core.api import build_username_field
from metricis.design.artifacts import ARTIFACT_TYPES
from metricis.design.serializers import ArtifactStateField

MAX_EDITS = 1000
BASE_HELP = "The state that your edit began from. Others' changes since are merged with it, or give 409."


class ChangeSetSerializer(serializers.ModelSerializer):
    agent_run_id = serializers.UUIDField(source="run.pk", allow_null=True)
    target_metadata_version_id = serializers.UUIDField(allow_null=True)
    reverts_id = serializers.UUIDField(allow_null=True)
    created_by = build_username_field("created_by")
    applied_by = build_username_field("applied_by")
    rejected_by = build_username_field("rejected_by")

    class Meta:
        model = ChangeSet
        exclude = ["study", "target_metadata_version", "reverts", "validated_revision", "validated_against"]


class ChangeSetItemSerializer(serializers.ModelSerializer):
    changeset_id = serializers.UUIDField()
    before_state = ArtifactStateField(allow_null=True)
    proposed_state = ArtifactStateField(allow_null=True)
    after_state = ArtifactStateField(allow_null=True)
    reviewed_by = build_username_field("reviewed_by")

    class Meta:
        model = ChangeSetItem
        exclude = ["changeset", "position", "stamp", "detached"]


class RevisionSerializer(serializers.Serializer):
    revision = serializers.IntegerField(
        required=False, help_text="The revision that you saw. What has changed since is not acted on."
    )


class ItemReviewSerializer(RevisionSerializer):
    status = serializers.ChoiceField(ItemStatus.choices, required=False)
    after_state = ArtifactStateField(required=False)
    base_state = ArtifactStateField(required=False, help_text=BASE_HELP)
    reviewer_notes = serializers.CharField(required=False, allow_blank=True, max_length=5000)


class ManualEditSerializer(serializers.Serializer):
    """Adds an artifact, or with `artifact_oid` changes one, or with `action` deprecate removes one."""

    artifact_type = serializers.ChoiceField(list(ARTIFACT_TYPES))
    artifact_oid = serializers.CharField(required=False, max_length=200)
    action = serializers.ChoiceField(ItemAction.choices, required=False)
    after_state = ArtifactStateField(required=False, allow_null=True)
    base_state = ArtifactStateField(required=False, help_text=BASE_HELP)
    rationale = serializers.CharField(required=False, allow_blank=True, max_length=5000)

    def validate(self, values: dict[str, Any]) -> ManualEdit:
        action = values.pop("action", ItemAction.UPDATE if "artifact_oid" in values else ItemAction.CREATE)
        if (values.get("after_state") is None) != (action == ItemAction.DEPRECATE):
            raise serializers.ValidationError("Give `after_state`, or else the action `deprecate`.")
        if action == ItemAction.CREATE:
            if oid := values.pop("artifact_oid", None):
                values["after_state"].setdefault(ARTIFACT_TYPES[values["artifact_type"]].oid_field, oid)
        elif "artifact_oid" not in values:
            raise serializers.ValidationError("Give the `artifact_oid` of what to change.")
        return ManualEdit(**values)


class ManualChangeSetSerializer(serializers.Serializer):
    title = serializers.CharField(required=False, max_length=300)
    items = serializers.ListField(child=ManualEditSerializer(), default=list, max_length=MAX_EDITS)
    apply = serializers.BooleanField(default=False, help_text="Apply it at once, or else save nothing.")


class ChangeSetApplySerializer(RevisionSerializer):
    target_version_id = serializers.UUIDField(required=False, allow_null=True)


class ChangeSetRejectSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=2000, required=False)
    rejection_reason = serializers.CharField(
        max_length=2000, required=False, help_text="The same as `reason`."
    )


class RevertSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=2000, required=False, allow_blank=True)
