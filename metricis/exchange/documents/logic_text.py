"""Words an expression for the person who completes a form."""

from collections.abc import Mapping

from metricis.design.artifacts.forms import FormField
from metricis.design.expression_functions import as_number, as_text
from metricis.design.expressions import (
    CallNode,
    ConstantNode,
    ExpressionError,
    ExpressionNode,
    FieldReferenceNode,
    OperatorChainNode,
    parse_expression,
)

OPERATOR_WORDS = {
    "=": "is",
    "<>": "is not",
    "<": "is less than",
    "<=": "is at most",
    ">": "is more than",
    ">=": "is at least",
    "*": "×",
}
YES_NO = {"1": "Yes", "0": "No"}


def describe_logic(
    source: str,
    numbers: Mapping[str, int],
    fields: Mapping[str, FormField],
    all_fields: Mapping[str, FormField],
) -> str:
    """Returns, for example, "question 3 is Yes". `numbers` and `fields` are those of its form."""

    def describe_code(reference: FieldReferenceNode, code: str) -> str:
        field = fields.get(reference.name) or all_fields.get(reference.name)
        labels = {c.code: c.label for c in field.choices} if field else {}
        labels = labels or (YES_NO if field and field.data_type == "boolean" else {})
        return f"“{labels[code]}”" if labels.get(code) else code or "blank"

    def describe_field(reference: FieldReferenceNode) -> str:
        if reference.key in numbers:
            return f"question {numbers[reference.key]}"
        field = all_fields.get(reference.name)
        name = f"“{field.label}”" if field and field.label else reference.name
        return f"{name} at {reference.event}" if reference.event else name

    def describe_node(node: ExpressionNode, parent_operator: str = "") -> str:
        match node:
            case ConstantNode(value):
                return as_text(value) or "blank"
            case FieldReferenceNode(code=code):
                return describe_field(node) + (
                    "" if code is None else f" includes {describe_code(node, code)}"
                )
            case CallNode("not", (argument,)):
                return f"it is not true that {describe_node(argument, 'and')}"
            case CallNode("-", (argument,)):
                return f"-{describe_node(argument, '-')}"
            case CallNode(function, arguments):
                return f"{function}({', '.join(map(describe_node, arguments))})"
            case OperatorChainNode(
                ("=" | "<>" as symbol,), (FieldReferenceNode() as left, ConstantNode(value))
            ):
                if left.code is None:
                    answer = describe_code(left, as_text(value))
                    return f"{describe_field(left)} {OPERATOR_WORDS[symbol]} {answer}"
                verb = "includes" if bool(as_number(value)) == (symbol == "=") else "does not include"
                return f"{describe_field(left)} {verb} {describe_code(left, left.code)}"
        text = describe_node(node.operands[0], node.operators[0])
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            text += f" {OPERATOR_WORDS.get(operator, operator)} {describe_node(operand, operator)}"
        is_comparison_in_logic = parent_operator in ("and", "or") and node.operators[0] not in ("and", "or")
        return f"({text})" if parent_operator and not is_comparison_in_logic else text

    try:
        return describe_node(parse_expression(source))
    except ExpressionError:
        return source
