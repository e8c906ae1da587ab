"""Reads CDISC Dataset-JSON: version 1.1 as JSON or NDJSON, and version 1.0."""

import json
from collections.abc import Iterator
from typing import Any

from metricis.participants.sdtm import UnreadableSdtmError

Dataset = tuple[list[str], list[list[Any]]]


def iter_datasets(text: str, name: str) -> Iterator[Dataset]:
    """Yields the column names and the rows of each dataset in `text`."""
    try:
        text = text.strip()
        document, end = json.JSONDecoder().raw_decode(text)
        streamed_rows = [json.loads(line) for line in text[end:].split("\n") if line.strip()]
    except ValueError as error:
        raise UnreadableSdtmError(f"{name} is not valid JSON. It may be cut short.") from error
    if "columns" in document:
        yield _build_dataset(document, "columns", document.get("rows", streamed_rows), name)
    elif groups := (document.get("clinicalData") or document.get("referenceData") or {}).get("itemGroupData"):
        for group in groups.values():
            yield _build_dataset(group, "items", group.get("itemData", []), name)
    else:
        raise UnreadableSdtmError(f"{name} is JSON, but not Dataset-JSON: it has no columns.")


def _build_dataset(metadata: dict[str, Any], columns_member: str, rows: list[Any], name: str) -> Dataset:
    columns = [column["name"] for column in metadata[columns_member]]
    if str(metadata.get("records") or len(rows)) != str(len(rows)):
        raise UnreadableSdtmError(
            f"{name} states {metadata['records']} records, but has {len(rows)}. Copy it again."
        )
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(columns):
            raise UnreadableSdtmError(f"{name}, row {number}: it does not have one value for each column.")
    return columns, rows
