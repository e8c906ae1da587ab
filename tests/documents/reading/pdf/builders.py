"""Builds PDFs from tables written as text: one row per line, with cells separated by "|".

"<" extends the previous cell, "{a}" is a superscript mark, "#" a shaded cell, and "~" a line break.
"""

import re

from reportlab.lib import colors
from reportlab.lib.pagesizes import A4, landscape
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Flowable, PageBreak, Paragraph, SimpleDocTemplate, Table

from documents.reading.reader import read
from tests.documents.reading.timing.headers import format_visit_timings

TITLE = "<b>Table 1 Schedule of Activities</b>"
GRID = ("GRID", (0, 0), (-1, -1), 0.5, colors.black)
NEW_PAGE = PageBreak()
PLAIN = """
    Day | -14 | 1 | 29 | 57
    Informed consent | X | | |
    Vital signs | X | X | X | X
    ECG | X | X | | X
    Adverse events | | X | X | X
"""
PLAIN_DAYS = "-14 | 0 | 28 | 56"
PLAIN_MARKS = {"Informed consent": "X...", "Vital signs": "XXXX", "ECG": "XX.X", "Adverse events": ".XXX"}


def build_paragraph(text, **style):
    text = re.sub(r"\{(.*?)\}", r"<super>\1</super>", text).replace("~", "<br/>")
    return Paragraph(text, ParagraphStyle("text", fontSize=9, spaceAfter=6, **style))


def build_table(text, *commands):
    rows = [[cell.strip() for cell in line.split("|")] for line in text.strip().splitlines()]
    commands = list(commands or [GRID])
    for row_index, row in enumerate(rows):
        starts = [index for index, cell in enumerate(row) if cell != "<"]
        for start, end in zip(starts, [*starts[1:], len(row)], strict=True):
            commands += [("SPAN", (start, row_index), (end - 1, row_index))] * (end - start > 1)
            commands += [("BACKGROUND", (start, row_index), (start, row_index), colors.grey)] * (
                row[start] == "#"
            )
    cells = [
        [
            build_paragraph(cell.strip("#") * (cell != "<"), alignment=int(index > 0))
            for index, cell in enumerate(row)
        ]
        for row in rows
    ]
    return Table(
        cells, [150, *[70] * (len(rows[0]) - 1)], style=[*commands, ("VALIGN", (0, 0), (-1, -1), "TOP")]
    )


class CanvasFlowable(Flowable):
    """Whatever `draw(canvas)` draws, from the point that the page has reached."""

    def __init__(self, draw):
        super().__init__()
        self.draw = lambda: draw(self.canv)


def write_pdf(path, *parts):
    story = [build_paragraph(part) if isinstance(part, str) else part for part in parts]
    SimpleDocTemplate(str(path), pagesize=landscape(A4)).build(story)
    return path


def read_parts(output_directory, *parts):
    return read(write_pdf(output_directory / "protocol.pdf", *parts))


def format_marks(schedule):
    """By activity, a letter for each visit: "X", "c" if conditional, or "."."""
    return {
        activity.name: "".join(
            next(("c" if mark.condition else "X" for mark in activity.marks if mark.visit == index), ".")
            for index in range(len(schedule.visits))
        )
        for activity in schedule.activities
    }


def summarize_schedules(reading):
    return [(format_visit_timings(schedule.visits), format_marks(schedule)) for schedule in reading.schedules]
