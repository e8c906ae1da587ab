"""Converts between visit days and the timing constraints of SDM, ODM 2.0 and USDM."""

import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design
from metricis.exchange.parsed_file import ParsedDesignFile
from metricis.exchange.tree import SourceNode
from metricis.text.durations import parse_iso_duration

MAX_OCCURRENCES = 200


@dataclass(frozen=True)
class TimingConstraint:
    """`visit` is `days` after `anchor`: after its planned day or, if `actual`, the day it took place."""

    visit: str
    anchor: str
    days: int
    before: int | None = None
    after: int | None = None
    actual: bool = False


def format_duration(days: int) -> str:
    return f"{'-' * (days < 0)}P{abs(days)}D"


def consume_duration_days(node: SourceNode, name: str, reading: ParsedDesignFile) -> int | None:
    """Parses an ISO 8601 duration into whole days.

    An invalid one is left unconsumed, so that it is reported as a loss.
    """
    if not (duration := parse_iso_duration(str(node.attrs.get(name)))):
        return None
    text, exact = node.get(name), round(duration.days, 6)
    # Months and years have no fixed length, so they round to the nearest day. Hours are truncated.
    days = round(exact) if re.match(r"[^T]*[YM]", text) else int(exact)
    if days != exact:
        reading.repairs.add("A duration was put in whole days", f"{text} is {abs(days)} ({node.location})")
    return days


def list_occurrence_days(visit: StudyEventDef) -> range:
    """Returns the days of `visit`, or none if it is undated or repeats without a near end."""
    first, interval = visit.target_day, max(visit.repeat_every_days or 0, 0)
    last = visit.repeat_until_day if interval else first
    if first is None or last is None:
        return range(0)
    days = range(first, max(first, last) + 1, interval or 1)
    return days if len(days) <= MAX_OCCURRENCES else range(0)


def find_origin_visit(design: Design) -> StudyEventDef | None:
    """The visit that others are timed from: day 0 or, failing that, the nearest to it."""
    dated = [visit for visit in design.visits if visit.target_day is not None]
    return min(dated, key=lambda v: (not v.is_day_zero, abs(v.target_day or 0)), default=None)


def build_timing_constraints(design: Design) -> list[TimingConstraint]:
    zero = find_origin_visit(design)
    links = []
    for visit in design.visits:
        window = visit.window_before, visit.window_after
        if zero and visit.target_day is not None and visit is not zero:
            links.append(
                TimingConstraint(visit.oid, zero.oid, visit.target_day - (zero.target_day or 0), *window)
            )
        elif visit is not zero and visit.anchor_event_oid and visit.anchor_offset_days is not None:
            links.append(
                TimingConstraint(visit.oid, visit.anchor_event_oid, visit.anchor_offset_days, *window, True)
            )
    return links


def compute_target_days(zero: str, links: list[TimingConstraint]) -> dict[str, int]:
    """Returns the planned day of each visit reachable from `zero` through `links`, by the shortest path."""
    steps = defaultdict(list)
    for link in links:
        steps[link.anchor].append((link.visit, link.days))
        if not link.actual:
            steps[link.visit].append((link.anchor, -link.days))
    days, queue = {zero: 0}, deque([zero])
    while queue:
        current = queue.popleft()
        for neighbour, offset in steps[current]:
            if neighbour not in days:
                days[neighbour] = days[current] + offset
                queue.append(neighbour)
    return days


def apply_timing_constraints(
    reading: ParsedDesignFile, links: list[TimingConstraint], zero: str | None = None
) -> None:
    """Sets the visits' days and windows. If `zero` is None, day 0 is the most frequent anchor."""
    kind = StudyEventDef.artifact_type
    usable = []
    for link in links:
        if (
            link.visit != link.anchor
            and {(kind, link.visit), (kind, link.anchor)} <= reading.artifacts.keys()
        ):
            usable.append(link)
        else:
            reading.losses.add("Timing that is not between two visits", f"{link.visit} from {link.anchor}")
    planned = Counter(link.anchor for link in usable if not link.actual)
    if zero is None and usable:
        zero = (planned or Counter(link.anchor for link in usable)).most_common(1)[0][0]
        name = reading.artifacts[kind, zero].name
        reading.add_flag(
            "day_zero", f"{name} is taken as day 0, as most visits are timed from it.", info=True
        )
    if zero is None:
        return
    days = compute_target_days(zero, usable)
    first: dict[str, TimingConstraint] = {}
    for link in usable:
        chosen = first.setdefault(link.visit, link)
        both = link.visit in days and link.anchor in days
        if both and days[link.visit] - days[link.anchor] != link.days:
            reading.repairs.add("Timings disagree, and the most direct one was used", link.visit)
        elif chosen is not link and (link.before, link.after) != (chosen.before, chosen.after):
            reading.repairs.add("A visit has two different windows, and the first was used", link.visit)
    for oid, day in days.items():
        reading.update_artifact((kind, oid), target_day=day, is_day_zero=oid == zero)
    for oid, link in first.items():
        if oid == zero:  # Its window is relative to another visit, and day 0 is fixed
            if link.before or link.after:
                reading.losses.add("The window of the visit that is day 0", oid)
            continue
        reading.update_artifact((kind, oid), window_before=link.before, window_after=link.after)
        if oid not in days or link.actual:
            reading.update_artifact(
                (kind, oid), target_day=None, anchor_event_oid=link.anchor, anchor_offset_days=link.days
            )
