"""Review services that affect many items: answer a question, accept confident items, merge the
draft, undo.
"""

from collections.abc import Iterable
from typing import Any, Literal
from uuid import UUID

from django.contrib.auth.models import User

from changesets.comments.models import CommentThread
from changesets.item_operations import set_item_status
from changesets.merging import merge_three_way, validate_artifact
from changesets.models import UNDECIDED_STATUSES, ChangeSet, ChangeSetItem, ItemAction, ItemStatus, ReviewStep
from changesets.transaction import REVIEWER_FIELDS, ReviewTransaction, open_review_transaction
from changesets.validation import is_stale, refresh_validation_if_outdated
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts import Artifact
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.diff import merge_states
from metricis.design.formatting import format_count

CONFIDENCE_THRESHOLD = 0.8
# Warnings that a sound reading of a protocol does not raise, so the item is more likely wrong than unusual.
SUSPECT_WARNING_CODES = frozenset(
    {
        "source_day",
        "source_window",
        "source_forms",
        "source_criterion",
        "name_contradicts_day",
        "visit_out_of_order",
        "procedure_before_consent",
    }
)


def filter_confident_items(changeset: ChangeSet, items: Iterable[ChangeSetItem]) -> list[ChangeSetItem]:
    """Returns the pending items that need no individual review.

    A removal does, unless a person requested it.
    """
    results = changeset.validation_results
    items = list(items)
    # A person's departure from the source is deliberate, unlike a reader's.
    manual_ids = {str(item.pk) for item in items if item.origin == "person"}
    faulty = {
        r["item_id"]
        for r in results
        if r["severity"] == "error"
        or (
            r["code"] in SUSPECT_WARNING_CODES
            and not (r["code"].startswith("source_") and r["item_id"] in manual_ids)
        )
    }
    excluded_ids = {UUID(item_id) for item_id in faulty.union(changeset.stale_items) if item_id}
    threads = CommentThread.objects.filter(changeset=changeset, resolved_at=None)
    excluded_ids.update(map(UUID, threads.values_list("target_id", flat=True)))
    return [
        item
        for item in items
        if item.status == ItemStatus.PENDING
        and item.confidence >= CONFIDENCE_THRESHOLD
        and (item.action != ItemAction.DEPRECATE or item.origin == "person")
        and not item.open_questions
        and item.pk not in excluded_ids
    ]


def accept_confident_items(*, changeset: ChangeSet, actor: User, revision: int | None = None) -> list[UUID]:
    """Returns the items accepted. Given `revision`, it leaves those that have changed since."""
    with open_review_transaction(changeset, actor) as review:
        refresh_validation_if_outdated(changeset, review.newest)
        items = filter_confident_items(changeset, review.items.values())
        items = [item for item in items if revision is None or item.revision <= revision]
        for item in items:
            if review.items[item.pk].status == ItemStatus.PENDING:
                set_item_status(review, item, ItemStatus.ACCEPTED, "Accepted with the other confident items.")
        review.set_undo_step(f"Accepted {format_count(len(items), 'confident item')}")
        return [item.pk for item in items]


def answer_question(
    *,
    changeset: ChangeSet,
    actor: User,
    key: str,
    option: int | None = None,
    note: str = "",
    revision: int | None = None,
) -> list[UUID]:
    """Answers a question for every item that asks it, by an option's position or with a note. Returns them.

    An item with no question left is accepted, unless the answer clashes with a change already made to it.
    """
    note = replace_unprintable(note).strip()
    if option is None and not note:
        raise InvalidInputError("Choose an answer, or write a note that settles the question.")
    with open_review_transaction(changeset, actor) as review:
        item_questions = [
            (item, q) for item in review.items.values() for q in item.questions if q["key"] == key
        ]
        if not item_questions:
            raise InvalidInputError("No item asks that question.")
        if revision is not None and any(
            key in i.answers and i.revision > revision for i, _ in item_questions
        ):
            raise ConflictError("Someone has answered this question since you saw it. Look at it again.")
        options = max((question["options"] for _, question in item_questions), key=len)
        if option is not None and not 0 <= option < len(options):
            raise InvalidInputError("The question has no such answer.")
        text = " ".join(filter(None, ["" if option is None else options[option]["label"], note]))
        for item, question in item_questions:
            _apply_answer(review, review.items[item.pk], question, {"option": option, "text": text})
        review.set_undo_step(
            f"Answered “{text[:80]}” for {format_count(len(item_questions), 'item')}", question=key
        )
        return [item.pk for item, _ in item_questions]


