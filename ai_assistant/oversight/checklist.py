"""The eligibility checklist: the coordinator's entries, the PI's decision, and the check on starting."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q

from ai_assistant.oversight import triggers
from ai_assistant.oversight.agents.eligibility import Screening, build_screening_result, iter_screenings
from ai_assistant.oversight.decisions import decide_finding, list_open_criteria
from ai_assistant.oversight.models import ChecklistAnswer, EligibilityOverride, Finding
from ai_assistant.oversight.registry import ELIGIBILITY
from ai_assistant.oversight.rules.eligibility.screening import ELIGIBLE, EXCLUDED, compute_overall_verdict
from ai_assistant.oversight.runner import store_result
from ai_assistant.oversight.selectors import OPEN
from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.models import RELEASED_STATUSES
from metricis.participants.models import Participant, ParticipantStatus
from metricis.participants.services.clinical import record_screening_value
from metricis.participants.services.editing import lock_participant
from metricis.studies.models import Study

UNDECIDED = "UNDECIDED"
IMPORTED_START_REASON = "The start date came from an import."


def screen_participant(participant: Participant) -> Screening:
    """Screen the participant as they are stored now."""
    [screening] = iter_screenings(participant.study, Participant.objects.filter(pk=participant.pk))
    return screening


def find_newest_finding(participant: Participant) -> Finding | None:
    findings = Finding.objects.filter(participant=participant, task_type=ELIGIBILITY.task_type)
    return findings.order_by("created_at").last()


@dataclass(frozen=True)
class Checklist:
    """A participant's current screening, with the newest finding on it."""

    screening: Screening
    finding: Finding | None

    @classmethod
    def load(cls, participant: Participant) -> Checklist:
        return cls(screen_participant(participant), find_newest_finding(participant))

    @property
    def is_in_screening(self) -> bool:
        return self.screening.participant.status == ParticipantStatus.SCREENING

    @property
    def fingerprint(self) -> str:
        """Changes when any criterion's state does."""
        return build_screening_result(self.screening).basis_hash

    @property
    def verdict(self) -> str:
        return compute_overall_verdict(self.screening.results)

    @property
    def decision(self) -> str:
        """The PI's decision. During screening, it holds only for the facts on which it was made."""
        finding = self.finding
        if not finding or finding.outcome not in (ELIGIBLE, EXCLUDED):
            return UNDECIDED
        is_outdated = self.is_in_screening and (finding.lapsed or finding.basis != self.fingerprint)
        return UNDECIDED if is_outdated else finding.outcome

    @property
    def awaits_decision(self) -> bool:
        has_open_finding = bool(self.finding and self.finding.is_open)
        return self.decision == UNDECIDED and (self.is_in_screening or has_open_finding)

    @property
    def accepts_entries(self) -> bool:
        return self.is_in_screening or self.awaits_decision

    @property
    def open_criteria(self) -> list[str]:
        return list_open_criteria([result._asdict() for result in self.screening.results])


def _store_screening(participant: Participant) -> Finding:
    result = build_screening_result(screen_participant(participant))
    return store_result(participant.study, ELIGIBILITY, result)


