"""Finds passing and failing values for each check, at its boundaries.

The search samples candidate values until it has a passing and a failing assignment, then varies one field at
a time and bisects wherever the outcome changes. `FormEvaluator` confirms every case on the whole form.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from itertools import chain, islice, pairwise, product
from math import prod
from typing import Any

from metricis.design.artifacts.forms import FormField
from metricis.design.expression_functions import Value
from metricis.design.expressions import (
    CURRENT_TIME_KEY,
    ConstantNode,
    is_current_time,
    list_field_references,
    parse_expression,
    walk_expression,
)
from metricis.design.form_evaluation import FormEvaluator, FormResult
from metricis.exchange.documents.checks import DataCheck, FormChecks
from metricis.exchange.documents.input_domains import InputDomain, build_domain

MAX_SAMPLES = 1500
MAX_CASES = 8

Assignment = tuple[Any, ...]
"""One point of each input's domain, or None for a blank."""


@dataclass(frozen=True)
class AcceptanceCase:
    """`answers` holds the fields that the check depends on. Every other field is blank."""

    answers: dict[str, Any]
    passes: bool
    result: FormResult
    depends_on_today: bool


def find_cases(form_checks: FormChecks, check: DataCheck, today: date) -> list[AcceptanceCase]:
    """Returns the confirmed cases for `check`. An outcome that no values produce has no case."""
    search, evaluator = _CaseSearch(form_checks, check, today), form_checks.evaluator
    cases = []
    for assignment in search.find_assignments():
        answers = search.decode_assignment(assignment)
        result = evaluator.evaluate(answers | search.current_time)
        if (passes := check.get_outcome(evaluator, result)) is not None:
            shown_answers = {name: value for name, value in answers.items() if name not in result.hidden}
            cases.append(AcceptanceCase(shown_answers, passes, result, search.depends_on_today))
    if check.rule and not check.accepts_unknown and {case.passes for case in cases} == {False}:
        # Its fields may never be shown together, in which case it is never true, only unknown.
        return find_cases(form_checks, replace(check, accepts_unknown=True), today)
    return cases


