"""Site activation, cutover and re-consent, with the database."""

import csv
import io
import json

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.cutover import ChecklistStep
from metricis.participants import bulk
from metricis.participants.cutover import runs
from metricis.participants.cutover.activation import activate_site
from metricis.participants.cutover.executor import CutoverExecutor
from metricis.participants.impact_loader import compute_impact
from metricis.participants.models import Assessment, Participant, Todo
from metricis.participants.services.participants import end_participation
from metricis.studies.access import get_study_access
from tests.metricis.participants.helpers import (
    get_relative_date,
    import_tables,
    make_battery,
    make_battery_swap,
    make_consent,
    make_cutover_plan,
    make_event_link,
    make_week_visit,
    publish_artifacts,
)
from tests.study_fixture import run_jobs


def dump_participant_rows():
    return [list(model.objects.order_by("pk").values()) for model in (Participant, Assessment, Todo)]


def test_a_new_week_6_is_scheduled_at_week_3_and_never_missed_at_week_9(trial, study_fixture, advance_clock):
    early, late = trial.enrol("EARLY", 21), trial.enrol("LATE", 63)
    trial.publish_amendment([make_week_visit(6)])
    trial.run_cutover()
    assert (trial.get_visit_statuses(early)["Week 6"], trial.get_visit_statuses(late)["Week 6"]) == (
        "upcoming",
        "not_applicable",
    )
    (todo,) = (
        study_fixture.create_api_client("crc")
        .get(study_fixture.build_url("participants:api-todos"))
        .json()["results"]
    )
    assert (todo["participant_id"], todo["kind"], todo["due_on"]) == (
        "EARLY",
        "schedule",
        str(get_relative_date(18)),
    )
    assert (
        study_fixture.create_api_client("crc")
        .post(study_fixture.build_url("participants:api-todo-done", todo["id"]))
        .json()["done_at"]
    )
    advance_clock(30)
    assert (trial.get_visit_statuses(early)["Week 6"], trial.get_visit_statuses(late)["Week 6"]) == (
        "missed",
        "not_applicable",
    )


def test_a_week_2_added_after_weeks_4_and_8_is_ordered_by_time_and_misses_nothing(trial):
    participant = trial.enrol("A-1", 30)
    trial.record_visit(participant, "BASELINE", -30)
    trial.record_visit(participant, "WEEK_4", -2)
    trial.publish_amendment([make_week_visit(2, order=99)])
    trial.run_cutover()
    assert list(trial.get_visit_statuses(participant)) == [
        "Baseline",
        "Week 2",
        "Week 4",
        "Week 8",
        "Week 12",
    ]
    assert "missed" not in trial.get_visit_statuses(participant).values()


def test_a_done_visit_keeps_the_window_that_it_was_done_under(trial):
    participant, late_entry = trial.enrol("A-1", 33), trial.enrol("A-2", 33)
    trial.record_visit(participant, "WEEK_4", -2)
    trial.publish_amendment([make_week_visit(4, 1)])
    trial.run_cutover()
    trial.record_visit(late_entry, "WEEK_4", -2)
    for each in (participant, late_entry):
        assert [(row.version, row.in_window) for row in trial.get_detail(each).visits if row.attended] == [
            (1, True)
        ]


def test_the_default_policy_for_each_kind_of_queue_entry(trial, study_fixture):
    participant, elsewhere, withdrawn = trial.enrol("A-1"), trial.enrol("B-1", site="102"), trial.enrol("A-2")
    end_participation(participant=withdrawn, actor=study_fixture.dm, reason="Asked to")
    trial.start(participant, "BASELINE")
    trial.complete(participant, "BASELINE")
    trial.start(participant, "WEEK_4")
    completed, queued = (
        participant.assessments.filter(status="completed").values().get(),
        trial.get_assessment(participant, "WEEK_8"),
    )
    trial.publish_amendment(
        [
            make_battery("B"),
            *(make_event_link(event, "B") for event in ("BASELINE", "WEEK_4", "WEEK_8", "WEEK_12")),
        ]
    )
    trial.run_cutover()
    assert trial.describe_queue(participant) == [
        *("BASELINE A completed v1", "WEEK_4 A in_progress v1", "WEEK_8 B queued v2", "WEEK_12 B queued v2")
    ]
    assert participant.assessments.filter(status="completed").values().get() == completed
    assert trial.get_assessment(participant, "WEEK_8").replaces == queued
    assert trial.complete(participant, "WEEK_4").version.number == 1
    assert (
        trial.get_version_number(elsewhere),
        {entry[-11:] for entry in trial.describe_queue(elsewhere)},
    ) == (1, {"A queued v1"})
    assert (trial.get_version_number(withdrawn), trial.describe_queue(withdrawn)) == (1, [])


