from hypothesis import given
from hypothesis import strategies as st

from documents.reading.lines import extract_body_lines
from documents.reading.model import DocumentPage
from documents.reading.sections import find_section_starts, find_sections

CONTENTS = """Contents
SYNOPSIS ........ 2
1. Introduction ........ 2
2. Population ........ 3
2.1. Inclusion Criteria ........ 3
2.2. Exclusion Criteria ........ 4
3. Statistics ........ 5
Appendix 1 Laboratory Tests ........ 6"""
BODY = [
    "SYNOPSIS\nA short account.\n1. Introduction\nAsthma is common: see Section\n2.2 Above and below.",
    "2. Population\n2.1. Inclusion Criteria\n1. Adults\n2. Asthma\n3. Consent Given\n4. Able to Swallow",
    "5. Insured\n2.2. Exclusion Criteria\nNone. See\nAppendix 1 for tests.",
    "3. Statistics\nA t-test is used.",
    "Appendix 1 Laboratory Tests\n1. Sodium\n2. Potassium",
]


def build_pages(texts):
    return [
        DocumentPage(number, 600, 800, f"Protocol ABC-1 Version 2\n{text}\nPage {number} of 9")
        for number, text in enumerate(texts, 1)
    ]


def summarize_sections(texts):
    return [
        (each.number, each.title, each.page, each.last_page) for each in find_sections(build_pages(texts))
    ]


def test_contents_lists_and_cross_references_are_not_headings():
    assert summarize_sections([CONTENTS, *BODY]) == [
        ("", "SYNOPSIS", 2, 2),
        ("1", "Introduction", 2, 2),
        ("2", "Population", 3, 3),
        ("2.1", "Inclusion Criteria", 3, 4),
        ("2.2", "Exclusion Criteria", 4, 4),
        ("3", "Statistics", 5, 5),
        ("Appendix 1", "Laboratory Tests", 6, 6),
    ]


def test_without_a_table_of_contents():
    assert [number for number, *_ in summarize_sections(BODY)] == ["1", "2", "2.1", "2.2", "3", "Appendix 1"]


def test_running_headers_and_footers_are_not_in_the_text():
    assert find_sections(build_pages([CONTENTS, *BODY]))[3].text.endswith("4. Able to Swallow\n5. Insured")


def test_a_number_that_is_not_in_the_text_comes_from_the_contents():
    body = [text.replace("2.2. Excl", "Excl") for text in BODY]
    assert ("2.2", "Exclusion Criteria", 4, 4) in summarize_sections([CONTENTS, *body])


def test_markdown_headings():
    sections = find_sections([DocumentPage(1, 0, 0, "# Consent\nPlease read.\n## 2 Risks\nFew.")])
    assert [(s.number, s.title, s.page, s.text) for s in sections] == [
        ("", "Consent", None, "Please read."),
        ("2", "Risks", None, "Few."),
    ]


LINES = st.sampled_from([*CONTENTS.split("\n"), *"\n".join(BODY).split("\n"), "", "Appendix 1", "7"])


@given(st.lists(st.lists(LINES, max_size=12).map("\n".join), max_size=6))
def test_sections_divide_the_text_without_loss(texts):
    lines, sections = extract_body_lines(build_pages(texts)), find_sections(build_pages(texts))
    for section, start in zip(sections, find_section_starts(lines, sections), strict=True):
        assert start >= 0
        assert section.title in lines[start].text or lines[start].text == section.number
