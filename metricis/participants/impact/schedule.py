"""One design's visits, as dates for one participant."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from functools import lru_cache

from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.schedule import Arm, StudyEventDef
from metricis.design.design import Design
from metricis.participants.dates import DateWindow
from metricis.participants.impact.participant_state import CompletedVisits
from metricis.text.normalization import squash_text

EARLY_TERMINATION = re.compile(
    r"(?i:\b(?:early|premature)\W+(?:\w+\W+)?(?:term|withdr|discont|exit)|\b(?:withdrawal|discontinuation)\b"
    r"|\btermination visit)|\b(?:ET|EW|ETV)\b"
)


class VisitSchedule:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.visits = {visit.event_oid: visit for visit in design.visits}
        self.day_zero = next((visit.event_oid for visit in design.visits if visit.is_day_zero), None)
        self.terminations = {v.oid for v in design.visits if EARLY_TERMINATION.search(f"{v.name} {v.label}")}
        arms = design.all(Arm)
        self._arms = {
            squash_text(name): a.oid for a in arms for name in (a.oid.partition(".")[2], a.oid, a.name)
        }
        all_arm_oids = {arm.oid for arm in arms}
        self._restricted = {v.oid for v in design.visits if v.arms and set(v.arms) != all_arm_oids}
        self._arm_oid_cache: dict[tuple[str, ...], str | None] = {}
        self.batteries: dict[str, dict[str, BatteryVersion]] = {}
        for link in design.all(EventLinking):
            if link.event_oid in self.visits and (battery := design.get(BatteryVersion, link.battery_oid)):
                self.batteries.setdefault(link.event_oid, {})[battery.oid] = battery
        # The date of a visit that is anchored to an arm-specific visit also reveals the arm.
        self.arm_specific = frozenset(
            oid
            for oid in self.visits
            if any(v.event_oid in self._restricted for v in self.iter_anchor_chain(oid))
        )
        self._circular = {
            oid for oid in self.visits if self._get_anchor_visit(list(self.iter_anchor_chain(oid))[-1])
        }

    def _get_anchor_visit(self, visit: StudyEventDef) -> StudyEventDef | None:
        return self.visits.get(visit.anchor_event_oid or "") if visit.target_day is None else None

    def iter_anchor_chain(self, oid: str) -> Iterator[StudyEventDef]:
        """The visit, the visit that it is timed from, and so on."""
        seen, visit = set(), self.visits.get(oid)
        while visit and visit.event_oid not in seen:
            seen.add(visit.event_oid)
            yield visit
            visit = self._get_anchor_visit(visit)

    def get_visit_name(self, oid: str) -> str:
        return self.design.get_name(("study_event_def", oid))

    def find_arm_oid(self, names: tuple[str, ...]) -> str | None:
        """The OID of the arm with one of these names, ignoring case and punctuation."""
        if names not in self._arm_oid_cache:
            known = (self._arms.get(squash_text(name)) for name in names if name)
            self._arm_oid_cache[names] = next(filter(None, known), None)
        return self._arm_oid_cache[names]

    def is_applicable(self, oid: str, arm: tuple[str, ...]) -> bool | None:
        """Whether someone in this arm has the visit. None if that depends on an arm that is not known."""
        if oid not in self._restricted:
            return oid in self.visits
        arm_oid = self.find_arm_oid(arm)
        return None if arm_oid is None else arm_oid in self.visits[oid].arms

    def is_done(self, oid: str, done: CompletedVisits) -> bool:
        """A repeating visit is never done."""
        return oid in done and not (oid in self.visits and self.visits[oid].repeat_every_days)

    def list_later_visits(self, oid: str) -> list[str]:
        """The scheduled visits that follow this one in its own schedule."""
        order, schedule_name = list(self.visits), self.visits[oid].schedule
        following = (self.visits[other] for other in order[order.index(oid) + 1 :])
        return [v.event_oid for v in following if v.type == "scheduled" and v.schedule == schedule_name]

    def compute_first_window(self, oid: str, anchor: date | None, done: CompletedVisits) -> DateWindow | None:
        """None if the design or the participant's record gives no date."""
        visit = self.visits[oid]
        start, offset = anchor, visit.target_day
        if offset is None:
            base, offset = self._get_anchor_visit(visit), visit.anchor_offset_days
            if base is None or offset is None or oid in self._circular:
                return None
            planned = self.compute_first_window(base.event_oid, anchor, done)
            start = done.get(base.event_oid) or (planned and planned.target)
        return _build_window(start, offset, visit.window_before, visit.window_after) if start else None

    def compute_window(
        self, oid: str, anchor: date | None, done: CompletedVisits, on: date
    ) -> DateWindow | None:
        """For a repeating visit, the first occurrence that is still open and follows the last one done.
        Once the repeats run out, it is the final one."""
        first, visit = self.compute_first_window(oid, anchor, done), self.visits[oid]
        every = visit.repeat_every_days
        if first is None or not every or every < 0:
            return first
        repeats = max(0, -((first.last_day - on).days // every))
        if latest := done.get(oid):
            repeats = max(repeats, round((latest - first.target).days / every) + 1)
        if anchor and visit.repeat_until_day is not None:
            repeats = max(0, min(repeats, (visit.repeat_until_day - (first.target - anchor).days) // every))
        return _build_window(first.target, repeats * every, visit.window_before, visit.window_after)

    def iter_occurrences(
        self, oid: str, anchor: date | None, done: CompletedVisits, until: date
    ) -> Iterator[DateWindow]:
        """The windows of the repeating visit `oid` whose target is on or before `until`."""
        visit = self.visits[oid]
        first, every = self.compute_first_window(oid, anchor, done), visit.repeat_every_days
        if first is None or not every or every < 0:
            return
        if anchor and visit.repeat_until_day is not None:
            until = min(until, max(first.target, anchor + timedelta(visit.repeat_until_day)))
        for offset in range(0, (until - first.target).days + 1, every):
            yield _build_window(first.target, offset, visit.window_before, visit.window_after)

    def is_ahead(self, oid: str, window: DateWindow | None, done: CompletedVisits, on: date) -> bool:
        """Whether the visit can still be made on time. With no `window`, the order of the visits decides."""
        if window:
            return window.last_day >= on
        undated = self.visits[oid].type == "scheduled" and not self.visits[oid].repeat_every_days
        return not (undated and done and any(later in done for later in self.list_later_visits(oid)))


@lru_cache(maxsize=2**16)
def _build_window(start: date, offset: int, before: int | None, after: int | None) -> DateWindow:
    return DateWindow.from_target(start + timedelta(offset), before, after)


def get_visit_schedule(design: Design) -> VisitSchedule:
    """Cached on `design`, so that it is freed when the design is evicted."""
    attributes = vars(design)
    if "_visit_schedule" not in attributes:
        attributes["_visit_schedule"] = VisitSchedule(design)
    return attributes["_visit_schedule"]
