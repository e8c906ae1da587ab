"""Orders a battery's modules and inserts the breaks that delayed modules require."""

from collections.abc import Sequence

from metricis.design.artifacts.batteries import BatteryModule


def to_tenths(minutes: float | None) -> int:
    """Converts `minutes` to integer tenths of a minute, so that sums have no rounding error."""
    return round((minutes or 0) * 10)


def list_delayed_modules(modules: Sequence[BatteryModule]) -> list[BatteryModule]:
    """Returns the modules that follow another, longest delay first."""
    return sorted((m for m in modules if m.follows), key=lambda module: -(module.delay_minutes or 0))


def order_modules(modules: Sequence[BatteryModule]) -> list[BatteryModule]:
    """Puts learning modules first and their delayed recall last, so that the other modules fill the delay.

    Sets `wait_minutes`.
    """
    by_code = {module.code: module for module in modules}
    last = list_delayed_modules(modules)
    first = [by_code[module.follows] for module in last]
    paired_codes = {module.code for module in (*first, *last)}
    ordered, elapsed = [], 0
    end_times: dict[str, int] = {}
    for module in (*first, *(m for m in modules if m.code not in paired_codes), *last):
        wait = (
            max(end_times[module.follows] + to_tenths(module.delay_minutes) - elapsed, 0)
            if module.follows
            else 0
        )
        end_times[module.code] = elapsed = elapsed + wait + to_tenths(module.minutes)
        ordered.append(module.model_copy(update={"wait_minutes": wait / 10}))
    return ordered


def compute_duration(ordered: Sequence[BatteryModule]) -> float:
    return sum(to_tenths(module.minutes) + to_tenths(module.wait_minutes) for module in ordered) / 10