def test_a_swap_with_reconsent_holds_new_assessments_until_it_is_signed(trial, study_fixture):
    participant = trial.enrol("A-1", 28)
    trial.start(participant, "WEEK_4")
    trial.complete(participant, "WEEK_4")
    trial.publish_amendment(make_battery_swap())
    trial.run_cutover()
    assert trial.describe_queue(participant) == [
        "BASELINE A held v1",
        "WEEK_4 A completed v1",
        "WEEK_8 A held v1",
        "WEEK_12 A held v1",
    ]
    with pytest.raises(ConflictError, match="held until"):
        trial.start(participant, "WEEK_8")
    assert (
        study_fixture.create_api_client()
        .post(study_fixture.build_url("participants:api-todo-done", Todo.objects.get()))
        .status_code
        == 409
    )
    assert (
        study_fixture.create_api_client()
        .post(study_fixture.build_url("participants:api-adverse-events", participant), {"term": "Rash"})
        .status_code
        == 201
    )

    trial.sign(participant, sharing=False)
    assert trial.describe_queue(participant) == [
        "BASELINE A queued v2",
        "WEEK_4 A completed v1",
        "WEEK_8 B queued v2",
        "WEEK_12 B queued v2",
    ]
    assert trial.get_version_number(participant) == 2 and Todo.objects.get().done_at
    signed = [(each.consent_version, each.options) for each in participant.consents.all()]
    assert signed == [(1, {"SAMPLES": True}), (2, {"SAMPLES": False})]
    assert trial.start(participant, "WEEK_8").consent.consent_version == 2


def test_a_reconsent_recorded_in_error_is_struck_out_and_owed_again(trial, study_fixture):
    participant = trial.enrol("A-1", 50)
    trial.publish_amendment(make_battery_swap())
    url = study_fixture.build_url(
        "participants:api-participant-consent", participant, trial.sign(participant)
    )
    assert (
        study_fixture.create_api_client()
        .patch(url, {"signed_on": get_relative_date(-1), "reason": "Before it was live."})
        .status_code
        == 409
    )
    study_fixture.create_api_client().patch(url, {"signed_on": None, "reason": "Another participant's form."})
    assert (trial.describe_queue(participant), participant.consents.count()) == (
        ["BASELINE A held v2", "WEEK_8 B held v2", "WEEK_12 B held v2"],
        2,
    )
    assert Todo.objects.get(done_at=None).kind == "reconsent"


def test_a_new_screening_visit_is_offered_to_those_in_screening_but_never_missed(trial):
    participant = trial.enrol("A-1", None)
    trial.publish_amendment([make_week_visit(2, event_oid="SE.RUN_IN", name="Run-in", target_day=-14)])
    trial.run_cutover()
    assert trial.get_visit_statuses(participant)["Run-in"] == "upcoming"
    trial.record_visit(participant, "BASELINE")
    assert trial.get_visit_statuses(participant)["Run-in"] == "not_applicable"


def test_a_typo_in_the_consent_holds_nobody(trial):
    participant = trial.enrol("A-1")
    trial.publish_amendment([make_consent(2, summary="Spelt right.")])
    trial.run_cutover()
    assert trial.get_version_number(participant) == 2 and not Todo.objects.exists()
    assert not Assessment.objects.filter(status="held").exists()


def test_a_cosmetic_v3_neither_forgives_nor_repeats_the_reconsent_of_v2(trial):
    slow, prompt = trial.enrol("SLOW"), trial.enrol("PROMPT")
    trial.publish_amendment(make_battery_swap())
    trial.run_cutover()
    trial.sign(prompt)
    trial.publish_amendment([make_consent(3, summary="Spelt right.")])
    trial.run_cutover()
    assert [
        (trial.get_version_number(participant), trial.get_detail(participant).summary.consent)
        for participant in (slow, prompt)
    ] == [*[(1, "reconsent"), (3, "given")]]
    assert [(t.participant, t.version.number) for t in Todo.objects.filter(done_at=None)] == [(slow, 3)]
    trial.sign(slow)
    assert trial.get_version_number(slow) == 3


