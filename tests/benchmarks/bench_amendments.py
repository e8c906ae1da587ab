"""The whole amendment task, and its report's page, with 10,000 and 100,000 participants of 20 visits."""

import resource
import subprocess
import sys
import time

from tests.benchmarks.report import compute_percentile, measure_seconds, report_metric

TARGETS = {10_000: 2, 100_000: 20}
AMENDMENT = "Add a visit at Week 11 with ECG and vital signs; widen the Week 4 window to ±5 days"


def measure_amendment(size):
    import tests.benchmarks.installation  # noqa: F401

    from tests.benchmarks.large_study import build_design, populate_study
    from tests.metricis.participants.helpers import publish_artifacts
    from tests.study_fixture import StudyFixture

    study_fixture = StudyFixture()
    publish_artifacts(study_fixture, build_design())
    # Warm-up: a worker has imported its code before the timed run.
    study_fixture.run_task("amendment_analysis", description=AMENDMENT)
    populate_study(study_fixture, size, clinical=False)
    started = time.process_time()
    run = study_fixture.run_task("amendment_analysis", description=AMENDMENT)
    assert run.impact_report.rows.count() == size
    report_metric(
        f"{size:,}: from the sentence to the stored report", run.seconds, "s", at_most=TARGETS[size]
    )
    report_metric(f"{size:,}: the same in CPU time", time.process_time() - started, "s")
    report_metric(
        f"{size:,}: peak memory",
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "MB",
        at_most=1024,
    )

    browser, url = study_fixture.create_client(), run.result["page"]
    queries = ["", "?kind=added", "?kind=not_applicable&site=120", "?q=P-0099", f"?page={size // 25}"]
    assert all(browser.get(url + query).status_code == 200 for query in queries)
    times = [1000 * measure_seconds(lambda query=query: browser.get(url + query)) for query in queries * 8]
    report_metric(f"{size:,}: the report's page, p95", compute_percentile(times, 95), "ms", at_most=200)
    for kind in ("csv", "xlsx"):
        link = study_fixture.build_url("amendments:impact-export", run.impact_report, kind)
        report_metric(
            f"{size:,}: export as {kind}", measure_seconds(lambda link=link: list(browser.get(link))), "s"
        )


if __name__ == "__main__":
    if sizes := sys.argv[1:]:
        measure_amendment(int(sizes[0]))
    else:
        for size in TARGETS:
            subprocess.run([sys.executable, "-m", __spec__.name, str(size)], check=True)
