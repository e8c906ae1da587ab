"""Why an artifact is in a design: the page it cites, its proposal, its reviewer and the signature."""

from dataclasses import dataclass

from django.db.models import QuerySet
from django.http import Http404

from changesets.history import filter_applied_items
from changesets.models import ChangeSetItem
from documents.citations import CitationDisplay
from metricis.design.artifacts import Artifact, Key
from metricis.design.diff import FieldChange, diff_artifact
from metricis.design.models import MetadataVersion
from metricis.studies.access import StudyAccess

ORIGINS = {
    "code": "Proposed by the built-in rules",
    "model": "Proposed by Claude",
    "both": "Proposed by the built-in rules and Claude",
    "person": "Entered by hand",
}


def _filter_applied_items(version: MetadataVersion) -> QuerySet[ChangeSetItem]:
    return filter_applied_items(version.study_id).filter(
        changeset__target_metadata_version__number__lte=version.number
    )


def list_applied_items(
    version: MetadataVersion, since: MetadataVersion | None = None
) -> QuerySet[ChangeSetItem]:
    """The items that built a version, oldest first, without their states."""
    return (
        _filter_applied_items(version)
        .filter(changeset__target_metadata_version__number__gt=since.number if since else 0)
        .defer("before_state", "proposed_state", "after_state", "questions")
        .prefetch_related("reviewed_by")
    )


@dataclass(frozen=True)
class ProvenanceStep:
    """One applied change to an artifact. `corrections` are the reviewer's edits to the proposal."""

    item: ChangeSetItem
    version: MetadataVersion
    changes: list[FieldChange]
    corrections: list[FieldChange]
    citations: list[CitationDisplay]

    @property
    def origin(self) -> str:
        return ORIGINS[self.item.origin]


def get_artifact_or_404(version: MetadataVersion, key: Key) -> Artifact:
    if key not in version.entries:
        raise Http404("No such artifact in this version.")
    return version.entries[key].artifact


def list_provenance_steps(access: StudyAccess, version: MetadataVersion, key: Key) -> list[ProvenanceStep]:
    """Newest first. It is empty for roles that may not see ChangeSets and their sources."""
    if not access.can("see_changesets"):
        return []
    items = (
        _filter_applied_items(version)
        .filter(artifact_type=key[0], artifact_oid=key[1])
        .select_related("reviewed_by", "changeset__created_by", "changeset__applied_by")
        .prefetch_related("changeset__target_metadata_version__approval")
    )
    documents = {str(document.pk): document for document in access.study.documents.all()}
    name_of = version.design.get_name
    steps = []
    for item in items.reverse():
        after, applied_to = item.after, item.changeset.target_metadata_version
        assert applied_to is not None
        proposed = type(after).model_validate(item.proposed_state) if after and item.proposed_state else after
        steps.append(
            ProvenanceStep(
                item,
                applied_to,
                diff_artifact(item.before, after, name_of) if item.before_state and after else [],
                diff_artifact(proposed, after, name_of),
                [CitationDisplay(documents.get(source.document_id or ""), source) for source in item.sources],
            )
        )
    return steps
