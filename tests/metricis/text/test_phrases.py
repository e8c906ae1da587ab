from operator import attrgetter

import pytest

from metricis.text import durations, intervals, timepoints, windows
from metricis.text.names import find_best_matches, score_names
from metricis.text.negation import is_negated
from metricis.text.normalization import normalize_text
from metricis.text.numbers import parse_number
from metricis.text.rules import NoMatchError, RuleSet
from metricis.text.sentences import split_sentences
from metricis.text.tokens import tokenize_source
from tests.metricis.text import phrases

PARSERS = [
    (phrases.DURATIONS, durations.parse_duration, durations.find_durations, None),
    (phrases.FREQUENCIES, durations.parse_frequency, durations.find_frequencies, None),
    (phrases.WINDOWS, windows.parse_window, windows.find_windows, attrgetter("exact_days")),
    (phrases.INTERVALS, intervals.parse_interval, intervals.find_intervals, None),
    (phrases.AGES, intervals.parse_age, intervals.find_ages, attrgetter("completed_years")),
    (phrases.TIMEPOINTS, timepoints.parse_timepoints, timepoints.find_timepoints, None),
    (phrases.RELATIVE_PERIODS, timepoints.parse_relative_period, timepoints.find_relative_periods, None),
]


@pytest.mark.parametrize(
    ("phrase", "expected", "parse", "find", "convert"),
    [
        pytest.param(phrase, expected, parse, find, convert, id=f"{parse.__name__}: {phrase}")
        for table, parse, find, convert in PARSERS
        for phrase, expected in table.items()
    ],
)
def test_phrase_has_the_same_value_alone_and_in_a_sentence(phrase, expected, parse, find, convert):
    value = parse(phrase)
    assert (convert(value) if value and convert else value) == expected
    mentions = find(f"The  ﬁnal rule: {phrase}; see below.")
    assert [(mention.value, mention.text.strip("()")) for mention in mentions] == (
        [(value, phrase.strip("()"))] if value else []
    )


@pytest.mark.parametrize(
    ("find", "sentence", "expected"),
    [
        (intervals.find_intervals, "HbA1c 7.0 to 10.5% and BMI<40", ["7.0 to 10.5%", "<40"]),
        (intervals.find_intervals, "≥18 years and ≤100 kg", ["≥18 years", "≤100 kg"]),
        (intervals.find_intervals, "pulse <50 or >100 bpm", ["<50", ">100 bpm"]),
        (intervals.find_ages, "Adults 18 to 65 years with at least 3 lesions", ["18 to 65 years"]),
        (intervals.find_ages, "Patients at least 5 years since diagnosis, treated for over 2 years", []),
        (durations.find_durations, "At Week 4, 30 days after a 21-day cycle", ["30 days", "21-day"]),
        (timepoints.find_timepoints, "ECG at Week 4 and 12-lead ECG on Day 8", ["at Week 4", "on Day 8"]),
        (timepoints.find_timepoints, "Give on Day 1, 100 mg daily", ["on Day 1"]),
        (timepoints.find_timepoints, "Day 15 ±3 days", ["Day 15"]),
        (windows.find_windows, "Day 15±3 days, then EOT + 30 days", ["±3 days"]),
    ],
)
def test_mentions_in_a_sentence(find, sentence, expected):
    assert [mention.text for mention in find(sentence)] == expected


@pytest.mark.parametrize(("phrase", "expected"), phrases.NUMBERS.items())
def test_number(phrase, expected):
    assert parse_number(phrase) == expected


@pytest.mark.parametrize(
    ("text", "days"),
    [("P2W", 14), ("-P3D", -3), ("P1DT12H", 1.5), ("P1Y", 365.25), ("PT", None), ("3D", None)],
)
def test_iso_duration(text, days):
    duration = durations.parse_iso_duration(text)
    assert (duration and duration.days) == days


def test_month_has_no_exact_length():
    duration = durations.parse_duration("2 months")
    assert (duration.exact_days, duration.day_bounds) == (None, (56, 62))


@pytest.mark.parametrize(("sentence", "expected"), phrases.NEGATIONS.items())
def test_negation_scope(sentence, expected):
    starts = {word: sentence.index(word) for word in ("MRI", "ECG", "PET") if word in sentence}
    assert {word for word, start in starts.items() if is_negated(sentence, start, start + 3)} == expected


@pytest.mark.parametrize(("first", "second"), phrases.SAME_NAMES + phrases.DIFFERENT_NAMES)
def test_name_matching(first, second):
    assert bool(find_best_matches(first, [second])) == ((first, second) in phrases.SAME_NAMES)
    assert score_names(first, second) == score_names(second, first)


def test_exact_name_wins_and_a_tie_returns_every_candidate():
    assert find_best_matches("PE", ["Physical exam", "pe"]) == ["pe"]
    assert len(find_best_matches("PE", ["Physical exam", "Pulmonary embolism"])) == 2


def test_sentence_splitting():
    text = "1. Take 2.5 mg, e.g. Drug A, on Day 1. See Dr. X at site No. 3. • Fast"
    expected = ["1. Take 2.5 mg, e.g. Drug A, on Day 1.", "See Dr. X at site No. 3.", "Fast"]
    assert split_sentences(text) == expected
    assert split_sentences("add a. drop b; c\nd", informal=True) == ["add a.", "drop b;", "c", "d"]


def test_superscript_never_joins_a_number():
    assert normalize_text("Day\xa028¹  +/− 3") == "Day 28¹ ± 3"
    assert normalize_text("Day 28¹*", strip_footnote_marks=True) == "Day 28"


def test_tokens_have_symbols_and_source_offsets():
    source = "C2D1  (+/– three days)"
    tokens = tokenize_source(source)
    assert "".join(token.symbol for token in tokens) == "cndn(pnd)"
    assert [source[token.start : token.end] for token in tokens[5:7]] == ["+/–", "three"]


def test_dispatch_skips_declined_rules_and_tries_fallbacks_last():
    rules = RuleSet()
    rules.register(r"add .+", fallback=True)(lambda: "fallback")

    @rules.register(r"add (?P<name>\w+)(?: at (?P<visit>.+))?")
    def add_form(name, visit="all"):
        if name == "arm":
            raise NoMatchError
        return name, visit

    assert rules.dispatch("Add ECG") == ("ECG", "all")
    assert RuleSet(rules).dispatch("add arm") == "fallback"
    with pytest.raises(NoMatchError):
        rules.dispatch("please add ECG")


def test_dispatch_at_returns_the_first_accepted_match():
    rules = RuleSet(flags=0)
    rules.register("nd", "n")(lambda accepted, match: match[0] == accepted)
    assert rules.dispatch_at("xnd", 1, "n").span() == (1, 2)
    assert rules.dispatch_at("xnd", 0, "n") is None
