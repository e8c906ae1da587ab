"""Enrolling, and recording consents, visits, assessments and events, through pages and the API."""

from datetime import UTC, date, datetime

import pytest
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.consent import ConsentTrigger
from metricis.participants.models import Participant
from metricis.participants.services.participants import update_participant
from metricis.participants.signals import data_changed
from metricis.studies.models import Site
from tests.metricis.participants import helpers
from tests.metricis.participants.helpers import (
    get_relative_date,
    import_tables,
    make_consent,
    make_week_visit,
)
from tests.metricis.participants.trial import TrialFixture
from tests.study_fixture import build_visit


def test_a_coordinator_takes_someone_from_enrolment_to_withdrawal(trial, study_fixture):
    crc = study_fixture.create_client("crc")
    crc.post(
        study_fixture.build_url("participants:participant-enrol"),
        {"identifier": " A-1 ", "site": "101", "enrolled_on": get_relative_date(-5)},
    )
    participant = Participant.objects.get(identifier="A-1")
    assert "Consent is unknown, and owed" in crc.get(participant.get_absolute_url()).text

    crc.post(
        study_fixture.build_url("participants:participant-consent", participant),
        {"signed_on": get_relative_date(-5), "option_0": "no"},
    )
    assert participant.consents.get().options == {"SAMPLES": False}
    crc.post(
        study_fixture.build_url("participants:participant-visit", participant),
        {"event_oid": "SE.BASELINE", "visit_date": get_relative_date(-2)},
    )
    participant.refresh_from_db()
    assert (
        participant.status,
        participant.anchor_date,
        trial.get_assessment(participant, "WEEK_4").due_on,
    ) == ("on_study", get_relative_date(-2), get_relative_date(26))

    baseline = trial.get_assessment(participant, "BASELINE")
    crc.post(study_fixture.build_url("participants:assessment-start", participant, baseline))
    crc.post(study_fixture.build_url("participants:assessment-complete", participant, baseline))
    ending = {"status": "withdrawn", "end_date": get_relative_date(), "reason": "Moved away"}
    assert (
        crc.post(
            study_fixture.build_url("participants:participant-withdraw", participant), ending, follow=True
        ).status_code
        == 200
    )
    assert trial.describe_queue(participant) == ["BASELINE A completed v1"]
    assert trial.get_visit_statuses(participant) == {"Baseline": "done"} | {
        f"Week {n}": "not_applicable" for n in (4, 8, 12)
    }
    assert [event["kind"] for event in trial.get_detail(participant).history] == [
        "enrolled",
        "consent",
        "started",
        "ended",
    ]

    crc.post(
        study_fixture.build_url("participants:participant-reinstate", participant),
        {"reason": "The wrong participant."},
    )
    assert (
        len(trial.describe_queue(participant)) == 4
        and trial.get_visit_statuses(participant)["Week 4"] == "upcoming"
    )
    assert {
        entry.actor_name
        for entry in study_fixture.list_audit_entries()
        if entry.object_pk == str(participant.pk)
    } == {"crc"}


def test_a_script_does_the_same(trial, study_fixture):
    api = study_fixture.create_api_client("crc")
    enrolled = api.post(
        study_fixture.build_url("participants:api-participants"), {"participant_id": "A-1", "site": "101"}
    ).json()
    assert (enrolled["status"], enrolled["consent"], enrolled["consents_owed"]) == (
        "screening",
        "unknown",
        ["IC.MAIN"],
    )
    key, signature = enrolled["id"], {"signed_on": get_relative_date(), "options": {"SAMPLES": True}}
    assert (
        api.post(study_fixture.build_url("participants:api-participant-consents", key), signature).json()[
            "consent_version"
        ]
        == 1
    )
    assert (
        api.post(study_fixture.build_url("participants:api-participant-consents", key), signature).status_code
        == 409
    )
    api.post(
        study_fixture.build_url("participants:api-participant-visits", key),
        {"event_oid": "SE.BASELINE", "date": get_relative_date()},
    )
    first = api.get(study_fixture.build_url("participants:api-assessments", key)).json()["results"][0]
    assert (
        api.post(
            study_fixture.build_url("participants:api-assessment-complete", key, first["id"])
        ).status_code
        == 409
    )
    api.post(study_fixture.build_url("participants:api-assessment-start", key, first["id"]))
    done = api.post(study_fixture.build_url("participants:api-assessment-complete", key, first["id"])).json()
    assert (done["status"], done["version"], done["consent_version"]) == ("completed", 1, 1)
    visits = api.get(study_fixture.build_url("participants:api-participant-timeline", key)).json()["visits"]
    assert [(v["study_day"], v["target"]) for v in visits[:2]] == [
        (1, str(get_relative_date())),
        (29, str(get_relative_date(28))),
    ]
    assert api.post(study_fixture.build_url("participants:api-participant-withdraw", key)).status_code == 400
    assert (
        api.post(
            study_fixture.build_url("participants:api-participant-withdraw", key), {"reason": "Asked to"}
        ).json()["status"]
        == "withdrawn"
    )
    assert (
        api.get(study_fixture.build_url("participants:api-participants"), {"status": "active"}).json()[
            "count"
        ]
        == 0
    )


