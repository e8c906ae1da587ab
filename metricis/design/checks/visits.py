"""Design checks for visits: target days, windows, order and forms."""

from collections.abc import Iterator
from itertools import pairwise

from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.checks.context import CheckContext, get_window_days, iter_duplicates
from metricis.design.checks.finding import DesignFinding, register_error, register_warning
from metricis.design.formatting import format_count

WINDOW_NEGATIVE = register_error(
    "window_negative", "Enter both sides as positive numbers: ±3 is 3 early and 3 late."
)
WINDOW_IMPLAUSIBLE = register_warning(
    "window_implausible", "Enter the days allowed either side, not the first and last day."
)
WINDOW_ONE_SIDED = register_warning("window_one_sided", "Enter the other side, as 0 if no leeway is allowed.")
WINDOW_OVERLAP = register_warning(
    "window_overlap", "Narrow a window, or confirm that the protocol allows the overlap."
)
DAY_IMPLAUSIBLE = register_warning("day_implausible", "Check the day against the protocol.")
TIMING_UNKNOWN = register_warning("timing_unknown", "Enter a target day, or what the visit is timed from.")
TIMING_CONFLICT = register_warning(
    "timing_conflict", "Clear the target day, or make the visit a plain scheduled one."
)
REPEAT_INVALID = register_error(
    "repeat_invalid", "Repeat every 1 day or more, until a day after the first visit."
)
ANCHOR_CYCLE = register_error("anchor_cycle", "Time one of these visits from day 0 or from another visit.")
DAY_ZERO_WRONG = register_error(
    "day_zero_wrong", "Set its target day to 0, or mark the visit that is day 0 instead."
)
DAY_ZERO_MISSING = register_warning(
    "day_zero_missing", "Mark the visit of first dose, randomisation or enrolment as day 0."
)
DAY_ZERO_REPEATED = register_warning("day_zero_repeated", "Mark only one visit of a schedule as day 0.")
VISIT_ORDER = register_warning("visit_out_of_order", "Correct the day, or the visit's order.")
VISIT_SAME_DAY = register_warning("visit_same_day", "Correct the day, or merge the two visits.")
VISIT_EMPTY = register_warning("visit_without_forms", "Add its forms, or remove the visit.")
FORM_REPEATED = register_error(
    "form_repeated_at_visit", "List the form once; make it a repeating form if need be."
)
FORM_UNUSED = register_warning("form_in_no_visit", "Add it to a visit, or remove the form.")

MAX_STUDY_DAYS = 30 * 365
EARLIEST_SCREENING_DAY = -365
# After day 0, a window is implausible if it exceeds both this many days and half of `target_day`.
ALWAYS_PLAUSIBLE_WINDOW = 14


def check_visits(context: CheckContext) -> Iterator[DesignFinding]:
    for visit in context.design.visits:
        yield from _check_window(visit)
        yield from _check_timing(visit)
        if not visit.forms:
            yield VISIT_EMPTY.build_finding(visit, f"{visit.name} has no forms.")
        if len({ref.form_oid for ref in visit.forms}) < len(visit.forms):
            for ref, _ in iter_duplicates(visit.forms, lambda ref: ref.form_oid):
                form = context.design.get_name(("form_def", ref.form_oid))
                yield FORM_REPEATED.build_finding(visit, f"{visit.name} lists {form} more than once.")
    if context.design.visits:
        for unused in context.design.forms:
            if unused.form_oid not in context.scheduled_forms:
                yield FORM_UNUSED.build_finding(unused, f"{unused.name} is collected at no visit.")


def _check_window(visit: StudyEventDef) -> Iterator[DesignFinding]:
    before, after, day = visit.window_before, visit.window_after, visit.target_day
    if min(before or 0, after or 0) < 0:
        yield WINDOW_NEGATIVE.build_finding(visit, f"{visit.name} has a negative window.")
    if (before is None) != (after is None):
        side = "early" if before is None else "late"
        yield WINDOW_ONE_SIDED.build_finding(
            visit, f"The window of {visit.name} does not say how {side} it may be."
        )
    widest = max(before or 0, after or 0)
    if day is not None and day >= 0 and widest > max(ALWAYS_PLAUSIBLE_WINDOW, day / 2):
        yield WINDOW_IMPLAUSIBLE.build_finding(
            visit, f"{visit.name} is on day {day} but may be {widest} days off."
        )