def test_the_server_checks_a_page_that_was_open_when_v2_went_live(trial, study_fixture):
    participant, crc = trial.enrol("A-1", 20), study_fixture.create_client("crc")
    start_button = study_fixture.build_url(
        "participants:assessment-start", participant, trial.get_assessment(participant, "WEEK_8")
    )
    consent_form = (
        study_fixture.build_url("participants:participant-consent", participant) + "?consent=1%3AIC.MAIN"
    )
    assert (
        f'action="{consent_form}"'
        in crc.get(study_fixture.build_url("participants:participant-consent", participant)).text
    )
    trial.publish_amendment(make_battery_swap())
    assert "must re-consent first" in crc.post(start_button).text
    signature = {"signed_on": get_relative_date(), "option_0": "yes"}
    assert "Version 2 was live at site 101" in crc.post(consent_form, signature).text
    crc.post(consent_form, signature | {"reason": "Signed this morning, before the approval came."})
    assert (participant.consents.count(), trial.get_detail(participant).summary.consent) == (2, "reconsent")

    trial.sign(participant)
    assert "has replaced this assessment" in crc.post(start_button).text
    visit = {"event_oid": "SE.WEEK_4", "visit_date": get_relative_date(), "version": 1}
    refused = crc.post(study_fixture.build_url("participants:participant-visit", participant), visit).text
    assert "Version 2 applies now" in refused and 'name="version" value="2"' in refused


def test_a_changed_assessment_cannot_start_between_activation_and_cutover(trial):
    participant = trial.enrol("A-1")
    trial.publish_amendment([make_battery("B"), make_event_link("WEEK_8", "B")])
    with pytest.raises(ConflictError, match="run the cutover"):
        trial.start(participant, "WEEK_8")
    assert trial.start(participant, "WEEK_4").status == "in_progress"


def test_v2_approved_at_site_a_only(trial, study_fixture):
    here, there = trial.enrol("A-1"), trial.enrol("B-1", site="102")
    trial.publish_amendment(make_battery_swap())
    assert [trial.get_version_number(trial.enrol(f"NEW-{site}", site=site)) for site in ("101", "102")] == [
        2,
        1,
    ]
    assert (
        "Main consent v1"
        in study_fixture.create_client()
        .get(study_fixture.build_url("participants:participant-consent", there))
        .text
    )
    with pytest.raises(ConflictError, match="was not live at site 102"):
        trial.sign(there, version=2)
    with pytest.raises(ConflictError, match="was not live at site 101"):
        trial.sign(here, -1, version=2)

    def fetch_rollout_rows():
        rows = (
            study_fixture.create_api_client()
            .get(study_fixture.build_url("participants:api-rollout"))
            .json()["results"]
        )
        return [(r["version"], r["by_version"], r["awaiting_cutover"], r["awaiting_consent"]) for r in rows]

    assert fetch_rollout_rows() == [(2, {"1": 1, "2": 1}, 1, 0), (1, {"1": 2}, 0, 0)]
    trial.run_cutover()
    assert fetch_rollout_rows() == [(2, {"1": 1, "2": 1}, 0, 1), (1, {"1": 2}, 0, 0)]


def test_an_approval_before_anyone_joins_leaves_other_sites_behind(trial):
    trial.publish_amendment([make_week_visit(6)])
    assert [trial.get_version_number(trial.enrol(f"NEW-{site}", site=site)) for site in ("101", "102")] == [
        2,
        1,
    ]


