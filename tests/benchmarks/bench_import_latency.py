"""How long an import of 30,000 participants delays another study's pages and writes."""

import time
from multiprocessing import get_context

import tests.benchmarks.installation  # noqa: F401

from django.db import connections

from metricis.participants.services.participants import enrol_participant, update_participant
from tests.benchmarks.large_study import build_design, generate_sdtm_tables
from tests.benchmarks.report import measure_seconds, report_metric
from tests.metricis.participants.helpers import import_tables, publish_artifacts
from tests.study_fixture import StudyFixture

PARTICIPANT_COUNT = 30_000
PROBE_INTERVAL_SECONDS = 0.25

importing, other = StudyFixture("Importing"), StudyFixture("Another study")
tables = generate_sdtm_tables(PARTICIPANT_COUNT, publish_artifacts(importing, build_design()).design.visits)
participant = enrol_participant(study=other.study, actor=other.dm, identifier="A-1", site="101")
browser, url = other.create_client(), other.build_url("participants:participants")
assert browser.get(url).status_code == 200

connections.close_all()
worker = get_context("fork").Process(target=import_tables, args=[importing], kwargs=tables)
started_at, page_times, write_times = time.perf_counter(), [], []
worker.start()
while worker.is_alive():
    correction = {
        "participant": participant,
        "actor": other.dm,
        "age": len(write_times) % 100,
        "reason": "Probe",
    }
    write_times.append(measure_seconds(lambda values=correction: update_participant(**values)))
    page_times.append(measure_seconds(lambda: browser.get(url)))
    time.sleep(PROBE_INTERVAL_SECONDS)
assert worker.exitcode == 0 and importing.study.participants.count() == PARTICIPANT_COUNT

report_metric(
    f"Import of {PARTICIPANT_COUNT:,} participants with their visits", time.perf_counter() - started_at, "s"
)
report_metric(
    f"Slowest of {len(write_times)} writes in another study meanwhile", max(write_times), "s", at_most=1
)
report_metric(
    f"Slowest of {len(page_times)} pages in another study meanwhile", max(page_times), "s", at_most=1
)
