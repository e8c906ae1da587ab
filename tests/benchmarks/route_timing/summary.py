"""Reports the timings of a run, and writes all of them as a table."""

import csv

from tests.benchmarks.report import compute_percentile, report_metric
from tests.sitemap import ROUTES

LIMIT_MS, SLOWEST_COUNT = 200, 15


def write_table(path, timings_by_study):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["study", "request", "p95_ms", "cpu_p95_ms", "first_cpu_ms", "queries", "failure"])
        for study_name, timings in timings_by_study.items():
            for timing in timings:
                times = map(round, (timing.wall_p95, timing.cpu_p95, timing.cpu_times[0]))
                writer.writerow(
                    [study_name, timing.request.label, *times, timing.query_count, timing.failure]
                )


def list_untimed_routes(timings):
    """Returns the method and name of each study route that has no successful request in `timings`."""
    timed = {(timing.request.method, timing.request.name) for timing in timings if not timing.failure}
    return [
        f"{m.upper()} {name}" for name, methods in ROUTES.items() for m in methods if (m, name) not in timed
    ]


def report_timings(small_timings, large_timings):
    small_by_label = {timing.request.label: timing for timing in small_timings}
    ranked = sorted((t for t in large_timings if not t.failure), key=lambda timing: -timing.wall_p95)
    for index, timing in enumerate(t for t in ranked if not t.is_download):
        if index < SLOWEST_COUNT or timing.wall_p95 > LIMIT_MS:
            label = f"{timing.request.label} (CPU: {timing.cpu_p95:.0f} ms)"
            report_metric(label, round(timing.wall_p95), "ms", at_most=LIMIT_MS)
    for timing in ranked:
        label = timing.request.label
        if timing.is_download:
            report_metric(f"Download: {label} (CPU: {timing.cpu_p95:.0f} ms)", round(timing.wall_p95), "ms")
        elif timing.query_count > (small_count := small_by_label[label].query_count) + 3:
            report_metric(f"Queries of {label} (small: {small_count})", timing.query_count)
    for size, timings in (("small", small_timings), ("large", large_timings)):
        times = [timing.wall_p95 for timing in timings if not (timing.failure or timing.is_download)]
        report_metric(f"Requests timed, {size} study", len(times))
        if len(times) > 1:
            report_metric(f"Median of their p95, {size} study", compute_percentile(times, 50), "ms")
        report_metric(f"Over {LIMIT_MS} ms, {size} study", sum(ms > LIMIT_MS for ms in times), at_most=0)