def _apply_answer(
    review: ReviewTransaction, item: ChangeSetItem, question: dict[str, Any], answer: dict[str, Any]
) -> None:
    reason = f"{question['text']} Answer: {answer['text']}"
    earlier = item.answers.get(question["key"], {}).get("option")
    item = review.update_as_reviewer(item, reason, answers=item.answers | {question["key"]: answer})
    warning = ""
    if answer["option"] is not None and answer["option"] >= len(question["options"]):
        warning = "The answer gives no value for this item. Check it."
    if item.after and item.proposed_state:
        start, end = (_apply_option(item, question, option) for option in (earlier, answer["option"]))
        outcome = merge_three_way(start, end, item.after, review.get_artifact_name)
        item = review.update_item(item, after_state=outcome.current.dump_state())
        warning += " ".join(
            f"The answer makes {c.label} “{c.proposed}”, but it was already changed to “{c.current}”."
            for c in outcome.clashes
        )
    if warning and item.status != ItemStatus.REJECTED:
        review.update_item(item, reviewer_notes=f"{item.reviewer_notes} {warning}".strip())
        set_item_status(review, item, ItemStatus.NEEDS_INPUT)
    elif item.status in UNDECIDED_STATUSES and not (item.open_questions or item.flagged):
        set_item_status(review, item, ItemStatus.ACCEPTED)


def _apply_option(item: ChangeSetItem, question: dict[str, Any], option: int | None) -> Artifact:
    """The proposal with one option's changes, and nothing else."""
    options = question["options"]
    changes = options[option]["changes"] if option is not None and option < len(options) else {}
    return validate_artifact(item.artifact_type, (item.proposed_state or {}) | changes)


def merge_draft(
    *,
    changeset: ChangeSet,
    actor: User,
    item_id: UUID | None = None,
    keep: Literal["proposed", "current"] | None = None,
    revision: int | None = None,
) -> list[UUID]:
    """Merges the draft's changes into one item, or all stale items. Returns the ids of those merged.

    On a conflict `keep` selects the side; if it is None, the item is left unchanged.
    """
    with open_review_transaction(changeset, actor) as review:
        refresh_validation_if_outdated(changeset, review.newest)
        if keep and revision is not None and changeset.validated_revision > revision:
            raise ConflictError("The draft or the items have changed again. Look at the conflict once more.")
        items = [review.get_item(item_id)] if item_id else list(review.items.values())
        stale = [i for i in items if i.status != ItemStatus.REJECTED and is_stale(i, review.base)]
        done = [item.pk for item in stale if _merge_draft_into_item(review, review.items[item.pk], keep)]
        review.set_undo_step(
            f"Merged the draft's changes into {format_count(len(done), 'item')}",
            items[0] if item_id else None,
        )
        return done


def _merge_draft_into_item(review: ReviewTransaction, item: ChangeSetItem, keep: str | None) -> bool:
    reason = "The draft changed under this item."
    current, after = review.base.by_key.get(item.key), item.after
    if current and after:
        outcome = merge_three_way(item.before, after, current, review.get_artifact_name)
        if outcome.clashes and not keep:
            return False
        after = outcome.current if keep == "current" else outcome.proposed
    elif keep == "current" or not (current or after):
        set_item_status(review, item, ItemStatus.REJECTED, reason)
        return True
    elif not keep:
        return False
    states = {"before_state": current and current.dump_state(), "after_state": after and after.dump_state()}
    review.update_item(item, reason, action=ItemAction.from_states(current, after), **states)
    return True


def undo_last_step(*, changeset: ChangeSet, actor: User) -> ReviewStep:
    """Takes back the actor's latest action, keeping what others have done since."""
    with open_review_transaction(changeset, actor) as review:
        step = changeset.steps.filter(actor=actor).last()
        if step is None:
            raise ConflictError("You have nothing to undo here.")
        reason = f"Undid: {step.label}."
        for item_id, (old_values, new_values) in step.changes.items():
            item = review.get_item(UUID(item_id))
            if old_values is None:
                _require_unchanged(item, new_values, step.label)
                review.withdraw_item(item, reason)
                continue
            if old_values.get("after_state") and new_values["after_state"] and item.after_state:
                outcome = merge_states(new_values["after_state"], old_values["after_state"], item.after_state)
                if not outcome.conflicts:
                    old_values["after_state"], new_values["after_state"] = outcome.state, item.after_state
            _require_unchanged(item, new_values, step.label)
            review.update_item(item, reason, **old_values)
        step.delete()
        return step


def _require_unchanged(item: ChangeSetItem, values: dict[str, Any], label: str) -> None:
    if any(getattr(item, name) != value for name, value in values.items() if name not in REVIEWER_FIELDS):
        raise ConflictError(f"“{label}” cannot be undone, because someone has changed {item.name} since.")