def test_a_site_goes_live_at_the_later_of_publication_and_approval(trial, study_fixture):
    trial.enrol("A-1")
    first, draft = (
        trial.version,
        study_fixture.apply_changeset(study_fixture.propose_changeset([make_week_visit(6)])),
    )
    with pytest.raises(ConflictError, match="not published"):
        activate_site(
            site=study_fixture.site, version=draft, actor=study_fixture.dm, approved_on=get_relative_date()
        )
    trial.version = study_fixture.publish_version(draft)
    for values in ({"approved_on": get_relative_date(2)}, {"reference": "No date"}):
        with pytest.raises(InvalidInputError):
            trial.activate("101", **values)
    assert trial.activate("101", approved_on=get_relative_date(-10)).live_on == get_relative_date()
    for version in (first, trial.version):
        with pytest.raises(ConflictError, match="already on version 2"):
            activate_site(
                site=study_fixture.site,
                version=version,
                actor=study_fixture.dm,
                approved_on=get_relative_date(),
            )


def test_removing_a_hazard_goes_first_and_leaves_approval_and_reconsent_owed(trial, study_fixture):
    participant, api = trial.enrol("A-1", 28), study_fixture.create_api_client()
    trial.publish_amendment(make_battery_swap(), sites=())
    api.post(
        study_fixture.build_url("participants:api-activations"),
        {"site": "101", "hazard_reason": "Battery A provokes seizures."},
    )
    trial.run_cutover()
    assert (trial.get_version_number(participant), trial.describe_queue(participant)[-1]) == (
        2,
        "WEEK_12 B held v2",
    )
    assert (
        study_fixture.list_audit_entries("site_activate")[0].detail.values["reason"]
        == "Battery A provokes seizures."
    )
    assert (
        "Approval owed"
        in study_fixture.create_client().get(study_fixture.build_url("participants:rollout")).text
    )
    api.post(
        study_fixture.build_url("participants:api-activations"),
        {"site": "101", "approved_on": get_relative_date(), "reference": "EC-12"},
    )
    assert (
        "Approval owed"
        not in study_fixture.create_client().get(study_fixture.build_url("participants:rollout")).text
    )
    trial.sign(participant)
    assert trial.describe_queue(participant)[-1] == "WEEK_12 B queued v2" and Todo.objects.get().done_at


def test_three_moves_make_three_entries_the_same_on_screen_and_in_export(trial, study_fixture):
    for number in range(3):
        trial.enrol(f"A-{number}")
    trial.publish_amendment([make_week_visit(6)])
    trial.run_cutover()
    monitor, query = study_fixture.create_client("monitor"), {"action": "participant_move"}
    shown = [
        (row["object"], *row["changes"])
        for row in monitor.get(study_fixture.build_url("studies:audit"), query).context["rows"]
    ]
    assert shown == [(f"A-{number}", ("version", "1", "2")) for number in (2, 1, 0)]
    text = (
        monitor.get(study_fixture.build_url("studies:audit-export", "csv"), query)
        .getvalue()
        .decode("utf-8-sig")
    )
    rows = [
        (r["object"], json.loads(r["before"]), json.loads(r["after"]))
        for r in csv.DictReader(io.StringIO(text))
    ]
    assert rows == [(f"A-{number}", {"version": 1}, {"version": 2}) for number in range(3)]


def test_no_consent_date_is_unknown_and_owed(trial, study_fixture):
    import_tables(study_fixture, dm=f"USUBJID,SITEID,RFSTDTC,RFICDTC\nA-1,101,{get_relative_date()},2020-03")
    (listed,) = (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("participants:api-participants"))
        .json()["results"]
    )
    assert (listed["consent"], listed["consents_owed"]) == ("unknown", ["IC.MAIN"])
    trial.publish_amendment([make_week_visit(6)])
    assert "No consent date is on record" in trial.run_cutover().moves.get().outcome


def test_the_signed_plan_governs_the_cutover_and_is_shown(trial, study_fixture):
    participant, steps = trial.enrol("A-1"), [ChecklistStep(task="Retrain the raters.", owner="crc")]
    trial.publish_amendment(
        [
            make_battery("B"),
            make_event_link("WEEK_8", "B"),
            make_cutover_plan(reconsent="notice", queued="keep", checklist=steps),
        ]
    )
    assert (
        "Retrain the raters."
        in study_fixture.create_client("crc").get(study_fixture.build_url("participants:rollout")).text
    )
    trial.run_cutover()
    assert (trial.describe_queue(participant)[2], Todo.objects.get().kind) == ("WEEK_8 A queued v1", "notice")
    assert trial.start(participant, "WEEK_8").battery_oid == "BAT.A"


