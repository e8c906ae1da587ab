"""Translates expressions to REDCap's logic.

REDCap has no unknown truth value, no `not` in branching logic and no date arithmetic. Negation is therefore
moved into the comparisons, each comparison first tests its fields for blanks, and dates use `datediff`.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from metricis.design.artifacts.forms import FormField
from metricis.design.expression_functions import FUNCTIONS, ValueType, as_number, as_text
from metricis.design.expression_types import infer_arithmetic_type, infer_type
from metricis.design.expressions import (
    COMPARISONS,
    NEGATED_COMPARISONS,
    CallNode,
    ConstantNode,
    ExpressionError,
    ExpressionNode,
    FieldReferenceNode,
    OperatorChainNode,
    parse_expression,
)

BLANK = ConstantNode("")


@dataclass(frozen=True)
class RedcapVariable:
    """`codes` maps the field's codes to valid REDCap codes."""

    name: str
    codes: Mapping[str, str]
    field: FormField


@dataclass(frozen=True)
class _Operand:
    """A rendered value. A date is `text` plus `offset` days."""

    text: str
    type: ValueType
    offset: str = ""
    has_time: bool = False


class LogicTranslator:
    """`qualify` receives a reference and its rendered `[variable]`, and adds the event if one is needed."""

    def __init__(
        self, variables: Mapping[str, RedcapVariable], qualify: Callable[[FieldReferenceNode, str], str]
    ) -> None:
        self.variables, self.qualify = variables, qualify
        self.tests_blanks = True

    def translate_condition(self, source: str) -> str:
        """Logic that is already REDCap's, as after an import, is returned unchanged."""
        try:
            node = parse_expression(source)
            self.tests_blanks = False
            if parse_expression(self._render_test(node, True)) == node:
                return source
            self.tests_blanks = True
            return self._render_test(node, True)
        except ExpressionError:
            return source

    def translate_calculation(self, source: str) -> str:
        try:
            node, self.tests_blanks = parse_expression(source), False
            if parse_expression(self._render_value(node)) == node:
                return source
            self.tests_blanks = True
            return self._render_value(node)
        except ExpressionError:
            return source

    def translate_discrepancy(self, source: str) -> str:
        """Returns logic that is true when the edit check `source` fails. Raises `ExpressionError`."""
        self.tests_blanks = True
        return self._render_test(parse_expression(source), False)

    def _render_test(self, node: ExpressionNode, expected: bool) -> str:
        """Returns logic that is true only if `node` evaluates to `expected`."""
        match node:
            case CallNode("not", (argument,)):
                return self._render_test(argument, not expected)
            case OperatorChainNode(("and" | "or" as symbol, *_), operands):
                tests = [self._render_test(operand, expected) for operand in operands]
                return join_tests("and" if (symbol == "and") == expected else "or", tests)
            case OperatorChainNode((symbol,), (left, right)) if symbol in COMPARISONS:
                return self._render_comparison(
                    left, symbol if expected else NEGATED_COMPARISONS[symbol], right
                )
            case CallNode(function) if (
                function not in FUNCTIONS or FUNCTIONS[function].argument_type == "text"
            ):
                return self._render_value(node) + ("" if expected else " = false")
        return self._render_comparison(node, "<>" if expected else "=", ConstantNode(0.0))

    def _render_comparison(self, left: ExpressionNode, symbol: str, right: ExpressionNode) -> str:
        if BLANK in (left, right):
            tested = right if left == BLANK else left
            if boxes := self._list_boxes(tested):
                return f"sum({', '.join(boxes)}) {symbol} 0"
            return f"{self._render_value(left)} {symbol} {self._render_value(right)}"
        first, second = self._render_operand(left, right), self._render_operand(right, left)
        if first.type == second.type and first.type in ("date", "time"):
            if first.has_time != second.has_time:  # A date equals any time on that day
                first, second = (
                    replace(o, text=f"left({o.text}, 10)") if o.has_time else o for o in (first, second)
                )
            test = f"{_render_difference(first, second)} {symbol} 0"
        else:
            test = f"{first.text} {symbol} {second.text}"
        # A blank never equals a constant, except that it may be read as zero.
        equals_constant = symbol == "=" and isinstance(right, ConstantNode) and as_number(right.value) != 0
        if not self.tests_blanks or (equals_constant and isinstance(left, FieldReferenceNode)):
            return test
        return join_tests("and", [*self._iter_blank_tests(left), *self._iter_blank_tests(right), test])

    def _list_boxes(self, node: ExpressionNode) -> list[str]:
        """Returns a reference to each box if `node` is a whole multiple-choice field."""
        if not isinstance(node, FieldReferenceNode) or node.code is not None:
            return []
        variable = self.variables.get(node.name)
        if variable is None or variable.field.data_type != "multi_choice":
            return []
        return [self._render_value(replace(node, code=code)) for code in variable.codes]

    def _iter_blank_tests(self, node: ExpressionNode) -> Iterator[str]:
        """Yields the tests that hold if `node` has a value."""
        match node:
            case FieldReferenceNode(code=None):
                yield self._render_comparison(node, "<>", BLANK)
            case CallNode("if"):
                yield f'{self._render_value(node)} <> ""'
            case CallNode(function, arguments) if function in FUNCTIONS:
                tests = [list(self._iter_blank_tests(argument)) for argument in arguments]
                if FUNCTIONS[function].skips_blanks:
                    if tests and all(tests):
                        yield join_tests("or", [join_tests("and", group) for group in tests])
                elif FUNCTIONS[function].argument_type != "text":
                    yield from (test for group in tests for test in group)
            case OperatorChainNode(operands=operands):
                for operand in operands:
                    yield from self._iter_blank_tests(operand)

    def _render_value(self, node: ExpressionNode) -> str:
        operand = self._render_operand(node)
        return f"({operand.text}{operand.offset})" if operand.offset else operand.text

    def _render_operand(self, node: ExpressionNode, compared_with: ExpressionNode | None = None) -> _Operand:
        match node:
            case ConstantNode(value):
                if isinstance(compared_with, FieldReferenceNode) and compared_with.code is None:
                    variable = self.variables.get(compared_with.name)
                    if variable and isinstance(value, str):
                        value = variable.codes.get(value, value)
                    elif isinstance(value, bool):
                        value = float(value)
                has_time = value == "now" or ":" in str(value)
                return _Operand(_render_constant(value), infer_type(node, {}), has_time=has_time)
            case FieldReferenceNode(name, code):
                variable = self.variables.get(name)
                box = "" if code is None else f"({variable.codes.get(code, code) if variable else code})"
                text = self.qualify(node, f"[{variable.name if variable else name}{box}]")
                fields = {name: variable.field} if variable else {}
                has_time = variable is not None and variable.field.data_type in ("datetime", "time")
                return _Operand(text, infer_type(node, fields), has_time=has_time)
            case CallNode("-", (argument,)):
                text = self._render_value(argument)
                return _Operand(
                    f"-{text}" if isinstance(argument, ConstantNode) else f"(0 - {text})", "number"
                )
            case CallNode("if", (test, then, otherwise)):
                branches = f"{self._render_value(then)}, {self._render_value(otherwise)}"
                return _Operand(f"if({self._render_test(test, True)}, {branches})", "any")
            case CallNode(function, arguments) if function != "not" or len(arguments) != 1:
                return _Operand(f"{function}({', '.join(map(self._render_value, arguments))})", "any")
            case OperatorChainNode(operators) if operators[0] not in (*COMPARISONS, "and", "or"):
                return self._render_arithmetic(node)
        return _Operand(f"if({self._render_test(node, True)}, 1, 0)", "number")

    def _render_arithmetic(self, node: OperatorChainNode) -> _Operand:
        result, *operands = map(self._render_operand, node.operands)
        for symbol, right in zip(node.operators, operands, strict=True):
            try:
                result_type = infer_arithmetic_type(result.type, symbol, right.type)
            except ExpressionError:  # REDCap computes with text fields that hold numbers
                result_type = "any"
            if result.type == right.type and right.type in ("date", "time") and symbol == "-":
                result = _Operand(_render_difference(result, right), "number")
            elif "date" in (result.type, right.type) and symbol in "+-":
                date, days = (result, right) if result.type == "date" else (right, result)
                result = replace(date, offset=f"{date.offset} {symbol} {days.text}")
            elif symbol == "^":
                result = _Operand(f"({result.text})^({right.text})", "number")
            else:
                result = _Operand(f"{result.text} {symbol} {right.text}", result_type)
        return result if result.type == "date" else replace(result, text=f"({result.text})")


def join_tests(symbol: str, tests: list[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, tests)))
    if len(distinct) == 1:
        return distinct[0]
    other = "or" if symbol == "and" else "and"
    return f" {symbol} ".join(
        f"({test})" if f" {other} " in test.lower() or "\n" in test else test for test in distinct
    )


def _render_difference(end: _Operand, start: _Operand) -> str:
    unit = "d" if end.type == "date" else "m"
    start_offset = f" - (0{start.offset})".replace("(0 + ", "(") if start.offset else ""
    return f'datediff({start.text}, {end.text}, "{unit}", "ymd", true){end.offset}{start_offset}'


def _render_constant(value: float | str | bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f"'{value}'" if '"' in value else f'"{value}"'
    return as_text(value) if "e" not in as_text(value) else f"{value:.20f}".rstrip("0").rstrip(".")
