import json
from typing import Any

from rest_framework import serializers

from ai_assistant.amendments.corrections import MAX_CORRECTIONS
from ai_assistant.amendments.forms import MAX_NOTE_LENGTH
from ai_assistant.amendments.models import ChecklistStatus, ImpactReport, ImpactRow
from ai_assistant.amendments.parser.parsing import MAX_TEXT_LENGTH


class ImpactChangeSerializer(serializers.Serializer):
    artifact_type = serializers.CharField()
    oid = serializers.CharField()
    name = serializers.CharField()
    action = serializers.CharField()
    text = serializers.CharField()
    level = serializers.CharField(help_text="cosmetic, compatible or breaking")
    reason = serializers.CharField()
    need = serializers.CharField(help_text="reconsent, notice or nothing")
    need_reason = serializers.CharField()


class UnreadClauseSerializer(serializers.Serializer):
    text = serializers.CharField()
    why = serializers.CharField()


class ChangeRequestSerializer(serializers.Serializer):
    operation = serializers.CharField()
    arguments = serializers.DictField(child=serializers.CharField(allow_blank=True), default=dict)


class ClauseCorrectionSerializer(serializers.Serializer):
    text = serializers.CharField()
    changes = ChangeRequestSerializer(many=True)


class ClauseReadingSerializer(ClauseCorrectionSerializer):
    status = serializers.CharField(help_text="read, no_change, dose_or_risk or unread")
    problem = serializers.CharField()
    is_corrected = serializers.BooleanField()


class ImpactReportBriefSerializer(serializers.ModelSerializer):
    run_id = serializers.UUIDField()
    changeset_id = serializers.UUIDField()
    plan_changeset_id = serializers.UUIDField()

    class Meta:
        model = ImpactReport
        fields = [
            *("id", "title", "as_of", "summary", "from_version"),
            *("run_id", "changeset_id", "plan_changeset_id", "created_at"),
        ]


class ImpactReportSerializer(ImpactReportBriefSerializer):
    """The counts are null if blinding hides them. The narratives are of the whole study."""

    standing = serializers.CharField(help_text="current, edited, rejected or published", read_only=True)
    changes = ImpactChangeSerializer(many=True)
    unread = UnreadClauseSerializer(many=True)
    readings = ClauseReadingSerializer(many=True)
    totals = serializers.DictField(child=serializers.IntegerField(), allow_null=True)
    by_site = serializers.DictField(
        child=serializers.DictField(child=serializers.IntegerField()), allow_null=True
    )

    class Meta:
        model = ImpactReport
        fields = [
            *ImpactReportBriefSerializer.Meta.fields,
            *("standing", "totals", "by_site", "narratives", "wording"),
            *("changes", "affected", "unread", "withheld", "plan", "readings", "comparison"),
        ]


class ImpactRowSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="participant_id")
    participant_id = serializers.CharField(source="identifier")
    site = serializers.CharField()
    result = serializers.CharField()
    kinds = serializers.SerializerMethodField()
    narrative = serializers.CharField()
    detail = serializers.SerializerMethodField(
        help_text="`version`, `stage`, `consents_owed`, `visits`, `queue` and `queue_on_consent`."
    )

    def get_kinds(self, row: ImpactRow) -> list[str]:
        return row.kinds.split()

    def get_detail(self, row: ImpactRow) -> dict[str, Any]:
        return json.loads(row.detail)


class AmendmentTextSerializer(serializers.Serializer):
    description = serializers.CharField(max_length=MAX_TEXT_LENGTH)
    corrections = serializers.ListField(
        child=ClauseCorrectionSerializer(), max_length=MAX_CORRECTIONS, default=list
    )


class AmendmentPreviewSerializer(serializers.Serializer):
    changes = ImpactChangeSerializer(many=True)
    questions = serializers.ListField(child=serializers.CharField())
    unread = UnreadClauseSerializer(many=True)
    readings = ClauseReadingSerializer(many=True)


class ChecklistRowSerializer(serializers.Serializer):
    version_id = serializers.UUIDField()
    version_number = serializers.IntegerField()
    number = serializers.IntegerField()
    task = serializers.CharField()
    owner = serializers.CharField()
    status = serializers.CharField(help_text="open, done or not_applicable")
    person = serializers.CharField(help_text="Who last recorded its status.")
    done_on = serializers.DateField(allow_null=True)
    note = serializers.CharField()
    can_update = serializers.BooleanField()


class ChecklistUpdateSerializer(serializers.Serializer):
    version_id = serializers.UUIDField()
    number = serializers.IntegerField()
    status = serializers.RegexField(f"^(?:{'|'.join(ChecklistStatus.values)})$")
    done_on = serializers.DateField(required=False, allow_null=True)
    note = serializers.CharField(required=False, allow_blank=True, max_length=MAX_NOTE_LENGTH)
