"""Static type checking of expressions, which finds those that could never be evaluated."""

from collections.abc import Mapping

from metricis.design.artifacts.forms import FormField
from metricis.design.expression_functions import (
    FUNCTIONS,
    SECONDS_PER_UNIT,
    ValueType,
    as_datetime,
    as_minutes,
    as_number,
)
from metricis.design.expressions import (
    COMPARISONS,
    CallNode,
    ConstantNode,
    ExpressionError,
    ExpressionNode,
    FieldReferenceNode,
    OperatorChainNode,
    is_current_time,
)

Fields = Mapping[str, FormField]

_FIELD_TYPES: dict[str, ValueType] = {
    "integer": "number",
    "float": "number",
    "date": "date",
    "datetime": "date",
    "time": "time",
    "text": "text",
}
_TYPE_NAMES = {"number": "a number", "text": "text", "date": "a date", "time": "a time", "any": "a value"}
_TEMPORAL_RESULTS: dict[tuple[ValueType, str, ValueType], ValueType] = {
    ("date", "-", "date"): "number",
    ("time", "-", "time"): "number",
    ("date", "+", "number"): "date",
    ("date", "-", "number"): "date",
    ("number", "+", "date"): "date",
}


def describe_evaluation_error(node: ExpressionNode, fields: Fields) -> str:
    """Returns why `node` cannot be evaluated, or "" if it can."""
    try:
        infer_type(node, fields)
    except ExpressionError as error:
        return str(error)
    return ""


def infer_type(node: ExpressionNode, fields: Fields) -> ValueType:
    """Raises `ExpressionError`. A truth value is a number; a field that is not in `fields` has any type."""
    if isinstance(node, ConstantNode):
        if is_current_time(node) or as_datetime(node.value):
            return "date"
        if as_minutes(node.value) is not None:
            return "time"
        return "any" if node.value == "" else "text" if as_number(node.value) is None else "number"
    if isinstance(node, FieldReferenceNode):
        return "number" if node.code is not None else _infer_field_type(fields.get(node.name))
    if isinstance(node, CallNode):
        return _infer_call_type(node, [infer_type(argument, fields) for argument in node.arguments])
    types = [infer_type(operand, fields) for operand in node.operands]
    if node.operators[0] in COMPARISONS:
        _check_comparison(node, *types)
    if node.operators[0] in (*COMPARISONS, "and", "or"):
        return "number"
    result = types[0]
    for symbol, right in zip(node.operators, types[1:], strict=True):
        result = infer_arithmetic_type(result, symbol, right)
    return result


def _infer_field_type(field: FormField | None) -> ValueType:
    if field is None:
        return "any"
    if field.data_type == "choice" and field.choices:
        return "text" if all(as_number(choice.code) is None for choice in field.choices) else "any"
    return _FIELD_TYPES.get(field.data_type, "any")


def infer_arithmetic_type(left: ValueType, symbol: str, right: ValueType) -> ValueType:
    if {left, right} <= {"number", "any"}:
        return "any" if symbol in "+-" and "any" in (left, right) else "number"
    if result := _TEMPORAL_RESULTS.get((left, symbol, right)):
        return result
    if "any" in (left, right) and "text" not in (left, right) and symbol in "+-":
        return "any"
    raise ExpressionError(f"“{symbol}” cannot be applied to {_TYPE_NAMES[left]} and {_TYPE_NAMES[right]}.")


def _check_comparison(node: OperatorChainNode, left: ValueType, right: ValueType) -> None:
    types, is_equality = {left, right}, node.operators[0] in ("=", "<>")
    if len(types) == 1 or "any" in types:
        return
    constants = [operand for operand in node.operands if isinstance(operand, ConstantNode)]
    # Text can equal any value. A constant that a number can never equal is reported by another check.
    has_text_constant = any(infer_type(constant, {}) == "text" for constant in constants)
    if "text" in types and is_equality and ("number" in types or not has_text_constant):
        return
    hint = (
        ' Write a date as "2027-03-01" and a time as "08:30".'
        if constants and types & {"date", "time"}
        else ""
    )
    raise ExpressionError(f"It compares {_TYPE_NAMES[left]} with {_TYPE_NAMES[right]}.{hint}")


def _infer_call_type(node: CallNode, types: list[ValueType]) -> ValueType:
    name, function = node.function, FUNCTIONS.get(node.function)
    if function is None:
        raise ExpressionError(f"There is no function named {name}.")
    if not function.min_arguments <= len(types) <= function.max_arguments:
        raise ExpressionError(f"The function {name} has the wrong number of arguments ({len(types)}).")
    if name == "if":
        return types[1] if types[1] == types[2] else "any"
    if name == "datediff":
        if set(types[:2]) - {"any"} not in (set(), {"date"}, {"time"}):
            raise ExpressionError("The function datediff needs two dates or two times.")
        if node.arguments[2] not in [ConstantNode(unit) for unit in SECONDS_PER_UNIT]:
            raise ExpressionError(f"The unit of datediff must be one of {', '.join(SECONDS_PER_UNIT)}.")
    expected = function.argument_type
    if expected in ("number", "date") and (invalid := [t for t in types if t not in (expected, "any")]):
        raise ExpressionError(
            f"The function {name} needs {_TYPE_NAMES[expected]}, not {_TYPE_NAMES[invalid[0]]}."
        )
    return function.result_type
