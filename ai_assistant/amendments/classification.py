"""Classifies what each design change requires of enrolled participants: re-consent, notice or nothing.

The result is a proposal for a reviewer; the ethics committee decides. Does not import Django.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from metricis.design.artifacts import Artifact
from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from metricis.design.artifacts.cutover import CutoverPlan
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyEventDef
from metricis.design.design import Design
from metricis.design.diff import ArtifactChange, diff_designs
from metricis.design.explain import describe_change
from metricis.design.formatting import format_list, format_window
from metricis.design.severity import LEVELS, Level, classify_change

ConsentRequirement = Literal["nothing", "notice", "reconsent"]
CONSENT_REQUIREMENTS: tuple[ConsentRequirement, ...] = ("nothing", "notice", "reconsent")
AFFECTED_GROUPS = {
    "study_event_def": "visits",
    "form_def": "forms",
    "battery_version": "batteries",
    "consent_version": "consents",
}
# CDASH domains that record data the site already has, and need no procedure from the participant.
RECORD_KEEPING_DOMAINS = {"AE", "CM", "DA", "DM", "DS", "IE", "MH", "SS"}
INVASIVE_PROCEDURE_PATTERN = re.compile(
    r"blood(?! pressure)|plasma|serum|biops|punctur|\bcsf\b|x-?ray|\b(?:ct|pet|mri"
    r"|dexa|dxa|pk)\b|scopy|gen[eo]t"
    r"|pharmacokin|infusion|injection|ha?ematolog|chemistry|coagulation|laborator",
    re.IGNORECASE,
)


class ConsentVerdict(NamedTuple):
    need: ConsentRequirement
    reason: str


NO_IMPACT_VERDICT = ConsentVerdict("nothing", "It changes nothing that a participant does or has agreed to.")


@dataclass(frozen=True)
class ClassifiedChange:
    """One artifact's change: its description, severity `level` and consent `need`, with a reason
    for each.
    """

    artifact_type: str
    oid: str
    name: str
    action: str
    text: str
    level: Level
    reason: str
    need: ConsentRequirement
    need_reason: str


def _collect_scheduled_form_oids(design: Design) -> set[str]:
    return {ref.form_oid for visit in design.visits for ref in visit.forms}


def _compute_last_study_day(design: Design) -> int:
    return max((max(v.target_day or 0, v.repeat_until_day or 0) for v in design.visits), default=0)


def _collect_linked_battery_oids(design: Design) -> set[str]:
    return {link.battery_oid for link in design.all(EventLinking)}


def _collect_battery_task_codes(design: Design) -> set[str]:
    linked_batteries = (design.get(BatteryVersion, oid) for oid in _collect_linked_battery_oids(design))
    return {module.code for battery in linked_batteries if battery for module in battery.modules}


class AmendmentClassification:
    """The classified changes from `old` to `new`, most significant first, excluding the cutover plan."""

    def __init__(self, old: Design, new: Design) -> None:
        self.old, self.new, self.names = old, new, old.with_changes(new)
        self.differences = [c for c in diff_designs(old, new) if not isinstance(c.artifact, CutoverPlan)]
        self._known_forms = _collect_scheduled_form_oids(old)
        changes = map(self._classify_change, self.differences)
        self.changes = sorted(
            changes, key=lambda c: (-CONSENT_REQUIREMENTS.index(c.need), -LEVELS.index(c.level))
        )

    @property
    def affected(self) -> dict[str, list[str]]:
        """Names of the changed artifacts, and of those that gain or lose a reference from one, by group."""
        keys = []
        for change in self.differences:
            before, after = (
                list(side.iter_references()) if side else [] for side in (change.before, change.after)
            )
            is_link = isinstance(change.artifact, EventLinking | ConsentTrigger)
            keys += [
                change.artifact.key,
                *(k for k in before + after if is_link or (k in before) != (k in after)),
            ]
        return {
            group: [self.names.get_name(key) for key in dict.fromkeys(keys) if key[0] == artifact_type]
            for artifact_type, group in AFFECTED_GROUPS.items()
        }

    def _classify_change(self, change: ArtifactChange) -> ClassifiedChange:
        severity, artifact = classify_change(change), change.artifact
        verdicts = () if severity.level == "cosmetic" else self._iter_verdicts(change.before, change.after)
        verdict = max(verdicts, key=lambda v: CONSENT_REQUIREMENTS.index(v.need), default=NO_IMPACT_VERDICT)
        text = self._describe_change(change)
        return ClassifiedChange(
            *artifact.key, artifact.name, change.action, text, severity.level, severity.reason, *verdict
        )

    def _describe_change(self, change: ArtifactChange) -> str:
        before, after, text = change.before, change.after, describe_change(change, self.names.get_name)
        if not isinstance(after, StudyEventDef):
            return text
        if isinstance(before, StudyEventDef):
            if any(not field.path[0].startswith("window_") for field in change.changes):
                return text
            old_window, new_window = (
                f"{format_window(visit)} days" if format_window(visit) else "unknown"
                for visit in (before, after)
            )
            return f"The window of “{after.name}” changes from {old_window} to {new_window}."
        forms = format_list([self.names.get_name(("form_def", ref.form_oid)) for ref in after.forms])
        return f"{text.removesuffix('.')}: {forms}." if forms else text

    def _iter_verdicts(self, before: Artifact | None, after: Artifact | None) -> Iterator[ConsentVerdict]:
        match before, after:
            case StudyEventDef(), StudyEventDef():
                yield from self._iter_visit_change_verdicts(before, after)
            case None, StudyEventDef():
                if (after.target_day or 0) < 0:
                    yield ConsentVerdict(
                        "notice", "It comes before day 0, so only those in screening will meet it."
                    )
                elif after.type == "scheduled":
                    yield ConsentVerdict("reconsent", "It is a visit that participants have not agreed to.")
                else:
                    yield ConsentVerdict("notice", "It takes place only if needed.")
                    yield from self._iter_added_form_verdicts({ref.form_oid for ref in after.forms})
            case StudyEventDef(), None:
                yield ConsentVerdict(
                    "notice", "Participants must be told that a visit they expect is dropped."
                )
            case None, FormDef():
                yield ConsentVerdict(
                    "nothing", "A form asks nothing by itself: see the visits that it is added to."
                )
            case _, EventLinking():
                if after.battery_oid not in _collect_linked_battery_oids(self.old):
                    yield ConsentVerdict("reconsent", "It is a battery that participants have not agreed to.")
                yield ConsentVerdict("notice", "Participants take a battery that they know at another visit.")
            case EventLinking(), None:
                yield ConsentVerdict("notice", "A battery that participants expect is dropped.")
            case BatteryVersion(), BatteryVersion() if after.oid in _collect_linked_battery_oids(self.new):
                if {module.code for module in after.modules} - _collect_battery_task_codes(self.old):
                    yield ConsentVerdict("reconsent", "It has tasks that participants have not agreed to.")
                elif after.minutes != before.minutes:
                    yield ConsentVerdict("notice", "The battery's length changes.")
            case _, ConsentVersion():
                yield from self._iter_consent_verdicts(before, after)
            case _, ConsentTrigger() if after.when == "amendment":
                if not self.old.get(ConsentVersion, after.consent_oid):
                    yield ConsentVerdict("reconsent", "It asks enrolled participants for a new consent.")
            case (Arm(), _) | (_, Arm()):
                yield ConsentVerdict("reconsent", "The treatments, or the chance of receiving each, change.")
            case (EligibilityCriterion(), _) | (_, EligibilityCriterion()):
                yield ConsentVerdict("nothing", "It applies to those screened from now on.")

    def _iter_visit_change_verdicts(
        self, before: StudyEventDef, after: StudyEventDef
    ) -> Iterator[ConsentVerdict]:
        old_form_oids, new_form_oids = ({ref.form_oid for ref in visit.forms} for visit in (before, after))
        yield from self._iter_added_form_verdicts(new_form_oids - old_form_oids)
        if (
            max(after.target_day or 0, after.repeat_until_day or 0) > _compute_last_study_day(self.old)
            and before.target_day
        ):
            yield ConsentVerdict("reconsent", "Taking part lasts longer than participants agreed to.")
        repeat_interval = after.repeat_every_days
        if repeat_interval and (not before.repeat_every_days or repeat_interval < before.repeat_every_days):
            yield ConsentVerdict("reconsent", "There are more visits than participants agreed to.")
        if before.arms and (not after.arms or set(after.arms) - set(before.arms)):
            yield ConsentVerdict("reconsent", "Some arms gain a visit that they have not agreed to.")
        timing = (
            "target_day",
            "anchor",
            "anchor_offset_days",
            "repeat_every_days",
            "repeat_until_day",
            "arms",
        )
        if any(getattr(before, name) != getattr(after, name) for name in timing):
            yield ConsentVerdict("notice", "Appointments change.")
        window_bounds = (
            (before.window_before, after.window_before),
            (before.window_after, after.window_after),
        )
        if any(new is not None and (old is None or new < old) for old, new in window_bounds):
            yield ConsentVerdict("notice", "Appointments that are already booked may have to move.")
        elif any(old != new for old, new in window_bounds):
            yield ConsentVerdict("nothing", "Every appointment that is already booked still fits.")
        if old_form_oids - new_form_oids:
            yield ConsentVerdict("notice", "A procedure that participants expect is dropped.")
        optional = {ref.form_oid for ref in before.forms if not ref.mandatory}
        if after.mandatory > before.mandatory or any(
            r.mandatory and r.form_oid in optional for r in after.forms
        ):
            yield ConsentVerdict("reconsent", "Something that participants could decline becomes mandatory.")

    def _iter_added_form_verdicts(self, oids: set[str]) -> Iterator[ConsentVerdict]:
        for form in (form for form in self.new.forms if form.oid in oids):
            if form.cdash_domain in RECORD_KEEPING_DOMAINS:
                yield ConsentVerdict("nothing", f"{form.name} is record-keeping, not a procedure.")
            elif form.oid not in self._known_forms:
                yield ConsentVerdict(
                    "reconsent", f"{form.name} is a procedure that participants have not agreed to."
                )
            elif INVASIVE_PROCEDURE_PATTERN.search(form.name) or form.cdash_domain in ("PC", "PR"):
                yield ConsentVerdict(
                    "reconsent", f"{form.name} takes a sample or carries a risk, and is done more often."
                )
            else:
                yield ConsentVerdict(
                    "notice", f"{form.name} is already part of the study, and is done once more."
                )

    def _iter_consent_verdicts(
        self, before: Artifact | None, after: ConsentVersion
    ) -> Iterator[ConsentVerdict]:
        if after.requires_reconsent:
            yield ConsentVerdict("reconsent", "This version is marked as one that must be signed again.")
        elif before is None or (isinstance(before, ConsentVersion) and before.options != after.options):
            yield ConsentVerdict(
                "notice", "Participants have a new choice, but what they signed still stands."
            )