def test_a_dry_run_changes_nothing_and_the_real_run_shows_what_moved_since(trial, study_fixture):
    _, leaves = trial.enrol("STAYS"), trial.enrol("LEAVES")
    trial.enrol("WAITS", site="102")
    trial.publish_amendment([make_week_visit(6)])
    before, api = dump_participant_rows(), study_fixture.create_api_client()
    dry = api.post(study_fixture.build_url("participants:api-cutovers")).json()
    assert dump_participant_rows() == before and (
        dry["expected"]["moves"],
        dry["expected"]["awaits_site"],
    ) == (2, 1)
    end_participation(participant=leaves, actor=study_fixture.dm, reason="Asked to")
    trial.activate("102")
    start = study_fixture.build_url("participants:api-cutover-start", dry["id"])
    assert [api.post(start).status_code for _ in range(2)] == [202, 409]
    run_jobs()
    moved = api.get(
        study_fixture.build_url("participants:api-cutover-moves", dry["id"]), {"differs": "true"}
    ).json()["results"]
    move_summaries = [(m["participant_id"], m["reviewed"][:5], m["outcome"][:9]) for m in moved]
    assert move_summaries == [("LEAVES", "Moves", "Withdrawn"), ("WAITS", "", "Moves fro")]
    assert (
        "things had changed since the dry run"
        in study_fixture.create_client().get(study_fixture.build_url("participants:cutover", dry["id"])).text
    )
    assert api.post(start).status_code == 409


def test_a_run_that_fails_part_way_is_resumed(trial, study_fixture, monkeypatch):
    import_tables(
        study_fixture,
        dm="USUBJID,SITEID,RFSTDTC\n" + "\n".join(f"A-{n},101,{get_relative_date(-n)}" for n in range(5)),
    )
    trial.publish_amendment([make_week_visit(6)])
    monkeypatch.setattr(runs, "BATCH", 2)
    apply_steps = CutoverExecutor.apply_steps

    def fail_in_the_second_batch(executor, steps, *arguments):
        apply_steps(executor, steps, *arguments)
        assert steps[0].actual.person.identifier != "A-2"

    with monkeypatch.context() as broken:
        broken.setattr(CutoverExecutor, "apply_steps", fail_in_the_second_batch)
        cutover = trial.run_cutover()
    assert (cutover.status, cutover.done, len(study_fixture.list_audit_entries("participant_move"))) == (
        "failed",
        2,
        2,
    )
    assert Participant.objects.filter(version=trial.version).count() == 2
    cutover = trial.run_cutover(cutover)
    assert (cutover.status, cutover.totals) == ("completed", cutover.expected)
    assert len(study_fixture.list_audit_entries("participant_move")) == Todo.objects.count() == 5


CHANGES = [
    [make_week_visit(6)],
    [make_week_visit(2), make_event_link("WEEK_2", "A")],
    [make_week_visit(4, 1)],
    [make_week_visit(8, target_day=49)],
    [make_week_visit(12, target_day=90)],
    [make_battery("B"), make_event_link("WEEK_4", "B")],
    [make_battery("A").model_copy(update={"version": 2})],
    [make_consent(2, requires_reconsent=True)],
]
policies = st.builds(
    make_cutover_plan,
    reconsent=st.sampled_from(["none", "none", "notice", "required"]),
    queued=st.sampled_from(["reissue", "reissue_changed", "keep"]),
    in_progress=st.sampled_from(["finish", "restart"]),
    awaiting_consent=st.sampled_from(["hold", "continue"]),
)
STATUS_BY_EFFECT = {"reissued": "cancelled", "cancelled": "cancelled", "held": "held", "released": "queued"}


def predict_queue(outcome, effects):
    """The queue that applying `effects` to `outcome.person` should produce."""
    queue = {
        e.id: (e.event_oid, e.battery_oid, e.battery_version, e.status, e.due_on)
        for e in outcome.person.queue
    }
    for index, effect in enumerate(effects):
        if effect.entry:
            *same, status, due = queue[effect.entry.id]
            due = effect.due_on if effect.kind == "redated" else due
            queue[effect.entry.id] = (*same, STATUS_BY_EFFECT.get(effect.kind, status), due)
        if effect.kind in ("issued", "reissued"):
            queue[index] = (
                effect.event_oid,
                effect.battery_oid,
                effect.battery_version,
                "queued",
                effect.due_on,
            )
    return sorted(map(str, (entry for entry in queue.values() if entry[3] != "cancelled")))


