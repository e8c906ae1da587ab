"""Consent documents and battery plans for a fictional trial, as PDF and as Word."""

import io

import docx
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

# A line that starts with "#" is a heading, one with "-" a bullet, and a list of lists a table.
CONSENT = [
    "# Participant Information Sheet and Consent Form",
    "Study CLARITY-1. Version 1.0.",
    "# What is this study about?",
    "You are invited to take part in a study of MTX-114, a medicine that is being tested for mild memory "
    "problems. A computer will decide by chance whether you get the study drug or a placebo. You must sign "
    "this consent form before any study procedure is done.",
    "# What will happen to me?",
    "At the first visit we will record your age and ethnicity, and ask about your medical history and the "
    "other medicines that you take. At some or all of the seven visits we will:",
    "- give you a physical examination",
    "- measure your blood pressure, pulse and temperature",
    "- take about two tablespoons of blood for safety checks",
    "- ask you to do tests of memory and thinking on a tablet",
    "- ask whether you have had any side effects",
    "You will not need an ECG or a brain scan.",
    "# New information",
    "If we learn something that could change your decision, we will ask you to sign a new consent form.",
    "# Optional parts",
    "The genetic sample is optional. You can say no to any of these and still take part in the study.",
    "[ ] Yes [ ] No I agree to give a blood sample for genetic research.",
    "[ ] Yes [ ] No I agree that my leftover samples may be stored for future research.",
    "[ ] Yes [ ] No I agree to be contacted about future studies.",
    "# Signature",
    "I have read this form, and I agree to take part in this study.",
]
PARENTS = [
    "# Parent or Guardian Permission Form",
    "Your child is invited to take part in a study of attention. A parent or guardian must give permission "
    "before any study procedure. We will measure your child's blood pressure at each visit.",
    "Children aged 10 years or older will also be asked for their assent.",
    "If your child turns 16 during the study, we will ask for their own consent.",
]
PLAN = [
    "# Cognitive Assessment Plan",
    "# 1 Purpose",
    "An earlier study used the Stroop task, which participants with colour blindness could not complete. "
    "This plan covers participants aged 60 to 85 years who speak English.",
    "# 2 Domains",
    "- Attention",
    "- Working memory",
    "- Social cognition",
    "- Delayed recall",
    "# 3 Tests",
    [
        ["Test", "Purpose", "Minutes"],
        ["Digit span", "Working memory", "5"],
        ["Trail Making Test", "Executive function", "5"],
        ["Grooved Pegboard", "Dexterity", "6"],
    ],
    "The N-back will not be used. Recall is tested after a 20-minute delay.",
    "# 4 Burden",
    "The whole session must not exceed 40 minutes.",
]


def render_pdf(blocks):
    styles, story, file = getSampleStyleSheet(), [], io.BytesIO()
    for block in blocks:
        if isinstance(block, list):
            story.append(Table(block, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")]))
        elif block.startswith("#"):
            story.append(Paragraph(block[2:], styles["Heading2"]))
        else:
            bullet = "•" if block.startswith("-") else None
            story.append(Paragraph(block.removeprefix("- "), styles["BodyText"], bulletText=bullet))
    SimpleDocTemplate(file, invariant=True).build(story)
    return file.getvalue()


def render_docx(blocks):
    document, file = docx.Document(), io.BytesIO()
    for block in blocks:
        if isinstance(block, list):
            table = document.add_table(0, len(block[0]))
            for row in block:
                for cell, text in zip(table.add_row().cells, row, strict=True):
                    cell.text = text
        elif block.startswith("#"):
            document.add_heading(block[2:])
        else:
            style = "List Bullet" if block.startswith("-") else None
            document.add_paragraph(block.removeprefix("- ").replace("[ ]", "☐"), style)
    document.save(file)
    return file.getvalue()


def render_text(blocks):
    rows = (["\t".join(row) for row in block] if isinstance(block, list) else [block] for block in blocks)
    return "\r\n".join(line for lines in rows for line in lines).encode("utf-8-sig")


WRITERS = {"pdf": render_pdf, "docx": render_docx, "txt": render_text}


def upload_blocks(study_fixture, blocks, document_type, suffix="txt"):
    return study_fixture.upload_document(WRITERS[suffix](blocks), f"{document_type}.{suffix}", document_type)