def save_checklist(
    *,
    participant: Participant,
    actor: User,
    answers: Mapping[str, bool | None] | None = None,
    values: Sequence[Mapping[str, Any]] = (),
    version: int | None = None,
    reason: str = "",
) -> Checklist:
    """Record `answers`, by criterion OID, and screening `values`, and put the result in the PI's inbox.

    `version` is the number of the design version that the user saw. Changing an answer needs a `reason`.
    """
    answers = answers or {}
    with lock_participant(participant, actor) as edit:
        checklist = Checklist.load(edit.participant)
        screening = checklist.screening
        if not checklist.accepts_entries:
            raise ConflictError(f"{participant} is no longer in screening.")
        if version not in (None, screening.version and screening.version.number):
            raise ConflictError("Another version of the criteria applies now. Check your answers against it.")
        if unknown := answers.keys() - screening.answers.keys():
            raise InvalidInputError(f"The design has no criterion with the OID {min(unknown)!r}.")
        changed = {
            label: criterion
            for label, criterion in screening.criteria
            if answers.get(criterion.oid, screening.answers[criterion.oid])
            != screening.answers[criterion.oid]
        }
        before = {label: screening.answers[criterion.oid] for label, criterion in changed.items()}
        if (replaced := [label for label, old in before.items() if old is not None]) and not reason.strip():
            raise InvalidInputError(f"Give a reason for changing the answer to {', '.join(replaced)}.")
        ChecklistAnswer.objects.bulk_create(
            ChecklistAnswer(
                participant=participant, criterion_oid=c.oid, criterion_text=c.text, answer=answers[c.oid]
            )
            for c in changed.values()
        )
        if changed:
            after = {label: answers[criterion.oid] for label, criterion in changed.items()}
            edit.log("eligibility_answer", before=before, after=after, reason=reason)
        for value in values:
            record_screening_value(participant=participant, actor=actor, **value)
        _store_screening(edit.participant)
        # The run adds Claude's review, if the study has opted in to it.
        triggers.request_agent_runs(edit.access.study, ELIGIBILITY, target=participant.pk)
        return Checklist.load(edit.participant)


def decide_eligibility(
    *, participant: Participant, actor: User, verdict: str, reason: str, fingerprint: str | None = None
) -> Checklist:
    """Record the PI's decision on the checklist as it is now. `fingerprint` is the one that they read."""
    with lock_participant(participant, actor, ELIGIBILITY.permission) as edit:
        checklist = Checklist.load(edit.participant)
        if checklist.decision != UNDECIDED:
            raise ConflictError("Eligibility is already decided. Reopen the decision to change it.")
        if not checklist.awaits_decision:
            raise ConflictError(f"{participant} is no longer in screening.")
        if fingerprint not in (None, checklist.fingerprint):
            raise ConflictError(
                "The checklist has changed since you read it. Read it again, and then decide."
            )
        decide_finding(
            finding=_store_screening(edit.participant), actor=actor, verdict=verdict, reason=reason
        )
        return Checklist.load(edit.participant)


def _record_override(participant: Participant, actor: User | None, was_excluded: bool, reason: str) -> None:
    """The urgent finding that this stores is what tells the PI."""
    EligibilityOverride.objects.create(
        participant=participant, actor=actor, was_excluded=was_excluded, reason=reason
    )
    data = {"eligibility": EXCLUDED if was_excluded else UNDECIDED}
    log_event(participant.study_id, actor, "eligibility_override", participant, data=data, reason=reason)
    _store_screening(participant)


def check_start(participant: Participant, actor: User, reason: str, **signal: Any) -> None:
    """Require a reason to start someone who is excluded or undecided, if their design has criteria."""
    checklist = Checklist.load(participant)
    version = checklist.screening.version
    if not (checklist.screening.criteria and version and version.status in RELEASED_STATUSES):
        return
    if (decision := checklist.decision) == ELIGIBLE:
        return
    if not reason.strip():
        state = "is excluded" if decision == EXCLUDED else "has no decision on eligibility"
        raise InvalidInputError(
            f"{participant} {state}. To start them anyway, give a reason. The investigator will be told."
        )
    _record_override(participant, actor, decision == EXCLUDED, reason.strip())


def record_imported_starts(
    study: Study, actor: User | None, kinds: Set[str], participant: Participant | None, **signal: Any
) -> None:
    """Tell the PI of candidates whom an import has started while they were excluded or undecided."""
    if participant or "participants" not in kinds:
        return
    findings = triggers.list_screening_findings(study)
    newer = findings.filter(participant=OuterRef("participant"), created_at__gt=OuterRef("created_at"))
    started = findings.filter(
        ~Exists(newer),
        Q(outcome=EXCLUDED) | OPEN,
        participant__anchor_date__isnull=False,
        participant__eligibility_overrides__isnull=True,
    )
    for finding in started.filter(detail__was_in_screening=True).select_related("participant"):
        assert finding.participant is not None
        _record_override(finding.participant, actor, finding.outcome == EXCLUDED, IMPORTED_START_REASON)
