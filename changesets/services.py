"""Creating, reviewing, applying, rejecting and reverting ChangeSets."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.utils import timezone

from changesets.audit_events import iter_design_events
from changesets.history import compute_restored_order
from changesets.item_operations import build_item, edit_item, set_item_status
from changesets.models import (
    CLOSED_STATUSES,
    UNDECIDED_STATUSES,
    ChangeSet,
    ChangeSetItem,
    ChangeSetStatus,
    ItemAction,
    ItemStatus,
    new_stamp,
)
from changesets.transaction import lock_open_changeset, open_review_transaction
from changesets.validation import build_name_resolver, is_stale, refresh_validation
from metricis.audit.trail import log_event, log_events
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.content import ArtifactEntry
from metricis.design.design import Design
from metricis.design.models import MetadataVersion, get_working_design
from metricis.design.proposals import Proposal, ProposalSet, RiskFlag
from metricis.design.services import get_or_create_draft, write_draft
from metricis.studies.access import lock_and_authorize
from metricis.studies.models import Study

MAX_NAMES_LISTED = 5
STATUS_VERBS = {
    "accepted": "Accepted",
    "rejected": "Rejected",
    "needs_input": "Flagged",
    "pending": "Reopened",
}


def _rank_severity(flag: RiskFlag) -> int:
    return ("high", "warning", "info").index(flag.severity)


def create_changeset(
    *, study: Study, actor: User, title: str, proposed: ProposalSet, base: Design | None = None
) -> ChangeSet:
    """Makes an item of each proposal that differs from `base`, the design that the proposer saw."""
    with lock_and_authorize(study.pk, actor, "review_changesets"):
        base = get_working_design(study) if base is None else base
        changeset = ChangeSet.objects.create(
            study=study,
            title=title[:300],
            summary=proposed.summary,
            risk_flags=[
                flag.model_dump(mode="json") for flag in sorted(proposed.risk_flags, key=_rank_severity)
            ],
            created_by=actor,
        )
        newest = study.versions.last()
        items = [item for proposal in proposed.proposals if (item := build_item(proposal, base))]
        for position, item in enumerate(items):
            item.changeset, item.position = changeset, position
            if newest and item.key in newest.entries:
                item.artifact_id = UUID(newest.entries[item.key].id)
        ChangeSetItem.objects.bulk_create(items)
        refresh_validation(changeset, items)
        counts = Counter(item.action for item in items)
        log_event(study.pk, actor, "ai_changeset_create", changeset, data={"items": len(items), **counts})
        return changeset


def validate_changeset(*, changeset: ChangeSet, actor: User) -> ChangeSet:
    with lock_open_changeset(changeset, actor):
        refresh_validation(changeset)
        outcome = {"validation_status": changeset.validation_status}
        log_event(changeset.study_id, actor, "ai_changeset_validate", changeset, data=outcome)
        return changeset


def review_item(
    *,
    item: ChangeSetItem,
    actor: User,
    status: str | None = None,
    after_state: Mapping[str, Any] | None = None,
    reviewer_notes: str | None = None,
    base_state: Mapping[str, Any] | None = None,
    revision: int | None = None,
) -> ChangeSetItem:
    """Decides, edits or annotates one item. `after_state` replaces the item's state whole.

    Given `base_state`, the state that the edit began from, it is merged with others' edits since.
    Given `revision`, the one that the reviewer saw, an item that has changed since is refused.
    """
    with open_review_transaction(item.changeset, actor) as review:
        original = review.get_item(item.pk)
        if revision is not None and original.revision > revision:
            raise ConflictError(
                f"{original.name} has changed since you saw it, so nothing was saved. Look at it again.",
                revision=original.revision,
            )
        if after_state is not None:
            edit_item(review, original, after_state, base_state)
        if reviewer_notes is not None:
            review.update_as_reviewer(original, reviewer_notes=replace_unprintable(reviewer_notes))
        if status and status != original.status:
            is_held = original.status == ItemStatus.NEEDS_INPUT or original.open_questions
            is_settled = after_state is not None or review.get_item(item.pk).reviewer_notes.strip()
            if status == ItemStatus.ACCEPTED and is_held and not is_settled:
                raise InvalidInputError(
                    "This item has an open question or a flag. "
                    "Answer it, edit the item, or accept it with a note that settles it."
                )
            set_item_status(review, original, status)
        elif status == ItemStatus.NEEDS_INPUT:
            review.update_as_reviewer(original, flagged=True)
        verb = "Edited" if after_state is not None else STATUS_VERBS.get(status or "", "Noted on")
        review.set_undo_step(f"{verb} {original.name}", original)
    item.refresh_from_db(fields=[field.attname for field in item._meta.concrete_fields])
    return item


def _raise_for_items(items: Sequence[ChangeSetItem], reason: str) -> None:
    if items:
        more = f" and {len(items) - MAX_NAMES_LISTED} more" if len(items) > MAX_NAMES_LISTED else ""
        names = ", ".join(map(str, items[:MAX_NAMES_LISTED]))
        raise ConflictError(f"{reason}: {names}{more}.", items=[str(item.pk) for item in items])


def apply_changeset(
    *, changeset: ChangeSet, actor: User, version: MetadataVersion | None = None, revision: int | None = None
) -> ChangeSet:
    """Writes the accepted items to the draft: all of them or none, and once.

    Given `revision`, the one that the reviewer saw, it refuses if items have changed since.
    """
    with lock_open_changeset(changeset, actor):
        items = list(changeset.items.select_related("reviewed_by"))
        unseen = [item for item in items if revision is not None and item.revision > revision]
        _raise_for_items(unseen, "These items have changed since you saw them")
        _raise_for_items(
            [item for item in items if item.status in UNDECIDED_STATUSES], "These items are undecided"
        )
        if blocking_questions := [question for item in items for question in item.blocking_questions]:
            keys = [question["key"] for question in blocking_questions]
            raise ConflictError(f"Answer this first: {blocking_questions[0]['text']}", questions=keys)
        accepted = [item for item in items if item.status == ItemStatus.ACCEPTED]
        if not accepted:
            raise ConflictError("No item is accepted, so there is nothing to apply.")
        if version:
            version.refresh_from_db()
        draft = get_or_create_draft(study=changeset.study, actor=actor, version=version)
        stale = [item for item in accepted if is_stale(item, draft.design)]
        _raise_for_items(stale, "The draft has changed under these items since they were proposed")
        refresh_validation(changeset, items)
        if errors := [result for result in changeset.validation_results if result["severity"] == "error"]:
            listed = " ".join(error["message"] for error in errors[:MAX_NAMES_LISTED])
            raise ConflictError(f"Validation fails. {listed}", validation_results=errors)

        hash_before, name_of = draft.content_hash, build_name_resolver(draft.design, items)
        reviewers = {item.reviewed_by_id or actor.pk for item in accepted}
        reviewers.update(changeset.steps.values_list("actor_id", flat=True))
        write_draft(
            draft=draft,
            put=[
                ArtifactEntry(
                    after, str(item.artifact_id), (item.reviewed_by or actor).username, str(item.pk)
                )
                for item in accepted
                if (after := item.after) and not item.changes_nothing
            ],
            remove=[item.key for item in accepted if item.action == ItemAction.DEPRECATE],
            authors={actor.pk, changeset.created_by_id, *reviewers},
            order=compute_restored_order(changeset.study_id, draft.artifacts, accepted)
            if changeset.reverts_id
            else (),
        )
        log_events(changeset.study_id, actor, iter_design_events(changeset, accepted, draft.number, name_of))
        changeset.status, changeset.target_metadata_version = ChangeSetStatus.APPLIED, draft
        changeset.applied_by, changeset.applied_at = actor, timezone.now()
        changeset.save()
        log_event(
            changeset.study_id,
            actor,
            "ai_changeset_apply",
            changeset,
            before={"content_hash": hash_before},
            after={"content_hash": draft.content_hash},
            data={"version": draft.number, "applied": len(accepted), "rejected": len(items) - len(accepted)},
        )
        return changeset


def reject_changeset(*, changeset: ChangeSet, actor: User, reason: str) -> ChangeSet:
    with lock_open_changeset(changeset, actor):
        if not reason.strip():
            raise InvalidInputError("Give a reason for rejecting the ChangeSet.")
        changeset.status, changeset.rejection_reason = ChangeSetStatus.REJECTED, replace_unprintable(reason)
        changeset.rejected_by, changeset.rejected_at = actor, timezone.now()
        changeset.save()
        log_event(changeset.study_id, actor, "ai_changeset_reject", changeset, reason=reason)
        return changeset


def revert_changeset(*, changeset: ChangeSet, actor: User, reason: str = "") -> ChangeSet:
    """Makes the inverse of an applied ChangeSet, to be reviewed like any other."""
    with lock_and_authorize(changeset.study_id, actor, "review_changesets"):
        changeset.refresh_from_db()
        if changeset.status != ChangeSetStatus.APPLIED:
            raise ConflictError("Only an applied ChangeSet can be reverted.")
        if waiting := changeset.reverted_by.exclude(status__in=CLOSED_STATUSES).first():
            raise ConflictError(
                "A revert of this ChangeSet is waiting for review.", changeset_id=str(waiting.pk)
            )
        if applied := changeset.reverted_by.filter(status=ChangeSetStatus.APPLIED).first():
            raise ConflictError(
                "This ChangeSet is already reverted. To restore its changes, revert the revert.",
                changeset_id=str(applied.pk),
            )
        items = [i for i in changeset.items.filter(status=ItemStatus.ACCEPTED) if not i.changes_nothing]
        reason = replace_unprintable(reason).strip()
        rationale = reason or f"Puts back what “{changeset}” changed."
        proposals = [
            Proposal(artifact, rationale, origin="person", remove=item.before is None)
            for item in items
            if (artifact := item.before or item.after)
        ]
        # Using the design as it was applied for `base` makes later changes appear as conflicts instead of
        # being lost.
        applied_design = Design(after for item in items if (after := item.after))
        inverse = create_changeset(
            study=changeset.study,
            actor=actor,
            title=f"Revert: {changeset}",
            proposed=ProposalSet(proposals, rationale),
            base=applied_design,
        )
        inverse.reverts = changeset
        inverse.save(update_fields=["reverts"])
        for item in items:
            if item.action == ItemAction.DEPRECATE:  # A restored artifact keeps its id, and so its position.
                restored = inverse.items.filter(
                    artifact_type=item.artifact_type, artifact_oid=item.artifact_oid
                )
                restored.update(artifact_id=item.artifact_id, stamp=new_stamp())
        data = {"inverse": inverse.pk}
        log_event(changeset.study_id, actor, "ai_changeset_revert", changeset, reason=reason, data=data)
        return inverse
