import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from documents.reading.office import read_office
from documents.reading.reader import read
from tests.documents.reading.office.sample_schedule import (
    NOTE,
    ROWS,
    TITLE,
    map_activity_visits,
    read_and_verify_schedule,
)

HEADINGS, CRITERIA, CRITERIA_AGAIN = 90, 91, 92


def parse_word_xml(markup):
    tag = markup.split(">")[0].split()[0].rstrip("/")
    return parse_xml(markup.replace(tag, f"{tag} {nsdecls('w', 'wp', 'a')}", 1))


def define_list(document, number, *levels):
    markup = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (style, text) in enumerate(levels)
    )
    root = document.part.numbering_part.element
    root.insert(0, parse_word_xml(f'<w:abstractNum w:abstractNumId="{number}">{markup}</w:abstractNum>'))
    root.append(parse_word_xml(f'<w:num w:numId="{number}"><w:abstractNumId w:val="{number}"/></w:num>'))


def apply_numbering(element, list_id, depth=0):
    element.get_or_add_pPr().append(
        parse_word_xml(f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>')
    )


@pytest.fixture
def document():
    document = docx.Document()
    define_list(document, HEADINGS, ("decimal", "%1"), ("decimal", "%1.%2"))
    define_list(document, CRITERIA, ("decimal", "%1."), ("lowerLetter", "%2)"), ("lowerRoman", "(%3)"))
    document.part.numbering_part.element.append(
        parse_word_xml(
            f'<w:num w:numId="{CRITERIA_AGAIN}"><w:abstractNumId w:val="{CRITERIA}"/>'
            '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>'
        )
    )
    for depth in (0, 1):
        apply_numbering(document.styles[f"Heading {depth + 1}"].element, HEADINGS, depth)
    document.add_paragraph("A Phase II, Randomised, Double-blind Study of Examplumab in Adults with Asthma")
    document.add_heading("Study Design", 1)
    document.add_paragraph("Participants will be randomised 1:1 to examplumab 10 mg or placebo.")
    document.add_heading("Population", 1)
    document.add_heading("Inclusion Criteria", 2)
    for text, depth in [
        ("Aged 18 or over.", 0),
        ("Asthma, with:", 0),
        ("Wheeze", 1),
        ("At night", 2),
        ("Consent.", 0),
    ]:
        apply_numbering(document.add_paragraph(text)._p, CRITERIA, depth)
    document.add_heading("Exclusion Criteria", 2)
    for text in ("Smoking.", "Pregnancy."):
        apply_numbering(document.add_paragraph(text)._p, CRITERIA_AGAIN)
    document.add_heading("Assessments", 1)
    document.add_paragraph(TITLE, "Caption")
    table = document.add_table(len(ROWS), len(ROWS[0]))
    for row, texts in zip(table.rows, ROWS, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    table.cell(0, 2).merge(table.cell(0, 4))
    table.cell(0, 0).merge(table.cell(1, 0))
    return document


@pytest.fixture
def save(document, tmp_path):
    def save_document():
        document.save(tmp_path / "protocol.docx")
        return tmp_path / "protocol.docx"

    return save_document


def get_cell_paragraph(document, row, column):
    return document.tables[0].cell(row, column).paragraphs[0]


def test_automatic_numbering_gives_sections_and_facts(save):
    reading = read(save())
    assert [(each.number, each.page) for each in reading.sections] == [
        (number, None) for number in ("1", "2", "2.1", "2.2", "3")
    ]
    facts = reading.facts
    assert (facts.title.text[:10], facts.phase.text) == ("A Phase II", "2")
    assert [arm.text for arm in facts.arms] == ["examplumab 10 mg", "placebo"]
    assert [(each.number, each.text) for each in facts.inclusion + facts.exclusion] == [
        ("1", "Aged 18 or over."),
        ("2", "Asthma, with:\na) Wheeze\n(i) At night"),
        ("3", "Consent."),
        ("1", "Smoking."),
        ("2", "Pregnancy."),
    ]
    assert (facts.exclusion[0].place.page, facts.exclusion[0].place.section) == (
        None,
        "2.2 Exclusion Criteria",
    )


def test_merged_cells_and_citations(save):
    schedule = read_and_verify_schedule(save())
    assert schedule.title == TITLE
    assert "Treatment" in schedule.visits[3].header
    location = schedule.activities[1].place
    assert (location.page, location.locator) == (None, "Table 1, row 6, column 1")


@pytest.mark.parametrize("in_last_row", [False, True])
def test_raised_marks_lead_to_footnotes(document, save, in_last_row):
    get_cell_paragraph(document, 7, 1).add_run("a").font.superscript = True
    get_cell_paragraph(document, 2, 3).add_run("a").font.superscript = True
    cells = document.tables[0].add_row().cells if in_last_row else None
    note = cells[0].merge(cells[-1]).paragraphs[0] if cells else document.add_paragraph()
    note.add_run("a").font.superscript = True
    note.add_run(f" {NOTE}")
    document.add_paragraph("Visits take about an hour.")
    mark = read_and_verify_schedule(save()).activities[3].marks[0]
    assert (mark.condition, [each.text for each in mark.notes]) == (NOTE, [NOTE])


def test_tracked_changes_are_read_as_accepted(document, save):
    get_cell_paragraph(document, 4, 2)._p.append(
        parse_word_xml("<w:del><w:r><w:delText>X</w:delText></w:r></w:del>")
    )
    get_cell_paragraph(document, 4, 3).add_run("X").font.hidden = True
    get_cell_paragraph(document, 4, 4).add_run("X").font.strike = True
    get_cell_paragraph(document, 5, 1).clear()._p.append(
        parse_word_xml("<w:ins><w:r><w:t>X</w:t></w:r></w:ins>")
    )
    deleted = document.tables[0].add_row()
    deleted.cells[0].text, deleted.cells[1].text = "Biopsy", "X"
    deleted._tr.get_or_add_trPr().append(parse_word_xml("<w:del/>"))
    read_and_verify_schedule(save())


def test_symbol_fonts(document, save):
    get_cell_paragraph(document, 4, 1).clear()._p.append(
        parse_word_xml('<w:r><w:sym w:font="Wingdings" w:char="F0FC"/></w:r>')
    )
    get_cell_paragraph(document, 3, 3).clear()._p.append(
        parse_word_xml('<w:r><w:sym w:font="Symbol" w:char="F0B1"/><w:t>2</w:t></w:r>')
    )
    read_and_verify_schedule(save())


def test_a_drawn_arrow_marks_the_columns_it_crosses(document, save):
    width = document.tables[0].columns[0].width
    get_cell_paragraph(document, 4, 2)._p.append(
        parse_word_xml(
            "<w:r><w:drawing><wp:anchor><wp:positionH><wp:posOffset>0</wp:posOffset></wp:positionH>"
            f'<wp:extent cx="{2 * width}"/><a:prstGeom prst="straightConnector1"/>'
            "</wp:anchor></w:drawing></w:r>"
        )
    )
    assert map_activity_visits(read(save()).schedules[0])["Informed consent"] == [0, 1, 2]


def test_criteria_in_a_synopsis_table(tmp_path):
    document = docx.Document()
    label, text = document.add_table(1, 2).rows[0].cells
    label.text, text.text = "Inclusion criteria", "1. Adults.\n2. Consent."
    document.save(tmp_path / "synopsis.docx")
    assert read_office(tmp_path / "synopsis.docx")[0][0].text == "Inclusion criteria\n1. Adults.\n2. Consent."
    assert len(read(tmp_path / "synopsis.docx").facts.inclusion) == 2


@pytest.mark.parametrize(("title", "reported"), [(TITLE, 1), ("Figure 1 Study design", 0)])
def test_a_schedule_pasted_as_a_picture_is_reported(tmp_path, title, reported):
    Image.new("L", (20, 20)).save(tmp_path / "picture.png")
    document = docx.Document()
    document.add_paragraph(title, "Caption")
    document.add_picture(str(tmp_path / "picture.png"))
    document.save(tmp_path / "protocol.docx")
    problems = read(tmp_path / "protocol.docx").problems
    assert ["save the file as a PDF" in problem.message for problem in problems] == [True] * reported
