import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_assistant.amendments.classification import AmendmentClassification
from ai_assistant.amendments.parser import parse_amendment
from ai_assistant.amendments.parser.state import ClauseParseError
from ai_assistant.amendments.parser.time_expressions import ScheduleCalendar, parse_window_days
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.checks import check_design
from metricis.design.design import Design
from tests.ai_assistant.amendments.helpers import DESIGN, summarize_amendment
from tests.metricis.text.phrases import DURATIONS, TIMEPOINTS, WINDOWS
from tests.study_fixture import build_small_design, build_visit

LINES = Path(__file__).with_name("phrasings.txt").read_text(encoding="utf-8").splitlines()
PHRASINGS = [line.replace("\\n", "\n").split(" | ") for line in LINES]
SINGLE_CLAUSE_TEXTS = [text for text, told in PHRASINGS if "unread" not in told and not {*";.:\n"} & {*text}]


def list_design_errors(design):
    return [f.message for f in check_design(design, published=DESIGN) if f.severity == "error"]


@pytest.mark.parametrize(("text", "told"), PHRASINGS)
def test_phrasing(text, told):
    assert summarize_amendment(text) == told
    assert list_design_errors(parse_amendment(text, DESIGN, DESIGN).design) == []


@pytest.mark.parametrize(
    ("visits", "when", "day", "asks"),
    [
        ({"Day 1": 0, "Day 8": 7}, "Day 15", 14, False),
        ({"Day 0": 0, "Day 7": 7}, "Day 15", 15, False),
        ({"Day 1": 0, "Day 8": 7}, "Day -3", -3, False),
        ({"Week 0": 0, "Week 4": 28}, "Week 6", 42, False),
        ({"Week 1": 0, "Week 4": 21}, "Week 6", 35, False),
        ({"Week 0": 0, "Week 4": 28}, "Day 70", 70, True),
        ({"Baseline": 0, "Month 3": 84}, "Month 6", 168, False),
        ({"Cycle 1 Day 1": 0, "Cycle 2 Day 1": 21}, "C3D8", 49, False),
    ],
)
def test_time_is_counted_as_the_design_counts_it(visits, when, day, asks):
    design = Design(build_visit(name, offset) for name, offset in visits.items())
    (proposal,) = parse_amendment(f"Add a visit at {when}", design).proposals
    assert (proposal.artifact.target_day, bool(proposal.questions)) == (day, asks)


@pytest.mark.parametrize(("phrase", "duration"), DURATIONS.items())
def test_shared_duration_moves_a_visit_or_is_refused(phrase, duration):
    days = duration and duration.exact_days
    expected = f"FOLLOW-UP @{112 + days}" if days else "unread"
    assert summarize_amendment(f"Delay Follow-up by {phrase}") == expected


@pytest.mark.parametrize(("phrase", "expected"), WINDOWS.items())
def test_shared_window_gives_its_days_or_is_refused(phrase, expected):
    if expected:
        assert parse_window_days(phrase) == expected
    else:
        with pytest.raises(ClauseParseError):
            parse_window_days(phrase)


@pytest.mark.parametrize("phrase", TIMEPOINTS)
def test_shared_timepoint_resolves_only_if_it_is_one_study_day(phrase):
    calendar = ScheduleCalendar([build_visit("Cycle 1 Day 1", 0), build_visit("Cycle 2 Day 1", 21)])
    point = calendar.parse_timepoint(phrase)
    assert (point and point.day) == {"Week 12": 84, "Day −1": -1, "C2D8": 28}.get(phrase)


def test_a_question_mark_does_not_separate_a_change_from_its_retraction():
    assert summarize_amendment("Remove Week 4? Maybe not") == "unread"


def test_a_moved_visit_keeps_its_oid_and_its_wording_follows():
    design = parse_amendment("Move Week 8 to Week 9; move Week 4 two days later", DESIGN).design
    moved = [design.get(StudyEventDef, oid) for oid in ("SE.WEEK_8", "SE.WEEK_4")]
    assert [(v.name, v.label) for v in moved] == [("Week 9", "Week 9"), ("Week 4", "Day 31")]
    assert not [f for f in check_design(design) if f.code in ("name_contradicts_day", "visit_out_of_order")]


def test_a_name_that_fits_two_visits_is_asked_about():
    design = Design([*build_small_design(), build_visit("Follow-up 1", 60), build_visit("Follow-up 2", 90)])
    (unread,) = parse_amendment("Remove the follow-up visit", design).unread
    assert "Follow-up 1 and Follow-up 2" in unread.why


