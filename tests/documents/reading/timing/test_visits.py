"""Names, labels and questions, and what must hold for any header at all."""

from dataclasses import asdict

from hypothesis import given, settings
from hypothesis import strategies as st

from documents.reading.header import HeaderCell, HeaderColumn, ScheduleHeader
from documents.reading.model import DocumentPage
from documents.reading.reader import read as read_file
from documents.reading.timing import parse_timing, read_visits
from tests.documents.reading.timing.headers import parse_header_visits
from tests.shared import PILOT, needs_corpus


def test_a_visit_every_few_cycles_is_offered_its_own_day_of_the_cycle():
    *_, visit = parse_header_visits(
        """
        | Cycles 1 to 6 (28-day cycles) | < | Every 2 cycles up to Cycle 30
        | Day 1 | Day 2 | Day 1
        """
    )
    (ambiguity,) = visit.doubts
    assert [answer.changes["anchor_offset_days"] for answer in ambiguity.answers] == [None, 196, 168]


def test_hours_past_their_heading_may_be_kept_on_its_day():
    *_, visit = parse_header_visits("| Day 1 | < | <\n| Predose | 4 h | 48 h")
    (ambiguity,) = visit.doubts
    assert [answer.changes for answer in ambiguity.answers] == [{"target_day": 2}, {"target_day": 0}]


def test_names_numbers_labels_and_periods():
    visits = parse_header_visits(
        """
        Period | Screening | < | Treatment | < | < | | Follow-up
        Visit | V1 | V2 | V3 | P4 | V5 | ET | 801
        Week | -4 | -1 | 0 | 4 | 12 | | 4 wks post last dose
        Day | | | 1 | 29 | 85 | |
        """
    )
    assert [visit.name for visit in visits] == [
        "Screening (Week -4)",
        "Screening (Week -1)",
        "Week 0",
        "Week 4",
        "Week 12",
        "Early termination",
        "Follow-up",
    ]
    week_4 = visits[3]
    assert (week_4.number, week_4.label, week_4.period) == ("P4", "Week 4 (Day 29)", "Treatment")
    assert week_4.header == ["Treatment", "P4", "4", "29"]
    assert week_4.explanation == "Week 4 (Day 29) is day 28: there is no Day 0, so Day 1 is day 0."
    assert [visit.name for visit in visits if visit.is_day_zero] == ["Week 0"]


def test_the_visits_in_one_column_have_their_own_names():
    (column,) = parse_header_visits("| Cycles 1-2 (21-day cycles), Days 1 and 8")
    names = ["Cycle 1 Day 1", "Cycle 1 Day 8", "Cycle 2 Day 1", "Cycle 2 Day 8"]
    assert [part.name for part in column.parts] == names
    assert column.parts[0].is_day_zero


def test_one_question_covers_every_visit_that_depends_on_it():
    start, *later = parse_header_visits(
        "| Week 1 | Week 4 | Week 8", activities={0: ["Study drug administration"]}
    )
    assert (start.timing.target_day, start.doubts) == (0, [])
    assert {(visit.doubts[0].key, visit.doubts[0].text) for visit in later} == {
        (later[0].doubts[0].key, "Is Week 4 day 21 or day 28?")
    }
    answers = [[answer.changes["target_day"] for answer in visit.doubts[0].answers] for visit in later]
    assert answers == [[21, 28], [49, 56]]


def test_day_zero_is_questioned_when_dosing_starts_on_day_1():
    visits = parse_header_visits("Day | 0 | 1 | 8", activities={0: ["Admission"], 1: ["Dosing"]})
    answers = [[answer.changes["target_day"] for answer in visit.doubts[0].answers] for visit in visits]
    assert answers == [[0, -1], [1, 0], [8, 7]]


def test_a_joined_footnote_digit_is_offered_as_an_answer():
    (ambiguity,) = parse_header_visits("Day | 1 | 81 | 15")[1].doubts
    assert [answer.changes["target_day"] for answer in ambiguity.answers] == [80, 7, None]


@needs_corpus
def test_the_pilot_study():
    visits = {visit.name: visit for visit in read_file(PILOT).schedules[0].visits}
    timing = visits["Week 4"].timing
    assert (timing.target_day, timing.window_before, timing.window_after) == (28, 3, 3)
    assert visits["Week 12"].timing.window_after == 4
    assert not any(visit.doubts for visit in visits.values())


WINDOW_STYLES = ["±{b}", "+/- {b} days", "(± {b}d)", "(-{b}/+{a})", "(-{b} to +{a} days)", "[−{b}, +{a}]"]
TIME_STYLES = ["Week {w}", "Wk {w}", "W{w}", "Day {d}", "D{d}", "Week {w} (Day {d})", "V{n} W{w}/D{d}"]


