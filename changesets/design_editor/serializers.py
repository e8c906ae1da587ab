"""Serializers for version differences, checks, provenance, batteries and visit burden."""

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from changesets.comments.serializers import CommentThreadSerializer
from metricis.core.api import build_username_field
from metricis.design.artifacts import ARTIFACT_TYPES
from metricis.design.artifacts.base import ArtifactPart
from metricis.design.artifacts.batteries import BatteryModule, BatteryVersion
from metricis.design.severity import LEVELS
from metricis.studies.serializers import SignatureSerializer


class ChangedFieldSerializer(serializers.Serializer):
    path = serializers.ListField(child=serializers.CharField())
    label = serializers.CharField()  # type: ignore[assignment]
    kind = serializers.CharField(help_text="added, removed, changed or moved")
    before = serializers.CharField()
    after = serializers.CharField()


class ChangedArtifactSerializer(serializers.Serializer):
    artifact_type = serializers.ChoiceField(list(ARTIFACT_TYPES), source="change.artifact.artifact_type")
    artifact_oid = serializers.CharField(source="change.artifact.oid")
    name = serializers.CharField(source="change.artifact.name")
    action = serializers.CharField(source="change.action")
    level = serializers.ChoiceField(LEVELS, source="severity.level")
    reason = serializers.CharField(source="severity.reason")
    changes = ChangedFieldSerializer(many=True, source="change.changes")


class ChangeSinceReturnSerializer(serializers.Serializer):
    artifact_type = serializers.ChoiceField(list(ARTIFACT_TYPES), source="artifact.artifact_type")
    artifact_oid = serializers.CharField(source="artifact.oid")
    action = serializers.CharField()
    changes = ChangedFieldSerializer(many=True)


class VersionReturnSerializer(serializers.Serializer):
    returned_by = serializers.CharField()
    returned_at = serializers.DateTimeField()
    reason = serializers.CharField()
    changes = ChangeSinceReturnSerializer(many=True)


class WaitingChangeSetSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    title = serializers.CharField()


class VersionReadinessSerializer(serializers.Serializer):
    last_return = VersionReturnSerializer(allow_null=True)
    open_threads = CommentThreadSerializer(many=True)
    waiting_changesets = WaitingChangeSetSerializer(many=True)


class VersionPairSerializer(serializers.Serializer):
    version_id = serializers.UUIDField(source="new.pk")
    against_id = serializers.UUIDField(source="old.pk", allow_null=True)


class ArtifactMoveSerializer(serializers.Serializer):
    artifact_type = serializers.CharField(source="artifact.artifact_type")
    artifact_oid = serializers.CharField(source="artifact.oid")
    old_position = serializers.IntegerField()
    new_position = serializers.IntegerField()


class VersionDiffSerializer(VersionPairSerializer):
    totals = serializers.DictField(child=serializers.IntegerField())
    items = ChangedArtifactSerializer(many=True, source="rows")
    moves = ArtifactMoveSerializer(many=True)


class ExplanationPointSerializer(serializers.Serializer):
    artifact_type = serializers.ChoiceField(list(ARTIFACT_TYPES))
    artifact_oid = serializers.CharField(source="oid")
    text = serializers.CharField()
    level = serializers.ChoiceField(LEVELS)
    reason = serializers.CharField()


class ExplanationSerializer(VersionPairSerializer):
    summary = serializers.CharField(source="explanation.summary")
    points = ExplanationPointSerializer(many=True, source="explanation.points")


class CheckResultSerializer(serializers.Serializer):
    code = serializers.CharField()
    severity = serializers.CharField()
    artifact_type = serializers.ChoiceField(list(ARTIFACT_TYPES))
    oid = serializers.CharField()
    message = serializers.CharField()
    fix = serializers.CharField()


class HistoryStepSerializer(serializers.Serializer):
    version_id = serializers.UUIDField(source="version.pk")
    version_number = serializers.IntegerField(source="version.number")
    changeset_id = serializers.UUIDField(source="item.changeset_id")
    item_id = serializers.UUIDField(source="item.pk")
    action = serializers.CharField(source="item.action")
    origin = serializers.CharField(source="item.origin")
    rationale = serializers.CharField(source="item.rationale")
    confidence = serializers.FloatField(source="item.confidence")
    source_references = serializers.JSONField(source="item.source_references")
    changes = ChangedFieldSerializer(many=True)
    corrections = ChangedFieldSerializer(many=True, help_text="The reviewer's edits to the proposal.")
    reviewed_by = build_username_field("item.reviewed_by")
    reviewed_at = serializers.DateTimeField(source="item.reviewed_at")
    reviewer_notes = serializers.CharField(source="item.reviewer_notes")
    applied_by = build_username_field("item.changeset.applied_by")
    applied_at = serializers.DateTimeField(source="item.changeset.applied_at")
    signatures = SignatureSerializer(many=True, source="version.signatures")


class ArtifactKeySerializer(serializers.Serializer):
    artifact_type = serializers.ChoiceField(list(ARTIFACT_TYPES))
    oid = serializers.CharField(trim_whitespace=False)


class ProvenanceSerializer(ArtifactKeySerializer):
    name = serializers.CharField()
    signatures = SignatureSerializer(many=True)
    history = HistoryStepSerializer(many=True, help_text="Newest first.")


class LimitConflictSerializer(serializers.Serializer):
    limits = serializers.ListField(
        child=serializers.ChoiceField(["max_minutes", "ages", "languages", "licence", "exclude"])
    )
    demands = serializers.ListField(child=serializers.CharField(), help_text="Domains and modules.")
    message = serializers.CharField()


class ArtifactPartField(serializers.Field):
    def to_representation(self, value: ArtifactPart) -> dict[str, object]:
        return value.model_dump(mode="json")


@extend_schema_field(BatteryVersion)  # type: ignore[arg-type]
class BatteryField(ArtifactPartField):
    pass


@extend_schema_field(BatteryModule)  # type: ignore[arg-type]
class ModuleField(ArtifactPartField):
    pass


class CatalogueEntrySerializer(serializers.Serializer):
    code = serializers.CharField()
    module = ModuleField(source="*", help_text="As a battery holds it.")


class BatteryChoiceSerializer(serializers.Serializer):
    label = serializers.CharField()  # type: ignore[assignment]
    minutes = serializers.FloatField(source="battery.minutes")
    battery = BatteryField()


class BatterySelectionSerializer(serializers.Serializer):
    choices = BatteryChoiceSerializer(many=True, help_text="The first is the one that would be proposed.")
    conflicts = LimitConflictSerializer(many=True)


class BatteryShareSerializer(serializers.Serializer):
    battery_oid = serializers.CharField()
    name = serializers.CharField()
    minutes = serializers.FloatField()
    mandatory = serializers.BooleanField()


class VisitBurdenSerializer(serializers.Serializer):
    event_oid = serializers.CharField()
    name = serializers.CharField()
    minutes = serializers.FloatField()
    over_limit = serializers.BooleanField()
    incomplete = serializers.BooleanField(help_text="Some module's length is unknown.")
    batteries = BatteryShareSerializer(many=True)


class BurdenSerializer(serializers.Serializer):
    limit_minutes = serializers.IntegerField()
    visits = VisitBurdenSerializer(many=True)
