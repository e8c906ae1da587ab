import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from changesets import review_actions, services
from changesets.manual_edits import toggle_form
from changesets.merging import EditConflictError
from changesets.summary import ReviewSummary
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.services import submit_version
from tests.changesets.factories import (
    get_item,
    list_visit_form_oids,
    make_form,
    make_linked_design,
    make_question,
    propose_changeset,
    review_by_oid,
    take_snapshot,
)
from tests.study_fixture import build_visit

WEEK_4 = ("study_event_def", "SE.WEEK_4")


def propose_with_questions(study_fixture):
    return propose_changeset(
        study_fixture,
        SE_BASELINE={"questions": [make_question("window", {}, {"window_after": 1})]},
        SE_WEEK_4={"questions": [make_question("window", {}, {"window_after": 7}), make_question("day")]},
    )


def test_one_answer_gives_each_item_its_own_changes(study_fixture):
    changeset = propose_with_questions(study_fixture)
    review_actions.answer_question(changeset=changeset, actor=study_fixture.dm, key="window", option=1)
    baseline, week_4 = get_item(changeset, "SE.BASELINE"), get_item(changeset, "SE.WEEK_4")
    assert (baseline.after.window_after, baseline.status) == (1, "accepted")
    assert (week_4.after.window_after, week_4.status) == (7, "needs_input")
    assert len(study_fixture.list_audit_entries("ai_item_answered")) == 2
    review_actions.answer_question(changeset=changeset, actor=study_fixture.dm, key="day", note="Checked.")
    assert get_item(changeset, "SE.WEEK_4").status == "accepted"


@pytest.mark.parametrize(
    "answer", [{"key": "day"}, {"key": "window", "option": 2}, {"key": "?", "option": 0}]
)
def test_an_answer_must_be_one(study_fixture, answer):
    with pytest.raises(InvalidInputError):
        review_actions.answer_question(
            changeset=propose_with_questions(study_fixture), actor=study_fixture.dm, **answer
        )


def test_a_second_answer_replaces_the_first(study_fixture):
    changeset = propose_with_questions(study_fixture)
    for option in (1, 0):
        review_actions.answer_question(
            changeset=changeset, actor=study_fixture.dm, key="window", option=option
        )
    assert get_item(changeset, "SE.WEEK_4").after.window_after == 3


def test_an_answer_never_overwrites_an_edit(study_fixture):
    changeset = propose_with_questions(study_fixture)
    review_by_oid(changeset, "SE.BASELINE", study_fixture.dm, window_after=2)
    review_actions.answer_question(changeset=changeset, actor=study_fixture.dm, key="window", option=1)
    baseline = get_item(changeset, "SE.BASELINE")
    assert (baseline.after.window_after, baseline.status) == (2, "needs_input")
    assert "makes Days late allowed “1”" in baseline.reviewer_notes


def test_reopening_is_no_way_around_a_question(study_fixture):
    changeset = propose_with_questions(study_fixture)
    found = services.review_item(
        item=get_item(changeset, "SE.WEEK_4"), actor=study_fixture.dm, status="pending"
    )
    assert found.pk not in review_actions.accept_confident_items(changeset=changeset, actor=study_fixture.dm)
    with pytest.raises(InvalidInputError, match="open question"):
        services.review_item(item=found, actor=study_fixture.dm, status="accepted")


def test_confident_items_exclude_the_flagged_invalid_and_unsure(study_fixture):
    design = [*make_linked_design(), build_visit("Week 8", 56, "F.MISSING")]
    changeset = propose_changeset(
        study_fixture, design, F_LABS={"confidence": 0.6}, R_ECG={"questions": [make_question("rule")]}
    )
    review_by_oid(changeset, "F.ECG", study_fixture.dm, "needs_input")
    review_actions.accept_confident_items(changeset=changeset, actor=study_fixture.dm)
    accepted = changeset.items.filter(status="accepted")
    assert [one.artifact_oid for one in accepted] == ["SE.BASELINE", "SE.WEEK_4", "F.VITALS"]
    assert [entry.object_pk for entry in study_fixture.list_audit_entries("ai_item_accepted")] == [
        str(one.pk) for one in accepted
    ]


def test_rejecting_a_form_deals_with_what_refers_to_it_and_reopening_restores_it(study_fixture):
    changeset = propose_changeset(study_fixture)
    review_by_oid(changeset, "F.ECG", study_fixture.dm, "rejected")
    changeset.refresh_from_db()
    assert list_visit_form_oids(changeset, "SE.BASELINE") == ["F.VITALS", "F.LABS"]
    assert (get_item(changeset, "R.ECG").status, changeset.status) == ("rejected", "ready")
    review_by_oid(changeset, "SE.BASELINE", study_fixture.dm, window_after=2)
    review_by_oid(changeset, "F.ECG", study_fixture.dm, "pending")
    assert list_visit_form_oids(changeset, "SE.BASELINE") == ["F.VITALS", "F.ECG", "F.LABS"]
    assert (get_item(changeset, "SE.BASELINE").after.window_after, get_item(changeset, "R.ECG").status) == (
        2,
        "pending",
    )


