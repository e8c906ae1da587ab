"""Impact, import, cutover and the participant pages, in large studies."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import tests.benchmarks.installation  # noqa: F401

from django.db import connections

from metricis.participants.cutover.activation import activate_site
from metricis.participants.cutover.runs import preview_cutover, start_cutover
from metricis.participants.impact_loader import compute_impact
from metricis.participants.models import Visit
from metricis.studies.access import get_study_access
from tests.benchmarks.large_study import build_design, generate_sdtm_tables, populate_study
from tests.benchmarks.report import compute_percentile, measure_seconds, report_metric
from tests.metricis.participants.helpers import (
    get_relative_date,
    import_tables,
    make_battery,
    make_event_link,
    make_week_visit,
    publish_artifacts,
)
from tests.study_fixture import StudyFixture, run_jobs

AMENDMENT = [
    make_week_visit(11),
    make_week_visit(4, 5),
    make_week_visit(30, target_day=214),
    make_battery("B"),
    make_event_link("WEEK_24", "B"),
    make_event_link("WEEK_36", "B"),
]
PAGES = [
    "participants:participants",
    "participants:api-participants",
    "participants:rollout",
    "participants:todos",
    "participants:api-todos",
]


def create_published_study(name):
    study_fixture = StudyFixture(name)
    return study_fixture, publish_artifacts(study_fixture, build_design())


def run_in_subprocess(function, *arguments):
    """Runs `function` in a new process, so that the peak memory measured is its own."""
    connections.close_all()
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def build_populated_study(count):
    study_fixture, version = create_published_study(f"Impact on {count}")
    populate_study(study_fixture, count, clinical=False)
    return get_study_access(study_fixture.study.pk, study_fixture.dm), version


def measure_impact(access, version):
    """Seconds for every participant's outcome and narrative, and the process's peak memory in MB."""
    amended = version.design.with_changes(AMENDMENT)
    took = measure_seconds(
        lambda: [outcome.narrative for outcome in compute_impact(access, amended).outcomes]
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return took, peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure_import_and_cutover(count):
    study_fixture, version = create_published_study("Import and cutover")
    tables = generate_sdtm_tables(count, version.design.visits)
    took = measure_seconds(lambda: import_tables(study_fixture, **tables))
    visits = Visit.objects.filter(study=study_fixture.study).count()
    report_metric(f"Import of {count:,} participants and {visits:,} visits", took, "s", at_most=30)
    report_metric(
        "The same files again",
        measure_seconds(lambda: import_tables(study_fixture, **tables)),
        "s",
        at_most=30,
    )

    amended = publish_artifacts(study_fixture, AMENDMENT)
    for site in study_fixture.study.sites.all():
        activate_site(site=site, version=amended, actor=study_fixture.dm, approved_on=get_relative_date())
    report_metric(
        "Dry run of the cutover",
        measure_seconds(lambda: preview_cutover(version=amended, actor=study_fixture.dm)),
        "s",
    )
    cutover = start_cutover(cutover=study_fixture.study.cutovers.get(), actor=study_fixture.dm)
    report_metric(f"Cutover of {count:,}", measure_seconds(run_jobs), "s", at_most=30)
    assert study_fixture.study.participants.filter(version=amended).count() == count

    browser = study_fixture.create_client()
    urls = {name: study_fixture.build_url(name) for name in PAGES}
    urls |= {
        "participant": study_fixture.build_url(
            "participants:participant", study_fixture.study.participants.last()
        )
    }
    for name, url in (urls | {"cutover": cutover.get_absolute_url()}).items():
        assert browser.get(url).status_code == 200
        times = [measure_seconds(lambda url=url: browser.get(url)) * 1000 for _ in range(20)]
        report_metric(f"p95 of {name}", compute_percentile(times, 95), "ms", at_most=200)


report_metric(
    "Impact on 10,000 with 20 visits",
    run_in_subprocess(measure_impact, *run_in_subprocess(build_populated_study, 10_000))[0],
    "s",
    at_most=2,
)
run_in_subprocess(measure_import_and_cutover, 10_000)
took, memory = run_in_subprocess(measure_impact, *run_in_subprocess(build_populated_study, 100_000))
report_metric("Impact on 100,000", took, "s", at_most=20)
report_metric("Peak memory", memory, "MB", at_most=1024)
