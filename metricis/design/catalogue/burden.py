"""Computes each visit's total battery duration and compares it with the study's limit.

Does not import Django.
"""

from collections import defaultdict
from dataclasses import dataclass

from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.catalogue.ordering import compute_duration
from metricis.design.design import Design


@dataclass(frozen=True)
class BatteryDuration:
    battery_oid: str
    name: str
    minutes: float
    mandatory: bool


@dataclass(frozen=True)
class VisitBurden:
    """`minutes` includes conditional batteries. `incomplete` is true if any module's duration is unknown."""

    event_oid: str
    name: str
    minutes: float
    over_limit: bool
    incomplete: bool
    batteries: list[BatteryDuration]


@dataclass(frozen=True)
class AssessmentBurden:
    limit_minutes: int
    visits: list[VisitBurden]


def compute_burden(design: Design, limit: int) -> AssessmentBurden:
    """Computes the burden of each visit that has a battery, in time order. `limit` is in minutes."""
    batteries_by_visit: dict[str, dict[str, tuple[BatteryVersion, bool]]] = defaultdict(dict)
    for link in design.all(EventLinking):
        if battery := design.get(BatteryVersion, link.battery_oid):
            batteries_by_visit[link.event_oid][battery.oid] = battery, link.mandatory
    has_multiple_schedules = (
        len({visit.schedule for visit in design.visits if visit.oid in batteries_by_visit}) > 1
    )
    visits = []
    for visit in (visit for visit in design.visits if visit.oid in batteries_by_visit):
        visit_batteries = batteries_by_visit[visit.oid].values()
        durations = [
            BatteryDuration(b.oid, b.name, compute_duration(b.modules), mandatory)
            for b, mandatory in visit_batteries
        ]
        minutes = round(sum(share.minutes for share in durations), 1)
        incomplete = any(
            module.minutes is None for battery, _ in visit_batteries for module in battery.modules
        )
        name = f"{visit.name} ({visit.schedule})" if has_multiple_schedules and visit.schedule else visit.name
        visits.append(VisitBurden(visit.oid, name, minutes, minutes > limit, incomplete, durations))
    return AssessmentBurden(limit, visits)
