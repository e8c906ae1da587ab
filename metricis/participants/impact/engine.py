"""Combines the visit, queue and consent effects for each participant, and totals them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise

from metricis.design.artifacts.cutover import CutoverPlan
from metricis.design.design import Design
from metricis.participants.impact.consent import ConsentRules, find_new_cutover_plan
from metricis.participants.impact.outcome import TOTALS, ParticipantOutcome, QueueEffect, VisitEffect
from metricis.participants.impact.participant_state import ParticipantState
from metricis.participants.impact.queue import DEFAULT_POLICY, merge_policies, reconcile_queue, set_hold
from metricis.participants.impact.schedule import get_visit_schedule
from metricis.participants.impact.visits import VisitScheduleDiff


class AmendmentEvaluator:
    """A move to the highest-numbered of `designs`, from whichever of the others each person is on.

    `policy` defaults to the cutover plan that the new design brings, or else to the default policy, under
    which only the consents themselves ask for re-consent. With `blind`, no outcome depends on anyone's arm:
    the visits that only some arms have are left out, and `withheld` names the ones that change.
    """

    def __init__(
        self, designs: Mapping[int, Design], policy: CutoverPlan | None = None, *, blind: bool = False
    ) -> None:
        *earlier, self.version = sorted(designs)
        new_plan = find_new_cutover_plan(designs[earlier[-1]], designs[self.version]) if earlier else None
        self.policy = policy or new_plan or DEFAULT_POLICY
        policies = {
            number: find_new_cutover_plan(designs[before], designs[number]) or DEFAULT_POLICY
            for before, number in pairwise(earlier)
        } | {self.version: self.policy}
        # Someone who skips versions owes what each of them asks.
        self._policies = {
            n: merge_policies([p for number, p in policies.items() if number > n]) for n in earlier
        }
        self.notice_versions = [number for number, plan in policies.items() if plan.reconsent == "notice"]
        self.consent = ConsentRules(designs, self.policy)
        self.schedules = {number: get_visit_schedule(design) for number, design in designs.items()}
        self.schedule = self.schedules[self.version]
        self.arm_specific = frozenset().union(*(s.arm_specific for s in self.schedules.values()))
        self.hidden = self.arm_specific if blind else frozenset()

    @cached_property
    def _changes(self) -> dict[int, VisitScheduleDiff]:
        """Computed lazily: most callers need only the consent rules."""
        return {
            number: VisitScheduleDiff(schedule, self.schedule, self.hidden)
            for number, schedule in self.schedules.items()
            if number != self.version
        }

    @cached_property
    def withheld(self) -> list[str]:
        return sorted(
            {
                (c.new if o in c.new.visits else c.old).get_visit_name(o)
                for c in self._changes.values()
                for o in c.withheld
            }
        )

    @property
    def relevant_visit_oids(self) -> set[str]:
        """The visits whose completion can alter an outcome. `Person.done` needs no others."""
        oids = {oid for schedule in self.schedules.values() for oid in schedule.batteries}
        oids.update(oid for changes in self._changes.values() for oid in changes.changed)
        relevant_oids = {*oids, self.schedule.day_zero or ""}
        for schedule in self.schedules.values():
            for oid in oids & schedule.visits.keys():
                relevant_oids.update(visit.event_oid for visit in schedule.iter_anchor_chain(oid))
                if schedule.visits[oid].target_day is None or oid in schedule.batteries:
                    relevant_oids.update(schedule.list_later_visits(oid))
        return relevant_oids - {""}

    def should_hold_assessments(self, person: ParticipantState, on: date) -> bool:
        """Whether their assessments must wait for a re-consent."""
        return self.policy.awaiting_consent == "hold" and bool(self.consent.list_reconsents(person, on))

    def compute_outcome(self, person: ParticipantState, on: date) -> ParticipantOutcome:
        stage, started = person.get_stage(on), person.has_started(on)
        if stage == "left" or stage == "not_enrolled":
            return ParticipantOutcome(person, stage, stage, self.version, started)
        if self.hidden:
            person = person.to_blinded(self.hidden)
        outcome = ParticipantOutcome(person, stage, "current", self.version, started, anchor=person.anchor)
        outcome.consent_unknown = not person.consents
        if person.version > self.version:
            return outcome
        if person.site_state == "waiting":
            outcome.result = "current" if person.version == self.version else "awaits_site"
            return outcome
        outcome.owed = tuple(consent.name for consent in self.consent.list_reconsents(person, on))
        hold = bool(outcome.owed) and self.policy.awaiting_consent == "hold"
        if person.version == self.version:
            outcome.queue = tuple(set_hold(person.queue, hold))
            return outcome
        changes = self._changes[person.version]
        outcome.anchor = changes.compute_anchor_date(person)
        is_moving = not outcome.owed or person.site_state == "hazard"
        outcome.notice = is_moving and any(number > person.version for number in self.notice_versions)
        if stage == "on_study":
            outcome.visits = tuple(changes.iter_effects(person, on))
        if not is_moving:
            outcome.result = "awaits_consent"
            outcome.queue = tuple(set_hold(person.queue, hold))
            outcome.queue_on_consent = self._compute_queue_effects(person, on, outcome.anchor, hold=False)
        else:
            outcome.result = "moves"
            outcome.queue = self._compute_queue_effects(person, on, outcome.anchor, hold=hold)
        return outcome

    def list_visit_effects(
        self, person: ParticipantState, from_version: int, on: date
    ) -> tuple[VisitEffect, ...]:
        """How `person`'s visits change from `from_version`, which may be older than their own."""
        return tuple(self._changes[from_version].iter_effects(person, on))

    def _compute_queue_effects(
        self, person: ParticipantState, on: date, anchor: date | None, hold: bool
    ) -> tuple[QueueEffect, ...]:
        schedule, policy = self.schedule, self._policies[person.version]
        return tuple(
            reconcile_queue(
                schedule,
                person,
                on,
                policy,
                anchor=anchor,
                hold=hold,
                hidden=self.hidden,
                live_on=person.live_on or on,
            )
        )


@dataclass(frozen=True)
class AmendmentImpact:
    """`totals`, and each site code's entry in `by_site`, have every key of `TOTALS`."""

    as_of: date
    outcomes: list[ParticipantOutcome]
    totals: dict[str, int]
    by_site: dict[str, dict[str, int]]
    withheld: list[str]


def count_by_site(outcomes: Iterable[ParticipantOutcome]) -> dict[str, dict[str, int]]:
    """The totals of each site."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for outcome in outcomes:
        counts[outcome.person.site].update(outcome.kinds)
    return {site: {kind: counts[site][kind] for kind in TOTALS} for site in sorted(counts)}


def sum_site_totals(by_site: Mapping[str, Mapping[str, int]]) -> dict[str, int]:
    return {kind: sum(counts[kind] for counts in by_site.values()) for kind in TOTALS}


def assess_impact(
    amendment: AmendmentEvaluator, people: Iterable[ParticipantState], as_of: date
) -> AmendmentImpact:
    outcomes = [amendment.compute_outcome(person, as_of) for person in people]
    by_site = count_by_site(outcomes)
    return AmendmentImpact(as_of, outcomes, sum_site_totals(by_site), by_site, amendment.withheld)
