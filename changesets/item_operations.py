"""Operations on one ChangeSet item, and their cascades to the items that refer to it."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from changesets.merging import merge_edit, validate_artifact
from changesets.models import ChangeSetItem, ItemAction, ItemStatus
from changesets.transaction import ReviewTransaction
from metricis.core.errors import InvalidInputError
from metricis.design.artifacts import ARTIFACT_TYPES, Artifact, Key
from metricis.design.artifacts.base import ArtifactPart
from metricis.design.artifacts.forms import FormDef
from metricis.design.design import Design
from metricis.design.diff import merge_states
from metricis.design.formatting import list_schema_fields
from metricis.design.proposals import Proposal


def build_item(proposal: Proposal, base: Design) -> ChangeSetItem | None:
    """An unsaved item, or None if the proposal neither changes `base` nor asks anything."""
    before = base.by_key.get(proposal.artifact.key)
    after = None if proposal.remove else proposal.artifact
    if before == after and not (before and proposal.questions):
        return None
    return ChangeSetItem(
        artifact_type=proposal.artifact.artifact_type,
        artifact_oid=proposal.artifact.oid,
        action=ItemAction.from_states(before, after),
        before_state=before and before.dump_state(),
        proposed_state=after and after.dump_state(),
        after_state=after and after.dump_state(),
        rationale=proposal.rationale,
        confidence=proposal.confidence,
        origin=proposal.origin,
        source_references=[source.model_dump(mode="json") for source in proposal.sources],
        questions=[question.model_dump(mode="json") for question in proposal.questions],
        status=ItemStatus.NEEDS_INPUT if proposal.questions else ItemStatus.PENDING,
    )


def edit_item(
    review: ReviewTransaction,
    item: ChangeSetItem,
    state: Mapping[str, Any],
    base: Mapping[str, Any] | None = None,
) -> None:
    if item.after is None:
        raise InvalidInputError("A removal has no state to edit. Reject it to keep the artifact.")
    artifact = validate_artifact(item.artifact_type, state)
    if base is not None:
        artifact = merge_edit(
            validate_artifact(item.artifact_type, base), artifact, item.after, review.get_artifact_name
        )
    artifact = _clear_completed_stub(item.after, artifact)
    if artifact.key != item.key:
        if item.action == ItemAction.UPDATE:
            raise InvalidInputError(
                f"An OID stays the same across versions, so this one must remain {item.artifact_oid}."
            )
        _update_oid_references(review, item, artifact.oid)
    review.update_as_reviewer(item, after=artifact, artifact_oid=artifact.oid)


def _clear_completed_stub(before: Artifact, after: Artifact) -> Artifact:
    """A stub that is given its fields is no longer a stub."""
    if (
        isinstance(before, FormDef)
        and isinstance(after, FormDef)
        and before.stub
        and after.fields != before.fields
    ):
        return after.model_copy(update={"stub": after.stub and not after.fields})
    return after


def _update_oid_references(review: ReviewTransaction, item: ChangeSetItem, oid: str) -> None:
    """Updates references to a new artifact's OID, unless another artifact shared the old OID."""
    if review.is_key_taken((item.artifact_type, oid)):
        raise InvalidInputError(f"Another {item.noun} has the OID {oid}.")
    others = [other for other in review.items.values() if other.pk != item.pk]
    if item.key in review.base.by_key or any(other.key == item.key for other in others):
        return
    for other in others:
        if other.after and item.key in other.references:
            state = _replace_references(
                ARTIFACT_TYPES[other.artifact_type], other.after.dump_state(), item.key, oid
            )
            review.update_item(other, reason=f"{item.name} has a new OID.", after_state=state)


def _replace_references(
    model: type[ArtifactPart], state: dict[str, Any], key: Key, oid: str
) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for spec in list_schema_fields(model):
        value = state[spec.name]
        if spec.part and isinstance(value, list):
            changes[spec.name] = [_replace_references(spec.part, entry, key, oid) for entry in value]
        elif spec.refers_to == key[0] and isinstance(value, list):
            changes[spec.name] = [oid if entry == key[1] else entry for entry in value]
        elif (spec.refers_to, value) == key:
            changes[spec.name] = oid
    return state | changes


def set_item_status(review: ReviewTransaction, item: ChangeSetItem, status: str, reason: str = "") -> None:
    """Sets the status. If that removes or restores the artifact, references to it are removed or restored
    too.
    """
    item = review.update_as_reviewer(
        item, reason=reason, status=status, flagged=status == ItemStatus.NEEDS_INPUT
    )
    is_removed = (item.action, status) in [
        (ItemAction.CREATE, ItemStatus.REJECTED),
        (ItemAction.DEPRECATE, ItemStatus.ACCEPTED),
    ]
    if is_removed:
        _detach_references(review, item)
    elif item.detached:
        _restore_references(review, item)


def _detach_references(review: ReviewTransaction, item: ChangeSetItem) -> None:
    key = item.key
    if review.is_in_design(key):
        return
    reason = f"{item} was {'rejected' if item.action == ItemAction.CREATE else 'removed'}."
    detached = dict(item.detached)
    for other_id in [*review.find_referrer_ids(key), *_add_referrer_items(review, item, reason)]:
        other = review.items[other_id]
        if other.after is None:
            detached[str(other_id)] = {"status": ItemStatus.REJECTED, "flagged": False}
            set_item_status(review, other, review.status_of_additions, reason)
        elif rest := other.after.remove_reference(key):
            detached[str(other_id)] = {"with": other.after.model_dump(mode="json", exclude_defaults=True)}
            review.update_item(other, reason=reason, after=rest)
        elif other.status != ItemStatus.REJECTED:
            detached[str(other_id)] = {name: getattr(other, name) for name in ("status", "flagged")}
            set_item_status(review, other, ItemStatus.REJECTED, reason)
    review.update_item(item, detached=detached)


def _add_referrer_items(review: ReviewTransaction, item: ChangeSetItem, reason: str) -> list[UUID]:
    """Adds an item for each artifact of the draft that refers to this one and has no item yet."""
    if item.key not in review.base.by_key:
        return []
    covered = {other.key: other for other in review.items.values()}
    found = []
    for artifact, is_removed in find_dependents(review.base, item.key):
        other = covered.get(artifact.key)
        if other is None:
            other = review.add_item(artifact, None if is_removed else artifact, reason, "code")
            found.append(review.update_as_reviewer(other, status=review.status_of_additions).pk)
        elif (
            other.rationale == reason and other.after is None
        ):  # added by an earlier removal, since taken back
            found.append(other.pk)
    return found


def _restore_references(review: ReviewTransaction, item: ChangeSetItem) -> None:
    reason = f"{item} is kept after all."
    review.update_item(item, detached={})
    for other in list(review.items.values()):
        if not (effect := item.detached.get(str(other.pk))):
            continue
        other = review.items[other.pk]
        if "with" in effect and other.after_state:
            whole = validate_artifact(other.artifact_type, effect["with"])
            rest = whole.remove_reference(item.key) or whole
            state = merge_states(rest.dump_state(), other.after_state, whole.dump_state()).state
            review.update_item(other, reason=reason, after_state=state)
        elif "status" in effect and (other.after is None or other.status == ItemStatus.REJECTED):
            set_item_status(review, other, effect["status"], reason)
            review.update_item(other, flagged=effect["flagged"])


def find_dependents(design: Design, key: Key) -> list[tuple[Artifact, bool]]:
    """Returns each artifact that refers to `key`, with whether removing `key` also removes it."""
    return [
        (a, a.remove_reference(key) is None) for a in design if a.key != key and key in a.iter_references()
    ]
