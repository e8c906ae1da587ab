"""An impact report filtered by query parameters, shared by the page, the API and the exports."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django_filters.rest_framework import CharFilter, FilterSet

from ai_assistant.amendments.models import ImpactReport, ImpactRow
from ai_assistant.amendments.selectors import (
    REPORT_BLINDED_MESSAGE,
    ImpactCounts,
    ImpactRowSequence,
    get_impact_counts,
    is_hidden_by_blinding,
    iter_member_rows,
)
from metricis.cohorts.models import Cohort
from metricis.cohorts.services import get_cohort_members
from metricis.core.errors import InvalidInputError, PermissionDeniedError
from metricis.design.artifacts.base import replace_unprintable
from metricis.participants.impact import TOTALS
from metricis.studies.access import StudyAccess


class ImpactRowFilter(FilterSet):
    kind = CharFilter(
        method="filter_kind",
        strip=False,
        help_text="Only participants counted in this total, such as `added` or `reconsent`.",
    )
    site = CharFilter(strip=False, help_text="A site's code.")
    q = CharFilter("identifier", "icontains", help_text="Part of a participant ID.")

    def filter_kind(self, rows: QuerySet[ImpactRow], name: str, kind: str) -> QuerySet[ImpactRow]:
        if kind not in TOTALS:
            raise InvalidInputError(f"There is no kind of impact {kind!r}. Choose from: {', '.join(TOTALS)}.")
        return rows.filter(kinds__contains=f" {kind} ")


# A cohort may be too large for an SQL condition, so `FilteredImpactReport` applies it in Python.
FILTERS = {name: row_filter.extra["help_text"] for name, row_filter in ImpactRowFilter.base_filters.items()}
FILTERS["cohort"] = "A cohort's id. Its members are those of today."


class FilteredImpactReport:
    def __init__(self, access: StudyAccess, report_id: UUID, query: Mapping[str, Any]) -> None:
        self.access = access
        reports = ImpactReport.objects.visible_to(access).select_related(
            "study", "changeset", "plan_changeset"
        )
        self.report = get_object_or_404(reports, pk=report_id)
        self.filters = {name: replace_unprintable(query[name]) for name in FILTERS if query.get(name)}
        self.cohort: Cohort | None = None
        self.members: set[UUID] | None = None
        if "cohort" in self.filters:
            self.cohort, self.members = get_cohort_members(access, self.filters["cohort"])

    @cached_property
    def counts(self) -> ImpactCounts | None:
        """Only the cohort filter applies to the counts."""
        return get_impact_counts(self.access, self.report, self.members)

    @cached_property
    def rows(self) -> ImpactRowSequence:
        if is_hidden_by_blinding(self.access, self.report):
            raise PermissionDeniedError(REPORT_BLINDED_MESSAGE)
        report, filters = self.report, self.filters
        rows = ImpactRowFilter(filters, report.rows.all()).qs
        if self.members is not None:
            return ImpactRowSequence(
                report.rows.all(), ids=[key for key, *_ in iter_member_rows(rows, self.members)]
            )
        if "q" in filters:
            return ImpactRowSequence(rows)
        totals = report.by_site.get(filters["site"], {}) if "site" in filters else report.totals
        return ImpactRowSequence(rows, totals.get(filters.get("kind", "participants"), 0))