class _CaseSearch:
    def __init__(self, form_checks: FormChecks, check: DataCheck, today: date) -> None:
        self.check, full_evaluator = check, form_checks.evaluator
        self.current_time = {CURRENT_TIME_KEY: datetime.combine(today, time(12))}
        fields, sources = _collect_dependencies(check, full_evaluator)
        nodes = [node for source in sources for node in walk_expression(parse_expression(source))]
        self.depends_on_today = any(map(is_current_time, nodes))
        constants: list[Value] = [node.value for node in nodes if isinstance(node, ConstantNode)]
        own_fields = [field for key, field in fields.items() if key not in full_evaluator.external_fields]
        # The search evaluates only the fields that the check depends on.
        self.evaluator = full_evaluator.select_fields(own_fields)
        self.domains: dict[str, InputDomain] = {
            key: build_domain(field, constants, today)
            for key, field in fields.items()
            if (key in full_evaluator.external_fields or field.data_type not in ("calculated", "descriptive"))
            and not (check.kind == "Display condition" and key == check.variables[0])
        }
        self.outcomes: dict[Assignment, tuple[bool | None, bool]] = {}

    def decode_assignment(self, assignment: Assignment) -> dict[str, Any]:
        return {
            key: None if point is None else domain.decode(point)
            for (key, domain), point in zip(self.domains.items(), assignment, strict=True)
        }

    def evaluate_assignment(self, assignment: Assignment) -> tuple[bool | None, bool]:
        """Returns the check's outcome, and whether every other value is within its range."""
        if assignment not in self.outcomes:
            result = self.evaluator.evaluate(self.decode_assignment(assignment) | self.current_time)
            tested = self.check.variables if self.check.kind == "Range" else ()
            is_in_range = all(name in tested for name in result.range_errors)
            self.outcomes[assignment] = self.check.get_outcome(self.evaluator, result), is_in_range
        return self.outcomes[assignment]

    def get_outcome(self, assignment: Assignment) -> bool | None:
        return self.evaluate_assignment(assignment)[0]

    def iter_samples(self) -> Iterator[Assignment]:
        """Yields typical values, then each single change to them, then combinations."""
        candidates = [[*domain.points, None] for domain in self.domains.values()]
        typical = tuple(points[0] for points in candidates)
        yield typical
        for index, points in enumerate(candidates):
            yield from (_replace_point(typical, index, point) for point in points[1:])
        if prod(map(len, candidates)) <= MAX_SAMPLES:
            yield from product(*candidates)
            return
        for rank in range(max(map(len, candidates))):
            yield tuple(points[min(rank, max(len(points) - 2, 0))] for points in candidates)
        yield (None,) * len(candidates)
        generator = random.Random(0)
        for _ in range(MAX_SAMPLES):
            yield tuple(generator.choice(points) for points in candidates)

    def find_assignments(self) -> list[Assignment]:
        in_range: dict[bool, Assignment] = {}
        out_of_range: dict[bool, Assignment] = {}
        for assignment in self.iter_samples():
            outcome, is_in_range = self.evaluate_assignment(assignment)
            if outcome is not None:
                (in_range if is_in_range else out_of_range).setdefault(outcome, assignment)
            if len(in_range) == 2 or (self.check.kind == "Calculation" and True in in_range):
                break
        found = out_of_range | in_range
        if self.check.kind == "Calculation":
            return [found[True]] if True in found else []
        if len(found) < 2:
            return list(found.values())
        passing, failing, index = self.find_adjacent_pair(found[True], found[False])
        boundaries = [] if self.check.kind == "Required" else list(self.iter_boundaries(passing, index))
        if self.check.kind in ("Edit check", "Display condition"):
            boundaries += [] if boundaries else [passing, failing]
            boundaries += self.iter_alternatives(boundaries, index)
        return list(islice(dict.fromkeys(boundaries or [passing, failing]), MAX_CASES))

    def find_adjacent_pair(
        self, passing: Assignment, failing: Assignment
    ) -> tuple[Assignment, Assignment, int]:
        """Moves `passing` towards `failing`, field by field. Returns both and an index where they differ."""
        for index, point in enumerate(failing):
            if passing[index] == point:
                continue
            candidate = _replace_point(passing, index, point)
            outcome = self.get_outcome(candidate)
            if outcome is False:
                return passing, candidate, index
            passing = candidate if outcome else passing
        return passing, failing, next(i for i, point in enumerate(failing) if passing[i] != point)

    def iter_boundaries(self, base: Assignment, index: int) -> Iterator[Assignment]:
        """Yields the values on both sides of each change of outcome along the field at `index`."""
        domain = list(self.domains.values())[index]
        if not domain.is_ordinal:
            return
        points = [(p, self.get_outcome(_replace_point(base, index, p))) for p in sorted(domain.points)]
        for (low, low_outcome), (high, high_outcome) in pairwise(p for p in points if p[1] is not None):
            if low_outcome == high_outcome:
                continue
            lower, upper = low, high
            while upper - lower > 1:
                middle = (lower + upper) // 2
                if self.get_outcome(_replace_point(base, index, middle)) == low_outcome:
                    lower = middle
                else:
                    upper = middle
            pair = [_replace_point(base, index, point) for point in (lower, upper)]
            if self.get_outcome(pair[1]) is not None:
                yield from pair

    def iter_alternatives(self, found: list[Assignment], varied_index: int) -> list[Assignment]:
        """Returns cases in which one of the other fields that the logic names reverses the outcome."""
        named = {reference.key for reference in list_field_references(self.check.logic)}
        bases = {self.get_outcome(assignment): assignment for assignment in found}
        alternatives: list[Assignment] = []
        for index, (key, domain) in enumerate(self.domains.items()):
            if index == varied_index or key not in named:
                continue
            if domain.is_ordinal:
                # In a single comparison, such as one date before another, one boundary tests both fields.
                if any(f" {symbol} " in self.check.logic.lower() for symbol in ("and", "or")):
                    alternatives += chain.from_iterable(
                        self.iter_boundaries(b, index) for b in bases.values()
                    )
                continue
            changes = (
                candidate
                for outcome, base in bases.items()
                for point in domain.points
                if self.evaluate_assignment(candidate := _replace_point(base, index, point))
                == (not outcome, True)
            )
            alternatives += islice(changes, 1)
        return alternatives


def _replace_point(assignment: Assignment, index: int, point: Any) -> Assignment:
    return (*assignment[:index], point, *assignment[index + 1 :])


def _collect_dependencies(
    check: DataCheck, evaluator: FormEvaluator
) -> tuple[dict[str, FormField], list[str]]:
    """Returns the fields that `check` reads, directly or through other logic, and all that logic."""
    keys, sources = list(check.variables), [check.rule.expression] if check.rule else []
    for key in keys:  # The list grows during the loop
        if key in evaluator.external_fields:
            continue
        field = evaluator.fields[key]
        for source in filter(None, (field.show_if, field.calculation)):
            sources.append(source)
            keys += dict.fromkeys(r.key for r in list_field_references(source) if r.key not in keys)
    fields = {key: field for key, field in evaluator.fields.items() if key in keys}
    return fields, [source for source in sources if source not in evaluator.errors]
