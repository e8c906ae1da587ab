"""One schedule, and what reading it must give whatever the file's format."""

from documents.reading.reader import read

TITLE = "Table 1 Schedule of Activities"
ROWS = [
    ["", "Screening", "Treatment", "", "", "Follow-up"],
    ["Visit", "V1", "V2", "V3", "V4", "V5"],
    ["Study day", "-14", "1", "15", "29", "57"],
    ["Window (days)", "", "", "±2", "±2", "±5"],
    ["Informed consent", "X", "", "", "", ""],
    ["Vital signs", "X", "X", "X", "X", "X"],
    ["ECG, 12-lead", "X", "", "", "X", ""],
    ["Pregnancy test", "X", "X", "", "", "X"],
    ["Adverse events", "", "X", "X", "X", "X"],
]
NOTE = "Only for women of childbearing potential."
MARKS = {
    "Informed consent": [0],
    "Vital signs": [0, 1, 2, 3, 4],
    "ECG, 12-lead": [0, 3],
    "Pregnancy test": [0, 1, 4],
    "Adverse events": [1, 2, 3, 4],
}
DAYS = [-14, 0, 14, 28, 56]


def map_activity_visits(schedule):
    return {each.name: [mark.visit for mark in each.marks] for each in schedule.activities}


def read_and_verify_schedule(path):
    """The file's one schedule, having checked its marks and days."""
    (schedule,) = read(path).schedules
    assert map_activity_visits(schedule) == MARKS
    assert [visit.timing.target_day for visit in schedule.visits] == DAYS
    assert schedule.visits[2].timing.window_after == 2
    return schedule
