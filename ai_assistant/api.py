"""API views for assistant runs."""

from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from ai_assistant import services
from ai_assistant.models import AgentRun
from ai_assistant.serializers import RunSerializer, RunStartSerializer
from metricis.core.api import validate_request_body
from metricis.studies.base_views import StudyAPIView


class RunAPIView(StudyAPIView):
    serializer_class = RunSerializer
    lookup_url_kwarg = "run_id"

    def get_queryset(self) -> QuerySet[AgentRun]:
        return AgentRun.objects.visible_to(self.access).select_related("created_by")


@extend_schema_view(get=extend_schema(operation_id="runs_list"))
class RunListView(RunAPIView, ListAPIView):
    """Each task also needs its own permission."""

    permissions = {"get": "see_runs", "post": "see_runs"}

    @extend_schema(request=RunStartSerializer, responses={201: RunSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        body = validate_request_body(request, RunStartSerializer)
        return self.build_detail_response(services.start_run(study=self.study, actor=self.actor, **body), 201)


class RunDetailView(RunAPIView, RetrieveAPIView):
    permissions = {"get": "see_runs"}


class RunCancelView(RunAPIView):
    permissions = {"post": "see_runs"}

    @extend_schema(request=None)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(services.cancel_run(run=self.get_object(), actor=self.actor))
