"""Fuzz test: any grid yields valid schedules and never raises."""

import random

import pytest

from ai_assistant.tasks.ingestion.propose import propose_design
from documents.reading.grid import GridCell, TableGrid
from documents.reading.model import Reading, TableNote
from documents.reading.report import format_reading
from documents.reading.tables.schedules import find_schedules

LABELS = [
    *("Day", "Week", "Visit", "Window", "Cycle", "Notes", "Cohort A", "Table 2", "CCI", "", "", ":", "1."),
    *("Informed consent", "Vital signs", "ECG", "Adverse events", "Urinalysis", "and height", "Note: x"),
]
HEADINGS = ["Screening", "1", "-14", "Week 4", "C2D1", "±3", "Notes", "EOT", "Cycles 2-4", "ECG", ""]
CONTENTS = ["X", "X", "X", "", "", "", "(X)", "Y", "N", "←", "→", "X---X", "a If indicated", "Predose", "8"]
CAPTIONS = ["", "Table 1 Schedule of Activities", "Schedule of Events (continued)", "Arm B", "Table 3"]


def generate_grid(rng, page):
    height, width, headings = rng.randint(1, 9), rng.randint(1, 6), rng.randint(0, 3)
    cells, taken = [], set()
    for row in range(height):
        for column in range(width):
            if (row, column) in taken:
                continue
            free = next((c for c in range(column, width) if (row, c) in taken), width) - column
            across, down = (rng.randint(1, n) if rng.random() < 0.1 else 1 for n in (free, height - row))
            taken |= {(row + r, column + c) for r in range(down) for c in range(across)}
            text = rng.choice(LABELS if not column else HEADINGS if row < headings else CONTENTS)
            flags = {name: rng.random() < 0.08 for name in ("bold", "redacted", "shaded")}
            cells.append(GridCell(row, column, text, down, across, ["a"] * (rng.random() < 0.1), **flags))
    return TableGrid(
        cells,
        page,
        rng.choice(CAPTIONS),
        [TableNote("a", "Only if indicated.")] * rng.randint(0, 1),
    )


def check_random_grids(seed):
    rng = random.Random(seed)
    grids = [generate_grid(rng, page) for page in range(1, rng.randint(2, 4))]
    schedules, problems = find_schedules(grids, [], [])
    for schedule in schedules:
        for activity in schedule.activities:
            columns = [mark.visit for mark in activity.marks]
            assert activity.name, seed
            assert columns == sorted(set(columns) & set(range(len(schedule.visits)))), seed
    reading = Reading(schedules=schedules, problems=problems)
    assert all(schedule.title in format_reading(reading) for schedule in schedules)
    keys = [proposal.artifact.key for proposal in propose_design(reading).proposals]
    assert len(keys) == len(set(keys)), seed
    return len(schedules)


@pytest.mark.parametrize("start", [0, 300])
def test_random_grids(start):
    assert sum(map(check_random_grids, range(start, start + 300))) > 20