def test_a_coordinator_has_only_their_own_sites(trial, study_fixture):
    trial.enrol("OURS")
    other_site_participant, api = trial.enrol("THEIRS", site="102"), study_fixture.create_api_client("crc")
    assert [
        row["participant_id"]
        for row in api.get(study_fixture.build_url("participants:api-participants")).json()["results"]
    ] == ["OURS"]
    assert (
        b"THEIRS" not in api.get(study_fixture.build_url("participants:api-participants-export")).getvalue()
    )
    assert (
        study_fixture.create_client("crc").get(other_site_participant.get_absolute_url()).status_code == 404
    )
    assert (
        api.post(
            study_fixture.build_url("participants:api-adverse-events", other_site_participant),
            {"term": "Rash"},
        ).status_code
        == 404
    )
    assert (
        api.post(
            study_fixture.build_url("participants:api-participants"), {"participant_id": "X", "site": "102"}
        ).status_code
        == 400
    )
    assert [
        row["site"] for row in api.get(study_fixture.build_url("participants:api-rollout")).json()["results"]
    ] == ["101"]


@pytest.mark.parametrize(
    ("values", "status", "cause"),
    [
        ({"participant_id": "a-1"}, 409, "already has"),
        ({"enrolled_on": get_relative_date(2)}, 400, "in the future"),
        ({"enrolled_on": "0027-01-04"}, 400, "the year 27"),
        (
            {"enrolled_on": get_relative_date(-1), "anchor_date": get_relative_date(-2)},
            400,
            "before their enrolment",
        ),
        ({"age": 400}, 400, "The age"),
        ({"arm": "Placebo"}, 403, "blinded"),
        ({"version": 2}, 409, "Version 1 applies"),
    ],
)
def test_bad_enrolments_are_refused_with_the_cause(trial, study_fixture, values, status, cause):
    trial.enrol("A-1", consented=False)
    response = study_fixture.create_api_client().post(
        study_fixture.build_url("participants:api-participants"),
        {"participant_id": "B", "site": "101"} | values,
    )
    assert (response.status_code, Participant.objects.count()) == (status, 1) and cause in response.json()[
        "detail"
    ]


def test_a_refused_form_keeps_what_was_typed(trial, study_fixture):
    entry = {"identifier": "<b>KEEP</b>", "site": "101", "enrolled_on": get_relative_date(3)}
    page = (
        study_fixture.create_client()
        .post(study_fixture.build_url("participants:participant-enrol"), entry)
        .text
    )
    assert "in the future" in page and 'value="&lt;b&gt;KEEP&lt;/b&gt;"' in page


def test_earlier_values_never_disappear(trial, study_fixture):
    participant = trial.enrol("A-1")
    update_participant(participant=participant, actor=study_fixture.dm, age=5)
    with pytest.raises(InvalidInputError, match="reason"):
        update_participant(participant=participant, actor=study_fixture.dm, age=6)
    for age in (6, None):
        update_participant(participant=participant, actor=study_fixture.dm, age=age, reason="Misread.")
    changes = [entry.detail.values for entry in study_fixture.list_audit_entries("participant_update")]
    assert [(c["before"]["age"], c["after"]["age"]) for c in changes] == [(None, 5), (5, 6), (6, None)]


def test_day_15_with_three_days_either_side(study_fixture):
    trial = TrialFixture(
        study_fixture,
        [
            *helpers.make_trial_design(),
            build_visit("Day 15", 14, window_before=3, window_after=3),
            make_week_visit(3, None),
        ],
    )
    march = {n: (date(2024, 3, n) - get_relative_date()).days for n in (1, 12, 18, 19)}
    for number, fits in [(12, True), (18, True), (19, False)]:
        participant = trial.enrol(f"A-{number}", -march[1], consented=False)
        trial.record_visit(participant, "DAY_15", march[number])
        trial.record_visit(participant, "WEEK_3", march[19])
        judged = {row.name: row.in_window for row in trial.get_detail(participant).visits}
        assert (judged["Day 15"], judged["Week 3"]) == (fits, None)


