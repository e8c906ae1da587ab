"""Manual edits. Each becomes an accepted item of a ChangeSet, which may be applied in the same step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User

from changesets.audit_events import DEFAULT_RATIONALE
from changesets.item_operations import edit_item, set_item_status
from changesets.merging import validate_artifact
from changesets.models import CLOSED_STATUSES, ChangeSet, ChangeSetItem, ItemAction, ItemStatus
from changesets.review_actions import merge_draft
from changesets.services import apply_changeset, create_changeset
from changesets.transaction import ReviewTransaction, open_review_transaction
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts import ARTIFACT_TYPES, Artifact, Key
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.formatting import format_list
from metricis.design.oids import OidGenerator
from metricis.design.proposals import ProposalSet
from metricis.studies.access import lock_and_authorize
from metricis.studies.models import Study


@dataclass(frozen=True)
class ManualEdit:
    """With no `artifact_oid` it adds an artifact, and with no `after_state` it removes one.

    `base_state` is the state that the edit began from; others' changes since are merged with it.
    """

    artifact_type: str
    artifact_oid: str = ""
    after_state: Mapping[str, Any] | None = None
    base_state: Mapping[str, Any] | None = None
    rationale: str = ""


def find_pending_edits_changeset(study: Study, user: User) -> ChangeSet | None:
    """Returns the open ChangeSet that collects `user`'s manual edits to apply later."""
    return (
        study.changesets.filter(gathers_edits=True, created_by=user)
        .exclude(status__in=CLOSED_STATUSES)
        .first()
    )


def save_manual_edits(
    *,
    study: Study,
    actor: User,
    edits: Sequence[ManualEdit],
    changeset: ChangeSet | None = None,
    title: str = "",
    gather: bool = False,
    apply: bool = False,
) -> ChangeSet:
    """Puts the edits in `changeset`, or in a new one. If they cannot be applied as asked, nothing is saved.

    With `gather`, a new ChangeSet is the one that the actor's next edits join.
    """
    with lock_and_authorize(study.pk, actor, "manage_study_design"):
        is_new = changeset is None
        if changeset is None:
            changeset = create_changeset(
                study=study,
                actor=actor,
                title=title or "Edits by hand",
                proposed=ProposalSet([], "Made by hand."),
            )
        with open_review_transaction(changeset, actor) as review:
            review.status_of_additions = ItemStatus.ACCEPTED
            label = review.set_undo_step(
                format_list([_stage_edit(review, manual_edit) for manual_edit in edits], limit=3)
            )
        if is_new:
            if edits and all(item.changes_nothing for item in review.items.values()):
                raise InvalidInputError("Nothing was changed.")
            changeset.gathers_edits = gather and not apply
            if edits and not (title or changeset.gathers_edits):
                changeset.title = label[:300]
            changeset.save(update_fields=["gathers_edits", "title"])
        elif apply:
            merge_draft(changeset=changeset, actor=actor)
        return apply_changeset(changeset=changeset, actor=actor) if apply else changeset


def _stage_edit(review: ReviewTransaction, manual_edit: ManualEdit) -> str:
    """Stages one edit in `review` and returns its description."""
    rationale = replace_unprintable(manual_edit.rationale).strip()
    if not manual_edit.artifact_oid:
        artifact = _build_new_artifact(review, manual_edit)
        set_item_status(
            review,
            review.add_item(None, artifact, rationale or DEFAULT_RATIONALE, "person"),
            ItemStatus.ACCEPTED,
        )
        return f"Added {artifact.name}"
    key = (manual_edit.artifact_type, manual_edit.artifact_oid)
    if not review.is_in_design(key):
        raise ConflictError(
            f"The design has no {ARTIFACT_TYPES[key[0]].noun} {key[1]}. It may have been removed."
        )
    item = _get_or_add_item(review, key, rationale or DEFAULT_RATIONALE)
    item = _record_reason(review, item, rationale)
    if manual_edit.after_state is not None:
        edit_item(review, item, manual_edit.after_state, manual_edit.base_state)
        set_item_status(review, item, ItemStatus.ACCEPTED)
        return f"Edited {review.items[item.pk].name}"
    if item.action == ItemAction.CREATE:
        set_item_status(review, item, ItemStatus.REJECTED)
    else:
        set_item_status(
            review,
            review.update_item(item, action=ItemAction.DEPRECATE, after_state=None),
            ItemStatus.ACCEPTED,
        )
    for cascaded_id in review.items[item.pk].detached:
        _record_reason(review, review.items[UUID(cascaded_id)], rationale)
    return f"Removed {item.name}"


