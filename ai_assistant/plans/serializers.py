from typing import Any

from rest_framework import serializers

from ai_assistant.plans import services
from ai_assistant.plans.conversation import MAX_REQUEST_LENGTH
from ai_assistant.plans.models import Message, Plan, Step
from metricis.core.api import build_username_field


class PlanStepSerializer(serializers.ModelSerializer):
    result = serializers.SerializerMethodField()
    needs_confirmation = serializers.BooleanField()
    can_roll_back = serializers.BooleanField()

    class Meta:
        model = Step
        fields = [
            *("id", "key", "tool", "title", "details", "risk", "parameters", "depends_on", "status"),
            *("result", "error", "needs_confirmation", "can_roll_back", "started_at", "finished_at"),
        ]

    def get_result(self, step: Step) -> dict[str, Any] | None:
        return services.get_visible_result(self.context["view"].access, step)


class AssistantPlanSerializer(serializers.ModelSerializer):
    steps = PlanStepSerializer(many=True)
    created_by = build_username_field("created_by")
    approved_by = build_username_field("approved_by")

    class Meta:
        model = Plan
        exclude = ["study"]


class PlanRequestSerializer(serializers.Serializer):
    request = serializers.CharField(max_length=MAX_REQUEST_LENGTH)


class PlanQuerySerializer(serializers.Serializer):
    query = serializers.DictField(help_text="The parameters of the tool `answer_question`.")


class PlanApprovalSerializer(serializers.Serializer):
    digest = serializers.CharField(default="", help_text="If given, it must be the plan's.")
    confirm = serializers.ListField(
        child=serializers.CharField(),
        default=list,
        max_length=100,
        help_text="High-risk steps, by key or id.",
    )


class PlanRollbackSerializer(serializers.Serializer):
    step = serializers.CharField(default="", help_text="Only this step, by key or id.")


class PlanEffectSerializer(serializers.Serializer):
    key = serializers.CharField()
    tool = serializers.CharField()
    title = serializers.CharField()
    outcome = serializers.ChoiceField(["completed", "failed", "skipped", "unknown"])
    summary = serializers.CharField()
    count = serializers.IntegerField(allow_null=True, default=None)
    cautions = serializers.ListField(child=serializers.CharField(), default=list)


class PlanRehearsalSerializer(serializers.Serializer):
    steps = PlanEffectSerializer(many=True)


class PlanToolSerializer(serializers.Serializer):
    name = serializers.CharField()
    description = serializers.CharField()
    parameters = serializers.DictField(help_text="A JSON Schema.")
    permission = serializers.CharField()
    risk = serializers.CharField()
    rollback = serializers.CharField()
    gives = serializers.CharField()


class PlanMessageSerializer(serializers.ModelSerializer):
    plan_id = serializers.UUIDField(allow_null=True)

    class Meta:
        model = Message
        fields = ["id", "text", "plan_id", "reply", "choices", "created_at"]
