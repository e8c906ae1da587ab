"""Bulk reads and writes through the database driver.

Building a model instance, or a UUID, for each row costs several times what the query does.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import AutoField, Field, JSONField, Model, QuerySet

FETCH_SIZE = 20_000
PAUSE_SECONDS = 0.11
BATCH = 250
"""Participants per transaction in long work, so that others wait for the lock only briefly."""


def iter_batches(rows: Sequence[Any], size: int = BATCH) -> Iterator[Sequence[Any]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def sleep_between_batches(idle_seconds: float = 0) -> None:
    """Call between transactions.

    SQLite does not queue waiting writers: they poll, at most 100 ms apart, so they need a gap of that length.
    `idle_seconds` of it have already passed.
    """
    if connection.vendor == "sqlite":
        time.sleep(max(0, PAUSE_SECONDS - idle_seconds))


def iter_raw_rows(rows: QuerySet, *fields: str) -> Iterator[tuple[Any, ...]]:
    """Like `values_list`, but a UUID is the driver's raw value: compare it only with other raw values."""
    try:
        sql, params = rows.values_list(*fields).query.sql_with_params()
    except EmptyResultSet:
        return
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        while chunk := cursor.fetchmany(FETCH_SIZE):
            yield from chunk


def _build_value_converter(field: Field) -> Callable[[Any], Any]:
    """Keys and dates repeat from row to row, so each is converted for the driver only once."""
    prepare = partial(field.get_db_prep_save, connection=connections[DEFAULT_DB_ALIAS])
    return prepare if field.primary_key or isinstance(field, JSONField) else cache(prepare)


def write_rows(table: str, fields: Sequence[Field], rows: Iterable[Mapping[str, Any]]) -> None:
    """Inserts rows, each a mapping by attribute name. What a row leaves out has its default."""
    plan = [(field.attname, field.get_default(), _build_value_converter(field)) for field in fields]
    values = ([prepare(row.get(name, default)) for name, default, prepare in plan] for row in rows)
    into = f"{connection.ops.quote_name(table)} ({format_column_list(fields)})"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {into} FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)
        else:
            statement = f"INSERT INTO {into} VALUES ({', '.join(['%s'] * len(fields))})"
            cursor.executemany(statement, values)  # type: ignore[arg-type]  # any iterable will do


def update_rows(model: type[Model], rows: Iterable[Mapping[str, Any]]) -> None:
    """Each row has its `id` and the values to set, by attribute name."""
    fields, groups = {field.attname: field for field in model._meta.concrete_fields}, defaultdict(list)
    for row in rows:
        groups[tuple(sorted(row.keys() - {"id"}))].append(row)
    quote = connection.ops.quote_name
    with connection.cursor() as cursor:
        for names, group in groups.items():
            plan = [(name, _build_value_converter(fields[name])) for name in (*names, "id")]
            assignments = ", ".join(f"{quote(str(fields[name].column))} = %s" for name in names)
            cursor.executemany(
                f"UPDATE {quote(model._meta.db_table)} SET {assignments} WHERE id = %s",
                [[prepare(row[name]) for name, prepare in plan] for row in group],
            )


def format_column_list(fields: Sequence[Field]) -> str:
    return ", ".join(connection.ops.quote_name(str(field.column)) for field in fields)


def list_insertable_fields(model: type[Model]) -> list[Field]:
    return [field for field in model._meta.concrete_fields if not isinstance(field, AutoField)]


def insert_rows(model: type[Model], rows: Iterable[Mapping[str, Any]]) -> None:
    """A row of a model with a UUID key must bring its own `id`."""
    write_rows(model._meta.db_table, list_insertable_fields(model), rows)
