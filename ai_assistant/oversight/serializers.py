from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from ai_assistant.oversight.checklist import Checklist
from ai_assistant.oversight.models import Decision, Finding, SafetyReport
from metricis.core.api import build_username_field


class FindingDecisionSerializer(serializers.ModelSerializer):
    reviewer = build_username_field("reviewer")

    class Meta:
        model = Decision
        fields = ["reviewer", "verdict", "reason", "open_criteria", "revision", "created_at"]


class OversightFindingSerializer(serializers.ModelSerializer):
    status = serializers.CharField(help_text="open or decided")
    participant = serializers.CharField(source="participant.identifier", allow_null=True)
    overdue = serializers.BooleanField()
    decisions = FindingDecisionSerializer(many=True)

    class Meta:
        model = Finding
        exclude = ["study", "runs", "key", "basis", "weight"]


class DecideFindingSerializer(serializers.Serializer):
    verdict = serializers.CharField(help_text="One of the agent's, or REFER_TO_ETHICS_BOARD for eligibility.")
    reason = serializers.CharField()
    revision = serializers.IntegerField(required=False, help_text="The one you read. Any other gives 409.")


class ReportQuerySerializer(serializers.Serializer):
    run = serializers.UUIDField(required=False, help_text="By default the newest.")


class SafetyReportQuerySerializer(ReportQuerySerializer):
    view = serializers.ChoiceField(["blinded", "unblinded"], default="blinded")


class OversightReportSerializer(serializers.Serializer):
    run_id = serializers.UUIDField()
    created_at = serializers.DateTimeField()
    content = serializers.DictField(help_text="Each share is a pair: the count, and the total.")


class AgreementSerializer(serializers.Serializer):
    task_type = serializers.CharField(source="agent_definition.task_type")
    agreed = serializers.IntegerField()
    decided = serializers.IntegerField()
    rate = serializers.FloatField(allow_null=True)
    threshold = serializers.FloatField(allow_null=True)
    second_reviewer = serializers.BooleanField()


class OversightReasonSerializer(serializers.Serializer):
    reason = serializers.CharField()


class CloseLapsedSerializer(OversightReasonSerializer):
    finding_ids = serializers.ListField(
        child=serializers.UUIDField(), required=False, help_text="By default, all of your lapsed findings."
    )


class ClosedCountSerializer(serializers.Serializer):
    closed = serializers.IntegerField()


class ExpeditedReportSerializer(serializers.ModelSerializer):
    participant = serializers.CharField(source="participant_label")
    term = serializers.CharField(source="finding.title")
    kind = serializers.CharField(help_text="initial, full or follow_up")
    status = serializers.CharField(help_text="owed, overdue, sent, sent_late or cancelled")
    urgent = serializers.BooleanField(help_text="It is owed, and the date that starts its clock is missing.")
    overdue = serializers.BooleanField()
    days_late = serializers.IntegerField(allow_null=True)
    recorded_by = build_username_field("recorded_by")

    class Meta:
        model = SafetyReport
        exclude = ["study", "participant_identifier"]


class ReportSubmissionSerializer(serializers.Serializer):
    sent_on = serializers.DateField()
    recipient = serializers.CharField(max_length=300)
    reference = serializers.CharField(max_length=200)
    includes_owed = serializers.BooleanField(
        required=False, help_text="It also completes the case's other owed reports."
    )
    reason = serializers.CharField(required=False, help_text="Needed to correct a recorded submission.")


class ReportReceiptSerializer(serializers.Serializer):
    received_on = serializers.DateField()
    reason = serializers.CharField(required=False, help_text="Needed to change the date.")


class ReportTimelinessSerializer(serializers.Serializer):
    owed = serializers.IntegerField()
    overdue = serializers.IntegerField()
    undated = serializers.IntegerField()
    sent = serializers.IntegerField()
    on_time = serializers.IntegerField()
    late = serializers.IntegerField()
    on_time_rate = serializers.FloatField(allow_null=True, help_text="Of those sent or overdue.")


class ChecklistCriterionSerializer(serializers.Serializer):
    oid = serializers.CharField()
    name = serializers.CharField()
    text = serializers.CharField()
    state = serializers.CharField(help_text="met, not_met or marginal")
    bars = serializers.BooleanField(help_text="This state makes the participant ineligible.")
    evidence = serializers.CharField()
    computed = serializers.BooleanField(allow_null=True, help_text="The result from the data alone.")
    answer = serializers.BooleanField(allow_null=True)
    inputs = serializers.ListField(child=serializers.DictField(), help_text="Each value's name and unit.")


class ChecklistSerializer(serializers.Serializer):
    participant = serializers.CharField(source="screening.participant.identifier")
    version = serializers.IntegerField(source="screening.version.number", allow_null=True)
    verdict = serializers.CharField(help_text="ELIGIBLE, MARGINAL or EXCLUDED, from the criteria.")
    decision = serializers.CharField(help_text="The PI's: ELIGIBLE, EXCLUDED or UNDECIDED.")
    finding = serializers.UUIDField(source="finding.pk", allow_null=True)
    fingerprint = serializers.CharField()
    open_criteria = serializers.ListField(child=serializers.CharField())
    criteria = serializers.SerializerMethodField()

    @extend_schema_field(ChecklistCriterionSerializer(many=True))
    def get_criteria(self, checklist: Checklist) -> Any:
        screening = checklist.screening
        rows = [
            result._asdict()
            | {"name": label, "text": criterion.text, "answer": screening.answers[criterion.oid]}
            | {"inputs": [{"name": each.name, "unit": each.unit} for each in result.inputs]}
            for (label, criterion), result in zip(screening.criteria, screening.results, strict=True)
        ]
        return ChecklistCriterionSerializer(rows, many=True).data


class ChecklistValueSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=200)
    value = serializers.CharField(max_length=200)
    unit = serializers.CharField(max_length=40, required=False, allow_blank=True)
    measured_on = serializers.DateField(required=False, allow_null=True)


class ChecklistEntriesSerializer(serializers.Serializer):
    answers = serializers.DictField(
        child=serializers.BooleanField(allow_null=True), required=False, help_text="By criterion OID."
    )
    values = serializers.ListField(child=ChecklistValueSerializer(), required=False, max_length=200)
    version = serializers.IntegerField(required=False, help_text="The one you read. Any other gives 409.")
    reason = serializers.CharField(max_length=2000, required=False, help_text="Needed to change an answer.")


class EligibilityDecisionSerializer(OversightReasonSerializer):
    verdict = serializers.CharField(help_text="ELIGIBLE, EXCLUDED or REFER_TO_ETHICS_BOARD.")
    fingerprint = serializers.CharField(required=False, help_text="The one you read. Any other gives 409.")
