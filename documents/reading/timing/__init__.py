"""The timing parser: from a schedule's header to visits with days and windows.

`phrases` parses the tokens of a cell; `rows` and `columns` collect what each column prints. `conventions`
infers how the table counts, using `prose`; `days` computes the days; `checks` finds contradictions.
"""

from documents.reading.timing.events import DAY_ZERO
from documents.reading.timing.visits import parse_timing, read_visits

__all__ = ["DAY_ZERO", "parse_timing", "read_visits"]
