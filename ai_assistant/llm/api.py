"""API views for a study's model calls and token usage."""

from uuid import UUID

from django.db.models import QuerySet
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from ai_assistant.llm import selectors
from ai_assistant.llm.filters import ModelCallFilter
from ai_assistant.llm.models import ModelCall
from ai_assistant.llm.serializers import (
    ModelCallDetailSerializer,
    ModelCallSerializer,
    ModelUsageSerializer,
)
from metricis.studies.base_views import StudyAPIView


@extend_schema_view(get=extend_schema(operation_id="model_calls_list"))
class ModelCallListView(StudyAPIView, ListAPIView):
    permissions = {"get": "see_runs"}
    serializer_class = ModelCallSerializer
    queryset = ModelCall.objects.none()
    filter_backends = [DjangoFilterBackend]
    filterset_class = ModelCallFilter

    def get_queryset(self) -> QuerySet[ModelCall]:
        return ModelCall.objects.visible_to(self.access).select_related("actor").defer("raw_output")


class ModelCallDetailView(StudyAPIView, RetrieveAPIView):
    permissions = {"get": "see_runs"}
    serializer_class = ModelCallDetailSerializer
    lookup_url_kwarg = "call_id"

    def get_queryset(self) -> QuerySet[ModelCall]:
        return ModelCall.objects.visible_to(self.access).select_related("actor", "run")


class ModelUsageView(StudyAPIView):
    permissions = {"get": "see_runs"}
    serializer_class = ModelUsageSerializer

    def get(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(selectors.compute_study_usage(self.study))
