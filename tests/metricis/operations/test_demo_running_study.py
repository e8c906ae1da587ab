"""The running demo study, built once through the services."""

from collections import Counter
from datetime import date

import pytest
from django.contrib.auth.models import User

from metricis.jobs.models import Job
from metricis.operations import demo_data, demo_running_study
from metricis.operations.demo import set_up_demo
from metricis.operations.demo_running_study import STEPS, STUDY_NAME, start_running_study, step_handler
from metricis.participants.models import Assessment, Condition, Consent, Exposure, Medication, Todo
from metricis.studies.models import Study
from metricis.studies.services import update_study
from tests.study_fixture import run_jobs


def test_generated_tables_are_deterministic():
    assert demo_data.generate_tables(date(2027, 3, 1)) == demo_data.generate_tables(date(2027, 3, 1))


def test_running_study_is_built_once_despite_an_interrupted_and_a_repeated_step(
    study_fixture, monkeypatch, caplog
):
    User.objects.update(email="user@demo.invalid")
    set_up_demo()
    start_running_study()
    study = Study.objects.get(name=STUDY_NAME)

    def interrupt_first_step(study, manager):
        STEPS[0](study, manager)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(demo_running_study, "STEPS", [interrupt_first_step])
        step_handler.work(f"{study.pk} 0")
    assert not study.changesets.exists()
    run_jobs()
    step_handler.work(f"{study.pk} 0")
    update_study(study=study, actor=study_fixture.dm, name="Renamed")
    start_running_study()

    assert not [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert not Job.objects.exists() and not Study.objects.filter(name=STUDY_NAME).exists()
    assert [changeset.status for changeset in study.changesets.all()] == ["applied", "applied"]
    assert {run.status for run in study.runs.all()} == {"completed"}
    assert {upload.report["error_count"] for upload in study.imports.all()} == {0}
    statuses = Counter(study.participants.values_list("status", flat=True))
    assert statuses.total() == 100
    assert set(statuses) == {"screening", "on_study", "completed", "withdrawn", "screen_failed"}
    assert all(model.objects.filter(study=study).count() > 50 for model in (Condition, Medication, Exposure))
    assert Counter(Consent.objects.values_list("consent_version", flat=True)) == {1: 100, 2: 12}
    assert {"completed", "queued", "held"} <= set(Assessment.objects.values_list("status", flat=True))

    findings = study.findings.filter(lapsed=False)
    assert "pancreatitis" in findings.get(verdict="SUSAR_REQUIRED", status="open").title
    assert [(r.kind, r.status) for r in study.safety_reports.all()] == [
        ("initial", "sent"),
        ("follow_up", "owed"),
    ]
    assert any("Nausea" in finding.title for finding in findings.filter(verdict="SIGNAL"))

    versions = set(study.participants.values_list("site__code", "version__number"))
    assert versions == {("201", 1), ("201", 2), ("202", 1), ("203", 1)}
    reconsents = Todo.objects.filter(kind="reconsent", done_at=None)
    assert set(reconsents.values_list("participant__site__code", flat=True)) == {"201", "202"}
