"""Checks the design as it would be if a ChangeSet were applied."""

from collections.abc import Iterable, Sequence

from changesets.history import collect_latest_sources, load_inherited_sources
from changesets.models import (
    ChangeSet,
    ChangeSetItem,
    ChangeSetStatus,
    ItemAction,
    ItemStatus,
    ValidationStatus,
)
from changesets.selectors import list_changeset_items
from metricis.design.checks import check_design
from metricis.design.design import Design
from metricis.design.formatting import NameResolver
from metricis.design.models import MetadataVersion, get_published_version
from metricis.studies.access import lock_study

VALIDATION_FIELDS = ["status", "validation_status", "validation_results", "stale_items", "revision"]


def build_resulting_design(base: Design, items: Iterable[ChangeSetItem]) -> Design:
    """New artifacts are added beside any with the same OID, so that the checks see the clash."""
    live = [item for item in items if item.status != ItemStatus.REJECTED]
    changed = base.with_changes(
        put=[
            after
            for item in live
            if item.action == ItemAction.UPDATE and (after := item.after) and not item.changes_nothing
        ],
        remove=[item.key for item in live if item.action == ItemAction.DEPRECATE],
    )
    return Design(
        [*changed, *(after for item in live if item.action == ItemAction.CREATE and (after := item.after))]
    )


def build_name_resolver(base: Design, items: Iterable[ChangeSetItem]) -> NameResolver:
    """Names artifacts as the ChangeSet does, the rejected and removed ones too."""
    by_key = {item.key: item for item in items}
    return lambda key: by_key[key].name if key in by_key else base.get_name(key)


def is_stale(item: ChangeSetItem, draft: Design) -> bool:
    """Whether applying the item would overwrite a change that its proposer never saw."""
    return item.before != draft.by_key.get(item.key) and not item.changes_nothing


def _compute_design_fingerprint(newest: MetadataVersion | None) -> str:
    return f"{newest.number} {newest.is_released} {newest.content_hash}" if newest else ""


def refresh_validation(changeset: ChangeSet, items: Sequence[ChangeSetItem] | None = None) -> None:
    """Stores the findings on an open ChangeSet. Call it under the study's lock."""
    live = [
        i
        for i in (list_changeset_items(changeset) if items is None else items)
        if i.status != ItemStatus.REJECTED
    ]
    newest, published = changeset.study.versions.last(), get_published_version(changeset.study)
    draft = newest.design if newest else Design()
    findings = check_design(
        build_resulting_design(draft, live),
        published=published.design if published else None,
        sources=load_inherited_sources(changeset.study_id, live) | collect_latest_sources(live),
    )
    item_ids = {item.key: item.pk for item in live}
    changeset.validation_results = [
        vars(f) | {"item_id": str(item_ids[f.key]) if f.key in item_ids else None} for f in findings
    ]
    changeset.stale_items = [str(item.pk) for item in live if is_stale(item, draft)]
    if any(finding.severity == "error" for finding in findings):
        changeset.status, changeset.validation_status = ChangeSetStatus.DRAFT, ValidationStatus.FAILED
    else:
        changeset.status = ChangeSetStatus.READY
        changeset.validation_status = ValidationStatus.WARNINGS if findings else ValidationStatus.PASSED
    changeset.revision += 1
    changeset.validated_revision, changeset.validated_against = (
        changeset.revision,
        _compute_design_fingerprint(newest),
    )
    changeset.save(update_fields=[*VALIDATION_FIELDS, "validated_revision", "validated_against"])


def refresh_validation_if_outdated(changeset: ChangeSet, newest: MetadataVersion | None) -> None:
    """Validates again if the design has changed since the findings were stored."""
    if changeset.is_open and changeset.validated_against != _compute_design_fingerprint(newest):
        with lock_study(changeset.study_id):
            changeset.refresh_from_db()
            if changeset.is_open:
                refresh_validation(changeset)
