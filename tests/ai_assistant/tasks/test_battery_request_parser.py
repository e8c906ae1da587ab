"""Reading ages, and reading a battery's specification from a sentence."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_assistant.llm.grounding import normalize_text
from ai_assistant.tasks.batteries.request_parser import parse_document_request, parse_typed_request
from ai_assistant.tasks.common.ages import find_ages, find_study_ages
from ai_assistant.tasks.common.document_text import DocumentText
from metricis.design.artifacts.schedule import EligibilityCriterion
from metricis.design.catalogue.models import load_catalogue
from metricis.design.design import Design

pytestmark = pytest.mark.django_db


@pytest.fixture(scope="module")
def catalogue(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        return load_catalogue()


def parse_specification(text, catalogue):
    request = parse_typed_request(DocumentText.from_text(text), catalogue)
    return request.build_specification(catalogue).model_dump(exclude_defaults=True), list(request.unknown)


@pytest.mark.parametrize(
    ("text", "ages"),
    [
        ("Aged 55 to 85 years, inclusive", (55, 85)),
        ("Male or female ≥ 18 years", (18, None)),
        ("eighteen years of age or older", (18, None)),
        ("between the ages of 18 and 65", (18, 65)),
        ("12 to <18 years of age", (12, 17)),
        ("aged 6 months to 17 years", (0, 17)),
        ("aged 6 to 23 months", (0, 1)),
        ("at least 18 years and up to 65 years of age", (18, 65)),
        ("children under 12", (None, 11)),
        ("adults 65+", (65, None)),
        ("12- to 16-year-olds", (12, 16)),
        ("a minimum age of 16", (16, None)),
        ("diabetes for at least 5 years", None),
        ("Patients ≥ 3 lesions", None),
        ("children under 20 minutes", None),
        ("ages 17 to 8", None),
    ],
)
def test_ages(text, ages):
    assert [(found.youngest, found.oldest) for found, _ in find_ages(normalize_text(text))] == (
        [ages] if ages else []
    )


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["18 (or the legal age) to 75 years of age", "Asthma with onset at age 6 or older"], (18, 75)),
        (["Men and postmenopausal women at least 45 years of age"], (45, None)),
        (["Aged 18 to 65", "Postmenopausal women aged over 55 need no contraception"], (18, 65)),
    ],
)
def test_only_the_age_to_take_part_is_the_studys(texts, expected):
    design = Design(
        EligibilityCriterion(criterion_oid=text, name=text, kind="inclusion", text=text) for text in texts
    )
    ages = find_study_ages(design, DocumentText())
    assert (ages.youngest, ages.oldest) == expected


ATTENTION = {"domains": ["attention"]}


@pytest.mark.parametrize(
    ("text", "values", "unknown"),
    [
        (
            "attention and working memory, under 20 minutes, ages 8 to 17",
            {
                "domains": ["attention", "working memory"],
                "max_minutes": 20,
                "minimum_age": 8,
                "maximum_age": 17,
            },
            [],
        ),
        ("Attention in half an hour for adults", ATTENTION | {"max_minutes": 30, "minimum_age": 18}, []),
        ("attention, no more than 1 hour 15 min", ATTENTION | {"max_minutes": 75}, []),
        ("attention; twenty-five minutes max", ATTENTION | {"max_minutes": 25}, []),
        ("attention, 15-20 mins", ATTENTION | {"max_minutes": 20}, []),
        ("attention, at least 20 minutes", ATTENTION, ["at least 20 minutes"]),
        ("attention in 600 seconds; 18+", ATTENTION | {"max_minutes": 10, "minimum_age": 18}, []),
        ("attention for 4 year olds", ATTENTION | {"minimum_age": 4, "maximum_age": 4}, []),
        ("attention, infants aged 18 months", ATTENTION | {"minimum_age": 1, "maximum_age": 1}, []),
        ("attention, 20 minutes each visit", ATTENTION | {"max_minutes": 20}, ["visit"]),
        ("attention, each test at least 5 minutes", ATTENTION, ["at least 5 minutes"]),
        ("attention, not under 20 minutes", ATTENTION, ["not under 20 minutes"]),
        ("attention, not for ages 8 to 12", ATTENTION, ["not for ages 8 to 12"]),
        ("attention; English not required", ATTENTION, []),
        ("attention for children", ATTENTION, ["children"]),
        ("attention and mood, on a phone", ATTENTION, ["mood", "phone"]),
        ("attention, no touchscreen", ATTENTION, ["no touchscreen"]),
        (
            "attention, no Stroop, flanker or n-back",
            ATTENTION | {"exclude": ["STROOP", "FLANKER", "NBACK"]},
            [],
        ),
        ("no Stroop, digit span", {"include": ["DSPAN"], "exclude": ["STROOP"]}, []),
        ("Corsi instead of digit span", {"include": ["CORSI"], "exclude": ["DSPAN"]}, []),
        ("attention but not memory", ATTENTION | {"exclude": ["HVLT", "RAVLT", "WORDS", "PAIRS"]}, []),
        ("language, in French and English", {"domains": ["language"], "languages": ["fr", "en"]}, []),
        ("attention, German language", ATTENTION | {"languages": ["de"]}, []),
        ("attention, licensed tests are fine", ATTENTION | {"allow_licensed": True}, []),
        ("attention, no licensed tests", ATTENTION, []),
        ("choice reaction time", {"include": ["CRT"]}, []),
        (
            "a word list with delayed recall",
            {"domains": ["delayed recall"], "include": ["WORDS", "RECALL"]},
            [],
        ),
    ],
)
def test_sentences(catalogue, text, values, unknown):
    assert parse_specification(text, catalogue) == (values, unknown)


@pytest.mark.parametrize("each", ["each test under 5 minutes", "5 min per task", "no task over 5 minutes"])
def test_a_limit_on_each_module_is_not_the_batterys(catalogue, each):
    values, unknown = parse_specification(f"attention, {each}, 30 minutes total", catalogue)
    assert (values["max_minutes"], unknown) == (30, [])
    assert set(values["exclude"]) == {module.code for module in catalogue if module.minutes > 5}


PIECES = [
    "attention",
    "no",
    "Stroop",
    "under",
    "20 minutes",
    "0 min",
    "ages 8 to 17",
    "aged 90+",
    "or",
    ",",
    "(",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=10), st.integers(0, 10))
def test_no_text_breaks_the_reader_or_hides_a_strange_word(catalogue, pieces, index):
    text = " ".join([*pieces[:index], "zyxwv", *pieces[index:]])
    assert "zyxwv" in " ".join(parse_specification(text, catalogue)[1])
    parse_document_request(DocumentText.from_text(text).sentences, catalogue).build_specification(catalogue)
