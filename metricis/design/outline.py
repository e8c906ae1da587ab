"""A published design without its forms and edit checks, which make up nearly all of its size.

Participant pages need the visits, arms and consents of every published version. They read this outline, and
the whole content is loaded only if a form or an edit check is requested.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.forms import FormDef
from metricis.design.content import ParseCache, parse_shared_artifact
from metricis.design.design import Design

OUTLINE_TYPES = frozenset(
    {
        "study_event_def",
        "arm",
        "battery_version",
        "event_linking",
        "consent_version",
        "consent_trigger",
        "cutover_plan",
    }
)
"""Stored outlines hold exactly these types, so a change here needs a data migration."""
MAX_CACHED_CHARACTERS = 48_000_000


def dump_outline(content: str) -> str:
    """One line for each artifact of `OUTLINE_TYPES` in `content`: its type, a space and its JSON state."""
    rows = (row for row in json.loads(content)["artifacts"] if row["type"] in OUTLINE_TYPES)
    return "\n".join(f"{row['type']} {json.dumps(row['state'])}" for row in rows)


class _LazyArtifactIndex(Mapping[Key, Artifact]):
    def __init__(self, outline: list[Artifact], load_design: Callable[[], Design]) -> None:
        self._outline = {artifact.key: artifact for artifact in outline}
        self._load_design = load_design

    def __getitem__(self, key: Key) -> Artifact:
        return self._outline[key] if key[0] in OUTLINE_TYPES else self._load_design().by_key[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._load_design().by_key)

    def __len__(self) -> int:
        return len(self._load_design())

    def __or__(self, other: Mapping[Key, Artifact]) -> dict[Key, Artifact]:
        return {**self._load_design().by_key, **other}


class LazyDesign(Design):
    """Equivalent to the design that `load_design` returns, which it calls only for types not in `outline`."""

    def __init__(self, outline: str, load_design: Callable[[], Design]) -> None:
        artifacts = [parse_shared_artifact(*line.split(" ", 1)) for line in outline.splitlines()]
        self._by_type = {name: [a for a in artifacts if a.artifact_type == name] for name in OUTLINE_TYPES}
        self._load_design = load_design
        self.by_key = _LazyArtifactIndex(artifacts, load_design)  # type: ignore[assignment]

    @property
    def artifacts(self) -> tuple[Artifact, ...]:  # type: ignore[override]
        return self._load_design().artifacts

    @property
    def forms(self) -> list[FormDef]:
        """Not cached here, so that the content cache alone decides how long forms stay in memory."""
        return self._load_design().forms

    def __bool__(self) -> bool:
        return any(self._by_type.values()) or bool(self.artifacts)

    def all[A: Artifact](self, model: type[A]) -> list[A]:
        if model.artifact_type not in OUTLINE_TYPES:
            return super().all(model)
        return [artifact for artifact in self._by_type[model.artifact_type] if isinstance(artifact, model)]


_outline_cache: ParseCache[LazyDesign] = ParseCache(MAX_CACHED_CHARACTERS)


def load_lazy_design(
    content_hash: str, read_outline: Callable[[], str], load_design: Callable[[], Design]
) -> LazyDesign:
    return _outline_cache.get_or_parse(
        content_hash, read_outline, partial(LazyDesign, load_design=load_design)
    )