def test_only_a_closed_window_makes_a_visit_missed(study_fixture):
    optional = make_week_visit(5, mandatory=False)
    trial = TrialFixture(
        study_fixture,
        [
            *helpers.make_trial_design(),
            make_week_visit(3, None),
            optional,
            build_visit("Call", 20, repeat_every_days=20),
        ],
    )
    participant = trial.enrol("A-1", 54)
    trial.record_visit(participant, "CALL", -34)
    assert [(row.name, row.status) for row in trial.get_detail(participant).visits] == [
        *[("Baseline", "missed"), ("Call", "done"), ("Week 3", "overdue"), ("Week 4", "missed")],
        *[
            ("Week 5", "not_done"),
            ("Call", "missed"),
            ("Week 8", "due"),
            ("Call", "upcoming"),
            ("Week 12", "upcoming"),
        ],
    ]


def test_today_is_the_sites_and_a_booked_time_keeps_its_wall_clock(trial, study_fixture, monkeypatch):
    Site.objects.filter(code="101").update(time_zone="America/Toronto")
    monkeypatch.setattr(timezone, "now", lambda: datetime(2024, 2, 11, 4, 30, tzinfo=UTC))
    api, values = study_fixture.create_api_client(), {"participant_id": "A-1", "site": "101"}
    assert (
        api.post(
            study_fixture.build_url("participants:api-participants"), values | {"anchor_date": "2024-02-11"}
        ).status_code
        == 400
    )
    key = api.post(
        study_fixture.build_url("participants:api-participants"), values | {"anchor_date": "2024-02-10"}
    ).json()["id"]
    entries = api.get(study_fixture.build_url("participants:api-assessments", key)).json()["results"][1:3]
    booked = [
        api.post(
            study_fixture.build_url("participants:api-assessment-book", key, e["id"]), {"due_time": "23:30"}
        )
        for e in entries
    ]
    assert [b.json()["due_at"] for b in booked] == ["2024-03-09T23:30:00-05:00", "2024-04-06T23:30:00-04:00"]


def test_a_visit_is_recorded_once_and_corrected_with_a_reason(trial, study_fixture):
    participant = trial.enrol("A-1", None, consented=False, enrolled_on=get_relative_date(-9))
    trial.sign(participant, -9)
    baseline = trial.record_visit(participant, "BASELINE", -5)
    with pytest.raises(ConflictError, match="already recorded"):
        trial.record_visit(participant, "BASELINE")
    url = study_fixture.build_url("participants:api-participant-visit", participant, baseline)
    assert study_fixture.create_api_client().patch(url, {"date": get_relative_date(-3)}).status_code == 400
    assert (
        study_fixture.create_api_client()
        .patch(url, {"date": get_relative_date(-3), "reason": "Misread."})
        .status_code
        == 200
    )
    assert trial.get_assessment(participant, "WEEK_4").due_on == get_relative_date(25)
    assert study_fixture.list_audit_entries("visit_correct")[0].detail.values["before"]["start"] == str(
        get_relative_date(-5)
    )


def test_no_assessment_starts_without_the_consents_that_are_due(study_fixture):
    lumbar = make_consent(consent_oid="IC.LP", name="Lumbar puncture", options=[])
    due = {"consent_oid": "IC.LP", "when": "before_visit", "event_oid": "SE.WEEK_4"}
    trial = TrialFixture(
        study_fixture,
        [*helpers.make_trial_design(), lumbar, ConsentTrigger(trigger_oid="ICT.LP", name="Before", **due)],
    )
    participant = trial.enrol("A-1", consented=False)
    with pytest.raises(ConflictError, match="Main consent"):
        trial.start(participant, "BASELINE")
    with pytest.raises(InvalidInputError, match="each optional part"):
        trial.sign(participant, options={})
    trial.sign(participant, consent_oid="IC.LP", options={})
    assert trial.get_detail(participant).summary.consent == "unknown"
    main = trial.sign(participant)
    assert trial.start(participant, "WEEK_4").consent == main
    other = trial.enrol("A-2")
    with pytest.raises(ConflictError, match="Lumbar puncture"):
        trial.start(other, "WEEK_4")


def test_the_database_refuses_to_change_a_completed_assessment(trial):
    participant = trial.enrol("A-1")
    trial.start(participant, "BASELINE")
    trial.complete(participant, "BASELINE")
    with pytest.raises(IntegrityError), transaction.atomic():
        participant.assessments.update(battery_oid="BAT.B")