def _record_reason(review: ReviewTransaction, item: ChangeSetItem, reason: str) -> ChangeSetItem:
    """Adds a typed `reason` to the item's notes, after those of earlier edits."""
    if not reason:
        return item
    is_recorded = reason in (item.rationale, *item.reviewer_notes.splitlines())
    notes = item.reviewer_notes if is_recorded else f"{item.reviewer_notes}\n{reason}".strip()
    return review.update_as_reviewer(item, reason, reviewer_notes=notes)


def _build_new_artifact(review: ReviewTransaction, manual_edit: ManualEdit) -> Artifact:
    if manual_edit.after_state is None:
        raise InvalidInputError("Give the state of what to add, or the OID of what to remove.")
    model, state = ARTIFACT_TYPES[manual_edit.artifact_type], dict(manual_edit.after_state)
    if not state.get(model.oid_field):
        taken = [*(a.oid for a in review.base), *(item.artifact_oid for item in review.items.values())]
        state[model.oid_field] = OidGenerator(taken).generate(model, str(state.get("name", "")))
    artifact = validate_artifact(manual_edit.artifact_type, state)
    if review.is_key_taken(artifact.key):
        raise InvalidInputError(f"Another {model.noun} has the OID {artifact.oid}.")
    return artifact


def _get_or_add_item(review: ReviewTransaction, key: Key, rationale: str) -> ChangeSetItem:
    """Returns the item for the artifact `key`, adding one if there is none."""
    item, current = review.find_item_by_key(key), review.base.by_key.get(key)
    if item is None:
        return review.update_as_reviewer(
            review.add_item(current, current, rationale, "person"), status=ItemStatus.ACCEPTED
        )
    if item.status == ItemStatus.REJECTED and current:
        states = {"before_state": current.dump_state(), "after_state": current.dump_state()}
        return review.update_as_reviewer(
            item, rationale, action=ItemAction.UPDATE, status=ItemStatus.ACCEPTED, **states
        )
    return item


def toggle_form(
    *, changeset: ChangeSet, actor: User, event_oid: str, form_oid: str, on: bool | None = None
) -> list[UUID]:
    """Adds a form to a visit, or takes it off. Returns the visit's item, whose status stays as it was."""
    with open_review_transaction(changeset, actor) as review:
        design = review.build_design()
        visit, form = design.get(StudyEventDef, event_oid), design.get(FormDef, form_oid)
        if visit is None or form is None:
            raise ConflictError("That visit or form is rejected or removed, so the cell cannot be changed.")
        refs = [ref for ref in visit.forms if ref.form_oid != form_oid]
        was_on = len(refs) < len(visit.forms)
        if on == was_on:
            raise ConflictError(f"{form.name} is already {'at' if on else 'off'} {visit.name}.")
        item = _get_or_add_item(review, visit.key, DEFAULT_RATIONALE)
        if not was_on:
            refs = _insert_form_ref(refs, form_oid, item, [other.oid for other in design.forms])
        edit_item(review, item, visit.model_copy(update={"forms": refs}).dump_state())
        label = f"Took {form.name} off {visit.name}" if was_on else f"Added {form.name} to {visit.name}"
        review.set_undo_step(label, item)
        return [item.pk]


def _insert_form_ref(
    refs: list[FormRef], form_oid: str, item: ChangeSetItem, order: list[str]
) -> list[FormRef]:
    """Inserts a form reference. One that the visit had before regains its position, condition and note."""
    new = FormRef(form_oid=form_oid)
    for state in (item.before_state, item.proposed_state):
        previous_refs = {ref["form_oid"]: ref for ref in (state or {}).get("forms", [])}
        if form_oid in previous_refs:
            new, order = FormRef(**previous_refs[form_oid]), list(previous_refs)
    later = set(order[order.index(form_oid) :])
    index = next((n for n, ref in enumerate(refs) if ref.form_oid in later), len(refs))
    return [*refs[:index], new, *refs[index:]]
