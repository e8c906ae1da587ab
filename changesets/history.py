"""What a study's applied ChangeSets say about its artifacts: their sources and their original order."""

from collections.abc import Iterable, Sequence
from uuid import UUID

from django.db.models import Q, QuerySet

from changesets.models import ChangeSetItem, ChangeSetStatus, ItemAction, ItemStatus
from metricis.design.artifacts import Key
from metricis.design.content import ArtifactEntry
from metricis.design.proposals import SourceCitation


def filter_applied_items(study_id: UUID) -> QuerySet[ChangeSetItem]:
    """The accepted items of the study's applied ChangeSets, oldest first."""
    return ChangeSetItem.objects.filter(
        changeset__study_id=study_id, changeset__status=ChangeSetStatus.APPLIED, status=ItemStatus.ACCEPTED
    ).order_by("changeset__applied_at", "position")


def collect_latest_sources(items: Iterable[ChangeSetItem]) -> dict[Key, list[SourceCitation]]:
    """Each artifact's most recent citations. An item that cites nothing keeps the earlier ones."""
    return {item.key: sources for item in items if (sources := item.sources)}


def load_inherited_sources(study_id: UUID, items: Sequence[ChangeSetItem]) -> dict[Key, list[SourceCitation]]:
    """The citations against which the manual edits in `items` are checked."""
    keys = {item.key for item in items if item.origin == "person" and not item.sources}
    if not keys:
        return {}
    condition = Q(artifact_oid__in={oid for _, oid in keys})
    if any(artifact_type == "study_event_def" for artifact_type, _ in keys):
        condition |= Q(artifact_type="form_def")  # A visit's forms are compared with their schedule rows.
    applied = filter_applied_items(study_id).filter(condition)
    return collect_latest_sources(applied.only("artifact_type", "artifact_oid", "source_references"))


def compute_restored_order(
    study_id: UUID, current: Iterable[ArtifactEntry], items: Iterable[ChangeSetItem]
) -> list[Key]:
    """The keys of `current`, with each artifact that `items` restore at its original position.

    New artifacts are always appended, so the original order is the order of first creation.
    """
    artifact_ids = dict.fromkeys(filter_applied_items(study_id).values_list("artifact_id", flat=True))
    ranks = {str(artifact_id): rank for rank, artifact_id in enumerate(artifact_ids)}
    order = [(ranks.get(entry.id, -1), entry.artifact.key) for entry in current]
    for item in items:
        if item.action == ItemAction.CREATE:
            rank = ranks.get(str(item.artifact_id), len(ranks))
            index = next((n for n, (other, _) in enumerate(order) if other > rank), len(order))
            order.insert(index, (rank, item.key))
    return [key for _, key in order]
