"""Endpoints for plans."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from ai_assistant.plans import services
from ai_assistant.plans.conversation import submit_query, submit_request
from ai_assistant.plans.execution import PERMISSION
from ai_assistant.plans.llm_planner import describe_tool
from ai_assistant.plans.models import Message, Plan
from ai_assistant.plans.serializers import (
    AssistantPlanSerializer,
    PlanApprovalSerializer,
    PlanMessageSerializer,
    PlanQuerySerializer,
    PlanRehearsalSerializer,
    PlanRequestSerializer,
    PlanRollbackSerializer,
    PlanToolSerializer,
)
from ai_assistant.plans.tools import list_permitted_tools
from metricis.core.api import validate_request_body
from metricis.core.errors import InvalidInputError
from metricis.studies.base_views import StudyAPIView


class PlanBaseView(StudyAPIView):
    permissions = {"post": PERMISSION}
    serializer_class = AssistantPlanSerializer
    lookup_url_kwarg = "plan_id"

    def get_queryset(self) -> QuerySet[Plan]:
        return services.list_plans(self.study)

    def call_service(
        self, service: Callable[..., Plan], body: type[Serializer] | None = None, **kwargs: Any
    ) -> Response:
        plan = self.get_object()
        kwargs |= validate_request_body(self.request, body) if body else {}
        return self.build_detail_response(service(plan=plan, actor=self.actor, **kwargs))


@extend_schema_view(get=extend_schema(operation_id="plans_list"))
class PlanListView(PlanBaseView, ListAPIView):
    permissions = {"get": PERMISSION, "post": PERMISSION}

    @extend_schema(request=PlanRequestSerializer, responses={201: AssistantPlanSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        """An unclear request gets 400, with the question in `detail` and reworded requests in `choices`."""
        message = submit_request(
            study=self.study, actor=self.actor, **validate_request_body(request, PlanRequestSerializer)
        )
        if message.plan is None:
            raise InvalidInputError(message.reply, choices=message.choices)
        return self.build_detail_response(message.plan, 201)


class QuestionView(PlanBaseView):
    @extend_schema(request=PlanQuerySerializer, responses={201: AssistantPlanSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        """Answers a typed query, such as the edited `parameters` of an `answer_question` step."""
        values = validate_request_body(request, PlanQuerySerializer)["query"]
        return self.build_detail_response(
            submit_query(study=self.study, actor=self.actor, values=values).plan, 201
        )


class PlanDetailView(PlanBaseView, RetrieveAPIView):
    permissions = {"get": PERMISSION}


class PlanApproveView(PlanBaseView):
    @extend_schema(request=PlanApprovalSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.call_service(services.approve_plan, PlanApprovalSerializer)


class PlanStepConfirmView(PlanBaseView):
    @extend_schema(request=None)
    def post(self, request: Request, step: str, **ids: UUID) -> Response:
        """Confirms a high-risk step, by key or id, of an approved plan."""
        return self.call_service(services.confirm_step, step=step)


class PlanCancelView(PlanBaseView):
    @extend_schema(request=None)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.call_service(services.cancel_plan)


class PlanDryRunView(PlanBaseView):
    @extend_schema(request=None, responses=PlanRehearsalSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        effects = services.simulate_plan(plan=self.get_object(), actor=self.actor)
        return self.build_detail_response({"steps": effects}, serializer_class=PlanRehearsalSerializer)


class PlanRollbackView(PlanBaseView):
    @extend_schema(request=PlanRollbackSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.call_service(services.rollback_plan, PlanRollbackSerializer)


class PlanToolListView(StudyAPIView, ListAPIView):
    """The tools that this person's plans may use."""

    permissions = {"get": PERMISSION}
    serializer_class = PlanToolSerializer

    def get_queryset(self) -> Any:
        return [describe_tool(tool) for tool in list_permitted_tools(self.access)]


class PlanMessageListView(StudyAPIView, ListAPIView):
    """This person's conversation, newest first."""

    permissions = {"get": PERMISSION}
    serializer_class = PlanMessageSerializer

    def get_queryset(self) -> QuerySet[Message]:
        return Message.objects.visible_to(self.access)
