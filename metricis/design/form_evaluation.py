"""Evaluates a form's display conditions, calculations, ranges and edit checks for a set of answers.

The form preview and the acceptance tests both use it.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.expression_functions import Value, as_number, to_boolean
from metricis.design.expression_types import describe_evaluation_error
from metricis.design.expressions import (
    ExpressionError,
    FieldValues,
    evaluate_expression,
    list_field_references,
    parse_expression,
)
from metricis.design.formatting import format_number

TYPES_WITHOUT_INPUT = ("calculated", "descriptive", "file")
TYPES_WITH_RANGE = ("integer", "float", "calculated")
REQUIRED_MESSAGE = "An answer is required."


@dataclass(frozen=True)
class FormResult:
    values: dict[str, Any]
    """The answers with calculated values added and hidden fields cleared."""
    hidden: set[str]
    range_errors: dict[str, str]
    missing: set[str]
    """The required fields that are shown and blank."""
    failed_rules: list[Rule]


def format_range(field: FormField) -> str:
    """Returns, for example, "60 to 250 mmHg" or "at least 0", or "" if `field` has no range."""
    if field.data_type not in TYPES_WITH_RANGE:
        return ""
    low, high = (None if limit is None else format_number(limit) for limit in (field.minimum, field.maximum))
    limits = f"{low} to {high}" if low and high else f"at least {low}" if low else high and f"at most {high}"
    return f"{limits} {field.unit}".strip() if limits else ""


def format_range_message(field: FormField) -> str:
    return f"The value must be {format_range(field)}."


def index_fields(forms: Sequence[FormDef]) -> dict[str, FormField]:
    """Maps variable names to fields. Where several forms use a name, the first form's field is kept."""
    return {field.name: field for form in reversed(forms) for field in form.fields}


def is_answer_required(field: FormField) -> bool:
    return field.required and not field.external and field.data_type not in TYPES_WITHOUT_INPUT


class FormEvaluator:
    """`other_fields` are the fields of the design's other forms, by variable name."""

    def __init__(
        self, form: FormDef, rules: Sequence[Rule], other_fields: Mapping[str, FormField] | None = None
    ) -> None:
        self.form, self.rules = form, rules
        own_fields = {field.name: field for field in form.fields}
        sources = [rule.expression for rule in rules]
        sources += [
            source for field in form.fields for source in (field.show_if, field.calculation) if source
        ]
        self.external_fields = {
            reference.key: own_fields.get(reference.name)
            or (other_fields or {}).get(reference.name)
            or FormField(name=reference.name[:1000])
            for source in sources
            for reference in list_field_references(source)
            if reference.key not in own_fields
        }
        """The fields of other forms or visits that this form's logic reads, by their key in the answers."""
        self.fields = own_fields | self.external_fields
        typed_fields = {
            name: field
            for name, field in (self.fields | {f.name: f for f in self.external_fields.values()}).items()
            if name in own_fields or name in (other_fields or {})
        }
        self.errors = {s: error for s in sources if (error := _describe_source_error(s, typed_fields))}
        """Why an expression cannot be evaluated, by its source."""
        self._dynamic_fields = [f for f in form.fields if f.show_if or f.data_type == "calculated"]

    def select_fields(self, fields: list[FormField]) -> FormEvaluator:
        """Returns an evaluator of only `fields`, with no edit checks. It must include their dependencies."""
        subset = copy(self)
        subset.form, subset.rules = self.form.model_copy(update={"fields": fields}), []
        subset.fields = {field.name: field for field in fields}
        subset._dynamic_fields = [f for f in self._dynamic_fields if f.name in subset.fields]
        return subset

    def evaluate_source(self, source: str, values: FieldValues) -> Value:
        if not source or source in self.errors:
            return None
        return evaluate_expression(parse_expression(source), values)

    def evaluate(self, answers: FieldValues) -> FormResult:
        entered = dict.fromkeys(self.fields) | dict(answers)
        values, hidden = dict(entered), set[str]()
        # A field may depend on a later one, so this repeats until stable. The limit ends a cycle.
        for _ in range(len(self._dynamic_fields) + 1):
            previous = dict(values)
            hidden = {f.name for f in self._dynamic_fields if not self._update_value(f, entered, values)}
            if values == previous:
                break
        shown = [field for field in self.form.fields if field.name not in hidden]
        return FormResult(
            values,
            hidden,
            {f.name: format_range_message(f) for f in shown if _is_out_of_range(f, values[f.name])},
            {f.name for f in shown if is_answer_required(f) and values[f.name] in (None, "", [])},
            [r for r in self.rules if to_boolean(self.evaluate_source(r.expression, values)) is False],
        )

    def _update_value(self, field: FormField, entered: FieldValues, values: dict[str, Any]) -> bool:
        """Sets `values[field.name]` and returns whether `field` is shown. An invalid condition shows it."""
        is_conditional = field.show_if and field.show_if not in self.errors
        is_shown = not is_conditional or bool(to_boolean(self.evaluate_source(field.show_if, values)))
        if is_shown and field.data_type == "calculated":
            values[field.name] = self.evaluate_source(field.calculation, values)
        else:
            values[field.name] = entered[field.name] if is_shown else None
        return is_shown


def _describe_source_error(source: str, fields: Mapping[str, FormField]) -> str:
    try:
        return describe_evaluation_error(parse_expression(source), fields)
    except ExpressionError as error:
        return str(error)


def _is_out_of_range(field: FormField, value: Value) -> bool:
    if field.data_type not in TYPES_WITH_RANGE or (number := as_number(value)) is None:
        return False
    is_low = field.minimum is not None and number < field.minimum
    return is_low or (field.maximum is not None and number > field.maximum)
