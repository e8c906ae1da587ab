"""Every page and endpoint of a study, and the commands, on a small study and on a large one.

The large one has 100 visits, 300 full forms with their edit checks, 10,000 participants and a million audit
entries. Requests go through the whole Django stack in this process, and writes are rolled back.

ROUTES=a,b times only those routes, ENTRIES shortens the trail, REPEATS sets the samples of each request, and
TABLE names the CSV file that receives every timing.
"""

import logging
import os
import sys
import tempfile
from pathlib import Path

import tests.benchmarks.installation  # noqa: F401

from metricis.operations.server import tune_garbage_collector
from tests.benchmarks.report import report_metric
from tests.benchmarks.route_timing import design_scenarios, participant_scenarios, study_scenarios, summary
from tests.benchmarks.route_timing.commands import measure_commands
from tests.benchmarks.route_timing.studies import populate_large_study, populate_small_study
from tests.benchmarks.route_timing.timer import measure_scenario
from tests.study_fixture import StudyFixture

ENTRY_COUNT = int(os.environ.get("ENTRIES", 1_000_000))
ROUTE_NAMES = os.environ.get("ROUTES", "").replace(",", " ").split()
TABLE_PATH = Path(os.environ.get("TABLE") or Path(tempfile.gettempdir()) / "metricis-routes.csv")
SCENARIOS = [
    *study_scenarios.SCENARIOS,
    *design_scenarios.SCENARIOS,
    *participant_scenarios.SCENARIOS,
]


def measure_study(study_fixture, ids):
    return [
        timing
        for scenario in SCENARIOS
        for timing in measure_scenario(scenario, study_fixture, ids, ROUTE_NAMES)
    ]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    tune_garbage_collector()  # as the web server does
    small_study, large_study = StudyFixture("Small"), StudyFixture("Large")
    small_timings = measure_study(small_study, populate_small_study(small_study))
    large_timings = measure_study(large_study, populate_large_study(large_study, ENTRY_COUNT))
    summary.write_table(TABLE_PATH, {"small": small_timings, "large": large_timings})
    print(f"Every timing is in {TABLE_PATH}.")
    summary.report_timings(small_timings, large_timings)
    if not ROUTE_NAMES:
        untimed_routes = summary.list_untimed_routes(large_timings)
        report_metric(f"Routes not timed {', '.join(untimed_routes)}", len(untimed_routes), at_most=0)
        measure_commands("Large")
    failures = [f"{t.request.label}: {t.failure}" for t in small_timings + large_timings if t.failure]
    sys.exit("\n".join(["Failed requests:", *dict.fromkeys(failures)]) if failures else 0)
