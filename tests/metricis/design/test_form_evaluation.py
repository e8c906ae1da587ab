from datetime import UTC, date, datetime

import pytest
from django.http import QueryDict
from hypothesis import given
from hypothesis import strategies as st

from changesets.design_editor.form_preview import FormPreview
from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.expression_types import describe_evaluation_error
from metricis.design.expressions import CURRENT_TIME_KEY, evaluate_expression, parse_expression
from metricis.design.form_evaluation import FormEvaluator, index_fields

FORM = FormDef(
    form_oid="F.A",
    name="A",
    fields=[
        FormField(name="D1", data_type="date"),
        FormField(name="D2", data_type="date"),
        FormField(name="DOUBLE", data_type="calculated", calculation="[BMI] * 2"),
        FormField(name="BMI", data_type="calculated", calculation="[KG] / [M] ^ 2", minimum=10, maximum=60),
        FormField(name="KG", data_type="float"),
        FormField(name="M", data_type="float"),
        FormField(name="T", data_type="time"),
        FormField(name="NOTE"),
    ],
)
VALUES = {
    "D1": "2028-02-01",
    "D2": "2028-03-02",
    "AT": "2028-02-01T12:00",
    "T": "08:30",
    "NOTE": "Today",
    "CODE": "today",
    CURRENT_TIME_KEY: datetime(2028, 2, 10, 9, 0, tzinfo=UTC),
}


def build_rule(expression, **values):
    return Rule(rule_oid="R.A", name="Check", form_oid="F.A", expression=expression, **values)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("[D2] - [D1]", 30),
        ("[D1] + 29", "2028-03-01"),
        ("[D2] <= [D1] + 29", False),
        ("[AT] - [D1]", 0.5),
        ("[AT] <= [D1]", True),
        ("[T] - '08:00'", 30),
        ("datediff([D2], [D1], 'd')", 30),
        ("datediff([D2], [D1], 'd', 'ymd', true)", -30),
        ("rounddown(datediff('2010-02-11', 'today', 'y'))", 17),
        ("[D2] <= 'today'", False),
        ("'today' - [D1]", 9),
        ("[CODE] = 'today'", True),
        ("0.1 + 0.2 <= 0.3", True),
        ("year([D1]) + length([NOTE])", 2033),
        ("contains([NOTE], 'DAY')", True),
    ],
)
def test_dates_times_and_functions(source, expected):
    assert evaluate_expression(parse_expression(source), VALUES) == expected


@given(st.dates(date(1900, 1, 1), date(2100, 1, 1)), st.integers(-5000, 5000))
def test_adding_days_and_subtracting_dates_are_inverse(start, days):
    values = {"D": start.isoformat(), "N": days}
    assert evaluate_expression(parse_expression("([D] + [N]) - [D]"), values) == days


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("[D1] <= 30", "compares a date with a number"),
        ("[D1] >= '01/03/2027'", "Write a date as"),
        ("[D1] + [D2] > 1", "cannot be applied to a date and a date"),
        ("[NOTE] * 2 > 1", "cannot be applied to text"),
        ("[T] < [D1]", "compares a time with a date"),
        ("weekday([D1]) = 1", "no function named weekday"),
        ("abs([KG], 2) > 1", "wrong number of arguments"),
        ("datediff([D1], [D2], 'weeks') > 1", "unit of datediff"),
        ("max([D1], [D2]) > 1", "needs a number, not a date"),
    ],
)
def test_expression_that_cannot_be_evaluated_is_described(source, message):
    assert message in describe_evaluation_error(parse_expression(source), index_fields([FORM]))


def test_calculations_follow_dependencies_and_their_ranges_are_checked():
    result = FormEvaluator(FORM, []).evaluate({"KG": 280, "M": 2})
    assert result.values["DOUBLE"] == 140
    assert result.range_errors == {"BMI": "The value must be 10 to 60."}


@pytest.mark.parametrize(("end_date", "passes"), [("2027-01-31", True), ("2027-02-01", False)])
def test_preview_evaluates_date_arithmetic(end_date, passes):
    data = QueryDict(f"q0=2027-01-01&q1={end_date}")
    assert FormPreview(FORM, [build_rule("[D2] - [D1] <= 30")], data, True).passes is passes


def test_preview_asks_for_fields_of_other_forms():
    consent = FormDef(form_oid="F.IC", name="Consent", fields=[FormField(name="ICDAT", data_type="date")])
    rule = build_rule("[D1] >= [ICDAT]")
    preview = FormPreview(FORM, [rule], QueryDict("q0=2027-01-01&q8=2027-01-02"), True, [consent])
    assert (preview.questions[-1].field.data_type, preview.broken) == ("date", [rule])
