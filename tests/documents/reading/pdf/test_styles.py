"""However the schedule is drawn, the same schedule is read."""

import pytest

from documents.reading.reader import read
from tests.documents.reading.pdf import styled_schedule
from tests.documents.reading.pdf.styled_schedule import ScheduleStyle

ONE_CHANGE = [
    ScheduleStyle(**{name: choice})
    for name, choices in styled_schedule.CHOICES.items()
    for choice in choices
    if choice != getattr(ScheduleStyle, name)
]


def assert_style_is_read(path, style):
    reading = read(styled_schedule.draw_schedule(path, style))
    assert len(reading.schedules) == 1
    schedule = reading.schedules[0]
    expected = [
        [period, f"Visit {index + 1}", day, *filter(None, [window])]
        for index, (period, day, window) in enumerate(
            zip(styled_schedule.PERIODS, styled_schedule.DAYS, styled_schedule.WINDOWS, strict=True)
        )
    ]
    assert [visit.header for visit in schedule.visits] == expected
    found = {
        activity.name: "".join("X" if any(m.visit == v for m in activity.marks) else "." for v in range(8))
        for activity in schedule.activities
    }
    assert found == styled_schedule.MARKS
    assert [activity.name for activity in schedule.activities] == list(styled_schedule.MARKS)
    conditional = [(a.name, mark.visit) for a in schedule.activities for mark in a.marks if mark.condition]
    assert conditional == [styled_schedule.NOTED_CELL]
    noted = next(activity for activity in schedule.activities if activity.name == styled_schedule.NOTED_ROW)
    assert [note.text for note in noted.notes if note.mark] == [styled_schedule.FOOTNOTES["a"]]
    assert schedule.title == "Table 2 Schedule of Activities"
    assert not reading.problems


@pytest.mark.parametrize(
    "style", [ScheduleStyle(), *ONE_CHANGE], ids=lambda style: "-".join(map(str, vars(style).values()))
)
def test_each_style(tmp_path, style):
    assert_style_is_read(tmp_path / "schedule.pdf", style)


@pytest.mark.parametrize("seed", range(80))
def test_mixed_styles(tmp_path, seed):
    assert_style_is_read(tmp_path / "schedule.pdf", ScheduleStyle.from_seed(seed))