@given(
    st.lists(st.integers(1, 260), min_size=1, max_size=8, unique=True).map(sorted),
    st.integers(2, 14),
    st.integers(2, 14),
    st.sampled_from(TIME_STYLES),
    st.sampled_from(WINDOW_STYLES),
    st.booleans(),
    st.booleans(),
)
def test_one_schedule_reads_the_same_in_any_style(weeks, before, after, style, window, day_zero, own_row):
    times = [style.format(w=w, d=7 * w + (not day_zero), n=n) for n, w in enumerate([0, *weeks], 1)]
    size = window.format(b=before, a=after)
    if own_row:
        text = f"| {' | '.join(times)}\nVisit window | {f'| {size}' * len(weeks)}"
    else:
        text = f"| {times[0]} | " + " | ".join(f"{time} {size}" for time in times[1:])
    visits = parse_header_visits(text)[1:]
    expected = [(7 * week, before, after if "{a}" in window else before) for week in weeks]
    assert [(v.timing.target_day, v.timing.window_before, v.timing.window_after) for v in visits] == expected
    assert not any(visit.doubts for visit in visits)


WORDS = (
    "Day|Days|Week|Month|Year|Cycle|cycles|h|min|Visit|C|D|W|Q|V|0|1|2|8|28|.5|365|9999|12345|1st|-|+|±|≤|≥|/|(|)|,|="
    "|to|and|or|every|each|after|before|from|of|within|up to|until|beyond|weekly|intervals|window|last dose"
    "|surgery|randomisation|Screening|Baseline|Follow-up|EOT|ET|Period|duration|pre-dose|Subsequent|٣|x|N/A"
)
texts = st.lists(st.sampled_from(WORDS.split("|")), max_size=7).map(" ".join) | st.text(max_size=12)
labels = (
    st.sampled_from(["", "Day", "Week", "Cycle", "Visit", "Window", "Week (day)", "Days after dose"]) | texts
)


@st.composite
def headers(draw):
    rows = draw(st.lists(labels, max_size=4))
    cells = st.tuples(*(st.builds(HeaderCell, texts, st.just(row), st.integers(1, 3)) for row in rows))
    return ScheduleHeader(
        draw(texts), [1], [HeaderColumn(list(column)) for column in draw(st.lists(cells, max_size=6))]
    )


def assert_visit_invariants(header, prose):
    visits = read_visits(header, [DocumentPage(1, 0, 0, prose)], [])
    assert len(visits) == len(header.columns)
    all_visits = visits + [part for visit in visits for part in visit.parts]
    assert len({visit.name for visit in all_visits if visit.name}) == len(all_visits)
    assert sum(visit.is_day_zero for visit in all_visits) <= 1
    questions = {}
    for visit in all_visits:
        state = asdict(visit.timing)
        assert visit.explanation
        assert all(abs(value) <= 100_000 for value in state.values() if isinstance(value, int))
        assert (state["window_before"] or 0) >= 0 <= (state["window_after"] or 0)
        assert state["target_day"] is None or not state["anchor"]
        for ambiguity in visit.doubts:
            question = (ambiguity.text, [answer.label for answer in ambiguity.answers])
            assert questions.setdefault(ambiguity.key, question) == question
            assert state | ambiguity.answers[0].changes == state


@settings(max_examples=150)
@given(headers(), texts)
def test_any_header_gives_sound_visits(header, prose):
    assert_visit_invariants(header, f"Each visit {prose}.")


@settings(max_examples=300)
@given(texts)
def test_any_phrase_gives_a_time_or_none(text):
    timing = parse_timing(text, cycle_days=21)
    assert timing is None or (timing.target_day is None) == bool(timing.anchor)


def test_very_long_text_is_read_only_so_far():
    for piece in ("1, ", "Day 1 to ", "(", "± 3 visit window ", "every "):
        cell = HeaderCell(piece * 50_000, piece * 50_000)
        assert_visit_invariants(
            ScheduleHeader(cell.text, [1], [HeaderColumn([cell]), HeaderColumn([HeaderCell("C2D1")])]),
            piece * 2000,
        )


def test_a_day_zero_at_the_end_of_a_list_is_not_also_day_one():
    listed, first, later = parse_header_visits("Visit | Screening (Days -2, -1, 0) | Day 1 | Day 8")
    assert [part.timing.target_day for part in listed.parts] == [-2, -1, 0]
    assert (first.timing.target_day, later.timing.target_day) == (1, 8)
