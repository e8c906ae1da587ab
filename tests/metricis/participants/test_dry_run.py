"""The page's dry run is made in the background, a part at a time."""

from unittest.mock import Mock

from metricis.participants.cutover import runs
from metricis.participants.models import Cutover
from tests.metricis.participants.helpers import make_week_visit
from tests.study_fixture import run_jobs


def start_dry_run(trial, study_fixture):
    for number in range(3):
        trial.enrol(f"P-{number}", days_in=21 * number)
    version = trial.publish_amendment([make_week_visit(5)])
    page = study_fixture.create_client().post(
        study_fixture.build_url("participants:cutover-dry-run", version), follow=True
    )
    assert "0 of 3" in page.text
    return Cutover.objects.get()


def test_it_cannot_be_run_until_it_is_made(trial, study_fixture, monkeypatch):
    cutover, dm = start_dry_run(trial, study_fixture), study_fixture.create_client()
    assert dm.post(cutover.get_absolute_url()).status_code == 409
    whole = trial.preview()
    monkeypatch.setattr(runs, "PREVIEW_BATCH", 2)
    run_jobs()
    cutover.refresh_from_db()
    assert (cutover.status, cutover.expected, cutover.moves.count()) == ("previewed", whole.expected, 3)
    assert "Run the cutover" in dm.get(cutover.get_absolute_url()).text


def test_one_that_failed_cannot_be_resumed_as_the_real_run(trial, study_fixture, monkeypatch):
    cutover, dm = start_dry_run(trial, study_fixture), study_fixture.create_client()
    monkeypatch.setattr(runs, "count_by_site", Mock(side_effect=ValueError))
    run_jobs()
    assert "The dry run stopped" in dm.get(cutover.get_absolute_url()).text
    assert dm.post(cutover.get_absolute_url()).status_code == 409
