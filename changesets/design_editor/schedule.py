"""A design's visits laid out as a grid and on a timeline."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from metricis.design.artifacts import Artifact
from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.checks.context import get_window_days
from metricis.design.design import Design
from metricis.design.formatting import format_timing, format_window

TICK_STEPS = (1, 2, 7, 14, 28, 56, 84, 168, 364, 728, 1820, 3640, 36400)
MAX_TICKS = 8
MAX_REPEATS_DRAWN = 60
MARGIN_PERCENT = 3


@dataclass(frozen=True)
class DesignGridColumn:
    visit: StudyEventDef
    when: str
    window: str
    arms: str

    @property
    def offset(self) -> str:
        """A header's timing. "Day 0" under a visit named "Day 1" would read as a mistake, so it is "0 d"."""
        day = self.visit.target_day
        if day is None or self.visit.repeat_every_days:
            return self.when
        return f"{day:+} d".replace("-", "−") if day else "0 d"


@dataclass(frozen=True)
class DesignGridRow:
    """A form or a battery, with its use at each column's visit."""

    artifact: Artifact
    group: str
    cells: list[tuple[StudyEventDef, FormRef | EventLinking | None]]


@dataclass(frozen=True)
class DesignGrid:
    title: str
    columns: list[DesignGridColumn]
    rows: list[DesignGridRow]

    @property
    def periods(self) -> list[tuple[str, int]]:
        """Each run of columns in one period, and its length."""
        runs = [(name, len(list(run))) for name, run in groupby(c.visit.period for c in self.columns)]
        return runs if any(name for name, _ in runs) else []


def _group_columns_by_schedule(design: Design) -> Iterator[tuple[str, list[DesignGridColumn]]]:
    for title, visits in groupby(design.visits, lambda visit: visit.schedule):
        yield (
            title,
            [
                DesignGridColumn(
                    v,
                    format_timing(v, design.get_name),
                    format_window(v),
                    ", ".join(design.get_name(("arm", a)) for a in v.arms),
                )
                for v in visits
            ],
        )


def build_design_grids(
    design: Design, *, every_form: bool = False, max_columns: int | None = None
) -> list[DesignGrid]:
    """A grid for each schedule, cut into pieces of `max_columns` for printing."""
    links = {(link.battery_oid, link.event_oid): link for link in design.all(EventLinking)}
    found = []
    for title, all_columns in _group_columns_by_schedule(design):
        size = max_columns or len(all_columns)
        for start in range(0, len(all_columns), size):
            columns = all_columns[start : start + size]
            refs = [(c.visit, {ref.form_oid: ref for ref in c.visit.forms}) for c in columns]
            forms = [
                DesignGridRow(f, f.category, [(v, used.get(f.form_oid)) for v, used in refs])
                for f in design.forms
            ]
            batteries = [
                DesignGridRow(b, "Batteries", [(v, links.get((b.battery_oid, v.event_oid))) for v, _ in refs])
                for b in design.all(BatteryVersion)
            ]
            rows = forms if every_form else [r for r in forms + batteries if any(use for _, use in r.cells)]
            found.append(DesignGrid(title, columns, rows))
    return found


@dataclass(frozen=True)
class TimelineBar:
    """A visit on the time axis.

    Positions are percentages of its width; `at` is None if the visit has no day.
    """

    column: DesignGridColumn
    at: float | None = None
    start: float = 0
    width: float = 0
    repeats: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class VisitTimeline:
    title: str
    ticks: list[tuple[int, float]]
    bars: list[TimelineBar]


def build_timelines(design: Design) -> list[VisitTimeline]:
    return [_build_timeline(title, columns) for title, columns in _group_columns_by_schedule(design)]


def _build_timeline(title: str, columns: list[DesignGridColumn]) -> VisitTimeline:
    dated = [column.visit for column in columns if column.visit.target_day is not None]
    days = [0, *(day for visit in dated for day in (*get_window_days(visit), visit.repeat_until_day or 0))]
    first, last = min(days), max(days)

    def compute_position(day: int) -> float:
        return round(MARGIN_PERCENT + (100 - 2 * MARGIN_PERCENT) * (day - first) / max(last - first, 1), 2)

    def build_bar(column: DesignGridColumn) -> TimelineBar:
        visit = column.visit
        if (day := visit.target_day) is None:
            return TimelineBar(column)
        start, end = map(compute_position, get_window_days(visit))
        every, until = (
            visit.repeat_every_days,
            last if visit.repeat_until_day is None else visit.repeat_until_day,
        )
        repeats = range(day + every, until + 1, every)[:MAX_REPEATS_DRAWN] if every else range(0)
        return TimelineBar(
            column,
            compute_position(day),
            start,
            round(end - start, 2),
            [compute_position(repeat) for repeat in repeats],
        )

    step = next((step for step in TICK_STEPS if last - first <= step * MAX_TICKS), TICK_STEPS[-1])
    ticks = (
        [(day, compute_position(day)) for day in range(-(-first // step) * step, last + 1, step)]
        if dated
        else []
    )
    return VisitTimeline(title, ticks, [build_bar(column) for column in columns])
