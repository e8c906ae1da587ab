"""Translates conditions and calculations to the expression syntax of OpenEDC."""

import re
from collections.abc import Mapping

from metricis.design.artifacts.forms import FormField
from metricis.design.expression_functions import as_number, as_text
from metricis.design.expression_types import infer_type
from metricis.design.expressions import (
    COMPARISONS,
    NEGATED_COMPARISONS,
    CallNode,
    ConstantNode,
    ExpressionError,
    ExpressionNode,
    FieldReferenceNode,
    OperatorChainNode,
    is_current_time,
    parse_expression,
    walk_expression,
)

CONTEXT = "OpenEDC"
OPERATORS = {"=": "==", "<>": "!="}
FUNCTIONS = {"abs": "abs", "sqrt": "sqrt", "min": "min", "max": "max"}
# OpenEDC takes these characters for part of an item's path, even inside a string.
PATH_SEPARATOR = re.compile(r'[\w.-]-[\w.-]|[A-Za-z]\w*\.\w|["\\]')


class OpenEdcTranslator:
    """`paths` maps the form's variables to "ItemGroupOID-ItemOID". Methods raise `ExpressionError` for logic
    that OpenEDC cannot run.
    """

    def __init__(self, fields: Mapping[str, FormField], paths: Mapping[str, str]) -> None:
        self.fields, self.paths = fields, paths

    def translate_condition(self, source: str) -> str:
        """Returns the collection exception, which OpenEDC requires in the form `!(condition)`."""
        return f"!({self._render_test(parse_expression(source), True)})"

    def translate_calculation(self, source: str) -> str:
        return self._render_value(parse_expression(source))

    def _render_test(self, node: ExpressionNode, expected: bool) -> str:
        match node:
            case CallNode("not", (argument,)):
                return self._render_test(argument, not expected)
            case OperatorChainNode(("and" | "or" as symbol, *_), operands):
                separator = " and " if (symbol == "and") == expected else " or "
                return separator.join(f"({self._render_test(operand, expected)})" for operand in operands)
            case OperatorChainNode(
                ("=" | "<>" as test,), (FieldReferenceNode(name, str() as code, ""), ConstantNode(value))
            ) if name in self.paths:
                # OpenEDC shows a multiple-choice field as a single choice.
                is_selected = (bool(as_number(value)) == (test == "=")) == expected
                return f"{self.paths[name]} {'==' if is_selected else '!='} {self._render_code(code)}"
            case OperatorChainNode((symbol,), (left, right)) if symbol in COMPARISONS:
                return self._render_comparison(
                    left, symbol if expected else NEGATED_COMPARISONS[symbol], right
                )
        raise ExpressionError("OpenEDC needs a comparison.")

    def _render_code(self, code: str) -> str:
        if PATH_SEPARATOR.search(code):
            raise ExpressionError(f"OpenEDC would read the code {code} as a path.")
        return f'"{code}"'

    def _render_comparison(self, left: ExpressionNode, symbol: str, right: ExpressionNode) -> str:
        """Every value in OpenEDC is a string, and a blank is "", which compares as zero."""
        operands = [self._render_value(left), self._render_value(right)]
        types = {infer_type(node, self.fields) for node in (left, right)}
        if (
            isinstance(left, FieldReferenceNode)
            and isinstance(right, ConstantNode)
            and symbol in OPERATORS
            and (right.value == "" or self.fields[left.name].data_type in ("choice", "boolean", "text"))
        ):
            test = f'{operands[0]} {OPERATORS[symbol]} "{as_text(right.value)}"'
            return f'{operands[0]} != "" and {test}' if symbol == "<>" and right.value != "" else test
        if types <= {"number", "any"}:
            operands[0] = f"{operands[0]} * 1"
            operands[1] += "" if isinstance(right, ConstantNode) else " * 1"
        references = (
            n for side in (left, right) for n in walk_expression(side) if isinstance(n, FieldReferenceNode)
        )
        blank_tests = dict.fromkeys(f'{self.paths[reference.name]} != ""' for reference in references)
        return " and ".join([*blank_tests, f" {OPERATORS.get(symbol, symbol)} ".join(operands)])

    def _render_value(self, node: ExpressionNode) -> str:
        match node:
            case ConstantNode(value) if as_number(value) is not None:
                return as_text(as_number(value))
            case ConstantNode(str() as text) if not PATH_SEPARATOR.search(text) and not is_current_time(node):
                return f'"{text}"'
            case FieldReferenceNode(name, None, "") if name in self.paths:
                if self.fields[name].data_type != "multi_choice":
                    return self.paths[name]
            case CallNode("-", (argument,)):
                return f"(0 - {self._render_value(argument)})"
            case CallNode("round", (argument, *digits)):
                precision = self._render_value(digits[0]) if digits else 0
                return f"roundTo({self._render_value(argument)}, {precision})"
            case CallNode("if", (test, then, otherwise)):
                branches = f"{self._render_value(then)} : {self._render_value(otherwise)}"
                return f"({self._render_test(test, True)} ? {branches})"
            case CallNode("sum", arguments) if arguments:
                return f"({' + '.join(map(self._render_value, arguments))})"
            case CallNode(function, arguments) if function in FUNCTIONS:
                return f"{FUNCTIONS[function]}({', '.join(map(self._render_value, arguments))})"
            case OperatorChainNode(operators, operands) if operators[0] in "+-*/^":
                if not any(infer_type(operand, self.fields) in ("date", "time") for operand in operands):
                    text = self._render_value(operands[0])
                    for symbol, operand in zip(operators, operands[1:], strict=True):
                        text = f"({text} {symbol} {self._render_value(operand)})"
                    return text
        raise ExpressionError("OpenEDC has no equivalent of this value.")
