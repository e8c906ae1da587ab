import pytest
from reportlab.lib import colors
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from tests.documents.reading.office.sample_schedule import NOTE, ROWS, TITLE


@pytest.fixture(scope="session")
def printed(tmp_path_factory):
    """A small page with a ruled schedule and one footnote."""
    path = tmp_path_factory.mktemp("scan") / "printed.pdf"
    rows = [list(row) for row in ROWS]
    rows[7][0] = Paragraph("Pregnancy test<super>a</super>")
    style = [("GRID", (0, 0), (-1, -1), 0.6, colors.black), ("SPAN", (2, 0), (4, 0))]
    table = Table(rows, [100, *[56] * 5], style=[*style, ("ALIGN", (1, 0), (-1, -1), "CENTER")])
    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), 20)
    table.spaceBefore = table.spaceAfter = 6
    story = [Paragraph(TITLE), table, Paragraph(f"a. {NOTE}")]
    SimpleDocTemplate(str(path), pagesize=(440, 280), **margins).build(story)
    return path
