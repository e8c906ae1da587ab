from datetime import UTC, date, datetime, time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metricis.participants.dates import (
    DateWindow,
    compute_study_day,
    parse_date_range,
    to_site_date,
    to_site_datetime,
)

DAYS = st.dates(date(1990, 1, 1), date(2090, 1, 1))


@pytest.mark.parametrize("hour", [7, 20])
def test_a_sample_on_the_day_before_the_dose_is_day_minus_one_whatever_the_hour(hour):
    dose = to_site_datetime(date(2027, 3, 10), time(8), "America/Toronto").astimezone(UTC)
    sample = to_site_datetime(date(2027, 3, 9), time(hour), "America/Toronto").astimezone(UTC)
    assert (
        compute_study_day(to_site_date(dose, "America/Toronto"), to_site_date(sample, "America/Toronto"))
        == -1
    )


def test_windows_are_inclusive():
    day_15 = DateWindow.from_target(date(2027, 3, 1) + timedelta(14), 3, 3)
    assert [day_15.contains(date(2027, 3, d)) for d in (11, 12, 18, 19)] == [False, True, True, False]


def test_an_unstated_window_is_not_applicable_rather_than_zero():
    target = date(2027, 3, 15)
    assert {DateWindow.from_target(target, None, None).contains(date(2027, 3, d)) for d in (1, 15, 19)} == {
        None
    }
    assert [DateWindow.from_target(target, None, 2).contains(date(2027, 3, d)) for d in (1, 17, 18)] == [
        None,
        True,
        False,
    ]


def test_a_late_task_keeps_its_local_date_and_time_across_a_clock_change():
    before, after = (to_site_datetime(date(2027, 3, d), time(23, 30), "America/Toronto") for d in (13, 14))
    assert before.astimezone(UTC) == datetime(2027, 3, 14, 4, 30, tzinfo=UTC)
    assert after.astimezone(UTC) == datetime(2027, 3, 15, 3, 30, tzinfo=UTC)
    assert to_site_date(after.astimezone(UTC), "America/Toronto") == date(2027, 3, 14)


def test_a_partial_date_is_a_range():
    assert parse_date_range("2012-02") == (date(2012, 2, 1), date(2012, 2, 29))
    assert parse_date_range("2013") == parse_date_range("2013---15") == (date(2013, 1, 1), date(2013, 12, 31))
    assert parse_date_range("2013-07-01T09:30") == (date(2013, 7, 1),) * 2
    assert parse_date_range("") is None


@given(DAYS, st.integers(0, 30), st.integers(0, 30), st.integers(-40, 40))
def test_an_uneven_window_holds_exactly_its_days(target, before, after, offset):
    assert DateWindow.from_target(target, before, after).contains(target + timedelta(offset)) == (
        -before <= offset <= after
    )


@given(DAYS, DAYS)
def test_there_is_no_day_zero(anchor, other):
    assert compute_study_day(anchor, other) != 0
    assert compute_study_day(anchor, other + timedelta(1)) > compute_study_day(anchor, other)
