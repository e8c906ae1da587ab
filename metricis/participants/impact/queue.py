"""Reconciling a participant's assessment queue with a design."""

from collections.abc import Iterator, Mapping, Sequence, Set
from datetime import date
from itertools import zip_longest

from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.artifacts.cutover import CutoverPlan
from metricis.participants.impact.outcome import QueueEffect
from metricis.participants.impact.participant_state import AssessmentQueue, ParticipantState, QueuedAssessment
from metricis.participants.impact.schedule import VisitSchedule

DEFAULT_POLICY = CutoverPlan(name="Default policy", plan_oid="CUT.DEFAULT", reconsent="none")
KEEP_QUEUED_POLICY = DEFAULT_POLICY.model_copy(update={"queued": "keep"})


def merge_policies(policies: Sequence[CutoverPlan]) -> CutoverPlan:
    """The policy of a move across several versions: the last, with the strictest queue rules of any."""
    queued = max((policy.queued for policy in policies), key=["keep", "reissue_changed", "reissue"].index)
    in_progress = "restart" if any(policy.in_progress == "restart" for policy in policies) else "finish"
    return policies[-1].model_copy(update={"queued": queued, "in_progress": in_progress})


def iter_ending_effects(schedule: VisitSchedule, person: ParticipantState) -> Iterator[QueueEffect]:
    """Cancels the open entries of someone who has left. A withdrawal keeps those of an early termination
    visit, which fall due on the date of that visit or else on their last day."""
    for entry in (entry for entry in person.queue if entry.status != "completed"):
        if not (person.is_withdrawn and entry.event_oid in schedule.terminations):
            yield QueueEffect("cancelled", entry.event_oid, entry)
            continue
        due_on = person.done.get(entry.event_oid) or person.end_date
        if due_on != entry.due_on:
            yield QueueEffect("redated", entry.event_oid, entry, due_on=due_on)
        yield from set_hold([entry], False)


def set_hold(queue: AssessmentQueue, hold: bool) -> Iterator[QueueEffect]:
    for entry in queue:
        if entry.status == ("queued" if hold else "held"):
            yield QueueEffect("held" if hold else "released", entry.event_oid, entry)


def _pair_entries_with_batteries(
    entries: AssessmentQueue, batteries: Mapping[str, BatteryVersion]
) -> Iterator[tuple[QueuedAssessment | None, BatteryVersion | None]]:
    """Each entry with its own battery or, if that has gone from the visit, the one that takes its place."""
    unpaired, replaced = dict(batteries), []
    for entry in entries:
        if entry.battery_oid in unpaired:
            yield entry, unpaired.pop(entry.battery_oid)
        else:
            replaced.append(entry)
    yield from zip_longest(replaced, unpaired.values())


def reconcile_queue(
    schedule: VisitSchedule,
    person: ParticipantState,
    on: date,
    policy: CutoverPlan = KEEP_QUEUED_POLICY,
    *,
    anchor: date | None,
    hold: bool = False,
    hidden: Set[str] = frozenset(),
    live_on: date | None = None,
    late_oids: Set[str] = frozenset(),
) -> Iterator[QueueEffect]:
    """Yield the effects that make `person.queue` match `schedule`. Completed entries are never changed.

    `live_on` is given for a move to `schedule`, and is when that went live at the site. The visits in
    `late_oids` get their assessments even if they are done, or their window has closed.
    """
    by_visit: dict[str, list[QueuedAssessment]] = {oid: [] for oid in schedule.batteries}
    for entry in person.queue:
        by_visit.setdefault(entry.event_oid, []).append(entry)
    for oid, entries in by_visit.items():
        if oid in hidden:
            continue
        applies, done = schedule.is_applicable(oid, person.arm), person.done
        batteries = schedule.batteries.get(oid, {}) if applies else {}
        is_done, visit_date = schedule.is_done(oid, done), done.get(oid)
        if applies is None:
            yield from set_hold(entries, hold)
            continue
        # A visit since `live_on` is treated as if the move had been entered first.
        is_recent = bool(live_on and visit_date and visit_date >= live_on)
        if is_done and not is_recent:
            for past, battery in _pair_entries_with_batteries(entries, batteries):
                if past:
                    yield from _reconcile_past_entry(past, battery, visit_date, policy, hold, bool(live_on))
                elif battery and oid in late_oids:
                    yield QueueEffect("issued", oid, None, battery.oid, battery.version, visit_date, hold)
            continue
        last = None
        if applies and schedule.visits[oid].repeat_every_days:
            # One occurrence is queued at a time, and the completed ones say which comes next.
            dates = [e.due_on for e in entries if e.status == "completed" and e.due_on]
            last = max(dates, default=None)
            entries = [entry for entry in entries if entry.status != "completed"]
            done = {**done, oid: last} if last else done
        window = schedule.compute_window(oid, anchor, done, on) if applies else None
        due = visit_date if is_done else window.target if window else None
        for existing_entry, battery in _pair_entries_with_batteries(entries, batteries):
            if existing_entry:
                yield from _reconcile_entry(existing_entry, battery, due, policy, hold)
            elif (
                battery
                and (oid in late_oids or schedule.is_ahead(oid, window, done, on))
                and not (last and due and due <= last)
            ):
                yield QueueEffect("issued", oid, None, battery.oid, battery.version, due, hold)


def _reconcile_past_entry(
    entry: QueuedAssessment,
    battery: BatteryVersion | None,
    visit_date: date | None,
    policy: CutoverPlan,
    hold: bool,
    is_move: bool,
) -> Iterator[QueueEffect]:
    """An open entry of a visit that took place takes its date. A move replaces it only if it has not
    started and its battery is retired."""
    if entry.status == "completed":
        return
    is_retired = battery is None or (battery.oid, battery.version) != (
        entry.battery_oid,
        entry.battery_version,
    )
    if is_move and is_retired and entry.status != "in_progress" and policy.queued != "keep":
        yield from _reconcile_entry(entry, battery, visit_date or entry.due_on, policy, hold)
        return
    if visit_date and visit_date != entry.due_on and not (is_move and entry.due_on):
        yield QueueEffect("redated", entry.event_oid, entry, due_on=visit_date)
    yield from set_hold([entry], hold)


def _reconcile_entry(
    entry: QueuedAssessment, battery: BatteryVersion | None, due: date | None, policy: CutoverPlan, hold: bool
) -> Iterator[QueueEffect]:
    if entry.status == "completed":
        return
    same = battery is not None and (battery.oid, battery.version) == (
        entry.battery_oid,
        entry.battery_version,
    )
    if entry.status == "in_progress" and (same or policy.in_progress == "finish"):
        yield QueueEffect("finishing", entry.event_oid, entry)
    elif battery is None:
        yield QueueEffect("cancelled", entry.event_oid, entry)
    elif (
        entry.status == "in_progress"
        or policy.queued == "reissue"
        or (policy.queued == "reissue_changed" and not (same and due == entry.due_on))
    ):
        yield QueueEffect("reissued", entry.event_oid, entry, battery.oid, battery.version, due, hold)
    else:
        if due != entry.due_on:
            yield QueueEffect("redated", entry.event_oid, entry, due_on=due)
        yield from set_hold([entry], hold)
