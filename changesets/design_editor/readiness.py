"""What a version's submitter and signer are shown: its last return, open threads and waiting ChangeSets."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from changesets.comments.models import CommentThread
from changesets.history import filter_applied_items
from changesets.models import CLOSED_STATUSES, ChangeSet
from metricis.audit.models import AuditEntry
from metricis.design.design import Design
from metricis.design.diff import ArtifactChange, diff_designs
from metricis.design.models import MetadataVersion
from metricis.studies.access import StudyAccess


@dataclass(frozen=True)
class VersionReturn:
    """`changes` is the net difference between the version as it was sent back and as it is now."""

    returned_by: str
    returned_at: datetime
    reason: str
    changes: list[ArtifactChange]


@dataclass(frozen=True)
class VersionReadiness:
    """Everything is empty for a released version."""

    access: StudyAccess
    version: MetadataVersion

    @cached_property
    def open_threads(self) -> list[CommentThread]:
        threads = CommentThread.objects.visible_to(self.access).filter(resolved_at=None)
        return [] if self.version.is_released else list(threads)

    @cached_property
    def waiting_changesets(self) -> list[ChangeSet]:
        changesets = self.access.study.changesets.exclude(status__in=CLOSED_STATUSES).only("title", "study")
        return [] if self.version.is_released else list(changesets)

    @cached_property
    def last_return(self) -> VersionReturn | None:
        # Filtered in Python so that the database uses the index on `object_pk`.
        entries = AuditEntry.objects.filter(object_pk=str(self.version.pk)).order_by("-sequence")
        returns = () if self.version.is_released else (e for e in entries if e.action == "version_return")
        if (entry := next(iter(returns), None)) is None:
            return None
        changes = diff_designs(self._rebuild_design(entry.timestamp), self.version.design)
        return VersionReturn(entry.actor_name, entry.timestamp, entry.detail.values["reason"], changes)

    def _rebuild_design(self, at: datetime) -> Design:
        """The version's design at that time, found by undoing the items applied since."""
        items = filter_applied_items(self.version.study_id).filter(changeset__applied_at__gt=at).reverse()
        earliest = {item.key: item.before for item in items if not item.changes_nothing}
        return self.version.design.with_changes(
            put=filter(None, earliest.values()),
            remove=[key for key, before in earliest.items() if not before],
        )