def test_accepting_a_removal_puts_its_consequences_up_for_review(study_fixture):
    study_fixture.apply_changeset(propose_changeset(study_fixture))
    changeset = propose_changeset(study_fixture, [make_form("F.ECG", "ECG")], F_ECG={"remove": True})
    assert not review_actions.accept_confident_items(changeset=changeset, actor=study_fixture.dm)
    review_by_oid(changeset, "F.ECG", study_fixture.dm, "accepted")
    added = [(i.artifact_oid, i.action) for i in changeset.items.filter(status="pending")]
    assert added == [("SE.BASELINE", "update"), ("SE.WEEK_4", "update"), ("R.ECG", "deprecate")]
    review_by_oid(changeset, "F.ECG", study_fixture.dm, "rejected")
    assert (
        "F.ECG" in list_visit_form_oids(changeset, "SE.WEEK_4")
        and get_item(changeset, "R.ECG").status == "rejected"
    )
    review_by_oid(changeset, "F.ECG", study_fixture.dm, "accepted")
    assert [a.oid for a in study_fixture.apply_changeset(changeset).design] == [
        "SE.BASELINE",
        "SE.WEEK_4",
        "F.VITALS",
        "F.LABS",
    ]


def test_references_follow_a_new_oid(study_fixture):
    changeset = propose_changeset(study_fixture)
    review_by_oid(changeset, "F.ECG", study_fixture.dm, form_oid="F.EKG")
    assert list_visit_form_oids(changeset, "SE.WEEK_4") == ["F.VITALS", "F.EKG"]
    assert get_item(changeset, "R.ECG").after.form_oid == "F.EKG"
    with pytest.raises(InvalidInputError, match="has the OID"):
        review_by_oid(changeset, "F.EKG", study_fixture.dm, form_oid="F.LABS")


OIDS = [artifact.oid for artifact in make_linked_design()]
REVIEW_ACTIONS = st.one_of(
    st.tuples(st.just("decide"), st.sampled_from(OIDS), st.sampled_from(["accepted", "rejected", "pending"])),
    st.tuples(st.just("toggle"), st.sampled_from(OIDS[:2]), st.sampled_from(OIDS[2:5])),
    st.tuples(st.just("answer"), st.just("window"), st.integers(0, 1)),
)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(moves=st.lists(REVIEW_ACTIONS, min_size=3, max_size=7))
def test_undo_retraces_any_review_and_no_visit_keeps_a_rejected_form(study_fixture, moves):
    with transaction.atomic():
        changeset, states = propose_with_questions(study_fixture), []
        for kind, target, value in moves:
            state, steps = take_snapshot(changeset), changeset.steps.count()
            rejected = {i.artifact_oid for i in changeset.items.filter(status="rejected")}
            if kind == "decide":
                review_by_oid(changeset, target, study_fixture.dm, value)
            elif kind == "answer":
                review_actions.answer_question(
                    changeset=changeset, actor=study_fixture.dm, key=target, option=value
                )
            elif not rejected & {target, value}:
                toggle_form(changeset=changeset, actor=study_fixture.dm, event_oid=target, form_oid=value)
            states += [state] * (changeset.steps.count() - steps)
            gone = {i.artifact_oid for i in changeset.items.filter(status="rejected")}
            assert not gone & {
                *list_visit_form_oids(changeset, "SE.BASELINE"),
                *list_visit_form_oids(changeset, "SE.WEEK_4"),
            }
        for state in reversed(states):
            review_actions.undo_last_step(changeset=changeset, actor=study_fixture.dm)
            assert take_snapshot(changeset) == state
        with pytest.raises(ConflictError, match="nothing to undo"):
            review_actions.undo_last_step(changeset=changeset, actor=study_fixture.dm)
        transaction.set_rollback(True)


def test_undo_keeps_a_colleagues_edit_and_never_takes_back_their_decision(study_fixture, second_data_manager):
    changeset = propose_changeset(study_fixture)
    review_by_oid(changeset, "F.VITALS", study_fixture.dm, "accepted")
    review_by_oid(changeset, "F.ECG", study_fixture.dm, "rejected")
    review_by_oid(changeset, "SE.WEEK_4", second_data_manager, window_after=5)
    review_by_oid(changeset, "F.VITALS", second_data_manager, "needs_input")
    review_actions.undo_last_step(changeset=changeset, actor=study_fixture.dm)
    assert (
        "F.ECG" in list_visit_form_oids(changeset, "SE.WEEK_4")
        and get_item(changeset, "SE.WEEK_4").after.window_after == 5
    )
    with pytest.raises(ConflictError, match="someone has changed Vital signs"):
        review_actions.undo_last_step(changeset=changeset, actor=study_fixture.dm)


