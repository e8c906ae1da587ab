"""Design checks for edit checks, branching logic and calculations."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.checks.context import CheckContext, cache_per_artifact
from metricis.design.checks.fields import CODED_TYPES, NUMERIC_TYPES
from metricis.design.checks.finding import DesignFinding, register_error, register_warning
from metricis.design.expression_functions import as_number
from metricis.design.expression_types import describe_evaluation_error
from metricis.design.expressions import (
    COMPARISONS,
    ConstantNode,
    ExpressionError,
    ExpressionNode,
    FieldReferenceNode,
    OperatorChainNode,
    evaluate_expression,
    parse_expression,
    walk_expression,
)
from metricis.design.formatting import format_number

RULE_SYNTAX = register_error(
    "rule_syntax", "Write it like [SYSBP] > [DIABP], joining parts with and, or and not."
)
RULE_FIELD_MISSING = register_error(
    "rule_field_missing", "Correct the variable name, or add the field to the form."
)
RULE_NOT_EVALUABLE = register_error(
    "rule_not_evaluable", "Use the supported functions, and compare values of the same type."
)
RULE_FIELD_ELSEWHERE = register_warning(
    "rule_field_elsewhere", "Move the edit check to the form that has the field."
)
RULE_CONSTANT = register_warning(
    "rule_constant", "State what must hold for good data, not what is wrong with bad data."
)
# Imported logic may use syntax or fields specific to its source system, so these are warnings and the logic
# is kept.
LOGIC_SYNTAX = register_warning(
    "logic_syntax", "Correct it, unless it is written for the system it will be exported to."
)
LOGIC_NOT_EVALUABLE = register_warning(
    "logic_not_evaluable", "Correct it, unless it is written for the system it will be exported to."
)
LOGIC_FIELD_MISSING = register_warning("logic_field_missing", "Correct the variable name, or add the field.")
LOGIC_VALUE = register_warning(
    "logic_value", "Compare the field with one of its codes, or with a value of its type."
)

Fields = Mapping[str, FormField]
MAX_BOUNDARY_VALUES = 20


def check_logic(context: CheckContext) -> Iterator[DesignFinding]:
    forms = {form.form_oid: form for form in context.design.forms}
    all_fields: dict[str, FormField] = {}
    for form in forms.values():
        all_fields |= _index_fields(form)
    for rule in context.all(Rule):
        if rule.form_oid in forms:
            yield from _check_rule(rule, forms[rule.form_oid], all_fields)
    for form in context.design.forms:
        local_findings = _check_form_logic_in_isolation(form)
        needs_others = any(finding.code == LOGIC_FIELD_MISSING.code for finding in local_findings)
        yield from _check_form_logic(form, all_fields) if needs_others else local_findings


@cache_per_artifact
def _index_fields(form: FormDef) -> Fields:
    return {field.name: field for field in form.fields}


@cache_per_artifact
def _get_rule_findings_cache(form: FormDef) -> dict[tuple[str, str, str], list[DesignFinding]]:
    """The findings of rules against `form` alone, by each rule's OID, name and expression."""
    return {}


def _check_rule(rule: Rule, form: FormDef, all_fields: Fields) -> Iterable[DesignFinding]:
    """A rule that names only fields of `form` is checked once for each state of `form`."""
    cache, key = _get_rule_findings_cache(form), (rule.rule_oid, rule.name, rule.expression)
    if key not in cache:
        cache[key] = list(_check_expression(rule, rule.name, rule.expression, form, {}))
    if any(finding.code == RULE_FIELD_MISSING.code for finding in cache[key]):
        return _check_expression(rule, rule.name, rule.expression, form, all_fields)
    return cache[key]


@cache_per_artifact
def _check_form_logic_in_isolation(form: FormDef) -> list[DesignFinding]:
    return list(_check_form_logic(form, {}))


def _check_form_logic(form: FormDef, all_fields: Fields) -> Iterator[DesignFinding]:
    for field in form.fields:
        for expression_kind, source in (("condition", field.show_if), ("calculation", field.calculation)):
            if source.strip():
                yield from _check_expression(
                    form, f"The {expression_kind} of {field.name}", source, form, all_fields
                )


