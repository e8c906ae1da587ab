"""The engine alone, with no database."""

from datetime import date, timedelta

import pytest

from metricis.design.artifacts.schedule import Arm
from metricis.design.design import Design
from metricis.participants.impact import (
    AmendmentEvaluator,
    ParticipantState,
    QueuedAssessment,
    SignedConsent,
    assess_impact,
)
from tests.metricis.participants.helpers import (
    make_battery,
    make_battery_swap,
    make_consent,
    make_cutover_plan,
    make_event_link,
    make_trial_design,
    make_week_visit,
)
from tests.study_fixture import build_visit

TODAY = date(2027, 6, 1)
V1 = Design(make_trial_design())
ARMS = [Arm(arm_oid="ARM.A", name="Active"), Arm(arm_oid="ARM.P", name="Placebo")]


def make_participant_state(days_in, done=(), **values):
    anchor = TODAY - timedelta(days_in)
    visits = {f"SE.{name}": anchor + timedelta(offset) for name, offset in dict(done).items()}
    defaults = {"identifier": "P", "site": "A", "version": 1, "consents": [SignedConsent(1, "IC.MAIN")]}
    return ParticipantState(anchor=anchor, done=visits, **defaults | values)


def make_queue_entry(event, status, name="A"):
    return QueuedAssessment(event, f"SE.{event}", f"BAT.{name}", 1, status)


def compute_outcome(participant, *changes, policy=None, remove=(), old=V1, blind=False):
    return AmendmentEvaluator(
        {1: old, 2: old.with_changes(changes, remove)}, policy, blind=blind
    ).compute_outcome(participant, TODAY)


def summarize_visit_effects(result):
    return [(effect.kind, effect.name) for effect in result.visits]


def summarize_queue_effects(effects):
    return [(effect.kind, effect.event_oid[3:], effect.battery_oid[4:]) for effect in effects]


def test_a_new_week_6_is_scheduled_at_week_3_and_not_applicable_at_week_9():
    early, late = (
        compute_outcome(make_participant_state(21), make_week_visit(6)),
        compute_outcome(make_participant_state(63), make_week_visit(6)),
    )
    assert summarize_visit_effects(early) == [("added", "Week 6")]
    assert early.narrative.startswith("Moves from version 1 to version 2. Week 6 is added, due 22 Jun 2027.")
    assert summarize_visit_effects(late) == [("not_applicable", "Week 6")]
    assert "missed" not in late.narrative


@pytest.mark.parametrize(
    ("days_in", "window", "kind"),
    [(45, 3, "added"), (46, 3, "not_applicable"), (42, None, "added"), (43, None, "not_applicable")],
)
def test_a_new_visit_is_ahead_until_its_window_closes(days_in, window, kind):
    assert summarize_visit_effects(
        compute_outcome(make_participant_state(days_in), make_week_visit(6, window))
    ) == [(kind, "Week 6")]


def test_moving_narrowing_and_removing():
    later = make_week_visit(8, target_day=63)
    assert summarize_visit_effects(compute_outcome(make_participant_state(30), later)) == [
        ("moved", "Week 8")
    ]
    assert summarize_visit_effects(compute_outcome(make_participant_state(30), make_week_visit(8, 5))) == [
        ("window_changed", "Week 8")
    ]
    assert summarize_visit_effects(compute_outcome(make_participant_state(58), make_week_visit(8, 1))) == [
        ("out_of_window", "Week 8")
    ]
    assert summarize_visit_effects(compute_outcome(make_participant_state(70), make_week_visit(8, 1))) == []
    assert summarize_visit_effects(
        compute_outcome(make_participant_state(30), remove=[make_week_visit(8).key])
    ) == [("removed", "Week 8")]
    assert (
        summarize_visit_effects(
            compute_outcome(make_participant_state(57, {"WEEK_8": 56}), remove=[make_week_visit(8).key])
        )
        == []
    )
    assert (
        summarize_visit_effects(
            compute_outcome(
                make_participant_state(30), make_week_visit(8).model_copy(update={"name": "Visit 3"})
            )
        )
        == []
    )


def test_a_done_visit_is_reported_only_if_it_would_newly_fall_out_of_window():
    assert compute_outcome(make_participant_state(70, {"WEEK_8": 58}), make_week_visit(8, 1)).visits[
        0
    ].done_on == TODAY - timedelta(12)
    assert not compute_outcome(make_participant_state(70, {"WEEK_8": 57}), make_week_visit(8, 1)).visits
    assert not compute_outcome(make_participant_state(70, {"WEEK_8": 65}), make_week_visit(8, 1)).visits


def test_a_visit_timed_from_another_follows_its_real_date():
    call = build_visit("Call", None, anchor_event_oid="SE.WEEK_4", anchor_offset_days=7)
    assert compute_outcome(make_participant_state(31, {"WEEK_4": 30}), call).visits[
        0
    ].new.target == TODAY + timedelta(6)
    moved = compute_outcome(
        make_participant_state(10), make_week_visit(4, target_day=35), old=V1.with_changes([call])
    )
    assert sorted(summarize_visit_effects(moved)) == [("moved", "Call"), ("moved", "Week 4")]


