"""Efficient pagination of very long audit chains."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Max, QuerySet

from metricis.audit.models import AuditEntry


class AuditEntrySequence:
    """A lazy sequence of audit entries, newest first, for a paginator. Only the requested page is loaded.

    `sequence_numbers` can be counted and skipped from an index alone. An unfiltered chain needs no such
    query, as its entries are numbered without gaps.
    """

    def __init__(
        self, chain: str, sequence_numbers: Sequence[int] | QuerySet[Any, int] | None = None
    ) -> None:
        self.chain = chain
        self.sequence_numbers = (
            range(_get_chain_length(chain), 0, -1) if sequence_numbers is None else sequence_numbers
        )

    def __len__(self) -> int:
        return (
            self.sequence_numbers.count()
            if isinstance(self.sequence_numbers, QuerySet)
            else len(self.sequence_numbers)
        )

    def __getitem__(self, page: slice) -> list[AuditEntry]:
        rows = AuditEntry.objects.filter(chain=self.chain, sequence__in=list(self.sequence_numbers[page]))
        return list(rows.select_related("detail").order_by("-sequence"))


def _get_chain_length(chain: str) -> int:
    return AuditEntry.objects.filter(chain=chain).aggregate(last=Max("sequence"))["last"] or 0
