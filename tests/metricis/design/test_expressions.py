import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metricis.design.expressions import (
    MAX_DEPTH,
    ExpressionError,
    FieldReferenceNode,
    evaluate_expression,
    parse_expression,
    walk_expression,
)
from tests.shared import STANDARDS, needs_standards

FIELD_VALUES = {"A": "120", "B": 80, "BLANK": "", "SEX": "F", "SYM": ["1", "x"], "START": "2027-03-01"}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("[A] > [B]", True),
        ("[A] = 120.0 AND [B] != '80'", False),
        ("[SEX] = 'M' and [A] > 0 or [B] == 80", True),
        ("not [A] < [B] and not(false)", True),
        ("[SYM(x)] = '1' and [SYM(2)] = 0", True),
        ("[START] < '2027-10-01'", True),
        ("1 + 2 * 3 - 8 / 4 / 2", 6),
        ("-2 ^ 2 + 2 ^ -1", -3.5),
        ("round(([B]*10000)/((180)^(2)),1)", 24.7),
        ("round(2.5) + sum([A], [BLANK]) + if([B] > 100, 1, 2)", 125),
        ("[BLANK] > 5", None),
        ("[BLANK] = ''", True),
        ("[BLANK] > 5 and [A] < 5", False),
        ("[BLANK] > 5 or [A] < 5", None),
        ("[A] / 0 > 1", None),
        ("9 ^ 9 ^ 9 ^ 9 ^ 9", None),
        ("datediff([START], 'today', 'y')", None),
        ("[week_1][A] > 0", None),
    ],
)
def test_values(source, value):
    assert evaluate_expression(parse_expression(source), FIELD_VALUES) == value


def test_redcap_field_forms():
    nodes = walk_expression(parse_expression("[arm_1][a(2)] + [b][last-instance] + [c:value]"))
    assert list(nodes)[1:] == [
        FieldReferenceNode("a", "2", "arm_1"),
        FieldReferenceNode("b"),
        FieldReferenceNode("c"),
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "found the end"),
        ("[A > 1", r"\[ at character 1 is never closed"),
        ("([A] > 1", "Expected “\\)”"),
        ("[A] = yes", "found “yes” at character 7"),
        ("1 < [A] < 5", "cannot be chained"),
        ("[A] 5", "Expected an operator"),
    ],
)
def test_errors_say_what_is_wrong(source, message):
    with pytest.raises(ExpressionError, match=message):
        parse_expression(source)


@pytest.mark.parametrize("opening", ["(", "not ", "-", "abs(", "2^-("])
def test_deep_nesting_is_refused(opening):
    with pytest.raises(ExpressionError, match="nested"):
        parse_expression(opening * 5000 + "1")


def test_nesting_to_the_limit_and_long_chains_work():
    assert evaluate_expression(parse_expression("(" * MAX_DEPTH + "1" + ")" * MAX_DEPTH), {}) == 1
    assert evaluate_expression(parse_expression("+".join(["1"] * 5000)), {}) == 5000


PIECES = [
    "[A]",
    "[SYM]",
    "[BLANK]",
    "0",
    "2.5",
    "'x'",
    "round(",
    "if(",
    "max(",
    "not",
    "and",
    *"()[],+-*/^=<>'",
]


@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join))
def test_any_text_is_refused_or_has_a_value(source):
    try:
        node = parse_expression(source)
    except ExpressionError as problem:
        assert str(problem).endswith(".")
    else:
        assert isinstance(evaluate_expression(node, FIELD_VALUES), float | int | str | None)


def build_binary_strategy(operands, operators):
    pairs = st.tuples(operands, st.sampled_from(operators), operands).map(" ".join)
    return pairs | pairs.map("({})".format)


SUMS = st.recursive(
    st.integers(-9, 9).map(str), lambda inner: build_binary_strategy(inner, ["+", "-", "*"]), max_leaves=6
)
LOGIC = st.recursive(
    build_binary_strategy(SUMS, ["<", "<=", "==", "!=", ">"]),
    lambda inner: build_binary_strategy(inner, ["and", "or"]) | inner.map("not {}".format),
    max_leaves=5,
)


@given(SUMS | LOGIC)
def test_precedence_is_the_same_as_in_python(source):
    assert evaluate_expression(parse_expression(source), {}) == eval(source)


@needs_standards
def test_a_real_redcap_dictionary_parses():
    with (STANDARDS / "redcap/bridge2ai_voice_dictionary.csv").open(encoding="utf-8-sig") as file:
        logic = {row[11] for row in list(csv.reader(file))[1:] if row[11].strip()}
    assert len(logic) > 300
    assert all(
        any(isinstance(node, FieldReferenceNode) for node in walk_expression(parse_expression(source)))
        for source in logic
    )
