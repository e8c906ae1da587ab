"""Tracks the points at which a request has more than one meaning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from ai_assistant.plans.parser.errors import AmbiguousInputError

MAX_INTERPRETATIONS = 8


@dataclass(frozen=True)
class ChoicePoint:
    """Unless `is_ambiguous`, the first of `labels` is the expected meaning."""

    labels: tuple[str, ...]
    is_ambiguous: bool


class InterpretationSelector:
    """A question is parsed once for each combination of options. A cohort takes each first option."""

    def __init__(self, notes: list[str]) -> None:
        self.notes = notes
        self.is_question = False
        self.points: dict[ChoicePoint, None] = {}
        self._selected: dict[ChoicePoint, int] = {}

    def select_option(self, labels: Sequence[str], *, is_ambiguous: bool = True) -> int:
        """Return the index of the label to use in this pass."""
        point = ChoicePoint(tuple(label[:90] for label in labels), is_ambiguous)
        self.points[point] = None
        if not self.is_question:
            self.notes.append(f"Taken as: {labels[0]}.")
        return self._selected.get(point, 0)

    def begin_question(self) -> None:
        self.is_question, self.points, self._selected = True, {}, {}

    def end_question(self) -> None:
        self.is_question, self._selected = False, {}

    @property
    def is_ambiguous(self) -> bool:
        return any(point.is_ambiguous for point in self.points)

    def iter_combinations(self) -> Iterator[str]:
        """Select each combination of the options seen so far in turn, and yield its label."""
        points = [point for point in self.points if point.is_ambiguous == self.is_ambiguous]
        if prod(len(point.labels) for point in points) > MAX_INTERPRETATIONS:
            options = "; ".join(" or ".join(f"“{label}”" for label in point.labels) for point in points)
            raise AmbiguousInputError(
                f"That has too many meanings to count each. Please say which: {options}."
            )
        for indexes in product(*(range(len(point.labels)) for point in points)) if points else []:
            self._selected = dict(zip(points, indexes, strict=True))
            yield "; ".join(point.labels[index] for point, index in self._selected.items())[:200]
