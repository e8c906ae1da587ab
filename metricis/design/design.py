"""A whole study design in memory."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import StudyEventDef


class Design:
    """An immutable collection of artifacts.

    It may be invalid, even with duplicate OIDs: the design checks report that.
    """

    def __init__(self, artifacts: Iterable[Artifact] = ()) -> None:
        self.artifacts = tuple(artifacts)
        self.by_key: dict[Key, Artifact] = {artifact.key: artifact for artifact in self.artifacts}

    def __iter__(self) -> Iterator[Artifact]:
        return iter(self.artifacts)

    def __len__(self) -> int:
        return len(self.artifacts)

    def all[A: Artifact](self, model: type[A]) -> list[A]:
        return [artifact for artifact in self.artifacts if isinstance(artifact, model)]

    def get[A: Artifact](self, model: type[A], oid: str | None) -> A | None:
        found = self.by_key.get((model.artifact_type, oid or ""))
        return found if isinstance(found, model) else None

    def get_name(self, key: Key) -> str:
        """Returns the name of the artifact with `key`, or its OID if the design does not contain it."""
        return self.by_key[key].name if key in self.by_key else key[1]

    @cached_property
    def forms(self) -> list[FormDef]:
        return self.all(FormDef)

    @cached_property
    def visits(self) -> list[StudyEventDef]:
        """Grouped by schedule, in time order.

        A visit with no `target_day` keeps the index that its `order` gives it.
        """
        schedules: dict[str, list[StudyEventDef]] = {}
        for visit in sorted(self.all(StudyEventDef), key=lambda v: v.order):
            schedules.setdefault(visit.schedule, []).append(visit)
        ordered = []
        for visits in schedules.values():
            dated = iter(
                sorted((v for v in visits if v.target_day is not None), key=lambda v: v.target_day or 0)
            )
            ordered += [visit if visit.target_day is None else next(dated) for visit in visits]
        return ordered

    def with_changes(self, put: Iterable[Artifact] = (), remove: Iterable[Key] = ()) -> Design:
        """Returns a new design with the artifacts in `put` added or replaced, and the keys in `remove`
        removed.
        """
        removed = set(remove)
        merged = self.by_key | {artifact.key: artifact for artifact in put}
        return Design(artifact for key, artifact in merged.items() if key not in removed)
