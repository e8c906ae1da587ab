"""Which consents a participant has given and owes, across a study's versions."""

from collections.abc import Mapping
from datetime import date
from itertools import pairwise

from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from metricis.design.artifacts.cutover import CutoverPlan
from metricis.design.design import Design
from metricis.participants.impact.participant_state import ParticipantState

# Used when a design defines no consent: participants have still signed one.
FALLBACK_CONSENT = ConsentVersion(name="Informed consent", consent_oid="IC.GENERAL")
ENTRY_TRIGGERS = {"enrolment", "amendment", "age_of_majority"}


def find_new_cutover_plan(old: Design, new: Design) -> CutoverPlan | None:
    """The cutover plan that `new` adds or changes. One inherited from `old` belongs to an
    earlier amendment.
    """
    new_plans = [plan for plan in new.all(CutoverPlan) if old.by_key.get(plan.key) != plan]
    return new_plans[-1] if new_plans else None


def list_entry_consents(design: Design) -> list[ConsentVersion]:
    """The consents without which nobody may take part. Others are optional, or due at some later step."""
    triggers = design.all(ConsentTrigger)

    def is_required_at_entry(consent: ConsentVersion) -> bool:
        trigger_times = {trigger.when for trigger in triggers if trigger.consent_oid == consent.oid}
        return consent.kind != "optional" and (not trigger_times or bool(trigger_times & ENTRY_TRIGGERS))

    return list(filter(is_required_at_entry, design.all(ConsentVersion))) or [FALLBACK_CONSENT]


def matches_consent_age(consent: ConsentVersion, age: int | None) -> bool:
    """Someone of unknown age is asked for the main consent."""
    if age is None:
        return consent.kind in ("main", "optional")
    return (consent.minimum_age or 0) <= age and (consent.maximum_age is None or age <= consent.maximum_age)


class ConsentRules:
    """`designs` runs from the study's starting version to the one in question, by number.

    Each consent must have been signed under the last version that asked for it again. So a cosmetic
    version neither forgives a re-consent that is still owed, nor asks again of those who gave it.
    """

    def __init__(self, designs: Mapping[int, Design], policy: CutoverPlan | None = None) -> None:
        numbers = sorted(designs)
        self.entry = list_entry_consents(designs[numbers[-1]])
        self.others = [c for c in designs[numbers[-1]].all(ConsentVersion) if c not in self.entry]
        self.everyone_since = 0
        self.since: dict[str, int] = {}
        for before, number in pairwise(numbers):
            old, new = designs[before], designs[number]
            plan = policy if policy and number == numbers[-1] else find_new_cutover_plan(old, new)
            amendment_consent_oids = {t.consent_oid for t in new.all(ConsentTrigger) if t.when == "amendment"}
            for consent in new.all(ConsentVersion):
                earlier = old.get(ConsentVersion, consent.oid)
                renewed = earlier is None or earlier.version != consent.version
                flagged = consent.requires_reconsent and (
                    renewed or not (earlier and earlier.requires_reconsent)
                )
                if flagged or (earlier is None and consent.oid in amendment_consent_oids):
                    self.since[consent.oid] = number
            if plan and plan.reconsent == "required":
                self.everyone_since = number
        # If a consent that required re-consent has since been replaced, the requirement passes to its
        # replacements.
        current_oids = {consent.oid for consent in (*self.entry, *self.others)}
        for oid, number in self.since.items():
            removed = designs[number].get(ConsentVersion, oid)
            if oid not in current_oids and removed and removed.kind != "optional":
                self.everyone_since = max(self.everyone_since, number)
        # A consent to one procedure never stands in for the consent to take part.
        self._distinct = current_oids | {
            consent.oid
            for design in designs.values()
            for consent in design.all(ConsentVersion)
            if consent not in list_entry_consents(design)
        }
        self._by_age: dict[int | None, list[ConsentVersion]] = {}

    def list_required(self, person: ParticipantState, on: date) -> list[ConsentVersion]:
        """The entry consents for `person`'s age on the date `on`.

        If none covers that age, the first is required.
        """
        age = person.compute_age(on)
        if age not in self._by_age:
            self._by_age[age] = [
                consent for consent in self.entry if matches_consent_age(consent, age)
            ] or self.entry[:1]
        return self._by_age[age]

    def list_missing(self, person: ParticipantState, on: date) -> list[ConsentVersion]:
        """The consents of which no version has a date on record."""
        return [
            consent for consent in self.list_required(person, on) if not self._has_signed(person, consent)
        ]

    def list_reconsents(self, person: ParticipantState, on: date) -> list[ConsentVersion]:
        """The consents that an amendment requires `person` to sign again, which block their move."""
        if not (self.everyone_since or self.since):
            return []
        return [
            consent
            for consent in self.list_required(person, on)
            if (since := max(self.everyone_since, self.since.get(consent.oid, 0)))
            and not self._has_signed(person, consent, since)
        ]

    def _has_signed(self, person: ParticipantState, consent: ConsentVersion, since: int = 0) -> bool:
        """A signature counts for its own consent and, once that is removed from the design, for its
        replacement.
        """
        return any(
            signed.version >= since
            and signed.kind == consent.kind
            and (signed.consent_oid == consent.oid or signed.consent_oid not in self._distinct)
            for signed in person.consents
        )
