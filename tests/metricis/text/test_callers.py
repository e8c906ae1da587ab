"""Runs the shared table of phrases through each caller of the text parsers."""

import re
from datetime import date

import pytest

from ai_assistant.llm.grounding import extract_duration_days, extract_numbers
from ai_assistant.oversight.rules.eligibility.clauses import CandidateValue, ScreeningCandidate
from ai_assistant.oversight.rules.eligibility.structure import parse_criterion
from ai_assistant.tasks.batteries.terms import BatterySentence
from ai_assistant.tasks.common.ages import find_study_ages
from ai_assistant.tasks.common.document_text import DocumentText
from ai_assistant.tasks.consent.mentions import MentionFinder
from ai_assistant.tasks.consent.minors import find_minors
from documents.reading.timing.visits import parse_timing
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import EligibilityCriterion
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.design import Design
from metricis.text.timepoints import Timepoint
from tests.metricis.text.phrases import AGES, DURATIONS, INTERVALS, NEGATIONS, NUMBERS, TIMEPOINTS, WINDOWS

EMPTY_CATALOGUE = ModuleCatalogue([])
# Eligibility leaves these wordings to manual review.
MANUAL_REVIEW_AGES = r"months|60s| but |ages? of|\("


def list_battery_terms(text, kind):
    return [term for term in BatterySentence(text, EMPTY_CATALOGUE).terms if term.kind == kind]


def evaluate_criterion_text(text, **facts):
    """Return whether the criterion holds, or None if it is left to manual review."""
    clause, is_complete = parse_criterion(text, exclusion=False)
    return clause.evaluate(ScreeningCandidate(date(2027, 1, 1), **facts)).holds if is_complete else None


@pytest.mark.parametrize(("phrase", "expected"), AGES.items())
def test_consent_ages(phrase, expected):
    criterion = EligibilityCriterion(criterion_oid="INC1", name="Age", kind="inclusion", text=phrase)
    ages = find_study_ages(Design([criterion]), DocumentText())
    youngest, oldest = expected or (None, None)
    assert (ages.youngest, ages.oldest) == (youngest, oldest)
    has_minors = youngest < 18 if youngest is not None else oldest is not None and oldest < 18
    assert bool(find_minors(ages, DocumentText(), DocumentText())) == has_minors


@pytest.mark.parametrize(("phrase", "expected"), AGES.items())
def test_battery_ages(phrase, expected):
    assert [term.value for term in list_battery_terms(phrase, "ages")] == ([expected] if expected else [])


@pytest.mark.parametrize(("phrase", "expected"), AGES.items())
def test_eligibility_ages(phrase, expected):
    text = phrase if "age" in phrase else f"Aged {phrase}"
    results = {age: evaluate_criterion_text(text, age=age) for age in range(100)}
    if phrase == "aged 18 to 650":
        expected = (18, 650)  # A criterion is applied as written.
    if not expected or re.search(MANUAL_REVIEW_AGES, phrase):
        assert set(results.values()) == {None}
        return
    expected_results = {age: (expected[0] or 0) <= age <= (expected[1] or 100) for age in results}
    if phrase.startswith("older than"):
        expected_results[expected[0]] = None
    assert results == expected_results


@pytest.mark.parametrize(("phrase", "expected"), INTERVALS.items())
def test_eligibility_intervals(phrase, expected):
    def evaluate_value(number):
        value = CandidateValue("Marker", str(number), number, expected.unit if expected else "")
        return evaluate_criterion_text(f"Marker {phrase}", values=[value])

    # Eligibility leaves a range that starts with a minus sign to manual review.
    if expected is None or phrase.startswith("-"):
        assert evaluate_value(7) is None
        return
    bounds = [bound for bound in (expected.low, expected.high) if bound is not None]
    numbers = [bound + step for bound in bounds for step in (-0.1, 0, 0.1)]
    assert [evaluate_value(number) for number in numbers] == [number in expected for number in numbers]


@pytest.mark.parametrize(("phrase", "expected"), [row for row in DURATIONS.items() if row[1]])
def test_battery_durations(phrase, expected):
    limits = [term.value for term in list_battery_terms(f"within {phrase}", "minutes")]
    assert limits == ([expected.convert_to("minute")] if expected.days < 1 else [])


@pytest.mark.parametrize(
    ("phrase", "expected"), [row for row in DURATIONS.items() if row[1] and row[1].exact_days]
)
def test_grounding_durations(phrase, expected):
    assert extract_duration_days(phrase) == {expected.exact_days}


@pytest.mark.parametrize(("phrase", "expected"), [row for row in NUMBERS.items() if row[1]])
def test_grounding_numbers(phrase, expected):
    assert extract_numbers(phrase) == {abs(expected)}


@pytest.mark.parametrize(("sentence", "negated"), NEGATIONS.items())
def test_consent_negation(sentence, negated):
    finder = MentionFinder(DocumentText.from_text(sentence), EMPTY_CATALOGUE)
    names = {name for name in ("MRI", "ECG", "PET") if name in sentence}
    assert {name for name in names if not finder.find_mentions(FormDef(form_oid="F", name=name))} == negated


@pytest.mark.parametrize(("sentence", "negated"), NEGATIONS.items())
def test_battery_negation(sentence, negated):
    domains = {"MRI": "attention", "ECG": "inhibition", "PET": "working memory"}
    for name, domain in domains.items():
        sentence = sentence.replace(name, domain)
    terms = list_battery_terms(sentence, "domain")
    assert terms and {term.value for term in terms if term.negated} == {domains[name] for name in negated}


@pytest.mark.parametrize(("phrase", "expected"), WINDOWS.items())
def test_reader_windows(phrase, expected):
    timing = parse_timing(f"Day 29 {phrase}")
    window = (timing.window_before, timing.window_after) if timing else (None, None)
    assert window == (expected or (None, None))


@pytest.mark.parametrize(
    ("phrase", "point"),
    [
        (phrase, points[0])
        for phrase, points in TIMEPOINTS.items()
        if points and len(points) == 1 and isinstance(points[0], Timepoint) and points[0].unit != "visit"
    ],
)
def test_reader_timepoints(phrase, point):
    timing = parse_timing(phrase, has_day_zero=not point.cycle, cycle_days=21)
    days = point.number * {"day": 1, "week": 7}[point.unit]
    if point.anchor:
        assert timing.anchor_offset_days == days
    else:
        assert timing.target_day == (21 * (point.cycle - 1) + days - 1 if point.cycle else days)
