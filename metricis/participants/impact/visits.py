"""How a participant's visits differ between two schedules."""

from collections.abc import Iterator, Set
from datetime import date, timedelta

from metricis.participants.impact.outcome import VisitEffect
from metricis.participants.impact.participant_state import ParticipantState
from metricis.participants.impact.schedule import VisitSchedule

TIMING = {"target_day", "window_before", "window_after", "anchor", "anchor_event_oid", "anchor_offset_days"}
REPEATS = {"repeat_every_days", "repeat_until_day"}


def _list_chain_values(schedule: VisitSchedule, oid: str, names: set[str]) -> list[dict]:
    return [visit.model_dump(include=names) for visit in schedule.iter_anchor_chain(oid)]


def _get_form_refs(schedule: VisitSchedule, oid: str) -> set[tuple[str, bool, str]]:
    return {(ref.form_oid, ref.mandatory, ref.condition) for ref in schedule.visits[oid].forms}


class VisitScheduleDiff:
    """Compares the schedules once, so that each participant costs only the visits that differ."""

    def __init__(self, old: VisitSchedule, new: VisitSchedule, hidden: Set[str]) -> None:
        self.old, self.new = old, new
        both = old.visits.keys() & new.visits.keys()

        def find_changed_oids(names: set[str]) -> set[str]:
            return {
                oid
                for oid in both
                if _list_chain_values(old, oid, names) != _list_chain_values(new, oid, names)
            }

        self.new_forms = {oid for oid in both if _get_form_refs(old, oid) != _get_form_refs(new, oid)}
        self.retimed, self.new_repeats = find_changed_oids(TIMING), find_changed_oids(REPEATS)
        changed = self.new_forms | self.retimed | self.new_repeats | find_changed_oids({"arms"})
        changed |= old.visits.keys() ^ new.visits.keys()
        self.withheld = changed & hidden
        self.changed = [oid for oid in new.visits | old.visits if oid in changed - hidden]
        self.names = {oid: (new if oid in new.visits else old).get_visit_name(oid) for oid in self.changed}
        zero = old.visits.get(new.day_zero or "")
        self.zero_shift = (zero.target_day or 0) if zero and new.visits[zero.oid].target_day == 0 else 0

    def compute_anchor_date(self, person: ParticipantState) -> date | None:
        """The participant's day 0 under the new design, which may count from another visit."""
        if not (self.zero_shift and person.anchor):
            return person.anchor
        return person.done.get(self.new.day_zero or "") or person.anchor + timedelta(self.zero_shift)

    def iter_effects(self, person: ParticipantState, on: date) -> Iterator[VisitEffect]:
        old, new, done, anchor = self.old, self.new, person.done, self.compute_anchor_date(person)
        for oid in self.changed:
            applied_before, applies_now, name = (
                old.is_applicable(oid, person.arm),
                new.is_applicable(oid, person.arm),
                self.names[oid],
            )
            if applied_before is None or applies_now is None:
                if oid not in done:
                    yield VisitEffect("arm_unknown", oid, name)
                continue
            before = old.compute_window(oid, person.anchor, done, on) if applied_before else None
            after = new.compute_window(oid, anchor, done, on) if applies_now else None
            if (new if applies_now else old).is_done(oid, done):
                day = done[oid]
                was_in_window = (
                    applied_before and day and (before is None or before.contains(day) is not False)
                )
                if was_in_window and day and after and after.contains(day) is False:
                    yield VisitEffect("out_of_window", oid, name, before, after, day)
                continue
            was_ahead = applied_before and old.is_ahead(oid, before, done, on)
            is_ahead = applies_now and new.is_ahead(oid, after, done, on)
            if not applies_now:
                if was_ahead:
                    yield VisitEffect("removed", oid, name, before)
            elif not applied_before:
                yield VisitEffect("added" if is_ahead else "not_applicable", oid, name, None, after)
            elif not is_ahead:
                if was_ahead:
                    ended = oid in self.new_repeats
                    yield VisitEffect("removed" if ended else "out_of_window", oid, name, before, after)
            else:
                undated = before is None and after is None and oid in self.retimed
                if (before and before.target) != (after and after.target) or undated:
                    yield VisitEffect("moved", oid, name, before, after)
                elif before != after:
                    yield VisitEffect("window_changed", oid, name, before, after)
                if oid in self.new_forms:
                    yield VisitEffect("forms_changed", oid, name, before, after)
