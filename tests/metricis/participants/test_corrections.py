"""The coordinator's day: real dates, date queries, repeating visits and struck-out records."""

import pytest

from metricis.design.artifacts.schedule import Arm
from metricis.participants.models import AdverseEvent, Assessment, Participant, StruckRecord
from metricis.participants.services.clinical import record_adverse_event
from metricis.participants.services.editing import DateQueryError
from metricis.participants.services.participants import end_participation, reinstate_participant
from metricis.participants.services.striking import strike_out_record
from metricis.participants.services.visits import correct_visit
from tests.metricis.participants.helpers import (
    get_relative_date,
    import_tables,
    make_event_link,
    make_trial_design,
    make_week_visit,
)
from tests.metricis.participants.trial import TrialFixture
from tests.study_fixture import build_small_design, build_visit, run_jobs


def test_an_assessment_takes_its_visits_date_follows_it_and_can_be_corrected(trial, study_fixture):
    participant = trial.enrol("A-1", None, consented=False, enrolled_on=get_relative_date(-40))
    trial.sign(participant, -40)
    trial.record_visit(participant, "BASELINE", -33)
    visit = trial.record_visit(participant, "WEEK_4", -5)
    trial.start(participant, "WEEK_4")
    assessment = trial.complete(participant, "WEEK_4")
    assert (assessment.completed_on, assessment.date_warning) == (get_relative_date(-5), "")
    correct_visit(visit=visit, actor=study_fixture.dm, visit_date=get_relative_date(-4), reason="Misread.")
    assert trial.get_assessment(participant, "WEEK_4").completed_on == get_relative_date(-4)

    crc, url = (
        study_fixture.create_client("crc"),
        study_fixture.build_url("participants:assessment-correct", participant, assessment),
    )
    assert crc.post(url, {"completed_on": get_relative_date(-25)}).status_code == 400
    page = crc.post(url, {"completed_on": get_relative_date(-25), "reason": "Done early."}, follow=True).text
    assert "completed 21 days before" in page and "Far from its window" in page
    assert len(study_fixture.list_audit_entries("assessment_correct")) == 2


def test_a_withdrawal_keeps_the_early_termination_assessment_and_reinstating_reissues_the_rest(study_fixture):
    termination = build_visit("Early termination", None, type="unscheduled")
    trial = TrialFixture(
        study_fixture, [*make_trial_design(), termination, make_event_link("EARLY_TERMINATION", "A")]
    )
    withdrawn, dead = trial.enrol("A-1", 10), trial.enrol("A-2", 10)
    assert trial.describe_queue(withdrawn)[0] == "BASELINE A queued v1"
    end_participation(
        participant=withdrawn, actor=study_fixture.dm, reason="Asked to", end_date=get_relative_date(-1)
    )
    end_participation(participant=dead, actor=study_fixture.dm, died=True)
    assert (trial.describe_queue(withdrawn), trial.describe_queue(dead)) == (
        ["EARLY_TERMINATION A queued v1"],
        [],
    )
    trial.record_visit(withdrawn, "EARLY_TERMINATION")
    trial.start(withdrawn, "EARLY_TERMINATION")
    assert trial.complete(withdrawn, "EARLY_TERMINATION").status == "completed"
    reinstate_participant(participant=dead, actor=study_fixture.dm, reason="The wrong participant.")
    assert len(trial.describe_queue(dead)) == 5 and not Participant.objects.get(pk=dead.pk).died


def test_impossible_dates_are_queried_and_an_explanation_is_audited(trial, study_fixture):
    participant, crc = trial.enrol("A-1", 30, consented=False), study_fixture.create_client("crc")
    with pytest.raises(DateQueryError, match="more than a year before their enrolment"):
        trial.sign(participant, -800)
    trial.sign(participant, -20)
    with pytest.raises(DateQueryError, match="before their first consent"):
        trial.record_visit(participant, "BASELINE", -30)
    trial.record_visit(participant, "WEEK_4", -3)
    ending = {"participant": participant, "actor": study_fixture.dm, "reason": "Asked to"}
    with pytest.raises(DateQueryError, match="before Week 4"):
        end_participation(**ending, end_date=get_relative_date(-10))
    end_participation(**ending, end_date=get_relative_date(-2))

    url, visit = (
        study_fixture.build_url("participants:participant-visit", participant),
        {"name": "Call", "visit_date": get_relative_date()},
    )
    page = crc.post(url, visit).text
    assert "after they left the study" in page and 'name="query_response"' in page
    assert crc.post(url, visit | {"query_response": "A safety call."}).status_code == 302
    assert study_fixture.list_audit_entries("date_query")[0].detail.values["reason"] == "A safety call."
    assert record_adverse_event(
        participant=participant, actor=study_fixture.crc, term="Fall", start="2001-01-01"
    )