def test_a_repeating_visit_is_next_due_at_its_first_open_occurrence():
    monthly = build_visit("Call", 30, repeat_every_days=30, repeat_until_day=120)
    assert compute_outcome(make_participant_state(70), monthly).visits[0].new.target == TODAY + timedelta(20)
    assert summarize_visit_effects(compute_outcome(make_participant_state(121), monthly)) == [
        ("not_applicable", "Call")
    ]


def test_an_undated_visit_is_placed_by_its_order():
    run_in = build_visit("Run-in", None, order=-1)
    assert summarize_visit_effects(compute_outcome(make_participant_state(10, {"BASELINE": 0}), run_in)) == [
        ("not_applicable", "Run-in")
    ]
    assert summarize_visit_effects(
        compute_outcome(make_participant_state(10, {"BASELINE": 0}), build_visit("Exit", None, order=9))
    ) == [("added", "Exit")]


def test_moving_day_zero_to_another_visit_moves_no_dates():
    renumbered = [
        v.model_copy(update={"target_day": v.target_day - 28, "is_day_zero": v.target_day == 28})
        for v in V1.visits
    ]
    result = compute_outcome(make_participant_state(10), *renumbered)
    assert (result.visits, result.anchor) == ((), TODAY + timedelta(18))


QUEUE = [
    make_queue_entry("BASELINE", "completed"),
    make_queue_entry("WEEK_8", "in_progress"),
    make_queue_entry("WEEK_12", "queued"),
]
AT_WEEK_8 = {"days_in": 56, "done": {"BASELINE": 0, "WEEK_4": 28}, "queue": QUEUE}


def test_the_default_queue_policy():
    result = compute_outcome(make_participant_state(**AT_WEEK_8), *make_battery_swap()[:3])
    assert summarize_queue_effects(result.queue) == [
        ("finishing", "WEEK_8", ""),
        ("reissued", "WEEK_12", "B"),
    ]
    assert result.queue[1].entry == QUEUE[2]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (
            make_cutover_plan(in_progress="restart"),
            [("reissued", "WEEK_8", "B"), ("reissued", "WEEK_12", "A")],
        ),
        (make_cutover_plan(queued="keep"), [("finishing", "WEEK_8", ""), ("redated", "WEEK_12", "")]),
    ],
)
def test_other_queue_policies(policy, expected):
    assert (
        summarize_queue_effects(
            compute_outcome(
                make_participant_state(**AT_WEEK_8), *make_battery_swap()[:2], policy=policy
            ).queue
        )
        == expected
    )


def test_reissuing_only_what_changes():
    participant = make_participant_state(
        30,
        queue=[
            make_queue_entry(f"WEEK_{n}", "queued")._replace(due_on=TODAY + timedelta(7 * n - 30))
            for n in (4, 8, 12)
        ],
    )
    result = compute_outcome(
        participant, *make_battery_swap()[:2], policy=make_cutover_plan(queued="reissue_changed")
    )
    assert summarize_queue_effects(result.queue) == [("reissued", "WEEK_8", "B")]


def test_a_completed_assessment_is_not_issued_again_on_the_new_battery():
    participant = make_participant_state(
        56, queue=[make_queue_entry("WEEK_8", "completed"), make_queue_entry("WEEK_12", "queued")]
    )
    assert summarize_queue_effects(compute_outcome(participant, *make_battery_swap()[:3]).queue) == [
        ("reissued", "WEEK_12", "B")
    ]


def test_links_that_come_and_go():
    participant = make_participant_state(
        30,
        {"WEEK_4": 28},
        queue=[make_queue_entry("WEEK_8", "queued"), make_queue_entry("WEEK_12", "queued")],
    )
    result = compute_outcome(
        participant,
        make_week_visit(2),
        make_week_visit(6),
        make_event_link("WEEK_2", "A"),
        make_event_link("WEEK_6", "A"),
        remove=[make_event_link("WEEK_8", "A").key],
    )
    assert sorted(summarize_queue_effects(result.queue)) == [
        ("cancelled", "WEEK_8", ""),
        ("issued", "WEEK_6", "A"),
        ("reissued", "WEEK_12", "A"),
    ]


def test_a_swap_with_reconsent_holds_new_assessments_until_it_is_signed():
    waiting = compute_outcome(make_participant_state(**AT_WEEK_8), *make_battery_swap())
    assert (waiting.result, waiting.owed) == ("awaits_consent", ("Main consent",))
    assert summarize_queue_effects(waiting.queue) == [("held", "WEEK_12", "")]
    signed = compute_outcome(
        make_participant_state(
            **AT_WEEK_8, consents=[SignedConsent(1, "IC.MAIN"), SignedConsent(2, "IC.MAIN")]
        ),
        *make_battery_swap(),
    )
    assert (signed.result, signed.queue) == ("moves", waiting.queue_on_consent)
    assert not compute_outcome(
        make_participant_state(**AT_WEEK_8),
        *make_battery_swap(),
        policy=make_cutover_plan(awaiting_consent="continue"),
    ).queue