def test_safety_reporting_is_never_blocked(trial, study_fixture):
    participant, received_kinds = trial.enrol("A-1", 40, consented=False), []
    study_fixture.create_api_client().post(
        study_fixture.build_url("participants:api-participant-withdraw", participant), {"reason": "Asked to"}
    )
    data_changed.connect(listener := lambda kinds, **_: received_kinds.append(kinds))
    entry = {
        "term": "Fall",
        "start": f"{get_relative_date(-35):%b %Y}",
        "grade": 3,
        "hospitalisation": "true",
    }
    study_fixture.create_client("crc").post(
        study_fixture.build_url("participants:adverse-event-new", participant), entry | {"death": "false"}
    )
    data_changed.disconnect(listener)
    event = participant.adverse_events.get()
    assert (event.start, event.start_date, event.aware_on) == (f"{get_relative_date(-35):%Y-%m}", None, None)
    assert (event.hospitalisation, event.death, event.disability, received_kinds) == (
        True,
        False,
        None,
        [{"adverse_events"}],
    )

    safety, url = (
        study_fixture.create_api_client("safety"),
        study_fixture.build_url("participants:api-adverse-event", participant, event),
    )
    assert safety.patch(url, {"grade": 1, "reason": "No."}).status_code == 403
    assert safety.patch(url, {"aware_on": get_relative_date(-400)}).status_code == 400
    assert safety.patch(url, {"aware_on": get_relative_date(-2)}).json()["aware_on"] == str(
        get_relative_date(-2)
    )
    assert safety.patch(url, {"aware_on": get_relative_date(-1)}).status_code == 400
    ambiguous = study_fixture.create_api_client().post(
        study_fixture.build_url("participants:api-adverse-events", participant),
        {"term": "Rash", "start": "03/04/2024"},
    )
    assert "day first or month first" in ambiguous.json()["detail"]


def test_saving_an_imported_event_changes_only_what_was_typed(trial, study_fixture):
    ae = "USUBJID,AETERM,AESTDTC,AEREL,AESEV,AESER\nA-1,Rash,2020-03,Remote,mild,N"
    import_tables(study_fixture, dm="USUBJID,SITEID\nA-1,101", ae=ae)
    participant = Participant.objects.get()
    url = study_fixture.build_url("participants:adverse-event", participant, participant.adverse_events.get())
    shown = {field.name: field.value() for field in study_fixture.create_client().get(url).context["form"]}
    study_fixture.create_client().post(
        url, {name: v for name, v in shown.items() if v is not None} | {"aware_on": get_relative_date()}
    )
    assert study_fixture.list_audit_entries("adverse_event_update")[0].detail.values["after"] == {
        "aware_on": str(get_relative_date())
    }
    import_tables(study_fixture, ae=ae)
    assert participant.adverse_events.get().aware_on == get_relative_date()


def test_a_newer_screening_value_takes_the_place_of_the_older(trial, study_fixture):
    participant = trial.enrol("A-1")
    study_fixture.create_client("crc").post(
        study_fixture.build_url("participants:screening-value-new", participant),
        {"name": "HbA1c", "value": "<7"},
    )
    study_fixture.create_api_client().post(
        study_fixture.build_url("participants:api-screening-values", participant),
        {"name": "hba1c", "value": "6,5", "unit": "%"},
    )
    assert [(v.name, v.number) for v in participant.screening_values.all()] == [
        ("HbA1c", None),
        ("HbA1c", 6.5),
    ]
    page = study_fixture.create_client().get(participant.get_absolute_url()).text
    assert "6,5 %" in page and "&lt;7" not in page


def test_the_number_of_queries_does_not_grow_with_the_study(trial, study_fixture):
    def count_queries():
        with CaptureQueriesContext(connection) as seen:
            for name in (
                "participants:participants",
                "participants:api-participants",
                "participants:rollout",
                "participants:todos",
                "participants:api-todos",
            ):
                assert browser.get(study_fixture.build_url(name)).status_code == 200
        return len(seen)

    browser = study_fixture.create_client()
    trial.enrol("A-0")
    trial.publish_amendment(helpers.make_battery_swap())
    trial.run_cutover()
    baseline_count = count_queries()
    import_tables(
        study_fixture,
        dm="USUBJID,SITEID,RFSTDTC\n"
        + "\n".join(f"B-{n},10{1 + n % 3},{get_relative_date(-9)}" for n in range(12)),
    )
    trial.run_cutover()
    assert count_queries() <= baseline_count


def test_a_coordinator_with_no_site_is_told_so(study_fixture):
    study_fixture.study.members.get(user=study_fixture.crc).sites.clear()
    page = study_fixture.create_client("crc").get(study_fixture.build_url("participants:participants")).text
    assert "You have no site yet" in page and "Enrol a participant" not in page
