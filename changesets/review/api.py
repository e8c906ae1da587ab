"""Endpoints for the review actions that cover many items."""

from collections.abc import Callable, Iterable
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from changesets import review_actions
from changesets.api import ChangeSetAPIView
from changesets.manual_edits import toggle_form
from changesets.review.cards import ItemCard
from changesets.review.serializers import (
    DraftMergeSerializer,
    FormToggleSerializer,
    QuestionAnswerSerializer,
    ReviewActionResultSerializer,
    ReviewSummarySerializer,
)
from changesets.serializers import RevisionSerializer
from changesets.summary import ReviewSummary
from metricis.core.api import validate_request_body


class ReviewSummaryView(ChangeSetAPIView):
    """Where the review stands: its questions, confident items, conflicts, and what blocks apply."""

    permissions = {"get": "see_changesets"}
    serializer_class = ReviewSummarySerializer

    def get(self, request: Request, **ids: UUID) -> Response:
        summary = ReviewSummary(self.get_changeset())
        is_open = summary.changeset.is_open
        merges = {item.pk: ItemCard(summary, item).merge for item in summary.stale}
        return self.build_detail_response(
            {
                "revision": summary.changeset.revision,
                "statuses": summary.statuses,
                "questions": [
                    vars(q) | {"item_ids": [item.pk for item in q.items]} for q in summary.questions
                ],
                "confident_item_ids": [item.pk for item in summary.confident],
                "stale": [
                    {
                        "item_id": pk,
                        "conflicts": [vars(conflict) for conflict in merge.clashes] if merge else [],
                    }
                    for pk, merge in merges.items()
                ],
                "blockers": summary.blockers if is_open else [],
            }
        )


class ReviewActionView(ChangeSetAPIView):
    permissions = {"post": "review_changesets"}
    serializer_class = ReviewActionResultSerializer

    def perform_action(
        self, service: Callable[..., Iterable[UUID | str]], serializer_class: type[serializers.Serializer]
    ) -> Response:
        changeset = self.get_changeset()
        acted_on = service(
            changeset=changeset, actor=self.actor, **validate_request_body(self.request, serializer_class)
        )
        return self.build_detail_response({"revision": changeset.revision, "item_ids": acted_on})


class AnswerQuestionView(ReviewActionView):
    """Answers a question for every item that asks it. Items with no question left are accepted."""

    @extend_schema(request=QuestionAnswerSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.perform_action(review_actions.answer_question, QuestionAnswerSerializer)


class AcceptConfidentItemsView(ReviewActionView):
    """Accepts the undecided items that are not flagged, invalid, doubted by a check, stale or unsure."""

    @extend_schema(request=RevisionSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.perform_action(review_actions.accept_confident_items, RevisionSerializer)


class MergeDraftView(ReviewActionView):
    """Brings items up to date with a draft that has changed under them."""

    @extend_schema(request=DraftMergeSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.perform_action(review_actions.merge_draft, DraftMergeSerializer)


class UndoReviewStepView(ReviewActionView):
    """Takes back your latest action on this ChangeSet."""

    @extend_schema(request=None)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.perform_action(
            lambda **values: list(review_actions.undo_last_step(**values).changes), serializers.Serializer
        )


class ToggleFormView(ReviewActionView):
    """Adds a form to a visit, or takes it off."""

    @extend_schema(request=FormToggleSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        return self.perform_action(toggle_form, FormToggleSerializer)
