import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from documents.reading.reader import read
from tests.documents.reading.facts.helpers import PROSE, extract_criteria_facts, extract_facts
from tests.shared import CORPUS, needs_corpus

ITEMS = ["Aged 18 or over.", "Asthma for at least a year.", "Signed consent."]


def list_texts(facts):
    return [fact.text for fact in facts]


@pytest.mark.parametrize(
    ("marker", "first"),
    [
        *[(f"{before}{{}}{after} ", "1") for before, after in ["[]", "()", ("", "."), ("", ")"), ("", "")]],
        ("{}.\n", "1"),
        ("I 0{}. ", "I 01"),
        ("IN0{} ", "IN01"),
        ("10{} ", "101"),
        ("{}: ", "1"),
        ("{} - ", "1"),
        ("Inclusion criterion {}: ", "1"),
        ("2.1.{} ", "2.1.1"),
        ("• ", ""),
    ],
)
def test_ways_of_numbering(marker, first):
    listed = "\n".join(marker.format(number) + text for number, text in enumerate(ITEMS, 1))
    inclusion = extract_criteria_facts(f"Participants must meet all of these:\n{listed}").inclusion
    assert (list_texts(inclusion), inclusion[0].number) == (ITEMS, first)
    assert not any(fact.doubts for fact in inclusion)


@pytest.mark.parametrize("labels", ["I II III IV V VI", "A B C D E F G H I J"])
def test_roman_numerals_and_capitals(labels):
    listed = "\n".join(f"{label}. Adults." for label in labels.split())
    assert [fact.number for fact in extract_criteria_facts(listed).inclusion] == labels.split()


def test_exclusions_may_carry_on_the_numbering():
    assert [
        f.number for f in extract_criteria_facts("1. A b.\n2. C d.", "3. Smoking.\n4. Gout.").exclusion
    ] == [
        "3",
        "4",
    ]


def test_sub_items_stay_with_their_criterion_even_when_numbered_alike():
    inclusion = extract_criteria_facts(
        "1. Adults.\n2. One of:\n1. Wheeze\n2. Cough\n3. Dyspnoea\n3. Counts of:\n"
        "a. Neutrophils ≥1.5 × 109\n/L\nNote: one repeat is allowed.\n4. Consent."
    ).inclusion
    assert list_texts(inclusion) == [
        "Adults.",
        "One of:\n1. Wheeze\n2. Cough\n3. Dyspnoea",
        "Counts of:\na. Neutrophils ≥1.5 × 10⁹/L\nNote: one repeat is allowed.",
        "Consent.",
    ]


def test_subheadings_and_closing_remarks_are_not_part_of_a_criterion():
    listed = "Age\n1. Adults.\nInformed Consent\n2. Consent.\nThe criteria are checked at screening."
    assert list_texts(extract_criteria_facts(listed).inclusion) == ["Adults.", "Consent."]


def test_a_short_last_line_is_not_taken_for_a_subheading():
    listed = "1. One of these conditions, confirmed by a specialist:\nAsthma\nChronic bronchitis\n2. Consent."
    assert list_texts(extract_criteria_facts(listed).inclusion)[0].endswith("Asthma\nChronic bronchitis")


def test_criteria_for_one_part_say_so():
    listed = "Part A\n1. Healthy.\n2. Adults.\nPart B\n1. Asthma.\n2. Children."
    assert list_texts(extract_criteria_facts(listed).inclusion) == [
        "Part A: Healthy.",
        "Part A: Adults.",
        "Part B: Asthma.",
        "Part B: Children.",
    ]


def test_gaps_and_withdrawn_or_hidden_criteria_are_asked_about():
    inclusion = extract_criteria_facts(
        "1. Adults.\n2. Criterion deleted per Amendment 2.\n4. Asthma.\n5. CCI"
    ).inclusion
    questions = [" ".join(ambiguity.text for ambiguity in fact.doubts) for fact in inclusion]
    assert questions[0] == ""
    assert ("withdrawn" in questions[1], "jumps" in questions[2], "hidden" in questions[3]) == (True,) * 3


def test_an_unmarked_list_is_kept_whole_with_a_question():
    (fact,) = extract_criteria_facts("Adults with asthma who give their consent.").inclusion
    assert "Where does each one begin" in fact.doubts[0].text


def test_a_criterion_over_two_pages_is_cited_on_both():
    facts = extract_facts(
        "1 INTRODUCTION\nText.\n2 POPULATION\n2.1 Inclusion Criteria\n1. Adults.\n2. Asthma for at",
        "least a year.\n2.2 Exclusion Criteria\n1. Smoking.",
    )
    fact = facts.inclusion[1]
    assert fact.text == "Asthma for at least a year."
    assert (fact.place.page, fact.place.section, fact.place.quote) == (
        1,
        "2.1 Inclusion Criteria",
        "2. Asthma for at",
    )
    assert [(location.page, location.quote) for location in fact.overleaf] == [(2, "least a year.")]


def test_the_body_is_preferred_to_the_synopsis_which_alone_raises_a_question():
    synopsis = "1 SYNOPSIS\nKey Inclusion Criteria\n• Adults\n• Asthma\n"
    synopsis += "Key Exclusion Criteria\n• Smoking\n2 DESIGN\nText."
    body = f"3 POPULATION\n3.1 Inclusion Criteria\n1. Adults with asthma.\n4 TREATMENT\n{PROSE}"
    facts = extract_facts(synopsis, body)
    assert list_texts(facts.inclusion) == ["Adults with asthma."]
    assert "from a summary" in facts.exclusion[0].doubts[0].text


def test_one_list_of_eligibility_criteria():
    facts = extract_facts(
        "1 INTRODUCTION\nText.\n2 POPULATION\n",
        "2.1 Eligibility Criteria\n1. Adults.\n2. No smoking.\n3 DOSING\nText.",
    )
    assert (list_texts(facts.inclusion), facts.exclusion) == (["Adults.", "No smoking."], [])


LINES = [
    "1. A b",
    "2. C d.",
    "3.",
    "a) E",
    "• F",
    "•",
    "Part B",
    "Note: g",
    "[4] H",
    "5 I",
    "#",
    "Exclusion criteria:",
]


@given(st.lists(st.sampled_from(LINES), max_size=14))
def test_every_quote_is_printed(lines):
    facts = extract_criteria_facts("\n".join(lines))
    assert all(fact.place.quote in " ".join(lines) + " 2.2" for fact in facts.inclusion)


@needs_corpus
def test_a_real_protocol():
    gold = next(
        (path, labels["facts"])
        for path in sorted(CORPUS.glob("*/gold.json"))
        if "facts" in (labels := json.loads(path.read_text()))
    )
    facts = read(gold[0].with_name("protocol.pdf")).facts
    assert (facts.phase.text, len(facts.arms), len(facts.inclusion), len(facts.exclusion)) == tuple(
        gold[1][key] for key in ("phase", "arms", "inclusion_criteria", "exclusion_criteria")
    )
