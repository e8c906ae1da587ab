"""Computes the amended design that an impact report assesses, and whether the report is out of date."""

import hashlib
from collections.abc import Iterable
from typing import Literal

from ai_assistant.amendments.models import ImpactReport
from changesets.models import ChangeSet, ChangeSetStatus
from changesets.selectors import list_changeset_items
from changesets.validation import build_resulting_design
from metricis.design.design import Design
from metricis.design.models import get_published_version, get_working_design

ImpactReportStatus = Literal["current", "edited", "rejected", "published"]


def apply_open_changesets(design: Design, changesets: Iterable[ChangeSet | None]) -> Design:
    """The working design with the open ChangeSets applied, less their rejected items."""
    for changeset in dict.fromkeys(changesets):
        if changeset and changeset.is_open:
            design = Design(build_resulting_design(design, list_changeset_items(changeset)).by_key.values())
    return design


def hash_design(design: Design) -> str:
    states = (design.by_key[key].model_dump_json() for key in sorted(design.by_key))
    return hashlib.sha256("\n".join(states).encode()).hexdigest()


def is_published(changeset: ChangeSet) -> bool:
    return bool(changeset.target_metadata_version and changeset.target_metadata_version.is_released)


def compute_report_status(report: ImpactReport) -> ImpactReportStatus:
    """Return "edited" if an item was changed or rejected, or the draft changed.

    Accepting an item is not an edit.
    """
    changeset = report.changeset
    assert changeset
    if changeset.status == ChangeSetStatus.REJECTED:
        return "rejected"
    if is_published(changeset):
        return "published"
    published = get_published_version(report.study)
    design = apply_open_changesets(get_working_design(report.study), [changeset, report.plan_changeset])
    is_same = hash_design(design) == report.design_hash and report.from_version == (
        published and published.number
    )
    return "current" if is_same else "edited"