def test_a_form_may_have_a_preposition_in_its_name():
    design = parse_amendment('Add "Stool for copper and zinc" at Week 4', DESIGN).design
    moved = summarize_amendment(
        "Remove stool for copper and zinc from Week 4; add stool for copper and zinc to Week 8", design
    )
    assert moved == "WEEK_4 -STOOL_FOR_COPPER_AND_ZINC; WEEK_8 +STOOL_FOR_COPPER_AND_ZINC"


def test_a_removed_arm_takes_its_own_visits_with_it():
    design = parse_amendment("Add a visit at Week 6 for the placebo arm", DESIGN).design
    assert summarize_amendment("Remove the placebo arm", design) == "-WEEK_6; -PBO"


@pytest.mark.parametrize(
    "frame",
    [
        "Do not {}",
        "Never {}",
        "If the DSMB agrees, {}",
        "{} unless the sponsor objects",
        "{}. Only in Spain.",
    ],
)
def test_a_negation_or_a_condition_changes_nothing(frame):
    for text in SINGLE_CLAUSE_TEXTS:
        parsed = parse_amendment(frame.format(text), DESIGN)
        assert (parsed.proposals, parsed.reconsent, bool(parsed.unread)) == ([], None, True), frame.format(
            text
        )


def test_no_stray_word_is_lost():
    """An unknown word, at any position, is reported as unparsed, raises a question, or appears in the
    proposal.
    """
    rng = random.Random(7)
    for text in SINGLE_CLAUSE_TEXTS:
        words = text.split()
        words.insert(rng.randrange(len(words) + 1), "zork")
        parsed = parse_amendment(" ".join(words), DESIGN)
        is_preserved = any(
            p.questions or "zork" in p.artifact.model_dump_json().lower() for p in parsed.proposals
        )
        assert parsed.unread or is_preserved or "to reduce" in text, words


WORDS = sorted({word for text, _ in PHRASINGS for word in text.split()})


@given(st.one_of(st.text(max_size=60), st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join)))
def test_any_text_is_read_without_a_fault(text):
    parsed = parse_amendment(text, DESIGN, DESIGN)
    assert parsed.read or parsed.design.by_key == DESIGN.by_key


@given(st.lists(st.sampled_from(SINGLE_CLAUSE_TEXTS), min_size=2, max_size=4))
def test_clauses_together_leave_a_sound_design_that_the_proposals_give(texts):
    parsed = parse_amendment("; ".join(texts), DESIGN, DESIGN)
    put, removed = ([p.artifact for p in parsed.proposals if p.remove == side] for side in (False, True))
    assert DESIGN.with_changes(put, [artifact.key for artifact in removed]).by_key == parsed.design.by_key
    assert list_design_errors(parsed.design) == []
    assert parsed.read or parsed.unread


@given(st.integers(17, 200), st.integers(0, 30), st.integers(0, 30))
def test_numbers_arrive_as_given(week, early, late):
    text = f"Add a visit at Week {week} with a window of -{early}/+{late} days"
    assert summarize_amendment(text) == f"+visit @{7 * week} w{early}/{late}"


@pytest.mark.parametrize(
    ("text", "level", "need"),
    [
        ("Add a visit at Week 10", "compatible", "reconsent"),
        ("Add haematology at Week 8", "compatible", "reconsent"),
        ("Add a chest x-ray at Week 8", "compatible", "reconsent"),
        ("Add ECG at Week 4", "compatible", "notice"),
        ("Add concomitant medications at Week 4", "compatible", "nothing"),
        ("Remove ECG from Week 8", "breaking", "notice"),
        ("Move Week 8 to Week 9", "breaking", "notice"),
        ("Move follow-up to Week 30", "breaking", "reconsent"),
        ("Widen the Week 4 window to ±5 days", "compatible", "nothing"),
        ("Narrow the Week 4 window to ±1 day", "breaking", "notice"),
        ("Rename Week 12 to End of treatment", "cosmetic", "nothing"),
        ("Use battery B instead of battery A at Week 8", "breaking", "reconsent"),
        ("Link battery A to follow-up", "compatible", "notice"),
        ("Drop the placebo arm", "breaking", "reconsent"),
        ("Raise the upper age limit to 80", "compatible", "nothing"),
    ],
)
def test_classes(text, level, need):
    change = AmendmentClassification(DESIGN, parse_amendment(text, DESIGN).design).changes[0]
    assert (change.level, change.need) == (level, need)
