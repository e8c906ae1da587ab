"""Timing and reporting helpers for the benchmarks."""

import statistics
import time


def measure_seconds(action, repeat=1):
    """The median wall time of `action()`."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report_metric(name, value, unit="", *, at_most=None, at_least=None):
    """Prints one measurement, with its target and whether it is met."""
    verdict = ""
    if at_most is not None:
        verdict = f"target <= {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"target >= {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    print(f"{name:<64}{round(value, 3):>12,g} {unit:<8}{verdict}", flush=True)


def compute_percentile(values, rank):
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]
