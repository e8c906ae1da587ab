"""One version against another: what changed, how much it matters and where it came from."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from uuid import UUID

from django.http import Http404
from django.shortcuts import get_object_or_404

from changesets.design_editor.provenance import list_applied_items
from changesets.history import collect_latest_sources
from changesets.models import ChangeSetItem
from metricis.design.artifacts import Key
from metricis.design.checks import DesignFinding, check_design
from metricis.design.checks.stubs import check_stubs
from metricis.design.design import Design
from metricis.design.diff import ArtifactChange, ArtifactMove, diff_designs, list_artifact_moves
from metricis.design.explain import DiffExplanation, explain_changes, summarize_artifact
from metricis.design.formatting import NameResolver, format_list, format_plural
from metricis.design.models import MetadataVersion
from metricis.design.severity import ChangeSeverity, classify_change
from metricis.studies.access import StudyAccess


def find_version(access: StudyAccess, version_id: UUID | str) -> MetadataVersion:
    try:
        return get_object_or_404(MetadataVersion.objects.visible_to(access), pk=UUID(str(version_id)))
    except ValueError as error:
        raise Http404("No such version.") from error


def get_previous_version(version: MetadataVersion) -> MetadataVersion | None:
    """The last version approved before this one: only a study's newest version can be unpublished."""
    return MetadataVersion.objects.filter(study_id=version.study_id, number=version.number - 1).first()


def check_version(version: MetadataVersion) -> list[DesignFinding]:
    """The design checks, each artifact against the sources of the last item that cited any."""
    previous = None if version.is_released else get_previous_version(version)
    citing_items = (
        list_applied_items(version)
        .exclude(source_references=[])
        .prefetch_related(None)
        .only("artifact_type", "artifact_oid", "source_references")
    )
    findings = check_design(
        version.design,
        published=previous.design if previous else None,
        sources=collect_latest_sources(citing_items),
    )
    return [*findings, *check_stubs(version.design)]


@dataclass(frozen=True)
class VersionDiffRow:
    """A change, with a version that holds its artifact and the items that made it, oldest first."""

    change: ArtifactChange
    severity: ChangeSeverity
    version: MetadataVersion | None
    items: list[ChangeSetItem]
    gist: str

    @property
    def heading(self) -> str:
        return format_plural(self.change.artifact.noun).capitalize()


@dataclass(frozen=True)
class VersionComparison:
    """With no `old` version, everything is new."""

    access: StudyAccess
    old: MetadataVersion | None
    new: MetadataVersion

    @classmethod
    def from_version_ids(
        cls, access: StudyAccess, version_id: UUID | str, against: str | None = None
    ) -> VersionComparison:
        new = find_version(access, version_id)
        return cls(access, find_version(access, against) if against else get_previous_version(new), new)

    @cached_property
    def _old_design(self) -> Design:
        return self.old.design if self.old else Design()

    @cached_property
    def name_of(self) -> NameResolver:
        return self._old_design.with_changes(self.new.design).get_name

    @cached_property
    def changes(self) -> list[ArtifactChange]:
        return diff_designs(self._old_design, self.new.design)

    @cached_property
    def moves(self) -> list[ArtifactMove]:
        return list_artifact_moves(self._old_design, self.new.design)

    @cached_property
    def totals(self) -> dict[str, int]:
        counts = Counter(change.action for change in self.changes)
        return {"create": counts["create"], "update": counts["update"], "deprecate": counts["deprecate"]}

    @cached_property
    def explanation(self) -> DiffExplanation:
        explanation = explain_changes(self.changes, self.name_of)
        if not self.moves:
            return explanation
        moved = f"The order differs: {format_list([move.artifact.name for move in self.moves])} moved."
        return replace(explanation, summary=f"{explanation.summary} {moved}" if self.changes else moved)

    @cached_property
    def items(self) -> list[ChangeSetItem]:
        """What was applied between the two versions, for those who may see ChangeSets."""
        if not self.access.can("see_changesets"):
            return []
        earlier, later = (
            (self.new, self.old) if self.old and self.old.number > self.new.number else (self.old, self.new)
        )
        return list(list_applied_items(later, since=earlier))

    @cached_property
    def rows(self) -> list[VersionDiffRow]:
        items: dict[Key, list[ChangeSetItem]] = {}
        for item in self.items:
            items.setdefault(item.key, []).append(item)
        return [
            VersionDiffRow(
                change,
                classify_change(change),
                self.new if change.after else self.old,
                items.get(change.artifact.key, []),
                summarize_artifact(change.artifact, self.name_of),
            )
            for change in self.changes
        ]
