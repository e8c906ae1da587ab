"""Serialization of a version's content, which signatures hash.

Signed content is never rewritten. When a schema change invalidates old states, increment SCHEMA_VERSION and
upgrade the old states in `parse_shared_artifact`.
"""

import json
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from weakref import WeakValueDictionary

from cachetools import LRUCache

from metricis.design.artifacts import Artifact, Key, parse_artifact
from metricis.design.design import Design

SCHEMA_VERSION = 1
MAX_CACHED_CHARACTERS = 24_000_000
"""The total length of the stored content whose parsed form one process keeps."""

_live_artifacts: WeakValueDictionary[bytes, Artifact] = WeakValueDictionary()


class ParseCache[T]:
    """A thread-safe LRU cache of parsed text by hash, bounded by the total length of the text."""

    def __init__(self, max_characters: int) -> None:
        self._entries: LRUCache[str, tuple[T, int]] = LRUCache(max_characters, lambda entry: entry[1])
        self._lock = threading.Lock()

    def get_or_parse(self, key: str, read_text: Callable[[], str], parse: Callable[[str], T]) -> T:
        """Calls `read_text` and `parse` only on a miss. Text longer than the bound is cached alone."""
        with self._lock:
            entry = self._entries.get(key)
        if entry is None:
            text = read_text()
            entry = parse(text), min(len(text) + 1, int(self._entries.maxsize))
            with self._lock:
                self._entries[key] = entry
        return entry[0]


@dataclass(frozen=True)
class ArtifactEntry:
    """An artifact with its stable id, its last author, and the id of the ChangeSet item that last
    changed it.
    """

    artifact: Artifact
    id: str
    author: str
    source_item: str


@dataclass(frozen=True)
class VersionContent:
    entries: Mapping[Key, ArtifactEntry]
    design: Design


def dump_content(entries: Iterable[ArtifactEntry]) -> str:
    artifacts = [
        {
            "type": entry.artifact.artifact_type,
            "id": entry.id,
            "author": entry.author,
            "source_item": entry.source_item,
            "state": entry.artifact.dump_state(),
        }
        for entry in entries
    ]
    return json.dumps({"schema_version": SCHEMA_VERSION, "artifacts": artifacts}, separators=(",", ":"))


def parse_shared_artifact(artifact_type: str, state_json: str) -> Artifact:
    """Equal states give one frozen object, so versions share the memory of their unchanged artifacts."""
    digest = sha256(f"{artifact_type} {state_json}".encode()).digest()
    if (artifact := _live_artifacts.get(digest)) is None:
        artifact = _live_artifacts[digest] = parse_artifact(artifact_type, json.loads(state_json))
    return artifact


def parse_content(stored: str) -> VersionContent:
    document = json.loads(stored)
    if document["schema_version"] > SCHEMA_VERSION:
        raise ValueError("This design was stored by a later release of Metricis.")
    entries = [
        ArtifactEntry(
            parse_shared_artifact(row["type"], json.dumps(row["state"])),
            row["id"],
            row["author"],
            row["source_item"],
        )
        for row in document["artifacts"]
    ]
    return VersionContent(
        {entry.artifact.key: entry for entry in entries}, Design(e.artifact for e in entries)
    )


_content_cache: ParseCache[VersionContent] = ParseCache(MAX_CACHED_CHARACTERS)


def load_content(content_hash: str, read_content: Callable[[], str]) -> VersionContent:
    """The result is shared between callers, which is safe because artifacts are frozen."""
    return _content_cache.get_or_parse(content_hash, read_content, parse_content)


def hash_content(stored: str) -> str:
    return sha256(stored.encode()).hexdigest()
