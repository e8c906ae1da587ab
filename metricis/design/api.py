"""Endpoints for metadata versions."""

from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import (
    extend_schema,
    extend_schema_view,
)
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.core.api import validate_request_body
from metricis.design import services
from metricis.design.models import MetadataVersion
from metricis.design.serializers import ApprovalSerializer, FullVersionSerializer, VersionSerializer
from metricis.studies.base_views import StudyAPIView
from metricis.studies.serializers import ReasonSerializer


class VersionAPIView(StudyAPIView):
    serializer_class = VersionSerializer
    lookup_url_kwarg = "version_id"

    def get_queryset(self) -> QuerySet[MetadataVersion]:
        return MetadataVersion.objects.visible_to(self.access)


@extend_schema_view(get=extend_schema(operation_id="versions_list"))
class VersionListView(VersionAPIView, ListAPIView):
    permissions = {"get": "see_versions"}

    def get_queryset(self) -> QuerySet[MetadataVersion]:
        return MetadataVersion.objects.visible_to(self.access).without_content().reverse()


class VersionDetailView(VersionAPIView, RetrieveAPIView):
    permissions = {"get": "see_versions"}
    serializer_class = FullVersionSerializer


class VersionSubmitView(VersionAPIView):
    permissions = {"post": "publish_versions"}

    @extend_schema(request=None)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(
            services.submit_version(version=self.get_object(), actor=self.actor)
        )


class VersionReturnView(VersionAPIView):
    """Returns a version to draft, which voids its signature."""

    permissions = {"post": "return_versions"}

    @extend_schema(request=ReasonSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        version = self.get_object()
        return self.build_detail_response(
            services.return_version(
                version=version, actor=self.actor, **validate_request_body(request, ReasonSerializer)
            )
        )


class VersionApproveView(VersionAPIView):
    """The PI's electronic signature."""

    permissions = {"post": "approve_versions"}

    @extend_schema(request=ApprovalSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        version = self.get_object()
        values = validate_request_body(request, ApprovalSerializer)
        return self.build_detail_response(
            services.approve_version(version=version, actor=self.actor, **values)
        )


class VersionPublishView(VersionAPIView):
    permissions = {"post": "publish_versions"}

    @extend_schema(request=None)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(
            services.publish_version(version=self.get_object(), actor=self.actor)
        )