def test_two_reviewers_edits_merge_or_conflict(study_fixture, second_data_manager):
    changeset = propose_changeset(study_fixture)
    own_item = get_item(changeset, "SE.WEEK_4")
    base = own_item.after_state
    review_by_oid(changeset, "SE.WEEK_4", second_data_manager, window_after=5)
    with pytest.raises(EditConflictError) as raised:
        services.review_item(
            item=own_item, actor=study_fixture.dm, after_state=base | {"window_after": 4}, base_state=base
        )
    clash = {"label": "Days late allowed", "base": "3", "proposed": "4", "current": "5"}
    assert raised.value.details["conflicts"] == [clash]
    services.review_item(
        item=own_item, actor=study_fixture.dm, after_state=base | {"window_before": 4}, base_state=base
    )
    assert (own_item.after.window_before, own_item.after.window_after) == (4, 5)


def test_what_changed_unseen_is_not_decided_or_applied(study_fixture, second_data_manager):
    changeset = propose_changeset(study_fixture)
    seen = changeset.revision
    changed = review_by_oid(changeset, "SE.WEEK_4", second_data_manager, window_after=5)
    with pytest.raises(ConflictError, match="since you saw it"):
        services.review_item(item=changed, actor=study_fixture.dm, status="accepted", revision=seen)
    assert changed.pk not in review_actions.accept_confident_items(
        changeset=changeset, actor=study_fixture.dm, revision=seen
    )
    with pytest.raises(ConflictError, match="since you saw them"):
        services.apply_changeset(
            changeset=study_fixture.accept_items(changeset), actor=study_fixture.dm, revision=seen
        )


def make_week_4(**changes):
    return make_linked_design()[1].model_copy(update=changes)


@pytest.mark.parametrize(("keep", "window"), [("proposed", 4), ("current", 5)])
def test_a_draft_that_moved_is_merged_three_ways(study_fixture, keep, window):
    study_fixture.apply_changeset(propose_changeset(study_fixture))
    changeset = propose_changeset(study_fixture, [make_week_4(window_after=4, window_before=1)])
    study_fixture.apply_changeset(
        propose_changeset(study_fixture, [make_week_4(window_after=5, period="Treatment")])
    )
    assert not review_actions.accept_confident_items(changeset=changeset, actor=study_fixture.dm)
    assert not review_actions.merge_draft(changeset=changeset, actor=study_fixture.dm)
    assert review_actions.merge_draft(changeset=changeset, actor=study_fixture.dm, keep=keep)
    merged = study_fixture.apply_changeset(changeset).design.by_key[WEEK_4]
    assert (merged.window_before, merged.window_after, merged.period) == (1, window, "Treatment")


def test_an_item_that_only_asks_leaves_the_draft_alone(study_fixture):
    study_fixture.apply_changeset(propose_changeset(study_fixture))
    changeset = propose_changeset(
        study_fixture, [make_week_4()], SE_WEEK_4={"questions": [make_question("day")]}
    )
    entry = study_fixture.apply_changeset(
        propose_changeset(study_fixture, [make_week_4(window_after=5)])
    ).entries[WEEK_4]
    assert study_fixture.apply_changeset(changeset).entries[WEEK_4] == entry


def test_a_revert_puts_the_design_back_and_keeps_later_changes(study_fixture):
    first = study_fixture.apply_changeset(propose_changeset(study_fixture)).design
    change = study_fixture.propose_changeset(
        [make_week_4(window_after=5), build_visit("Week 8", 56)], remove=[make_linked_design()[-1]]
    )
    study_fixture.apply_changeset(change)
    study_fixture.apply_changeset(
        propose_changeset(study_fixture, [make_week_4(window_after=5, period="Treatment")])
    )
    inverse = services.revert_changeset(changeset=change, actor=study_fixture.dm)
    with pytest.raises(ConflictError, match="waiting for review"):
        services.revert_changeset(changeset=change, actor=study_fixture.dm)
    review_actions.merge_draft(changeset=inverse, actor=study_fixture.dm)
    assert study_fixture.apply_changeset(inverse).design.by_key == first.by_key | {
        WEEK_4: make_week_4(period="Treatment")
    }


def test_the_board_says_why_apply_is_blocked(study_fixture):
    submit_version(version=study_fixture.apply_changeset(), actor=study_fixture.dm)
    changeset = propose_changeset(
        study_fixture,
        [build_visit("Week 8", 56, "F.MISSING")],
        SE_WEEK_8={"questions": [make_question("day")]},
    )
    codes = [blocker.code for blocker in ReviewSummary(changeset).blockers]
    assert codes == ["questions", "undecided", "validation", "version_locked"]


def test_an_item_that_contradicts_its_own_wording_is_not_confident(study_fixture):
    changeset = propose_changeset(study_fixture)
    review_by_oid(changeset, "SE.WEEK_4", study_fixture.dm, target_day=4)
    changeset.refresh_from_db()
    assert [(one.name, reason) for one, reason in ReviewSummary(changeset).doubtful.values()] == [
        ("Week 4", "“Week 4” means day 28, but the visit is on day 4.")
    ]
    assert len(review_actions.accept_confident_items(changeset=changeset, actor=study_fixture.dm)) == 5
