"""Small protocol PDFs with facts that only the model finds, and builders for its scripted answers."""

import io
import re

from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

from ai_assistant.tasks.ingestion.llm.schemas import (
    FormAnswers,
    ProseSchedule,
    ProtocolReviewOutput,
    ScheduleAnswers,
)

WINDOW_SENTENCE = "Participants may attend the Week 8 visit as many as five days either side of its date."
FOLLOW_UP = "Site staff hold the follow-up visit 6 weeks after the last dose."
GAIT = "The gait lab records walking speed in m/s, from 0 to 4, and the walking aid: none, cane or frame."
LIMIT = "Skip this unless the site has a walkway."
EXTENSION = "Completers may enter a 52 week extension under a separate consent."
CYCLE = "Each cycle runs for six weeks."
DESIGN = {"1. Study design": [EXTENSION], "2. Visits": [WINDOW_SENTENCE, FOLLOW_UP], "3. Gait lab": [GAIT]}
WEEKS = ["Day 1", "Week 4 ±3 days", "Week 8", "Follow-up"]
CYCLES = ["Cycle 1 Day 1", "Cycle 1 Day 8", "Cycle 2 Day 1", "Cycle 3 Day 1"]
ROWS = ["Vital signs", "Adverse events", "Haematology", "Concomitant medications", "Weight", "Gait lab*"]


def build_protocol_pdf(sections=DESIGN, header=WEEKS):
    """Prose on page 1 and, given a header, a schedule on page 2."""
    styles, file = getSampleStyleSheet(), io.BytesIO()
    story = []
    for title, paragraphs in sections.items():
        story += [Paragraph(title, styles["Heading2"]), *map(Paragraph, paragraphs)]
    if header:
        rows = [["Procedure", *header], *([name, "X", "X", "X", "X" * (name != ROWS[-1])] for name in ROWS)]
        table = Table(rows, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")])
        story += [PageBreak(), Paragraph("4. Schedule of Activities", styles["Heading2"]), table]
        story.append(Paragraph(f"* {LIMIT}"))
    SimpleDocTemplate(file, invariant=True).build(story)
    return file.getvalue()


def build_timing_answer(quote, **values):
    blank = ["target_day", "window_before", "window_after", "anchor_offset_days", "repeat_every_days"]
    return dict.fromkeys(blank) | {"anchor": "", "quote": quote} | values


def build_field_answer(label, quote=GAIT, **values):
    blank = {"data_type": "float", "unit": "", "minimum": None, "maximum": None, "choices": []}
    return blank | {"variable": label, "label": label, "quote": quote} | values


def mock_ingestion_answers(
    claude, *, timings=(), choices=(), conditions=(), fields=(), visits=(), summary="", risks=()
):
    """`fields` are for the gait lab's form."""

    def build_form_answers(sent):
        names = re.findall(r"(F\d+) Gait lab", sent.get_data_block("forms"))
        return {"forms": [{"form": name, "fields": fields} for name in names]}

    claude.set_default_response(
        ScheduleAnswers, {"timings": timings, "choices": choices, "conditions": conditions}
    )
    claude.set_default_response(FormAnswers, build_form_answers)
    claude.set_default_response(ProseSchedule, {"visits": visits})
    claude.set_default_response(ProtocolReviewOutput, {"summary": summary, "risks": risks})


WINDOW = build_timing_answer(WINDOW_SENTENCE, visit="V3", window_before=5, window_after=5)
