"""The versioned JSON form of a `Reading`, as stored in `AgentDocument.reading_json`."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from documents.reading.model import Reading
from metricis.core.errors import ConflictError

type ReadingData = dict[str, Any]

READING_ADAPTER = TypeAdapter(Reading)
# `UPGRADES[n]` converts schema version n to n + 1. Append one whenever a field of `Reading` changes.
# Version 0 is a reading stored by Metricis 0.1.0: it has the fields of version 1 and no `schema_version`.
UPGRADES: list[Callable[[ReadingData], ReadingData]] = [lambda data: data]
SCHEMA_VERSION = len(UPGRADES)


def serialize_reading(data: ReadingData) -> str:
    return json.dumps({"schema_version": SCHEMA_VERSION, **data})


def deserialize_reading(text: str) -> Reading:
    """Upgrade an older schema in memory. A newer one is rejected, since unknown fields would be dropped."""
    data = from_json(text)
    version = data.pop("schema_version", 0)
    if version > SCHEMA_VERSION:
        raise ConflictError(
            f"The stored reading has schema version {version}, and this release supports up to "
            f"{SCHEMA_VERSION}. Upgrade Metricis to open the document."
        )
    for upgrade in UPGRADES[version:]:
        data = upgrade(data)
    return READING_ADAPTER.validate_python(data)