def _check_timing(visit: StudyEventDef) -> Iterator[DesignFinding]:
    day, every, until = visit.target_day, visit.repeat_every_days, visit.repeat_until_day
    if every is not None and every < 1:
        yield REPEAT_INVALID.build_finding(visit, f"{visit.name} repeats every {format_count(every, 'day')}.")
    if day is None:
        if visit.type == "scheduled" and not (visit.anchor or visit.anchor_event_oid or every):
            yield TIMING_UNKNOWN.build_finding(visit, f"{visit.name} has no day, so it cannot be planned.")
        return
    if until is not None and until < day:
        yield REPEAT_INVALID.build_finding(
            visit, f"{visit.name} starts on day {day} but repeats only until day {until}."
        )
    if visit.is_day_zero and day != 0:
        yield DAY_ZERO_WRONG.build_finding(visit, f"{visit.name} is marked as day 0 but is on day {day}.")
    if not EARLIEST_SCREENING_DAY <= day <= MAX_STUDY_DAYS:
        yield DAY_IMPLAUSIBLE.build_finding(
            visit, f"{visit.name} is on day {day}, {abs(day) / 365:.0f} years from day 0."
        )
    if visit.type != "scheduled":
        yield TIMING_CONFLICT.build_finding(visit, f"{visit.name} is {visit.type} but has a target day.")
    elif visit.anchor_offset_days is not None and not every:
        yield TIMING_CONFLICT.build_finding(
            visit, f"{visit.name} has a target day and is also timed from something else."
        )


def check_anchors(context: CheckContext) -> Iterator[DesignFinding]:
    visits = {visit.event_oid: visit for visit in context.design.visits}
    visited: set[str] = set()
    for start in visits:
        anchor_chain: list[str] = []
        oid: str | None = start
        while oid is not None and oid in visits and oid not in visited:
            visited.add(oid)
            anchor_chain.append(oid)
            oid = visits[oid].anchor_event_oid
        if oid in anchor_chain:
            for visit in (visits[member] for member in anchor_chain[anchor_chain.index(oid) :]):
                yield ANCHOR_CYCLE.build_finding(visit, f"{visit.name} is timed, in the end, from itself.")
    dated = [visit for visit in visits.values() if visit.target_day is not None]
    if dated and not any(visit.is_day_zero for visit in visits.values()):
        nearest = min(dated, key=lambda visit: abs(visit.target_day or 0))
        yield DAY_ZERO_MISSING.build_finding(
            nearest, "No visit is marked as day 0, from which the others are counted."
        )


def check_sequence(context: CheckContext) -> Iterator[DesignFinding]:
    for track in context.visit_sequences:
        zeros = [visit for visit in track if visit.is_day_zero]
        for visit in zeros[1:]:
            yield DAY_ZERO_REPEATED.build_finding(
                visit, f"Both {zeros[0].name} and {visit.name} are marked as day 0."
            )
        dated = [visit for visit in track if visit.target_day is not None]
        for a, b in pairwise(dated):
            yield from _check_adjacent_visits(a, b)
        # `order` 0 means unset: such a visit is ordered by its day alone.
        for a, b in pairwise(sorted((v for v in dated if v.order), key=lambda visit: visit.order)):
            if a.order < b.order and get_window_days(a)[0] > get_window_days(b)[1]:
                message = f"{a.name} (day {a.target_day}) is listed before {b.name} (day {b.target_day})."
                yield from (VISIT_ORDER.build_finding(visit, message) for visit in (a, b))


def _check_adjacent_visits(a: StudyEventDef, b: StudyEventDef) -> Iterator[DesignFinding]:
    if a.target_day == b.target_day:
        message = f"{a.name} and {b.name} are both on day {a.target_day}."
        yield from (VISIT_SAME_DAY.build_finding(visit, message) for visit in (a, b))
    elif get_window_days(a)[1] > get_window_days(b)[0]:
        # An overlap of exactly one day is allowed: it is common, and cannot reverse the order of the visits.
        wider = a if (a.window_after or 0) > (b.window_before or 0) else b
        yield WINDOW_OVERLAP.build_finding(
            wider,
            f"{a.name} may be as late as day {get_window_days(a)[1]}, and {b.name} "
            f"as early as day {get_window_days(b)[0]}.",
        )
