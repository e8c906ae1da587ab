"""Summarizes where each form and edit check of a version came from, for the data validation plan."""

from changesets.models import ChangeSetItem, ChangeSetStatus, ItemStatus
from metricis.design.artifacts import Key
from metricis.design.models import MetadataVersion
from metricis.design.proposals import SourceCitation

MAX_CITATIONS = 3
MAX_SECTION_LENGTH = 120


def list_citations(version: MetadataVersion) -> dict[Key, str]:
    """Gives the locations that the newest cited change names. Quotations are left out."""
    items = ChangeSetItem.objects.filter(
        changeset__study=version.study_id,
        changeset__status=ChangeSetStatus.APPLIED,
        changeset__target_metadata_version__number__lte=version.number,
        artifact_type__in=("form_def", "rule"),
    ).exclude(status=ItemStatus.REJECTED)
    citations: dict[Key, str] = {}
    for item in items.order_by("changeset__applied_at"):
        locations = list(dict.fromkeys(filter(None, map(_format_location, item.sources))))
        if locations:
            citations[item.key] = "; ".join(locations[:MAX_CITATIONS])
        else:
            citations.setdefault(item.key, "Entered by hand" if item.origin == "person" else "")
    return citations


def _format_location(source: SourceCitation) -> str:
    position = f"page {source.page}" if source.page else source.locator
    return ", ".join(filter(None, (source.section[:MAX_SECTION_LENGTH], position)))
