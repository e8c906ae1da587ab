"""Draws the demo's sample protocol, a fictional cognition trial: `python scripts/sample_protocol.py`."""

from pathlib import Path

from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Flowable, PageBreak, Paragraph, SimpleDocTemplate, Spacer, Table

OUTPUT_PATH = Path(__file__).resolve().parent.parent / "metricis" / "operations" / "sample_protocol.pdf"

BODY = ParagraphStyle("body", fontName="Helvetica", fontSize=10.5, leading=15, spaceAfter=7)
HEADING = ParagraphStyle("heading", BODY, fontName="Helvetica-Bold", fontSize=12, spaceBefore=12)
TITLE = ParagraphStyle("title", HEADING, fontSize=17, leading=24, spaceAfter=20)
SMALL = ParagraphStyle("small", BODY, fontSize=8.5, leading=11.5, spaceAfter=2)
CENTRED = ParagraphStyle("centred", SMALL, alignment=1)

SECTIONS = {
    "1 Objectives": [
        "The primary objective is to compare MTX-114 with placebo on delayed word-list recall at Week 24 in "
        "adults with mild cognitive impairment. The secondary objectives are to assess attention, working "
        "memory, processing speed, safety and tolerability."
    ],
    "2 Study Design": [
        "This is a Phase 2, randomised, double-blind, placebo-controlled study at two sites. About 120 "
        "participants will be randomised 1:1:1 to one of three treatment arms:",
        "• Placebo",
        "• MTX-114 10 mg once daily",
        "• MTX-114 10 mg once daily, then 20 mg from Day 15",
        "The first dose is given on Day 1. Treatment lasts 24 weeks.",
    ],
    "3 Study Population": [],
    "3.1 Inclusion Criteria": [
        "1. Aged 55 to 85 years, inclusive, at screening.",
        "2. A diagnosis of mild cognitive impairment.",
        "3. MMSE total score of 24 to 30 at screening.",
        "4. Has a study partner who can attend every visit.",
        "5. Able to give written informed consent.",
    ],
    "3.2 Exclusion Criteria": [
        "1. A diagnosis of dementia.",
        "2. History of stroke or epilepsy.",
        "3. Current use of donepezil, rivastigmine, galantamine or memantine.",
        "4. QTcF greater than 470 ms at screening.",
    ],
    "4 Assessments": [
        "The cognitive battery covers attention, working memory, processing speed and episodic memory, and "
        "must take no more than 45 minutes. It includes choice reaction time, digit span, symbol-digit "
        "matching and a word list with delayed recall. Alternate forms are used at each repeat. The MMSE is "
        "given by a trained rater."
    ],
    "5 Informed Consent": [
        "Written informed consent is obtained before any study procedure. Participants are asked to consent "
        "again if an amendment changes the risks or procedures. The genetic blood sample is optional and "
        "needs separate consent; declining it does not affect participation."
    ],
}

HEADER = [
    ["Period", "Screening", "Treatment", "", "", "", "", "Follow-up", "Early termination"],
    ["Visit", "1", "2", "3", "4", "5", "6", "7", "ET"],
    ["Week", "", "0", "2", "4", "12", "24", "28", ""],
    ["Day", "-28 to -1", "1", "15", "29", "85", "169", "197", ""],
    ["Window (days)", "", "", "±2", "±3", "±5", "±5", "±7", ""],
]
# One character per visit: X is a mark, and a letter is a mark with that footnote.
ROWS = {
    "Informed consent": "X.......",
    "Demographics": "X.......",
    "Medical history": "X.......",
    "Inclusion/exclusion criteria": "XX......",
    "Randomisation": ".X......",
    "Physical examination": "X....X.X",
    "Vital signs": "XXXXXXXX",
    "12-lead ECG": "X..a.X.X",
    "Haematology and chemistry": "X..XXX.X",
    "Genetic blood sample": ".b......",
    "MMSE": "X....X.X",
    "Cognitive battery": ".X.XXX.X",
    "Study drug dispensing": ".XXXX...",
    "Adverse events": ".XXXXXXX",
    "Concomitant medications": "XXXXXXXX",
}
FOOTNOTES = {
    "a": "Only if the screening ECG was abnormal.",
    "b": "Optional: only for participants who give separate consent.",
}


def build_schedule_table() -> Table:
    marks = {".": "", "X": "X"} | {letter: f"X<super>{letter}</super>" for letter in FOOTNOTES}
    rows = [[f"<b>{cell}</b>" for cell in row] for row in HEADER]
    rows += [[name, *(marks[mark] for mark in pattern)] for name, pattern in ROWS.items()]
    cells = [
        [Paragraph(text, CENTRED if column else SMALL) for column, text in enumerate(row)] for row in rows
    ]
    style = [
        ("GRID", (0, 0), (-1, -1), 0.5, colors.black),
        ("BACKGROUND", (0, 0), (-1, len(HEADER) - 1), colors.whitesmoke),
        ("SPAN", (2, 0), (6, 0)),
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
    ]
    return Table(cells, colWidths=[130, 58, 36, 36, 36, 36, 36, 56, 62], style=style)


def main() -> None:
    story: list[Flowable] = [
        Spacer(0, 120),
        Paragraph("Clinical Study Protocol", HEADING),
        Paragraph(
            "A Phase 2, Randomised, Double-Blind, Placebo-Controlled Study of MTX-114 on Cognition in Adults "
            "with Mild Cognitive Impairment",
            TITLE,
        ),
        Paragraph("Protocol number: CLARITY-1<br/>Version 1.0", BODY),
        Paragraph("This is a sample for trying Metricis. The study and the drug are fictional.", BODY),
        PageBreak(),
    ]
    for heading, paragraphs in SECTIONS.items():
        story += [Paragraph(heading, HEADING), *(Paragraph(text, BODY) for text in paragraphs)]
    story += [
        PageBreak(),
        Paragraph("6 Schedule of Activities", HEADING),
        build_schedule_table(),
        Spacer(0, 8),
    ]
    story += [Paragraph(f"<super>{letter}</super> {text}", SMALL) for letter, text in FOOTNOTES.items()]
    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), 50)
    SimpleDocTemplate(str(OUTPUT_PATH), pagesize=A4, invariant=True, title="CLARITY-1", **margins).build(
        story
    )


if __name__ == "__main__":
    main()