def load_stored_queue(key):
    rows = Assessment.objects.filter(participant=key).exclude(status="cancelled")
    return sorted(
        map(str, rows.values_list("event_oid", "battery_oid", "battery_version", "status", "due_on"))
    )


def test_the_preview_is_what_the_cutover_does(trial, study_fixture, monkeypatch):
    monkeypatch.setattr(runs, "BATCH", 4)
    monkeypatch.setattr(bulk, "PAUSE_SECONDS", 0)
    participants = [
        trial.enrol(f"P-{n}", n, site="102" if n == 14 else "101") for n in (None, 0, 14, 28, 31, 53, 90)
    ]
    trial.start(participants[3], "WEEK_4")
    trial.start(participants[4], "WEEK_4")
    trial.complete(participants[4], "WEEK_4")
    trial.record_visit(participants[4], "WEEK_4")
    end_participation(participant=trial.enrol("GONE", 9), actor=study_fixture.dm, reason="Asked to")
    completed = list(Assessment.objects.filter(status="completed").values())
    old = trial.version.design

    @settings(max_examples=15, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(st.sampled_from(CHANGES), min_size=1, max_size=4, unique_by=id), policies, st.booleans())
    def check_cutover(changes, policy, drop_a_link):
        put, remove = (
            [policy, *(a for change in changes for a in change)],
            [make_event_link("WEEK_12", "A")] * drop_a_link,
        )
        with transaction.atomic():
            report = compute_impact(
                get_study_access(study_fixture.study.pk, study_fixture.dm),
                old.with_changes(put, [a.key for a in remove]),
            )
            trial.version = publish_artifacts(study_fixture, put, remove)
            trial.activate("101"), trial.activate("102")
            cutover = trial.run_cutover()
            assert cutover.totals == cutover.expected == report.by_site
            assert not runs.list_moves(cutover, differing=True).exists()
            on = dict(Participant.objects.values_list("pk", "version__number"))
            for outcome in report.outcomes:
                assert on[outcome.person.id] == (2 if outcome.result == "moves" else 1)
                assert load_stored_queue(outcome.person.id) == predict_queue(outcome, outcome.queue)
            done, logged = dump_participant_rows(), len(study_fixture.list_audit_entries())
            trial.run_cutover()
            assert dump_participant_rows() == done and len(study_fixture.list_audit_entries()) == logged + 3
            for outcome in [o for o in report.outcomes if o.result == "awaits_consent"][:4]:
                trial.sign(Participant.objects.get(pk=outcome.person.id), sharing=False)
                assert load_stored_queue(outcome.person.id) == predict_queue(
                    outcome, outcome.queue_on_consent
                )
            assert list(Assessment.objects.filter(status="completed").values()) == completed
            transaction.set_rollback(True)

    check_cutover()


def test_a_visit_entered_before_the_same_days_reconsent_gets_the_new_battery(trial):
    visit_first, consent_first = trial.enrol("A-1", 56), trial.enrol("A-2", 56)
    trial.publish_amendment(make_battery_swap())
    trial.run_cutover()
    trial.record_visit(visit_first, "WEEK_8")
    trial.sign(visit_first), trial.sign(consent_first)
    trial.record_visit(consent_first, "WEEK_8")
    for participant in (visit_first, consent_first):
        assert "WEEK_8 B queued v2" in trial.describe_queue(participant)
        assert participant.visits.get().version.number == 2


def test_a_site_that_skips_versions_owes_each_notice_and_is_told_what_changed(trial):
    participant = trial.enrol("A-1")
    trial.publish_amendment([make_week_visit(6), make_cutover_plan(reconsent="notice")], sites=())
    trial.publish_amendment(
        [make_week_visit(8, target_day=60), make_cutover_plan(reconsent="notice", version=3)], sites=()
    )
    trial.publish_amendment([make_week_visit(12, 5)])
    trial.run_cutover()
    assert sorted(participant.todos.filter(kind="notice").values_list("text", flat=True)) == [
        "Tell them what changes in version 2. The visit Week 6 is added.",
        "Tell them what changes in version 3. Week 8 is 4 days later.",
    ]


