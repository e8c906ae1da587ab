"""Loads a ChangeSet's items through a per-process cache of immutable rows.

Every review action needs all the items, and few change between actions. With 500 items in
tests/benchmarks/bench_review.py, removing the cache raised the CPU time of accepting an item from
53 ms to 250 ms, and of the page from 94 ms to 242 ms.
"""

from collections.abc import Iterator
from functools import lru_cache
from types import MappingProxyType
from uuid import UUID

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from changesets.models import ChangeSet, ChangeSetItem, LazyJSONField, StoredRow

CACHED_CHANGESET_COUNT = 8


@lru_cache(maxsize=CACHED_CHANGESET_COUNT)
def _get_row_cache(changeset_id: UUID) -> dict[int, StoredRow]:
    return {}


def list_changeset_items(changeset: ChangeSet) -> list[ChangeSetItem]:
    """Returns new instances of the items, in order. A row is read again only if its `stamp` has changed."""
    items, cached = ChangeSetItem.objects.filter(changeset_id=changeset.pk), _get_row_cache(changeset.pk)
    stamps = dict(items.values_list("position", "stamp"))
    rows = {n: row for n, stamp in stamps.items() if (row := cached.get(n)) and row["stamp"] == stamp}
    if len(rows) < len(stamps):
        changed = items.filter(position__in=stamps.keys() - rows.keys()) if rows else items
        rows |= {row["position"]: row for row in _iter_stored_rows(changed)}
        cached.update(rows)
    return [ChangeSetItem.from_stored_row(rows[n], items.db) for n in stamps if n in rows]


def _iter_stored_rows(items: QuerySet[ChangeSetItem]) -> Iterator[StoredRow]:
    fields = ChangeSetItem._meta.concrete_fields
    texts = {f"{f.name}_json": Cast(f.name, TextField()) for f in fields if isinstance(f, LazyJSONField)}
    scalars = [f.attname for f in fields if not isinstance(f, LazyJSONField)]
    return map(MappingProxyType, items.values(*scalars, **texts))
