"""An interpreter of REDCap's logic that shares no code with the product, to check exported logic.

It rewrites the logic as Python. A blank is the empty string and compares as zero, as it can in REDCap,
so logic that does not test for blanks gives the wrong answer here.
"""

import csv
import io
import math
import operator
import re
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal

from metricis.design.expressions import CURRENT_TIME_KEY
from metricis.exchange.archive import extract_zip
from metricis.exchange.documents.acceptance_cases import find_cases
from metricis.exchange.documents.checks import iter_form_checks
from metricis.exchange.redcap.project import RedcapProject
from tests.metricis.exchange.samples import DRAFT, export_design

TOKEN = re.compile(r""""[^"]*"|'[^']*'|(?:\[[^\]]+\])+|<>|<=|>=|[\d.]+|\w+|\S""")
PYTHON_TOKENS = {"=": "==", "<>": "!=", "^": "**", "true": "Scalar(1)", "false": "Scalar(0)", "if": "choose"}
UNIT_SECONDS = {"y": 31556952, "M": 2630016, "d": 86400, "h": 3600, "m": 60, "s": 1}


class Scalar:
    def __init__(self, value):
        self.value = value.value if isinstance(value, Scalar) else value

    def get_number(self):
        try:
            return round(float(self.value or 0), 9)
        except ValueError:
            return None

    def __bool__(self):
        return self.get_number() != 0


def _define_comparison(compare):
    def apply_operation(left, right):
        pair = left.get_number(), right.get_number()
        if None in pair or (compare in (operator.eq, operator.ne) and "" in (left.value, right.value)):
            pair = str(left.value), str(right.value)
        return compare(*pair)

    return apply_operation


def _define_arithmetic(calculate):
    def apply_operation(left, right):
        if "" in (left.value, right.value) or (calculate is operator.truediv and not right):
            return Scalar("")
        return Scalar(calculate(float(left.value), float(right.value)))

    return apply_operation


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Scalar, f"__{_name}__", _define_comparison(getattr(operator, _name)))
for _name in ("add", "sub", "mul", "truediv", "pow"):
    setattr(Scalar, f"__{_name}__", _define_arithmetic(getattr(operator, _name)))
Scalar.__neg__ = lambda self: Scalar(0) - self


def _define_function(function):
    def apply_operation(*arguments):
        numbers = [float(argument.value) for argument in arguments if argument.value != ""]
        is_aggregate = function in (min, max, math.fsum)
        if not numbers or (len(numbers) < len(arguments) and not is_aggregate):
            return Scalar("")
        return Scalar(function(numbers) if is_aggregate else function(*numbers))

    return apply_operation


def _round_half_up(number, digits=0):
    return float(Decimal(f"{number:.12g}").quantize(Decimal(10) ** -int(digits), ROUND_HALF_UP))


def evaluate_logic(logic, record, now):
    def parse_moment(scalar):
        text = {"today": f"{now:%Y-%m-%d}", "now": f"{now:%Y-%m-%d %H:%M}"}.get(scalar.value, scalar.value)
        return datetime.fromisoformat(text if "-" in text else f"2000-01-01 {text}")

    def compute_datediff(start, end, unit, *options):
        if "" in (start.value, end.value):
            return Scalar("")
        amount = (parse_moment(end) - parse_moment(start)).total_seconds() / UNIT_SECONDS[unit.value]
        return Scalar(amount if options and options[-1].value == 1 else abs(amount))

    def translate_token(match):
        token = match[0]
        if token.startswith("["):
            name = token[1:-1].split("][")[-1]
            return f"Scalar({record.get(name, 0 if '(' in name else '')!r})"
        return f"Scalar({token})" if token[0] in "\"'.0123456789" else PYTHON_TOKENS.get(token, token)

    functions = {"abs": abs, "sqrt": math.sqrt, "min": min, "max": max, "sum": math.fsum}
    functions |= {"round": _round_half_up, "rounddown": lambda x, d=0: math.floor(x * 10**d) / 10**d}
    namespace = {name: _define_function(function) for name, function in functions.items()} | {
        "Scalar": Scalar,
        "datediff": compute_datediff,
        "choose": lambda test, then, otherwise: then if test else otherwise,
        "left": lambda text, count: Scalar(text.value[: count.value]),
        "__builtins__": {},
    }
    assert not re.search(r"\bnot\s*\(", logic), "REDCap's branching logic has no `not`"
    return eval(TOKEN.sub(translate_token, logic), namespace)


def read_exported_tables(design, stamp=DRAFT):
    files = extract_zip(export_design(design, "redcap-csv", stamp).content)
    return {
        name.removesuffix(".csv"): list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
        for name, content in files.items()
        if name.endswith(".csv")
    }


def _build_record(values, variables):
    record = {"event-name": "any_event", "arm-number": 1}
    for key, value in values.items():
        if value is None or (variable := variables.get(key.rpartition("[")[2].rstrip("]"))) is None:
            continue
        if isinstance(value, list):
            record |= {f"{variable.name}({variable.codes[code]})": 1 for code in value}
        else:
            record[variable.name] = variable.codes.get(value, value)
    return record


def iter_case_agreements(design):
    """Yields (check, case, whether the exported REDCap files give the case's expected result)."""
    tables, project = read_exported_tables(design), RedcapProject(design, DRAFT)
    dictionary = {row["Variable / Field Name"]: list(row.values()) for row in tables["dictionary"]}
    rules = {}
    for row in tables.get("data_quality_rules", []):
        rules.setdefault(row["rule_name"].removeprefix("Warning: "), []).append(row["rule_logic"])
    for form_checks in iter_form_checks(design):
        form, logic_by_check = form_checks.form, {}
        variables = project.variables_by_name | project.variables_by_form[form.oid]
        for check in sorted(form_checks.checks, key=lambda check: check.rule is None):
            is_calculated_range = check.kind == "Range" and check.field.data_type == "calculated"
            if check.rule or is_calculated_range:
                label = f"{check.field.label or check.field.name}. " if check.field else ""
                logic_by_check[check.identifier] = rules[
                    " ".join(f"{form.name}: {label}{check.message}".split())
                ].pop(0)
            for case in find_cases(form_checks, check, DRAFT.time.date()):
                record, now = (
                    _build_record(case.result.values, variables),
                    case.result.values[CURRENT_TIME_KEY],
                )
                row = check.field and dictionary[variables[check.field.name].name]
                if check.identifier in logic_by_check:
                    passes = not evaluate_logic(logic_by_check[check.identifier], record, now)
                elif check.kind == "Display condition":
                    passes = bool(evaluate_logic(row[11], record, now))
                elif check.kind == "Calculation":
                    passes = Scalar(evaluate_logic(row[5], record, now)) == Scalar(record[row[0]])
                elif check.kind == "Range":
                    passes = float(row[8] or "-inf") <= record[row[0]] <= float(row[9] or "inf")
                else:
                    passes = row[12] != "y" or any(key.partition("(")[0] == row[0] for key in record)
                yield check, case, passes == case.passes