def test_each_occurrence_of_a_repeating_visit_is_due_done_or_missed(study_fixture):
    trial = TrialFixture(
        study_fixture,
        [*make_trial_design(), make_week_visit(1, 2, event_oid="SE.CALL", name="Call", repeat_every_days=7)],
    )
    participant = trial.enrol("A-1", 91)
    trial.record_visit(participant, "CALL", -81)
    calls = [
        (row.status, row.in_window) for row in trial.get_detail(participant).visits if row.name == "Call"
    ]
    assert calls == [("done", False), *[("missed", None)] * 11, ("due", None)]


def test_supervision_reports_missed_occurrences(study_fixture):
    baseline, _, form = build_small_design()
    TrialFixture(study_fixture, [baseline, form, make_week_visit(1, 2, name="Call", repeat_every_days=7)])
    names, start = [f"A-{number}" for number in range(30)], get_relative_date(-84)
    import_tables(
        study_fixture,
        dm="USUBJID,SITEID\n" + "\n".join(f"{name},101" for name in names),
        sv="USUBJID,VISIT,SVSTDTC\n" + "\n".join(f"{name},Baseline,{start}" for name in names),
    )
    run = study_fixture.run_task("trial_supervision")
    assert any("330" in reason for finding in run.findings.all() for reason in finding.reasons)


def test_an_unsigned_draft_hides_and_blocks_nothing(study_fixture):
    trial = TrialFixture(
        study_fixture,
        [*make_trial_design(), Arm(arm_oid="ARM.A", name="Active"), Arm(arm_oid="ARM.P", name="Placebo")],
    )
    first, second = trial.enrol("A-1", 28), trial.enrol("A-2", 28)
    trial.record_visit(first, "WEEK_4")
    study_fixture.apply_changeset(study_fixture.propose_changeset([make_week_visit(4, arms=["ARM.A"])]))
    trial.record_visit(second, "WEEK_4")
    assert [trial.get_visit_statuses(participant)["Week 4"] for participant in (first, second)] == [
        "done"
    ] * 2


def test_a_struck_out_participant_is_in_no_table_and_is_restored_whole(trial, study_fixture):
    participant, crc = trial.enrol("A-1"), study_fixture.create_client("crc")
    trial.start(participant, "BASELINE"), trial.complete(participant, "BASELINE")
    record_adverse_event(participant=participant, actor=study_fixture.crc, term="Stroke", serious=True)
    trial.publish_amendment([make_week_visit(6)])
    other = trial.enrol("B-1", site="102")
    trial.run_cutover()
    queue, url = (
        trial.describe_queue(participant),
        study_fixture.build_url("participants:participant-strike", participant),
    )
    assert "serious events: Stroke" in crc.get(url).text and crc.post(url).status_code == 400
    crc.post(url, {"reason": "A duplicate."})
    run_jobs()
    assert list(Participant.objects.all()) == [other] and not AdverseEvent.objects.exists()
    assert set(Assessment.objects.values_list("participant", flat=True)) == {other.pk}
    assert trial.get_version_number(other) == 1
    assert study_fixture.list_audit_entries("record_strike")[0].detail.values["before"]["identifier"] == "A-1"
    assert "A duplicate." in crc.get(study_fixture.build_url("participants:struck-records")).text
    assert all(
        finding.lapsed for finding in study_fixture.study.findings.filter(task_type="susar_assessment")
    )
    for finding in study_fixture.study.findings.all():
        assert study_fixture.create_client("safety").get(finding.get_absolute_url()).status_code < 500

    restore_url = study_fixture.build_url(
        "participants:api-struck-record-restore", StruckRecord.objects.get()
    )
    assert (
        study_fixture.create_api_client().post(restore_url, {"reason": "Not a duplicate."}).status_code == 200
    )
    assert trial.describe_queue(participant) == queue and participant.adverse_events.get().serious


def test_striking_out_the_day_zero_visit_takes_back_the_start(trial, study_fixture):
    participant = trial.enrol("A-1", None)
    strike_out_record(
        row=trial.record_visit(participant, "BASELINE"), actor=study_fixture.crc, reason="Not theirs."
    )
    participant.refresh_from_db()
    assert (participant.status, participant.anchor_date, participant.visits.count()) == ("screening", None, 0)


def test_no_page_says_corrected_when_nothing_changed(trial, study_fixture):
    participant, today = trial.enrol("A-1"), get_relative_date()
    visit, consent = trial.record_visit(participant, "BASELINE"), participant.consents.get()
    for name, ids, values in [
        ("participant-visit-correct", [visit], {"event_oid": "SE.BASELINE", "visit_date": today}),
        ("participant-consent-correct", [consent], {"signed_on": today}),
        ("participant-edit", [], {"enrolled_on": today, "anchor_date": today}),
    ]:
        url = study_fixture.build_url(f"participants:{name}", participant, *ids)
        page = study_fixture.create_client().post(url, values | {"reason": "None."}, follow=True).text
        assert "Nothing was changed." in page and "is corrected" not in page
