"""Lists a form's ranges, required fields, display conditions, calculations and edit checks."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.design import Design
from metricis.design.expression_functions import to_boolean
from metricis.design.expressions import list_field_references
from metricis.design.form_evaluation import (
    REQUIRED_MESSAGE,
    FormEvaluator,
    FormResult,
    format_range,
    format_range_message,
    index_fields,
    is_answer_required,
)
from metricis.exchange.identifiers import NameAllocator, make_identifier

CheckKind = Literal["Required", "Range", "Display condition", "Calculation", "Edit check"]


@dataclass(frozen=True)
class DataCheck:
    """`identifier` is built from OIDs and variable names, so it is stable across versions."""

    identifier: str
    kind: CheckKind
    logic: str
    message: str
    severity: str
    field: FormField | None = None
    rule: Rule | None = None
    accepts_unknown: bool = False
    """Whether an edit check passes when it raises nothing because some of its fields are blank."""

    @property
    def variables(self) -> list[str]:
        if self.rule:
            return list(dict.fromkeys(ref.key for ref in list_field_references(self.rule.expression)))
        return [self.field.name] if self.field else []

    def get_outcome(self, evaluator: FormEvaluator, result: FormResult) -> bool | None:
        """Returns whether the check passes, or None if `result` does not exercise it.

        A display condition passes when its field is shown, and a calculation when it has a value.
        """
        if self.rule:
            outcome = to_boolean(evaluator.evaluate_source(self.rule.expression, result.values))
            if outcome is None and self.accepts_unknown:
                return any(result.values.get(name) is not None for name in self.variables) or None
            return outcome
        name = self.variables[0]
        if self.kind == "Display condition":
            return name not in result.hidden
        if name in result.hidden:
            return None
        if self.kind == "Required":
            return name not in result.missing
        has_value = result.values[name] not in (None, "")
        if self.kind == "Calculation":
            return has_value
        return name not in result.range_errors if has_value else None


@dataclass(frozen=True)
class FormChecks:
    form: FormDef
    evaluator: FormEvaluator
    checks: list[DataCheck]


def iter_form_checks(design: Design) -> Iterator[FormChecks]:
    rules = defaultdict(list)
    for rule in design.all(Rule):
        rules[rule.form_oid].append(rule)
    all_fields, identifiers = index_fields(design.forms), NameAllocator(limit=1000)
    for form in design.forms:
        prefix = make_identifier(form.oid.removeprefix("F."), "FORM")
        checks = [
            DataCheck(
                identifiers.allocate(f"{prefix}-{field.name}-{code}"), kind, logic, message, severity, field
            )
            for field in form.fields
            for code, kind, logic, message, severity in _iter_field_checks(field)
        ]
        checks += [
            DataCheck(
                identifiers.allocate(rule.oid),
                "Edit check",
                rule.expression,
                rule.message or rule.name,
                rule.severity.capitalize(),
                rule=rule,
            )
            for rule in rules[form.oid]
        ]
        yield FormChecks(form, FormEvaluator(form, rules[form.oid], all_fields), checks)


def count_checks(forms: list[FormChecks]) -> Counter[str]:
    return Counter(check.kind for form in forms for check in form.checks)


def _iter_field_checks(field: FormField) -> Iterator[tuple[str, CheckKind, str, str, str]]:
    """Yields (identifier suffix, kind, logic, message, severity)."""
    if field.show_if.strip():
        yield "SHOW", "Display condition", field.show_if, "", ""
    if is_answer_required(field):
        logic = "Must be answered when shown" if field.show_if else "Must be answered"
        yield "REQ", "Required", logic, REQUIRED_MESSAGE, "Error"
    if field.data_type == "calculated" and field.calculation.strip():
        yield "CALC", "Calculation", field.calculation, "", ""
    if limits := format_range(field):
        yield "RANGE", "Range", limits[0].upper() + limits[1:], format_range_message(field), "Error"
