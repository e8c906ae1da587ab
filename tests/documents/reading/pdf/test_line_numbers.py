import pytest

from documents.reading.model import DocumentPage
from documents.reading.pdf.line_numbers import remove_line_number_words, remove_line_numbers
from documents.reading.pdf.page_objects import PageWord

PROSE = ["Participants attend the clinic and", "are weighed at 3 visits."] * 6


def strip_pages(*texts):
    pages = [DocumentPage(number, 595, 842, "\n".join(lines)) for number, lines in enumerate(texts, 1)]
    remove_line_numbers(pages)
    return [[line.strip() for line in page.text.split("\n")] for page in pages]


@pytest.mark.parametrize("template", ["{number} {line}", "{line} {number}"])
def test_margin_numbers_are_removed_from_prose_and_from_an_adjacent_table(template):
    prose = [template.format(number=number, line=line) for number, line in enumerate(PROSE, 101)]
    table = [template.format(number=113, line="3. Schedule"), "30 days X", "Week 12"]
    assert strip_pages(prose, table) == [PROSE, ["3. Schedule", "30 days X", "Week 12"]]


def test_a_number_in_the_middle_of_a_line_is_removed():
    prose = [f"{number} {line}" for number, line in enumerate(PROSE, 101)]
    prose[5] = "are weighed 106 at 3 visits."
    assert strip_pages(prose) == [PROSE]


def test_a_numbered_list_is_kept():
    criteria = [f"{number} Has a history of illness" for number in range(1, 15)]
    assert strip_pages(criteria) == [criteria]


def test_a_number_in_a_table_is_kept():
    margin, cell = PageWord("28", 20, 10, 30, 20), PageWord("28", 200, 30, 210, 40)
    assert remove_line_number_words([margin, cell], (27, 29)) == [cell]
