"""How long selection takes with a catalogue of 200 modules."""

import random
import statistics
from functools import partial

from metricis.design.catalogue.selection import select_modules
from metricis.design.catalogue.suggestion import suggest_battery
from tests.benchmarks.report import measure_seconds, report_metric
from tests.metricis.design.catalogue.generators import generate_catalogue_case

CASES = 40


def main():
    cases = [generate_catalogue_case(random.Random(seed), modules=200, domains=12) for seed in range(CASES)]
    select_modules(*cases[0])  # imports the solver
    for name, action in (
        ("Selection", select_modules),
        ("Selection with conflicts explained", suggest_battery),
    ):
        times = [measure_seconds(partial(action, *case)) for case in cases]
        report_metric(f"{name}, 200 modules: median of {CASES}", statistics.median(times), "s")
        report_metric(f"{name}, 200 modules: slowest", max(times), "s", at_most=1)


if __name__ == "__main__":
    main()