def test_a_later_amendment_replaces_an_open_request_to_update_bookings(trial):
    participant = trial.enrol("A-1")
    for changes in ([make_week_visit(6), make_week_visit(8, target_day=60)], [make_week_visit(8)]):
        trial.publish_amendment(changes)
        trial.run_cutover()
    replaced, current = participant.todos.order_by("version__number")
    assert replaced.done_at and replaced.is_replaced and "Week 8 moves" in replaced.text
    assert current.done_at is None and "Week 6 is added" in current.text and "Week 8" not in current.text


def test_a_done_visit_keeps_its_name_when_an_amendment_moves_it(trial):
    done, ahead = trial.enrol("A-1", 28), trial.enrol("A-2")
    trial.record_visit(done, "WEEK_4")
    trial.publish_amendment([make_week_visit(4, name="Week 5", target_day=35)])
    trial.run_cutover()
    assert trial.get_visit_statuses(done)["Week 4"] == "done" and "Week 5" not in trial.get_visit_statuses(
        done
    )
    assert trial.get_visit_statuses(ahead)["Week 5"] == "upcoming"


def test_a_repeating_visit_that_an_amendment_adds_is_not_missed_before_it(trial, advance_clock):
    participant = trial.enrol("A-1", 50)
    trial.publish_amendment([make_week_visit(1, 1, name="Call", repeat_every_days=7)])
    trial.run_cutover()
    advance_clock(15)
    statuses = [row.status for row in trial.get_detail(participant).visits if row.name == "Call"]
    assert statuses == ["missed", "missed", "missed", "upcoming"]


def test_the_order_of_entry_and_skipped_versions_do_not_change_the_result(trial):
    """The first two differ in the order of their visit and consent. The third's site skips versions."""
    participants = [trial.enrol("A-1", 28), trial.enrol("A-2", 28), trial.enrol("B-1", 28, site="102")]
    amendments = st.lists(
        st.tuples(st.sampled_from(CHANGES), policies), min_size=1, max_size=3, unique_by=lambda a: id(a[0])
    )

    def describe_participant(participant):
        detail = trial.get_detail(participant)
        queue = [
            (e.event_oid, e.battery_oid, e.battery_version, e.status, e.due_on) for e in detail.assessments
        ]
        return {
            "version": detail.summary.person.version,
            "queue": sorted(entry for entry in queue if entry[3] != "cancelled"),
            "visits": [(row.name, row.status, row.version, row.window) for row in detail.visits],
            "notices": sorted(participant.todos.filter(kind="notice").values_list("text", flat=True)),
            "is_asked_to_sign": participant.todos.filter(done_at=None, kind="reconsent").exists(),
        }

    @settings(max_examples=10, suppress_health_check=[HealthCheck.too_slow])
    @given(amendments, st.permutations(["visit", "consent", "cutover"]))
    def check_order(changes, order):
        with transaction.atomic():
            for index, (artifacts, policy) in enumerate(changes):
                trial.publish_amendment([*artifacts, policy.model_copy(update={"version": index + 2})])
                if index < len(changes) - 1:
                    trial.run_cutover()
            trial.activate("102")
            actions = {
                "visit": lambda p: trial.record_visit(p, "WEEK_4"),
                "consent": lambda p: trial.sign(p, sharing=False),
            }
            for step in order:
                if step == "cutover":
                    trial.run_cutover()
                else:
                    actions[step](participants[0]), actions[step](participants[2])
            actions["consent"](participants[1])
            trial.run_cutover()
            actions["visit"](participants[1])
            permuted, reference, skipping = map(describe_participant, participants)
            assert permuted == reference
            assert len(reference["notices"]) == sum(policy.reconsent == "notice" for _, policy in changes)
            assert [skipping[key] for key in ("version", "visits", "notices")] == [
                reference[key] for key in ("version", "visits", "notices")
            ]
            if all(policy.queued != "keep" for _, policy in changes):
                assert skipping["queue"] == reference["queue"]
            transaction.set_rollback(True)

    check_order()
