"""Endpoints for a version's differences, findings, provenance and visit burden."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from changesets.design_editor.comparison import VersionComparison, check_version, find_version
from changesets.design_editor.provenance import get_artifact_or_404, list_provenance_steps
from changesets.design_editor.readiness import VersionReadiness
from changesets.design_editor.serializers import (
    ArtifactKeySerializer,
    BurdenSerializer,
    CheckResultSerializer,
    ExplanationSerializer,
    ProvenanceSerializer,
    VersionDiffSerializer,
    VersionPairSerializer,
    VersionReadinessSerializer,
)
from metricis.design.catalogue.burden import AssessmentBurden, compute_burden
from metricis.studies.base_views import StudyAPIView

AGAINST_PARAMETER = OpenApiParameter(
    "against", UUID, description="The other version. By default, the one before."
)


@extend_schema(parameters=[AGAINST_PARAMETER])
class VersionDiffView(StudyAPIView, RetrieveAPIView):
    """What turns the other version into this one."""

    permissions = {"get": "see_versions"}
    serializer_class: type[VersionPairSerializer] = VersionDiffSerializer

    def get_object(self) -> VersionComparison:
        against = self.request.query_params.get("against")
        return VersionComparison.from_version_ids(self.access, self.kwargs["version_id"], against)


class VersionExplanationView(VersionDiffView):
    """The same differences in plain words, the most serious first."""

    serializer_class = ExplanationSerializer


class VersionReadinessView(StudyAPIView, RetrieveAPIView):
    """What to know before submitting or signing: the last return, open threads and waiting ChangeSets."""

    permissions = {"get": "see_draft_versions"}
    serializer_class = VersionReadinessSerializer

    def get_object(self) -> VersionReadiness:
        return VersionReadiness(self.access, find_version(self.access, self.kwargs["version_id"]))


class VersionChecksView(StudyAPIView, ListAPIView):
    """What the design checks find in a version."""

    permissions = {"get": "see_draft_versions"}
    serializer_class = CheckResultSerializer

    def get_queryset(self) -> Any:
        return check_version(find_version(self.access, self.kwargs["version_id"]))


class ArtifactProvenanceView(StudyAPIView):
    """Why an artifact is in a version: its sources, proposals, reviewers and signatures."""

    permissions = {"get": "see_changesets"}
    serializer_class = ProvenanceSerializer

    @extend_schema(parameters=[ArtifactKeySerializer])
    def get(self, request: Request, study_id: UUID, version_id: UUID) -> Response:
        version = find_version(self.access, version_id)
        key_serializer = ArtifactKeySerializer(data=request.query_params)
        key_serializer.is_valid(raise_exception=True)
        artifact = get_artifact_or_404(
            version, (key_serializer.validated_data["artifact_type"], key_serializer.validated_data["oid"])
        )
        steps = list_provenance_steps(self.access, version, artifact.key)
        return self.build_detail_response(
            {
                **key_serializer.validated_data,
                "name": artifact.name,
                "signatures": version.signatures,
                "history": steps,
            }
        )


class VersionBurdenView(StudyAPIView, RetrieveAPIView):
    """The minutes of testing at each visit, against the study's limit."""

    permissions = {"get": "see_versions"}
    serializer_class = BurdenSerializer

    def get_object(self) -> AssessmentBurden:
        design = find_version(self.access, self.kwargs["version_id"]).design
        return compute_burden(design, self.study.settings.max_visit_minutes)
