from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from metricis.design.design import Design
from metricis.participants.impact import ParticipantState
from metricis.participants.impact.schedule import get_visit_schedule
from metricis.participants.timeline import PENDING_STATUSES, find_next_visit, iter_planned_rows
from tests.study_fixture import build_visit

START = date(2026, 3, 1)
TIMES = st.tuples(st.integers(-20, 120), st.sampled_from([None, 0, 3, 30]), st.sampled_from([None, 14]))


@given(st.lists(TIMES, min_size=1, max_size=8), st.sets(st.integers(0, 7)), st.integers(-30, 150))
def test_the_next_visit_is_the_earliest_on_the_timeline_that_is_still_ahead(times, done, elapsed):
    visits = [
        build_visit(f"V{n}", day, window_before=window, window_after=window, repeat_every_days=every)
        for n, (day, window, every) in enumerate(times)
    ]
    attended = {v.oid: START + timedelta(v.target_day) for n, v in enumerate(visits) if n in done}
    person = ParticipantState("P", "101", 1, anchor=START, done=attended)
    case = get_visit_schedule(Design(visits)), person, START + timedelta(elapsed), set(), set()
    ahead = [row for row in iter_planned_rows(*case) if row.status in PENDING_STATUSES]
    assert find_next_visit(*case) == min(ahead, key=lambda row: row.day, default=None)