def _check_expression(
    owner: Rule | FormDef, subject: str, source: str, form: FormDef, all_fields: Fields
) -> Iterator[DesignFinding]:
    form_fields, is_rule = _index_fields(form), isinstance(owner, Rule)
    syntax, missing = (RULE_SYNTAX, RULE_FIELD_MISSING) if is_rule else (LOGIC_SYNTAX, LOGIC_FIELD_MISSING)
    try:
        nodes = list(walk_expression(parse_expression(source)))
    except ExpressionError as error:
        yield syntax.build_finding(owner, f"{subject} cannot be read. {error}")
        return
    used = {node.name: node for node in nodes if isinstance(node, FieldReferenceNode)}
    # A hyphen marks one of REDCap's smart variables, such as [event-name].
    for name in (name for name in used if name not in form_fields and "-" not in name):
        if name not in all_fields:
            yield missing.build_finding(owner, f"{subject} names [{name}], which is not a field.")
        elif is_rule and not used[name].event:
            yield RULE_FIELD_ELSEWHERE.build_finding(
                owner, f"{subject} names [{name}], which is not on {form.name}."
            )
    fields = {name: field for name in used if (field := form_fields.get(name) or all_fields.get(name))}
    if problem := describe_evaluation_error(nodes[0], fields):
        finding_type = RULE_NOT_EVALUABLE if is_rule else LOGIC_NOT_EVALUABLE
        yield finding_type.build_finding(owner, f"{subject} cannot be evaluated. {problem}")
        return
    for node in nodes:
        if mismatch := _describe_value_mismatch(node, fields):
            yield LOGIC_VALUE.build_finding(owner, f"{subject} {mismatch}.")
    if is_rule and (verdict := _describe_constant_result(nodes, set(used), fields)):
        yield RULE_CONSTANT.build_finding(owner, f"{subject} {verdict}.")


def _describe_value_mismatch(node: ExpressionNode, fields: Fields) -> str:
    """Describes a comparison in `node` of a field with a value that it can never have, or returns ""."""
    value: float | str | bool
    match node:
        case FieldReferenceNode(name, str() as code) if name in fields:
            value = code
        case OperatorChainNode((symbol,), (FieldReferenceNode(name, None), ConstantNode(value))) if (
            name in fields
        ):
            if symbol not in ("=", "<>") and fields[name].data_type in CODED_TYPES:
                return ""
        case _:
            return ""
    field, value_text = fields[name], format_number(value) if isinstance(value, float) else str(value)
    if value_text and field.choices:
        codes = [choice.code for choice in field.choices]
        if value_text not in codes and (
            as_number(value) is None or as_number(value) not in map(as_number, codes)
        ):
            return f"tests [{name}] for “{value_text}”, which is not one of its codes"
    elif value_text and field.data_type in NUMERIC_TYPES and as_number(value) is None:
        return f"compares the number [{name}] with “{value_text}”"
    return ""


def _describe_constant_result(nodes: list[ExpressionNode], used: set[str], fields: Fields) -> str:
    """Evaluates a rule on one numeric field at, between and beyond its constants.

    Returns "" if it both passes and fails.
    """
    if not used:
        return "names no field"
    chains = [node for node in nodes if isinstance(node, OperatorChainNode)]
    if not chains and isinstance(nodes[0], FieldReferenceNode):
        return "compares its field with nothing"
    if len(used) > 1 or [field.data_type in NUMERIC_TYPES for field in fields.values()] != [True]:
        return ""
    if any(chain.operators[0] not in (*COMPARISONS, "and", "or") for chain in chains):
        return ""
    numbers = {
        n for node in nodes if isinstance(node, ConstantNode) and (n := as_number(node.value)) is not None
    }
    limits = sorted(numbers | {-n for n in numbers})
    if not 0 < len(limits) <= MAX_BOUNDARY_VALUES:
        return ""
    test_values = [limits[0] - 1, *limits, *((a + b) / 2 for a, b in pairwise(limits)), limits[-1] + 1]
    results = {evaluate_expression(nodes[0], dict.fromkeys(used, test_value)) for test_value in test_values}
    return "fails for every value" if results == {False} else "can never fail" if results == {True} else ""
