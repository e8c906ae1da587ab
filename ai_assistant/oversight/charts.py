"""Computes coordinates for the oversight charts, which templates render as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from ai_assistant.oversight.rules.statistics import Proportion, sum_proportions

ChartData = dict[str, Any]
MARGIN = 7  # per cent, on each side of an axis, for its end labels
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 900, 250, 50, 860, 14, 222


def compute_ticks(low: float, high: float, target_count: int = 4) -> list[float]:
    """Round values that span the range."""
    rough = (high - low) / target_count or 1
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(n * step, 9) for n in range(first, max(last, first + 1) + 1)]


@dataclass(frozen=True)
class PercentAxis:
    """Positions are percentages of a table cell's width, so that a plot fits any screen."""

    marks: list[float]

    def format_position(self, value: float) -> str:
        low, high = self.marks[0], self.marks[-1]
        return f"{MARGIN + (value - low) / (high - low) * (100 - 2 * MARGIN):.2f}%"

    @property
    def labels(self) -> list[tuple[str, str]]:
        return [(self.format_position(mark), f"{mark * 100:g}".replace("-", "−")) for mark in self.marks]

    def locate_interval(self, value: float, bounds: Sequence[float]) -> ChartData:
        return {
            "x": self.format_position(value),
            "x1": self.format_position(bounds[0]),
            "x2": self.format_position(bounds[1]),
        }


def build_forest_plot(rows: Sequence[ChartData]) -> ChartData | None:
    """Each term's differences from the comparator, on one axis."""
    ends = [end for row in rows for contrast in row.get("contrasts", []) for end in contrast["interval"]]
    if not ends:
        return None
    axis = PercentAxis(compute_ticks(min(0, *ends), max(0, *ends), 6))
    positioned_rows = [
        row
        | {"contrasts": [c | axis.locate_interval(c["difference"], c["interval"]) for c in row["contrasts"]]}
        for row in rows
    ]
    against = {contrast["against"] for row in rows for contrast in row["contrasts"]}
    heading = against.pop() if len(against) == 1 else "the other arm"
    return {
        "labels": axis.labels,
        "line": axis.format_position(0),
        "rows": positioned_rows,
        "against": heading,
    }


def build_site_plot(rows: Sequence[ChartData]) -> ChartData | None:
    """Plot each site's rate and confidence interval against the pooled rate."""
    if not rows:
        return None
    overall = sum_proportions([Proportion(*row["share"]) for row in rows])
    axis = PercentAxis(compute_ticks(0, max(row["interval"][1] for row in rows), 5))
    positioned_rows = [
        row | axis.locate_interval(Proportion(*row["share"]).rate, row["interval"]) for row in rows
    ]
    return {"labels": axis.labels, "line": axis.format_position(overall.rate), "rows": positioned_rows}


def build_enrolment_curve(enrolment: ChartData, as_of: str) -> ChartData | None:
    points = [(date.fromisoformat(day), count) for day, count in enrolment["curve"]]
    plan = []
    if enrolment["target"]:
        plan = [
            (date.fromisoformat(enrolment["start"]), 0),
            (date.fromisoformat(enrolment["end"]), enrolment["target"]),
        ]
    if points and plan:
        points.append((max(points[-1][0], min(date.fromisoformat(as_of), plan[1][0])), points[-1][1]))
    if not (all_points := points + plan):
        return None
    first = min(day for day, _ in all_points)
    days = max((max(day for day, _ in all_points) - first).days, 5)
    counts = compute_ticks(0, max(4, *(count for _, count in all_points)))

    def scale_x(day: date) -> str:
        return f"{LEFT + (day - first).days / days * (RIGHT - LEFT):.1f}"

    def scale_y(count: float) -> str:
        return f"{BOTTOM - count / counts[-1] * (BOTTOM - TOP):.1f}"

    steps = "".join(f"H{scale_x(day)}V{scale_y(count)}" for day, count in points)
    line = f"M{scale_x(points[0][0])} {BOTTOM}{steps}" if points else ""
    marks = [first + timedelta(days * n // 5) for n in range(6)]
    return {
        "box": f"0 0 {WIDTH} {HEIGHT}",
        "left": LEFT,
        "right": RIGHT,
        "line": line,
        "area": f"{line}V{BOTTOM}Z" if points else "",
        "plan": "M" + "L".join(f"{scale_x(day)} {scale_y(count)}" for day, count in plan) if plan else "",
        "counts": [(scale_y(count), f"{count:,.0f}") for count in counts],
        "days": [(scale_x(day), f"{day:%b %Y}" if days > 300 else f"{day.day} {day:%b %Y}") for day in marks],
    }