def test_nobody_moves_before_their_site_and_nothing_is_issued_to_those_who_left():
    for values, result in (({"site_state": "waiting"}, "awaits_site"), ({"end_date": TODAY}, "left")):
        found = compute_outcome(
            make_participant_state(**AT_WEEK_8, **values), *make_battery_swap(), make_week_visit(10)
        )
        assert (found.result, found.visits, found.queue, found.owed) == (result, (), (), ())


def test_removing_a_hazard_goes_ahead_of_reconsent():
    result = compute_outcome(make_participant_state(**AT_WEEK_8, site_state="hazard"), *make_battery_swap())
    assert (result.result, result.owed, result.queue[1].held) == ("moves", ("Main consent",), True)


def test_a_typo_in_the_consent_holds_nobody():
    for signed in ([SignedConsent(1, "IC.MAIN")], []):
        result = compute_outcome(
            make_participant_state(**AT_WEEK_8, consents=signed), make_consent(2, summary="Spelled properly")
        )
        assert (result.result, result.owed, "held" in result.kinds) == ("moves", (), False)


@pytest.mark.parametrize(
    "asks", [make_consent(2, requires_reconsent=True), make_cutover_plan(reconsent="required")]
)
@pytest.mark.parametrize("cosmetic", [make_battery("C"), make_consent(3, summary="Spelled properly")])
def test_a_cosmetic_v3_neither_forgives_nor_repeats_the_reconsent_of_v2(asks, cosmetic):
    v2 = V1.with_changes([asks])
    amendment = AmendmentEvaluator({1: V1, 2: v2, 3: v2.with_changes([cosmetic])})
    assert amendment.compute_outcome(make_participant_state(10), TODAY).owed == ("Main consent",)
    assert (
        amendment.compute_outcome(
            make_participant_state(10, version=2, consents=[SignedConsent(2, "IC.MAIN")]), TODAY
        ).owed
        == ()
    )


def test_a_policy_cannot_waive_what_the_consent_itself_asks():
    assert compute_outcome(
        make_participant_state(10),
        make_consent(2, requires_reconsent=True),
        policy=make_cutover_plan(reconsent="none"),
    ).owed
    assert compute_outcome(
        make_participant_state(10), make_week_visit(6), policy=make_cutover_plan(reconsent="notice")
    ).notice


def test_no_consent_date_is_unknown_and_owed():
    assert (
        "No consent date is on record, so consent is owed."
        in compute_outcome(make_participant_state(10, consents=[]), make_week_visit(6)).narrative
    )


def test_reconsent_follows_age_and_spares_optional_consents():
    guardian = make_consent(consent_oid="IC.PARENT", name="Permission", kind="guardian", maximum_age=17)
    old = V1.with_changes([make_consent(minimum_age=18), guardian])
    policy = make_cutover_plan(reconsent="required")
    assert compute_outcome(make_participant_state(10, age=9), old=old, policy=policy).owed == ("Permission",)
    assert compute_outcome(make_participant_state(400, age=17), old=old, policy=policy).owed == (
        "Main consent",
    )
    assert not compute_outcome(
        make_participant_state(10),
        make_consent(requires_reconsent=True, consent_oid="IC.DNA", kind="optional"),
    ).owed


def test_one_arms_visit_reaches_that_arm_and_blinded_readers_learn_nothing():
    old, changes = V1.with_changes(ARMS), [make_week_visit(6, arms=["ARM.A"]), make_event_link("WEEK_6", "A")]
    people = [make_participant_state(10, arm=(arm,)) for arm in ("ACTIVE", "placebo", "Other")]
    assert [summarize_visit_effects(compute_outcome(p, *changes, old=old)) for p in people] == [
        [("added", "Week 6")],
        [],
        [("arm_unknown", "Week 6")],
    ]
    blind = AmendmentEvaluator({1: old, 2: old.with_changes(changes)}, blind=True)
    assert blind.withheld == ["Week 6"]
    assert blind.compute_outcome(people[0], TODAY) == blind.compute_outcome(people[1], TODAY)


def test_totals_count_participants_by_site():
    people = [
        make_participant_state(21),
        make_participant_state(63, site="B"),
        make_participant_state(63, ended=True),
        make_participant_state(-5),
        make_participant_state(-9, enrolled_on=TODAY + timedelta(1)),
    ]
    impact = assess_impact(
        AmendmentEvaluator({1: V1, 2: V1.with_changes([make_week_visit(5), make_week_visit(6)])}),
        people,
        TODAY,
    )
    expected = {"participants": 5, "started": 3, "on_study": 2, "screening": 1, "not_enrolled": 1, "added": 1}
    assert expected.items() <= impact.totals.items()
    assert [impact.by_site[site]["not_applicable"] for site in "AB"] == [0, 1]
