"""Endpoints for concept sets and cohorts."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.cohorts import exports, profiles, services
from metricis.cohorts.models import Cohort, ConceptSet, list_cohorts, list_concept_sets
from metricis.cohorts.schemas import CohortSpec, ConceptSetSpec
from metricis.cohorts.serializers import (
    CohortCloneSerializer,
    CohortDetailSerializer,
    CohortExportSerializer,
    CohortSerializer,
    ConceptSetSerializer,
    GenerationSerializer,
    TermSearchSerializer,
    TermSerializer,
)
from metricis.cohorts.services import PERMISSION
from metricis.cohorts.vocabulary import get_vocabulary
from metricis.core.api import validate_request_body
from metricis.core.errors import InvalidInputError
from metricis.studies.base_views import StudyAPIView


def _get_json_object(request: Request) -> dict[str, Any]:
    if not isinstance(request.data, dict):
        raise InvalidInputError("Send a JSON object.")
    return dict(request.data.items())


class TermListView(StudyAPIView):
    """The terms in the study's data that hold or resemble `q`."""

    permissions = {"get": PERMISSION}
    serializer_class = TermSerializer

    @extend_schema(parameters=[TermSearchSerializer], responses=TermSerializer(many=True))
    def get(self, request: Request, **ids: UUID) -> Response:
        serializer = TermSearchSerializer(data=request.query_params)
        serializer.is_valid(raise_exception=True)
        study_vocabulary = get_vocabulary(self.study, serializer.validated_data["domain"])
        return self.build_list_response(
            study_vocabulary.search(serializer.validated_data["q"], len(study_vocabulary.terms))
        )


@extend_schema_view(get=extend_schema(operation_id="concept_sets_list"))
class ConceptSetListView(StudyAPIView, ListAPIView):
    permissions = {"get": PERMISSION, "post": PERMISSION}
    serializer_class = ConceptSetSerializer

    def get_queryset(self) -> QuerySet[ConceptSet]:
        return list_concept_sets(self.study)

    @extend_schema(request=ConceptSetSpec, responses={201: ConceptSetSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        created = services.create_concept_set(
            study=self.study, actor=self.actor, values=_get_json_object(request)
        )
        return self.build_detail_response(created, 201)


class ConceptSetDetailView(StudyAPIView, RetrieveAPIView):
    permissions = dict.fromkeys(["get", "patch", "delete"], PERMISSION)
    serializer_class = ConceptSetSerializer
    lookup_url_kwarg = "concept_set_id"

    def get_queryset(self) -> QuerySet[ConceptSet]:
        return list_concept_sets(self.study)

    def patch(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(
            services.update_concept_set(
                concept_set=self.get_object(), actor=self.actor, values=_get_json_object(request)
            )
        )

    def delete(self, request: Request, **ids: UUID) -> Response:
        services.delete_concept_set(concept_set=self.get_object(), actor=self.actor)
        return Response(status=204)


class CohortBaseView(StudyAPIView):
    serializer_class: type[serializers.Serializer] = CohortDetailSerializer
    lookup_url_kwarg = "cohort_id"

    def get_queryset(self) -> QuerySet[Cohort]:
        return list_cohorts(self.study)


@extend_schema_view(get=extend_schema(operation_id="cohorts_list"))
class CohortListView(CohortBaseView, ListAPIView):
    permissions = {"get": PERMISSION, "post": PERMISSION}
    serializer_class = CohortSerializer

    @extend_schema(request=CohortSpec, responses={201: CohortSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(
            services.create_cohort(study=self.study, actor=self.actor, values=_get_json_object(request)), 201
        )


class CohortDetailView(CohortBaseView, RetrieveAPIView):
    permissions = dict.fromkeys(["get", "patch", "delete"], PERMISSION)

    @extend_schema(request=CohortSpec)
    def patch(self, request: Request, **ids: UUID) -> Response:
        """What is left out stays as it is."""
        return self.build_detail_response(
            services.update_cohort(
                cohort=self.get_object(), actor=self.actor, values=_get_json_object(request)
            )
        )

    def delete(self, request: Request, **ids: UUID) -> Response:
        services.delete_cohort(cohort=self.get_object(), actor=self.actor)
        return Response(status=204)


class CohortCloneView(CohortBaseView):
    permissions = {"post": PERMISSION}

    @extend_schema(request=CohortCloneSerializer, responses={201: CohortDetailSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        created = services.clone_cohort(
            cohort=self.get_object(),
            actor=self.actor,
            **validate_request_body(request, CohortCloneSerializer),
        )
        return self.build_detail_response(created, 201)


class CohortGenerateView(CohortBaseView):
    permissions = {"post": PERMISSION}
    serializer_class = GenerationSerializer

    @extend_schema(request=None)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(
            services.generate_cohort(cohort=self.get_object(), actor=self.actor)
        )


class CohortMemberListView(CohortBaseView):
    permissions = {"get": PERMISSION}

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, **ids: UUID) -> Response:
        keys: Any = services.require_current_generation(self.access, self.get_object()).keys
        return self.get_paginated_response(
            exports.list_member_rows(self.access, self.paginate_queryset(keys) or [])
        )


class CohortCharacteristicsView(CohortBaseView):
    permissions = {"get": PERMISSION}

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, **ids: UUID) -> Response:
        return Response(profiles.describe_cohort(self.access, self.get_object()))


class CohortCompareView(CohortBaseView):
    permissions = {"get": PERMISSION}

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, **ids: UUID) -> Response:
        return Response(
            profiles.compare_cohorts(
                self.access,
                self.get_object(),
                get_object_or_404(self.get_queryset(), pk=ids["other_cohort_id"]),
            )
        )


class CohortExportView(CohortBaseView):
    permissions = {"post": PERMISSION}
    serializer_class = CohortExportSerializer

    @extend_schema(request=None, responses={201: CohortExportSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(
            exports.export_cohort(cohort=self.get_object(), actor=self.actor), 201
        )


class CohortExportDownloadView(StudyAPIView):
    permissions = {"get": PERMISSION}

    @extend_schema(responses=OpenApiTypes.BINARY)
    def get(self, request: Request, study_id: UUID, export_id: UUID) -> StreamingHttpResponse:
        export = get_object_or_404(exports.list_exports(self.study), pk=export_id)
        return exports.download_export(export=export, actor=self.actor)
