"""Endpoints for studies, sites and members."""

from typing import Any, cast
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView, ListCreateAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.core.api import validate_request_body
from metricis.studies import services
from metricis.studies.base_views import StudyAPIView
from metricis.studies.identity_confirmation import confirm_identity
from metricis.studies.models import Member, Site, Study
from metricis.studies.serializers import (
    IdentityConfirmationSerializer,
    MemberChangeSerializer,
    MemberSerializer,
    MemberUpdateSerializer,
    ReasonSerializer,
    SiteSerializer,
    StudyChangeSerializer,
    StudySerializer,
    UnblindSerializer,
)


class StudyListView(ListCreateAPIView):
    """The studies you belong to. Whoever creates one becomes its data manager."""

    serializer_class = StudySerializer

    def get_queryset(self) -> Any:
        return Study.objects.filter(members__user=cast(User, self.request.user))

    def perform_create(self, serializer: serializers.BaseSerializer) -> None:
        assert isinstance(self.request.user, User)
        serializer.instance = services.create_study(actor=self.request.user, **serializer.validated_data)


class StudyDetailView(StudyAPIView, RetrieveAPIView):
    permissions = {"get": "see_study", "patch": "manage_study"}
    serializer_class = StudySerializer

    def get_object(self) -> Study:
        return self.study

    @extend_schema(request=StudyChangeSerializer)
    def patch(self, request: Request, study_id: UUID) -> Response:
        changes = validate_request_body(request, StudyChangeSerializer)
        return self.build_detail_response(
            services.update_study(study=self.study, actor=self.actor, **changes)
        )


class StudyUnblindView(StudyAPIView):
    """Turns blinding off, under the PI's signature."""

    permissions = {"post": "unblind_study"}
    serializer_class = StudySerializer

    @extend_schema(request=UnblindSerializer)
    def post(self, request: Request, study_id: UUID) -> Response:
        values = validate_request_body(request, UnblindSerializer)
        return self.build_detail_response(
            services.unblind_study(study=self.study, actor=self.actor, **values)
        )


class StudyArchiveView(StudyAPIView):
    """Makes the study read-only."""

    permissions = {"post": "manage_study"}
    serializer_class = StudySerializer
    archived = True

    @extend_schema(request=ReasonSerializer)
    def post(self, request: Request, study_id: UUID) -> Response:
        values = validate_request_body(request, ReasonSerializer)
        return self.build_detail_response(
            services.set_study_archived(study=self.study, actor=self.actor, archived=self.archived, **values)
        )


class StudyUnarchiveView(StudyArchiveView):
    """Restores an archived study."""

    archived = False


class SiteListView(StudyAPIView, ListAPIView):
    permissions = {"get": "see_study", "post": "manage_study"}
    serializer_class = SiteSerializer

    def get_queryset(self) -> QuerySet[Site]:
        return self.study.sites.all()

    @extend_schema(responses={201: SiteSerializer})
    def post(self, request: Request, study_id: UUID) -> Response:
        return self.build_detail_response(
            services.save_site(
                study=self.study, actor=self.actor, **validate_request_body(request, SiteSerializer)
            ),
            201,
        )


class SiteDetailView(StudyAPIView):
    permissions = {"patch": "manage_study"}
    serializer_class = SiteSerializer

    def patch(self, request: Request, study_id: UUID, site_id: UUID) -> Response:
        site = get_object_or_404(self.study.sites, pk=site_id)
        values = validate_request_body(request, SiteSerializer, partial=True)
        return self.build_detail_response(
            services.save_site(study=self.study, actor=self.actor, site=site, **values)
        )


class MemberListView(StudyAPIView, ListAPIView):
    permissions = {"get": "see_study", "post": "manage_study"}
    serializer_class = MemberSerializer

    def get_queryset(self) -> QuerySet[Member]:
        return self.study.members.select_related("user").prefetch_related("sites")

    @extend_schema(request=MemberChangeSerializer, responses={200: MemberSerializer, 201: MemberSerializer})
    def post(self, request: Request, study_id: UUID) -> Response:
        """Adds a member (201), or sets the sites of one with this role (200). Another role is a 409."""
        values = validate_request_body(request, MemberChangeSerializer)
        member, added = services.set_member(study=self.study, actor=self.actor, keep_role=True, **values)
        return self.build_detail_response(member, 201 if added else 200)


class MemberDetailView(StudyAPIView):
    permissions = {"patch": "manage_study", "delete": "manage_study"}
    serializer_class = MemberSerializer

    @extend_schema(request=MemberUpdateSerializer)
    def patch(self, request: Request, study_id: UUID, member_id: UUID) -> Response:
        """Changes a member's role or sites."""
        member = get_object_or_404(self.study.members, pk=member_id)
        values: dict[str, Any] = {"role": member.role} | validate_request_body(
            request, MemberUpdateSerializer, partial=True
        )
        member, _ = services.set_member(
            study=self.study, actor=self.actor, username=member.user.username, **values
        )
        return self.build_detail_response(member)

    def delete(self, request: Request, study_id: UUID, member_id: UUID) -> Response:
        services.remove_member(member=get_object_or_404(self.study.members, pk=member_id), actor=self.actor)
        return Response(status=204)


class IdentityConfirmationView(StudyAPIView):
    """Restores a member's signing after a credential reset. The credentials are the caller's own."""

    permissions = {"post": "see_study"}
    serializer_class = IdentityConfirmationSerializer

    @extend_schema(responses={204: None})
    def post(self, request: Request, study_id: UUID, member_id: UUID) -> Response:
        member = get_object_or_404(self.study.members, pk=member_id)
        confirm_identity(
            member=member, actor=self.actor, **validate_request_body(request, IdentityConfirmationSerializer)
        )
        return Response(status=204)
