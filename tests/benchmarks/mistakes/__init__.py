"""Mistakes that people make when they build a study, for the validation benchmark.

Each generator takes a valid design and yields every instance of its mistake; its name is its label in the
report. The list is derived from the work (reading a schedule, typing, copying, deleting, amending), not from
the checks.
"""

from tests.benchmarks.mistakes import (
    amending,  # noqa: F401
    batteries_and_consents,  # noqa: F401
    copying,  # noqa: F401
    forms,  # noqa: F401
    schedule,  # noqa: F401
)
from tests.benchmarks.mistakes.helpers import MISTAKE_GENERATORS

__all__ = ["MISTAKE_GENERATORS"]
