"""The charts of the battery pages. Positions are percentages, so text keeps its size at any width."""

from collections.abc import Mapping
from typing import Any

from django import template

from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.catalogue.specification import format_age_range

register = template.Library()

# Room past the longest bar or the limit, whichever is further.
HEADROOM = 1.04
SERIES = 5


def _format_percent(minutes: float, scale_minutes: float) -> str:
    return f"{100 * max(minutes, 0) / (max(scale_minutes, 1) * HEADROOM):.2f}%"


@register.filter
def format_ages(holder: Any) -> str:
    return format_age_range(holder.minimum_age, holder.maximum_age)


@register.inclusion_tag("design_editor/_modules.html")
def module_table(battery: BatteryVersion) -> dict[str, Any]:
    """The modules in order, each with its position on the time axis."""
    scale_minutes, elapsed_minutes, rows = max(battery.minutes, battery.max_minutes or 0), 0.0, []
    for module in battery.modules:
        start, minutes = elapsed_minutes + module.wait_minutes, module.minutes or 0
        spans = {"wait_x": elapsed_minutes, "wait": module.wait_minutes, "x": start, "width": minutes}
        rows.append(
            {"module": module}
            | {name: _format_percent(value, scale_minutes) for name, value in spans.items()}
        )
        elapsed_minutes = start + minutes
    limit = battery.max_minutes and _format_percent(battery.max_minutes, scale_minutes)
    return {"battery": battery, "rows": rows, "limit": limit}


@register.inclusion_tag("design_editor/_burden.html")
def burden_chart(burden: Mapping[str, Any]) -> dict[str, Any]:
    """Takes a `Burden` as plain data, which is how a run stores it."""
    scale_minutes = max([burden["limit_minutes"], *(visit["minutes"] for visit in burden["visits"])])
    names = {
        share["battery_oid"]: share["name"] for visit in burden["visits"] for share in visit["batteries"]
    }
    series = {oid: position % SERIES for position, oid in enumerate(names)}
    rows = []
    for visit in burden["visits"]:
        elapsed_minutes, bars = 0.0, []
        for share in sorted(visit["batteries"], key=lambda share: series[share["battery_oid"]]):
            position = {
                "x": _format_percent(elapsed_minutes, scale_minutes),
                "width": _format_percent(share["minutes"], scale_minutes),
            }
            bars.append(share | position | {"series": series[share["battery_oid"]]})
            elapsed_minutes += share["minutes"]
        rows.append(visit | {"bars": bars})
    return {
        "rows": rows,
        "legend": [(name, series[oid]) for oid, name in names.items()],
        "limit_minutes": burden["limit_minutes"],
        "limit": _format_percent(burden["limit_minutes"], scale_minutes),
    }
