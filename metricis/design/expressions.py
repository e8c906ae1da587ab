"""The language of edit checks, `show_if` and calculations. It follows REDCap's logic syntax.

    [SYSBP] > [DIABP] and not ([POSITION] = "supine" or [SYMPTOMS(3)] = 1)

A blank field makes a comparison unknown (None), and an edit check fires only when it is False. Subtracting
dates gives days, and subtracting times gives minutes.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from metricis.design.expression_functions import (
    CURRENT_TIME_FORMATS,
    Value,
    apply_arithmetic,
    as_datetime,
    as_number,
    call_function,
    to_boolean,
)

MAX_DEPTH = 30
CURRENT_TIME_KEY = "[now]"
"""The key in `FieldValues` of the datetime that "today" and "now" stand for. No variable has this name."""

FieldValues = Mapping[str, Any]
"""Field values by variable name. A multiple choice is a list of its ticked codes."""


class ExpressionError(ValueError):
    """The message states the error and its position, for the expression's author."""


@dataclass(frozen=True)
class ConstantNode:
    value: float | str | bool


@dataclass(frozen=True)
class FieldReferenceNode:
    """`[name]`, `[name(code)]` for one box of a multiple choice, or `[event][name]` at another visit."""

    name: str
    code: str | None = None
    event: str = ""

    @property
    def key(self) -> str:
        """The key of its value in `FieldValues`."""
        return f"[{self.event}][{self.name}]" if self.event else self.name


@dataclass(frozen=True)
class CallNode:
    """A function, `not`, or a leading minus."""

    function: str
    arguments: tuple[ExpressionNode, ...]


@dataclass(frozen=True)
class OperatorChainNode:
    """Operands joined by operators of one precedence. It is flat, so a long sum is not a deep tree."""

    operators: tuple[str, ...]
    operands: tuple[ExpressionNode, ...]


ExpressionNode = ConstantNode | FieldReferenceNode | CallNode | OperatorChainNode

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
NEGATED_COMPARISONS = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

_PRECEDENCE_LEVELS = (("or",), ("and",), tuple(COMPARISONS), ("+", "-"), ("*", "/"), ("^",))
_PREFIXES = {_PRECEDENCE_LEVELS.index(tuple(COMPARISONS)): "not", _PRECEDENCE_LEVELS.index(("^",)): "-"}
_OPERATOR_ALIASES = {"==": "=", "!=": "<>", "&&": "and", "||": "or"}
_TOKEN = re.compile(
    r"""(?P<comment>^[ \t]*(?:\#|//).*)
      | (?P<field>(?:\[[^\[\]]+\]){1,3})
      | (?P<number>[0-9]+(?:\.[0-9]*)?|\.[0-9]+)
      | (?P<text>"[^"]*"|'[^']*')
      | (?P<word>[A-Za-z_]\w*)
      | (?P<symbol><=|>=|<>|!=|==|&&|\|\||[-+*/^=<>(),])
      | (?P<stray>\S)""",
    re.VERBOSE | re.MULTILINE,
)
_INSTANCE = re.compile(r"\d+|\w+-instance")


class _ExpressionToken(NamedTuple):
    kind: str
    text: str
    position: int


class _ExpressionParser:
    def __init__(self, source: str) -> None:
        self.tokens = [_ExpressionToken("end", "", len(source))]
        for match in reversed(list(_TOKEN.finditer(source))):
            kind, text = match.lastgroup or "", match[0]
            text = text.lower() if kind == "word" else _OPERATOR_ALIASES.get(text, text)
            if kind != "comment":
                self.tokens.append(_ExpressionToken(kind, text, match.start()))

    def accept_token(self, *texts: str) -> str | None:
        return self.tokens.pop().text if self.tokens[-1].text in texts else None

    def build_error(self, expected: str) -> ExpressionError:
        kind, text, position = self.tokens[-1]
        if kind == "stray" and text in "[\"'":
            return ExpressionError(f"The {text} at character {position + 1} is never closed.")
        found = "the end" if kind == "end" else f"“{text[:30]}” at character {position + 1}"
        return ExpressionError(f"Expected {expected}, but found {found}.")

    def parse_level(self, depth: int, level: int = 0) -> ExpressionNode:
        if depth > MAX_DEPTH:
            raise ExpressionError(f"It is nested more than {MAX_DEPTH} levels deep.")
        if level == len(_PRECEDENCE_LEVELS):
            return self.parse_operand(depth)
        if level in _PREFIXES and self.accept_token(_PREFIXES[level]):
            return CallNode(_PREFIXES[level], (self.parse_level(depth + 1, level),))
        operators: list[str] = []
        operands = [self.parse_level(depth, level + 1)]
        while symbol := self.accept_token(*_PRECEDENCE_LEVELS[level]):
            if operators and symbol in COMPARISONS:
                raise ExpressionError("Comparisons cannot be chained: join them with “and”.")
            operators.append(symbol)
            operands.append(self.parse_level(depth, level + 1))
        return OperatorChainNode(tuple(operators), tuple(operands)) if operators else operands[0]

    def parse_operand(self, depth: int) -> ExpressionNode:
        kind, text, _ = self.tokens[-1]
        if self.accept_token("-"):
            return CallNode("-", (self.parse_level(depth + 1, len(_PRECEDENCE_LEVELS)),))
        if self.accept_token("("):
            return self.require_closing_parenthesis(self.parse_level(depth + 1))
        if kind == "word" and self.tokens[-2].text == "(":
            del self.tokens[-2:]
            arguments = [] if self.tokens[-1].text == ")" else [self.parse_level(depth + 1)]
            while self.accept_token(","):
                arguments.append(self.parse_level(depth + 1))
            return self.require_closing_parenthesis(CallNode(text, tuple(arguments)))
        if self.accept_token("true", "false"):
            return ConstantNode(text == "true")
        if kind not in ("field", "number", "text"):
            raise self.build_error("a [field], a number or text in quotes")
        self.tokens.pop()
        return (
            _parse_field_reference(text)
            if kind == "field"
            else ConstantNode(float(text) if kind == "number" else text[1:-1])
        )

    def require_closing_parenthesis(self, node: ExpressionNode) -> ExpressionNode:
        if not self.accept_token(")"):
            raise self.build_error("“)”")
        return node


