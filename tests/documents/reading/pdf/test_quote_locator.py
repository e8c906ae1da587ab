import pypdfium2 as pdfium
import pytest
from reportlab.pdfgen.canvas import Canvas

from documents.reading.model import SourceLocation
from documents.reading.pdf.quote_locator import locate_quotes
from documents.reading.reader import read
from metricis.operations.demo import SAMPLE_PROTOCOL

LINES = [
    "Participants take the drug or placebo.",
    "Placebo",
    "1. Aged 55 to 85 years, and able to give writ-",
    "ten consent to take part in the study.",
]


def locate_quote_boxes(path, *quotes, turn=0):
    """Line n has its baseline 100 + 20n points from the top of a page of 600 by 800."""
    canvas = Canvas(str(path), pagesize=(600, 800))
    for n, line in enumerate(LINES):
        canvas.drawString(50, 700 - 20 * n, line)
    canvas.save()
    with pdfium.PdfDocument(path.read_bytes()) as document:
        document[0].set_rotation(turn)
        document.save(path)
    locations = [SourceLocation(1, quote=quote) for quote in quotes]
    with pdfium.PdfDocument(path) as document:
        locate_quotes(document, locations)
    return [location.bbox for location in locations]


@pytest.mark.parametrize(
    ("quote", "top", "bottom"),
    [
        ("• Placebo", 111, 120),
        ("1. Aged 55 to 85 years, and able to give written consent to take part in the study.", 131, 162),
        ("ten consent to take part in the study. This sentence is on the next page.", 151, 162),
    ],
)
def test_a_quotation_is_boxed_where_it_is_printed(tmp_path, quote, top, bottom):
    [box] = locate_quote_boxes(tmp_path / "p.pdf", quote)
    assert (box[0], box[1], box[3]) == pytest.approx((50, top, bottom), abs=2)


def test_what_is_absent_or_in_several_places_gets_no_box(tmp_path):
    assert locate_quote_boxes(tmp_path / "p.pdf", "Aged 18 to 65 years", "take", "•") == [None] * 3


def test_a_box_is_on_the_page_as_it_is_displayed(tmp_path):
    [box] = locate_quote_boxes(tmp_path / "p.pdf", LINES[0], turn=90)
    assert box[:3] == pytest.approx((698, 50, 709), abs=2)


def test_every_arm_and_criterion_of_the_sample_has_a_box():
    facts = read(SAMPLE_PROTOCOL).facts
    assert [bool(fact.place.bbox) for fact in (*facts.arms, *facts.inclusion, *facts.exclusion)] == [
        True
    ] * 12
