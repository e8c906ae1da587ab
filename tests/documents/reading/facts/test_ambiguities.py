"""A list that may be miscounted, or a criterion that may be truncated, raises a question."""

import pytest

from ai_assistant.tasks.ingestion.propose import propose_design
from documents.reading.facts import find_facts
from documents.reading.facts.scanned_criteria import find_scanned_criteria_pages
from documents.reading.model import DocumentPage, Reading
from documents.reading.sections import find_sections
from tests.documents.reading.facts.helpers import PROSE, extract_criteria_facts, extract_facts

OPENING = f"1 INTRODUCTION\n{PROSE}\n2 POPULATION\n"
INCLUSION = "2.1 Inclusion Criteria\n1. Adults.\n2. Asthma."
EXCLUSION = "2.2 Exclusion Criteria\n1. Smoking.\n2. Gout.\n3 TREATMENT\nText."


def join_questions(facts):
    return " ".join(ambiguity.text for fact in facts for ambiguity in fact.doubts)


def build_pages(*texts, pictures):
    return [DocumentPage(number, 600, 800, text, number in pictures) for number, text in enumerate(texts, 1)]


@pytest.mark.parametrize(
    ("listed", "asked"),
    [
        ("1. Adults.\n2. Asthma for at least", "stops at “…Asthma for at least”"),
        ("1. Adults.\n2. Asthma (confirmed by spirometry", "Does it go on?"),
        ("• Adults\n• One of these:\n• Wheeze\n• Cough", "stops at “…One of these:”"),
        ("3. Adults.\n4. Asthma.", "start at 3"),
        ("[1] Adults.\n[2] Asthma.\n[5] Consent.", "no criterion 4"),
        ("• Adults.\nIn addition:\n1. Wheeze.\n2. Cough.", "“• Adults. In addition:” precedes"),
        ("All must weigh >50 kg, and:\n1. Asthma.\n2. Consent.", "Is it a criterion?"),
        ("They must meet at least one of these:\n1. Asthma.\n2. COPD.", "alternatives"),
        ("1. Asthma.\nOR\n2. COPD.", "alternatives"),
        ("1. Adults.\n2. Asthma. 3. Signed consent.", "“3. Signed consent.” was read as part"),
        ("1. Adults.\n2. Asthma.\n2. Signed consent.", "“2. Signed consent.” was read as part"),
        ("1. Adults.\n2. Asthma.\nHistory\n1. Wheeze.\n2. Cough.", "“1. Wheeze.” was read as part"),
        ("1. Adults.\n2. A count above CCI at screening.", "hidden"),
        (
            "1. Adults.\nWomen of childbearing potential:\n2. A negative test.",
            "Which criteria does it limit?",
        ),
        ("1. Adults.\n2. Asthma.\nRescreening is allowed if FEV1 is >60%.", "was left out"),
    ],
)
def test_signs_of_a_misreading(listed, asked):
    assert asked in join_questions(extract_criteria_facts(listed).inclusion)


@pytest.mark.parametrize(
    "listed",
    [
        "1. Adults, and\n2. Vitamin A\n3. Asthma; or",
        "1. Adults.\n2. One of:\n1. Wheeze\n2. Cough\n3. Consent.",
        "1. Stable at Visit\n1. Doses may not change.\n2. Consent.",
        "1. A Charlson index (CCI) below 3.\n2. Consent.\nThe criteria are checked at screening.",
    ],
)
def test_sound_lists_raise_no_question(listed):
    assert join_questions(extract_criteria_facts(listed).inclusion) == ""


def test_numbering_that_goes_on_past_a_heading():
    exclusion = (
        "2.2 Exclusion Criteria\n1. Smoking.\n2. Gout.\n2.3 Medical history\n3. Stroke.\n3 DOSING\nText."
    )
    facts = extract_facts(f"{OPENING}{INCLUSION}\n{exclusion}")
    assert "goes on with “3. Stroke.”" in join_questions(facts.exclusion)
    assert join_questions(facts.inclusion) == ""


def test_another_list_is_pointed_out_unless_it_repeats_the_first():
    body = f"{OPENING}{INCLUSION}\n3. Consent.\n{EXCLUSION}"
    other = "4 SUBSTUDY\n4.1 Inclusion Criteria\n1. {}.\n2. {}."
    assert "Page 2 lists 2 other" in join_questions(
        extract_facts(body, other.format("Has a phone", "Walks")).inclusion
    )
    assert join_questions(extract_facts(body, other.format("Adults", "Asthma")).inclusion) == ""


def test_a_picture_among_the_criteria_is_wanted_and_asked_about_until_it_is_read():
    pages = build_pages(OPENING + INCLUSION, "", EXCLUSION, "", "4 SAFETY\nText.", pictures={2, 4})
    assert find_scanned_criteria_pages(pages) == {2}
    assert "not read (page 2)" in join_questions(find_facts(pages, find_sections(pages)).inclusion)

    pages[1].text = "3. A forced expiratory volume of at least 60% of the predicted value."
    *typed, scanned = find_facts(pages, find_sections(pages)).inclusion
    assert join_questions(typed) == ""
    assert "read from a picture" in join_questions([scanned])


def test_a_picture_may_hide_the_heading_too():
    assert find_scanned_criteria_pages(build_pages(OPENING, "", EXCLUSION, pictures={2})) == {2}


def test_a_criterion_with_no_text_can_still_be_reviewed():
    proposals = propose_design(Reading(facts=extract_criteria_facts("1. Adults.\n2.\n3. Asthma."))).proposals
    assert "hidden or missing" in proposals[1].questions[0].text


def test_the_reviewer_is_told_what_was_not_found_or_was_cut():
    long = "1. Adults " + "with asthma " * 2000 + "today.\n2. Consent."
    facts = extract_facts(f"{OPENING}2.1 Inclusion Criteria\n{long}\n3 TREATMENT\nText.")
    cut, missing = propose_design(Reading(facts=facts)).risk_flags
    assert "cut to 20,000 characters" in cut.message
    assert missing.message.startswith("No exclusion criteria or arms were found.")
    assert not propose_design(Reading()).risk_flags
