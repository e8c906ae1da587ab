import pytest

from documents.reading.facts.study_design import find_cover_company, find_design_facts
from documents.reading.model import DocumentPage, DocumentSection, Reading


def build_reading(text, title="Overall design"):
    page = DocumentPage(number=1, text=text, width=600, height=800)
    return Reading(pages=[page], sections=[DocumentSection("4.1", title, 1, 1, text)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "This is a double-blind, parallel-group study.",
            {"intervention_model": "parallel", "blinding": "double_blind"},
        ),
        ("Study AB-12 is a two-period crossover trial.", {"intervention_model": "crossover"}),
        ("This is a double-blind study with an open-label extension.", {"blinding": "double_blind"}),
        ("This is a study in which cohorts enrol in parallel with each other.", {}),
        ("An earlier single-arm trial showed a response.", {}),
    ],
)
def test_design_is_read_from_the_studys_own_description(text, expected):
    assert {name: fact.text for name, fact in find_design_facts(build_reading(text)).items()} == expected


def test_description_in_a_background_section_is_ignored():
    assert find_design_facts(build_reading("This is a single-arm study.", "Summary of previous trials")) == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "This document is the property of Example Biotech, Inc. and is confidential.",
            "Example Biotech, Inc.",
        ),
        ("Example Biotech Ltd\nSample Research GmbH", None),
        ("Central laboratory: Sample Research GmbH", None),
    ],
)
def test_sponsor_is_the_only_company_on_the_cover(text, expected):
    fact = find_cover_company(build_reading(text))
    assert (fact and fact.text) == expected
