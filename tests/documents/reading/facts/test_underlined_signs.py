"""An underlined ">" is "≥", and decides whether an 18-year-old may enrol."""

import docx
from reportlab.platypus import Paragraph, SimpleDocTemplate

from documents.reading.reader import read

BEFORE = ["1 INTRODUCTION", "Text.", "2 POPULATION", "2.1 Inclusion Criteria", "1. Weight >40 kg."]
EXPECTED = ["Weight >40 kg.", "Aged ≥18 and <65 years."]


def test_in_a_pdf(tmp_path):
    lines = [line.replace(">", "&gt;") for line in BEFORE] + ["2. Aged <u>&gt;</u>18 and &lt;65 years."]
    SimpleDocTemplate(str(tmp_path / "protocol.pdf")).build([Paragraph(line) for line in lines])
    assert [fact.text for fact in read(tmp_path / "protocol.pdf").facts.inclusion] == EXPECTED


def test_in_word(tmp_path):
    document = docx.Document()
    for line in BEFORE:
        document.add_paragraph(line)
    paragraph = document.add_paragraph("2. Aged ")
    paragraph.add_run(">").underline = True
    paragraph.add_run("18 and <65 years.")
    document.save(tmp_path / "protocol.docx")
    assert [fact.text for fact in read(tmp_path / "protocol.docx").facts.inclusion] == EXPECTED
