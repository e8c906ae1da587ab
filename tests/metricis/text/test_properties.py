import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from metricis.text.durations import Duration, find_durations, parse_duration
from metricis.text.intervals import parse_interval
from metricis.text.names import score_names
from metricis.text.negation import find_negations
from metricis.text.normalization import normalize_text, normalize_with_offsets
from metricis.text.sentences import split_sentences
from metricis.text.timepoints import Timepoint, parse_timepoint, parse_timepoints
from metricis.text.units import DAYS_PER_UNIT
from metricis.text.windows import parse_window
from tests.metricis.text.test_phrases import PARSERS

WORDS = sorted({word for table, *_ in PARSERS for phrase in table for word in phrase.split()})
TEXTS = st.text() | st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)
COUNTS = st.integers(1, 400)
UNITS = st.sampled_from(list(DAYS_PER_UNIT))


@given(TEXTS)
def test_normalization_with_offsets_gives_the_same_text(text):
    mapped = normalize_with_offsets(text)
    assert mapped.text == normalize_text(text)
    assert list(mapped.starts) == sorted(mapped.starts)
    assert len(mapped.starts) == len(mapped.ends) == len(mapped.text)


@given(TEXTS)
def test_any_text_gives_ordered_spans_and_no_exception(text):
    for _, parse, find, _ in PARSERS:
        parse(text)
        offsets = [offset for mention in find(text) for offset in (mention.start, mention.end)]
        assert offsets == sorted(offsets)
    assert all(0 <= negation.scope[0] <= negation.scope[1] <= len(text) for negation in find_negations(text))


@given(st.text("aB1.;? \n"), st.booleans())
def test_sentence_splitting_loses_no_text(text, informal):
    assert "".join("".join(split_sentences(text, informal=informal)).split()) == "".join(text.split())


@given(COUNTS, UNITS)
def test_duration_round_trip(count, unit):
    duration = Duration(count / 4, unit)
    assert parse_duration(str(duration)) == duration
    assert duration.day_bounds[0] <= duration.days <= duration.day_bounds[1]


@given(
    COUNTS, st.sampled_from(["-", " – ", " to ", " or ", "/", ",", " ± ", " x "]), st.integers(1, 99), UNITS
)
def test_no_duration_comes_from_a_fragment(first, separator, second, unit):
    assert find_durations(f"Treat for {first}{separator}{second} {unit}s in all") == []


@given(COUNTS, COUNTS)
def test_window_sides_keep_their_signs(before, after):
    assert parse_window(f"-{before}/+{after} days").exact_days == (before, after)
    assert parse_window(f"+{after} days, -{before} days").exact_days == (before, after)


@given(st.sampled_from(["less than", "over", "at least", "at most", "≥", "<", "younger than"]), COUNTS)
def test_negated_comparison_is_the_complement(comparator, limit):
    interval, complement = (parse_interval(f"{prefix}{comparator} {limit}") for prefix in ("", "not "))
    assert all((value in interval) != (value in complement) for value in (limit - 1, limit, limit + 1))


@given(st.sampled_from(["day", "week", "month", "visit", "cycle"]), st.integers(-99, 999))
def test_timepoint_round_trip(unit, number):
    assert parse_timepoint(str(Timepoint(unit, number))) == Timepoint(unit, number)


@given(COUNTS, COUNTS, st.integers(1, 12))
def test_range_expands_only_if_its_steps_reach_the_end(start, length, step):
    (parsed,) = parse_timepoints(f"Weeks {start} to {start + length}, every {step} weeks")
    expected = tuple(Timepoint("week", week) for week in range(start, start + length + 1, step))
    assert parsed.expand_points() == (None if length % step else expected)


@given(st.sampled_from(["Week {}", "Cohort {} haematology", "PHQ-{}", "V{}"]), COUNTS, COUNTS)
def test_names_never_match_across_numbers(template, number, difference):
    assert score_names(template.format(number), template.format(number + difference)) == 0


def test_parsers_import_neither_django_nor_rapidfuzz():
    code = (
        "import sys, metricis.text.timepoints, metricis.text.windows, metricis.text.tokens;"
        "print({'django', 'rapidfuzz'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
