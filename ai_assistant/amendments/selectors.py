"""Queries for stored impact reports, with role permissions and blinding applied.

`get_impact_counts` gives `totals["reconsent"]` and `by_site["701"]["added"]`, or None if blinding hides them.

The keys of the totals, and the kinds, are those of `metricis.participants.impact.TOTALS`. Each of a report's
`changes` has `artifact_type`, `oid`, `name`, `action`, `text`, `level`, `reason`, `need` and `need_reason`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet

from ai_assistant.amendments.models import PERMISSION, ImpactReport, ImpactRow
from metricis.participants.bulk import iter_raw_rows
from metricis.participants.impact import TOTALS
from metricis.participants.impact.engine import sum_site_totals
from metricis.studies.access import StudyAccess

ITERATOR_CHUNK_SIZE = 2000
REPORT_BLINDED_MESSAGE = (
    "This report was made while the study was unblinded, and its counts tell of participants' arms. "
    "Run the analysis again for a blinded report."
)


@dataclass(frozen=True)
class ImpactCounts:
    totals: dict[str, int]
    by_site: dict[str, dict[str, int]]


def is_hidden_by_blinding(access: StudyAccess, report: ImpactReport) -> bool:
    """Whether blinding keeps the report's counts, narratives and rows from this person."""
    return report.tells_arms and not access.can_view_arms


class ImpactRowSequence:
    """A countable, sliceable sequence of rows.

    A cohort may be too large for an SQL filter, so it is given as `ids`.
    """

    def __init__(
        self, rows: QuerySet[ImpactRow], size: int | None = None, ids: list[int] | None = None
    ) -> None:
        self.rows, self.ids = rows, ids
        self.size = len(ids) if ids is not None else rows.count() if size is None else size

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index_slice: slice) -> list[ImpactRow]:
        return list(
            self.rows[index_slice] if self.ids is None else self.rows.filter(pk__in=self.ids[index_slice])
        )

    def __iter__(self) -> Iterator[ImpactRow]:
        selected_ids = None if self.ids is None else set(self.ids)
        return (
            row
            for row in self.rows.iterator(ITERATOR_CHUNK_SIZE)
            if selected_ids is None or row.pk in selected_ids
        )


def iter_member_rows(rows: QuerySet[ImpactRow], members: Set[UUID]) -> Iterator[tuple[int, str, str]]:
    # SQLite's driver gives a UUID as its hex digits.
    keys = members if connection.features.has_native_uuid_field else {member.hex for member in members}
    row_values = iter_raw_rows(rows, "participant_id", "id", "site", "kinds")
    return ((key, site, kinds) for participant, key, site, kinds in row_values if participant in keys)


def get_impact_counts(
    access: StudyAccess, report: ImpactReport, members: Set[UUID] | None = None
) -> ImpactCounts | None:
    """Counts for the whole report, or only for `members`. None if blinding hides them."""
    access.require(PERMISSION)
    if is_hidden_by_blinding(access, report):
        return None
    site_counts = report.by_site
    if members is not None:
        site_counts = defaultdict(Counter)
        for (site, kinds), number in Counter(
            row[1:] for row in iter_member_rows(report.rows.all(), members)
        ).items():
            site_counts[site].update(dict.fromkeys(kinds.split(), number))
    by_site = {
        site: {kind: site_counts[site].get(kind, 0) for kind in TOTALS} for site in sorted(site_counts)
    }
    return ImpactCounts(sum_site_totals(by_site), by_site)
