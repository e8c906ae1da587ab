from reportlab.platypus import Paragraph, SimpleDocTemplate

from documents.reading.reader import read


def test_bars_and_deletions_in_a_criterion_are_asked_about(tmp_path):
    lines = [
        *("1 INTRODUCTION", "Text.", "2 POPULATION", "2.1 Inclusion Criteria"),
        "1. Asthma, as in <u>Section 8</u>.",
        "2. Aged 18 to <strike>65</strike> 75 years.",
        f"3. A count above <font backColor='black'>{'&nbsp;' * 14}</font> at screening.",
        "4. Consent.",
        f"<font backColor='black'>{'&nbsp;' * 80}</font>",
    ]
    SimpleDocTemplate(str(tmp_path / "protocol.pdf")).build(
        [Paragraph(line) for line in lines],
        onFirstPage=lambda canvas, _: canvas.rect(10, 650, 20, 120, fill=1),
    )
    plain, struck, hidden, last = read(tmp_path / "protocol.pdf").facts.inclusion
    assert not plain.doubts
    assert [ambiguity.text for ambiguity in struck.doubts] == [
        "“65” is struck through in this criterion. Remove it?"
    ]
    assert "hides part" in hidden.doubts[0].text
    assert "hide another" in last.doubts[0].text
