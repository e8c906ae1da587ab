"""The input of the design checks, and helpers that several checks share."""

import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design
from metricis.design.proposals import SourceCitation


@dataclass
class CheckContext:
    design: Design
    published: Design | None
    sources: Mapping[Key, list[SourceCitation]]

    @cached_property
    def _by_type(self) -> dict[type[Artifact], list[Any]]:
        groups = defaultdict(list)
        for artifact in self.design:
            groups[type(artifact)].append(artifact)
        return groups

    def all[A: Artifact](self, model: type[A]) -> list[A]:
        return self._by_type[model]

    @cached_property
    def schedules(self) -> list[list[StudyEventDef]]:
        """Each schedule's visits, in time order."""
        groups = defaultdict(list)
        for visit in self.design.visits:
            groups[visit.schedule].append(visit)
        return list(groups.values())

    @cached_property
    def visit_sequences(self) -> list[list[StudyEventDef]]:
        """The visit sequences that one participant could follow: one per schedule and arm."""
        tracks = []
        for visits in self.schedules:
            arms = dict.fromkeys(arm for visit in visits for arm in visit.arms)
            tracks += [[v for v in visits if not v.arms or arm in v.arms] for arm in arms] or [visits]
        return tracks

    @cached_property
    def scheduled_forms(self) -> set[str]:
        return {ref.form_oid for visit in self.design.visits for ref in visit.forms}


def cache_per_artifact[A: Artifact, T](function: Callable[[A], T]) -> Callable[[A], T]:
    """Caches `function`'s result for the lifetime of the artifact object: a review rechecks the same
    artifacts after every decision.
    """
    results: dict[int, T] = {}

    @wraps(function)
    def call_cached(artifact: A) -> T:
        if id(artifact) not in results:
            results[id(artifact)] = function(artifact)
            weakref.finalize(artifact, results.pop, id(artifact), None)
        return results[id(artifact)]

    return call_cached


def iter_duplicates[T](entries: Iterable[T], key: Callable[[T], Hashable]) -> Iterator[tuple[T, T]]:
    """Yields (first entry, duplicate) for each entry whose `key` equals that of an earlier one."""
    first: dict[Hashable, T] = {}
    for entry in entries:
        value = key(entry)
        if value in first:
            yield first[value], entry
        else:
            first[value] = entry


def get_window_days(visit: StudyEventDef) -> tuple[int, int]:
    """Returns the first and last allowed day of a visit that has a `target_day`.

    An unknown window counts as 0.
    """
    assert visit.target_day is not None
    return visit.target_day - (visit.window_before or 0), visit.target_day + (visit.window_after or 0)
