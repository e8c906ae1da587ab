"""Endpoints for comment threads."""

from uuid import UUID

from django.db.models import QuerySet
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from changesets.comments import services
from changesets.comments.filters import CommentThreadFilterSet
from changesets.comments.models import CommentThread
from changesets.comments.serializers import (
    CommentThreadSerializer,
    NewCommentSerializer,
    NewThreadSerializer,
    ThreadStateSerializer,
)
from metricis.core.api import validate_request_body
from metricis.studies.base_views import StudyAPIView


class ThreadAPIView(StudyAPIView):
    queryset = CommentThread.objects.none()
    serializer_class = CommentThreadSerializer
    lookup_url_kwarg = "thread_id"

    def get_queryset(self) -> QuerySet[CommentThread]:
        return CommentThread.objects.visible_to(self.access)


@extend_schema_view(get=extend_schema(operation_id="comment_threads_list"))
class ThreadListView(ThreadAPIView, ListAPIView):
    """Comment threads on items, forms and versions, oldest first."""

    permissions = {"get": "see_changesets", "post": "write_comments"}
    filter_backends = [DjangoFilterBackend]
    filterset_class = CommentThreadFilterSet

    @extend_schema(request=NewThreadSerializer, responses={201: CommentThreadSerializer})
    def post(self, request: Request, study_id: UUID) -> Response:
        values = validate_request_body(request, NewThreadSerializer)
        return self.build_detail_response(
            services.start_thread(study=self.study, actor=self.actor, **values), 201
        )


class ThreadDetailView(ThreadAPIView, RetrieveAPIView):
    permissions = {"get": "see_changesets", "patch": "write_comments"}

    @extend_schema(request=ThreadStateSerializer)
    def patch(self, request: Request, **ids: UUID) -> Response:
        """Resolves or reopens the thread."""
        thread, values = self.get_object(), validate_request_body(request, ThreadStateSerializer)
        return self.build_detail_response(
            services.set_thread_resolved(thread=thread, actor=self.actor, **values)
        )


class ThreadReplyView(ThreadAPIView):
    """Adds a comment, which reopens a resolved thread."""

    permissions = {"post": "write_comments"}

    @extend_schema(request=NewCommentSerializer, responses={201: CommentThreadSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        thread, values = self.get_object(), validate_request_body(request, NewCommentSerializer)
        return self.build_detail_response(
            services.reply_to_thread(thread=thread, actor=self.actor, **values), 201
        )
