"""API views for ChangeSets and their items."""

from typing import Any, cast
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from changesets import services
from changesets.manual_edits import ManualEdit, save_manual_edits
from changesets.models import ChangeSet, ChangeSetItem
from changesets.serializers import (
    ChangeSetApplySerializer,
    ChangeSetItemSerializer,
    ChangeSetRejectSerializer,
    ChangeSetSerializer,
    ItemReviewSerializer,
    ManualChangeSetSerializer,
    ManualEditSerializer,
    RevertSerializer,
)
from changesets.summary import ReviewSummary
from changesets.validation import refresh_validation_if_outdated
from metricis.core.api import validate_request_body
from metricis.design.diff import diff_artifact
from metricis.studies.base_views import StudyAPIView


class ChangeSetAPIView(StudyAPIView):
    serializer_class: type[serializers.Serializer] = ChangeSetSerializer

    def list_changesets(self) -> QuerySet[ChangeSet]:
        return self.study.changesets.select_related("created_by", "applied_by", "rejected_by", "run")

    def get_changeset(self) -> ChangeSet:
        changeset = get_object_or_404(self.list_changesets(), pk=self.kwargs["changeset_id"])
        if self.request.method == "GET":
            refresh_validation_if_outdated(changeset, self.study.versions.last())
        return changeset


@extend_schema_view(get=extend_schema(operation_id="changesets_list"))
class ChangeSetListView(ChangeSetAPIView, ListAPIView):
    permissions = {"get": "see_changesets", "post": "manage_study_design"}
    get_queryset = ChangeSetAPIView.list_changesets

    @extend_schema(request=ManualChangeSetSerializer, responses={201: ChangeSetSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        """Makes a ChangeSet by hand. Its items begin accepted."""
        values = validate_request_body(request, ManualChangeSetSerializer)
        edits = values.pop("items")
        return self.build_detail_response(
            save_manual_edits(study=self.study, actor=self.actor, edits=edits, **values), 201
        )


class ChangeSetDetailView(ChangeSetAPIView, RetrieveAPIView):
    permissions = {"get": "see_changesets"}
    get_object = ChangeSetAPIView.get_changeset


class ChangeSetDiffView(ChangeSetAPIView):
    """Totals, and each item's changed fields by label."""

    permissions = {"get": "see_changesets"}

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, **ids: UUID) -> Response:
        summary = ReviewSummary(self.get_changeset())

        def serialize_item(item: ChangeSetItem) -> dict[str, Any]:
            changes = diff_artifact(item.before, item.after, summary.name_of)
            return {
                **{
                    name: getattr(item, name)
                    for name in ("id", "artifact_type", "artifact_oid", "action", "status")
                },
                "changes": [
                    {"path": c.path, "label": c.label, "before": c.before, "after": c.after} for c in changes
                ],
            }

        return Response({"totals": summary.totals, "items": [serialize_item(item) for item in summary.items]})


class ChangeSetValidateView(ChangeSetAPIView):
    permissions = {"post": "review_changesets"}

    @extend_schema(request=None)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.build_detail_response(
            services.validate_changeset(changeset=self.get_changeset(), actor=self.actor)
        )


class ChangeSetApplyView(ChangeSetAPIView):
    """Writes the accepted items to a draft: by default the open one, made if need be."""

    permissions = {"post": "review_changesets"}

    @extend_schema(request=ChangeSetApplySerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        changeset, values = self.get_changeset(), validate_request_body(request, ChangeSetApplySerializer)
        target = values.pop("target_version_id", None)
        version = get_object_or_404(self.study.versions, pk=target) if target else None
        return self.build_detail_response(
            services.apply_changeset(changeset=changeset, actor=self.actor, version=version, **values)
        )


class ChangeSetRejectView(ChangeSetAPIView):
    permissions = {"post": "review_changesets"}

    @extend_schema(request=ChangeSetRejectSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        changeset, values = self.get_changeset(), validate_request_body(request, ChangeSetRejectSerializer)
        reason = values.get("reason") or values.get("rejection_reason", "")
        return self.build_detail_response(
            services.reject_changeset(changeset=changeset, actor=self.actor, reason=reason)
        )


class ChangeSetRevertView(ChangeSetAPIView):
    """Makes the inverse of an applied ChangeSet, to be reviewed like any other."""

    permissions = {"post": "review_changesets"}

    @extend_schema(request=RevertSerializer, responses={201: ChangeSetSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        changeset, values = self.get_changeset(), validate_request_body(request, RevertSerializer)
        return self.build_detail_response(
            services.revert_changeset(changeset=changeset, actor=self.actor, **values), 201
        )


class ChangeSetItemAPIView(ChangeSetAPIView):
    serializer_class = ChangeSetItemSerializer
    lookup_url_kwarg = "item_id"

    def get_queryset(self) -> QuerySet[ChangeSetItem]:
        return self.get_changeset().items.select_related("reviewed_by")


@extend_schema_view(get=extend_schema(operation_id="items_list"))
class ChangeSetItemListView(ChangeSetItemAPIView, ListAPIView):
    permissions = {"get": "see_changesets", "post": "manage_study_design"}

    @extend_schema(request=ManualEditSerializer, responses={201: ChangeSetItemSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        """Adds an edit by hand. If the artifact has an item already, the edit goes into that."""
        changeset, edit = (
            self.get_changeset(),
            cast(ManualEdit, validate_request_body(request, ManualEditSerializer)),
        )
        save_manual_edits(study=self.study, actor=self.actor, edits=[edit], changeset=changeset)
        items = changeset.items.filter(artifact_type=edit.artifact_type)
        named = items.filter(artifact_oid=edit.artifact_oid).last() if edit.artifact_oid else None
        return self.build_detail_response(named or items.order_by("revision", "position").last(), 201)


class ChangeSetItemDetailView(ChangeSetItemAPIView, RetrieveAPIView):
    permissions = {"get": "see_changesets", "patch": "review_changesets"}

    @extend_schema(request=ItemReviewSerializer)
    def patch(self, request: Request, **ids: UUID) -> Response:
        item, values = self.get_object(), validate_request_body(request, ItemReviewSerializer)
        return self.build_detail_response(services.review_item(item=item, actor=self.actor, **values))
