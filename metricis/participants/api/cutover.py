"""Endpoints for site activation, cutover and coordinators' to-dos."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.core.api import validate_request_body
from metricis.core.errors import InvalidInputError
from metricis.design.models import MetadataVersion, get_published_version
from metricis.participants.cutover import runs
from metricis.participants.cutover.activation import activate_site
from metricis.participants.cutover.rollout import list_site_rollouts
from metricis.participants.cutover.todos import finish_todo
from metricis.participants.filters import TodoFilterSet
from metricis.participants.models import (
    Cutover,
    SiteActivation,
    Todo,
)
from metricis.participants.serializers import (
    ActivationSerializer,
    CutoverSerializer,
    MoveSerializer,
    NewActivationSerializer,
    SiteRolloutSerializer,
    TargetVersionSerializer,
    TodoSerializer,
)
from metricis.participants.version_history import VersionHistory
from metricis.studies.base_views import StudyAPIView
from metricis.studies.models import Study


def _get_target_version(study: Study, number: int | None) -> MetadataVersion:
    version = get_published_version(study) if number is None else study.versions.filter(number=number).first()
    if version is None:
        raise InvalidInputError(
            "No version is published." if number is None else f"There is no version {number}."
        )
    return version


class SiteActivationListView(StudyAPIView, ListAPIView):
    """A POST puts a version live at a site, or records the approval that follows an urgent activation."""

    permissions = {"get": "see_participants", "post": "run_cutover"}
    serializer_class = ActivationSerializer

    def get_queryset(self) -> QuerySet[SiteActivation]:
        return (
            SiteActivation.objects.filter(site__in=self.access.list_sites())
            .select_related("site", "version")
            .defer("version__content")
            .order_by("version__number", "site__code")
        )

    @extend_schema(request=NewActivationSerializer, responses={201: ActivationSerializer})
    def post(self, request: Request, study_id: UUID) -> Response:
        values = validate_request_body(request, NewActivationSerializer)
        version, code = _get_target_version(self.study, values.pop("version", None)), values.pop("site")
        if (site := self.study.sites.filter(code=code).first()) is None:
            raise InvalidInputError(f"The study has no site {code}.")
        return self.build_detail_response(
            activate_site(site=site, version=version, actor=self.actor, **values), 201
        )


class RolloutView(StudyAPIView, ListAPIView):
    """Who is on which version, site by site."""

    permissions = {"get": "see_participants"}
    serializer_class = SiteRolloutSerializer

    def get_queryset(self) -> Any:
        return list_site_rollouts(self.access, VersionHistory(self.study))


class CutoverBaseView(StudyAPIView):
    serializer_class: type[serializers.Serializer] = CutoverSerializer
    lookup_url_kwarg = "cutover_id"

    def get_queryset(self) -> QuerySet[Cutover]:
        return Cutover.objects.visible_to(self.access)


@extend_schema_view(get=extend_schema(operation_id="cutovers_list"))
class CutoverListView(CutoverBaseView, ListAPIView):
    """A POST makes a dry run, which changes no participant."""

    permissions = {"get": "see_all_sites", "post": "run_cutover"}

    @extend_schema(request=TargetVersionSerializer, responses={201: CutoverSerializer})
    def post(self, request: Request, study_id: UUID) -> Response:
        version = _get_target_version(
            self.study, validate_request_body(request, TargetVersionSerializer).get("version")
        )
        return self.build_detail_response(runs.preview_cutover(version=version, actor=self.actor), 201)


class CutoverDetailView(CutoverBaseView, RetrieveAPIView):
    permissions = {"get": "see_all_sites"}


class CutoverStartView(CutoverBaseView):
    """Starts the real run in the background, or resumes one that failed."""

    permissions = {"post": "run_cutover"}

    @extend_schema(request=None, responses={202: CutoverSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(
            runs.start_cutover(cutover=self.get_object(), actor=self.actor), 202
        )


class CutoverMoveListView(CutoverBaseView):
    """For each participant concerned, what the dry run said and what the real run did."""

    permissions = {"get": "see_all_sites"}
    serializer_class = MoveSerializer

    @extend_schema(
        parameters=[
            OpenApiParameter("differs", bool, description="Only those that differ from the dry run.")
        ],
        responses=MoveSerializer(many=True),
    )
    def get(self, request: Request, **ids: UUID) -> Response:
        differs = request.query_params.get("differs", "").lower() in ("true", "1")
        return self.build_list_response(runs.list_moves(self.get_object(), differing=differs))


class TodoListView(StudyAPIView, ListAPIView):
    """What amendments ask of coordinators, soonest first."""

    permissions = {"get": "see_participants"}
    serializer_class = TodoSerializer
    queryset = Todo.objects.none()
    filter_backends = [DjangoFilterBackend]
    filterset_class = TodoFilterSet

    def get_queryset(self) -> QuerySet[Todo]:
        return Todo.objects.visible_to(self.access).select_related("participant__site")


class TodoFinishView(StudyAPIView):
    permissions = {"post": "enter_participants"}
    serializer_class = TodoSerializer

    @extend_schema(request=None)
    def post(self, request: Request, study_id: UUID, todo_id: UUID) -> Response:
        todo = get_object_or_404(Todo.objects.visible_to(self.access), pk=todo_id)
        return self.build_detail_response(finish_todo(todo=todo, actor=self.actor))