def _parse_field_reference(text: str) -> FieldReferenceNode:
    parts = text[1:-1].split("][")
    if len(parts) > 1 and _INSTANCE.fullmatch(parts[-1]):
        parts.pop()
    name, box, code = parts[-1].partition("(")
    return FieldReferenceNode(
        name.partition(":")[0].strip(), code.partition(")")[0] if box else None, "".join(parts[:-1])
    )


@lru_cache(maxsize=4096)
def parse_expression(source: str) -> ExpressionNode:
    """Raises `ExpressionError`."""
    parser = _ExpressionParser(source)
    node = parser.parse_level(0)
    if parser.tokens[-1].kind != "end":
        raise parser.build_error("an operator such as “and” or “>”")
    return node


def walk_expression(node: ExpressionNode) -> Iterator[ExpressionNode]:
    yield node
    for child in node.operands if isinstance(node, OperatorChainNode) else getattr(node, "arguments", ()):
        yield from walk_expression(child)


def list_field_references(source: str) -> list[FieldReferenceNode]:
    """Returns the distinct references in `source`, in order. An invalid expression has none."""
    try:
        nodes = walk_expression(parse_expression(source))
    except ExpressionError:
        return []
    return list(dict.fromkeys(node for node in nodes if isinstance(node, FieldReferenceNode)))


def evaluate_expression(node: ExpressionNode, field_values: FieldValues) -> Value:
    """Never raises: an undefined result, such as a division by zero, is None."""
    if isinstance(node, ConstantNode):
        return node.value
    if isinstance(node, FieldReferenceNode):
        if node.key not in field_values:
            return None
        field_value = field_values[node.key]
        if node.code is not None:
            return float(isinstance(field_value, list) and node.code in field_value)
        if isinstance(field_value, list):
            return ",".join(field_value)
        return "" if field_value is None else field_value
    children = node.arguments if isinstance(node, CallNode) else node.operands
    values = [evaluate_expression(child, field_values) for child in children]
    values = _substitute_current_time(node, children, values, field_values)
    if isinstance(node, CallNode):
        return call_function(node.function, values)
    symbol = node.operators[0]
    if symbol in ("and", "or"):
        truths, decisive = [to_boolean(value) for value in values], symbol == "or"
        return decisive if decisive in truths else None if None in truths else not decisive
    if symbol in COMPARISONS:
        return _compare_values(symbol, *values, tests_blank=ConstantNode("") in node.operands)
    result = values[0]
    for symbol, value in zip(node.operators, values[1:], strict=True):
        result = apply_arithmetic(symbol, result, value)
    return result


def is_current_time(node: ExpressionNode) -> bool:
    return isinstance(node, ConstantNode) and node.value in CURRENT_TIME_FORMATS


def _substitute_current_time(
    node: CallNode | OperatorChainNode,
    children: tuple[ExpressionNode, ...],
    values: list[Value],
    field_values: FieldValues,
) -> list[Value]:
    """ "today" and "now" are dates, unless they are compared with text, such as the code of a choice."""
    if not any(map(is_current_time, children)):
        return values
    if isinstance(node, CallNode):
        is_date = node.function in ("datediff", "year", "month", "day")
    else:
        is_date = node.operators[0] not in ("=", "<>") or any(map(as_datetime, values))
    now = field_values.get(CURRENT_TIME_KEY)
    return [
        (now and now.strftime(CURRENT_TIME_FORMATS[value])) if is_date and is_current_time(child) else value
        for child, value in zip(children, values, strict=True)
    ]


def _compare_values(symbol: str, left: Value, right: Value, *, tests_blank: bool) -> bool | None:
    if None in (left, right) or ("" in (left, right) and not tests_blank):
        return None
    numbers = as_number(left), as_number(right)
    if None not in numbers:
        return COMPARISONS[symbol](*numbers)
    first, second = as_datetime(left), as_datetime(right)
    if first and second:
        # A date covers its whole day, so it equals any time on that day.
        has_times = all(":" in str(value) for value in (left, right))
        return COMPARISONS[symbol](*((first, second) if has_times else (first.date(), second.date())))
    return COMPARISONS[symbol](str(left), str(right))
