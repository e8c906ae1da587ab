"""The cutover checklists of published versions: listing their steps, and recording each step's status."""

from dataclasses import dataclass
from datetime import date
from uuid import UUID

from django.contrib.auth.models import User
from django.shortcuts import get_object_or_404
from django.utils import timezone

from ai_assistant.amendments.models import ChecklistEntry, ChecklistStatus
from metricis.audit.trail import log_event
from metricis.core.errors import InvalidInputError, PermissionDeniedError
from metricis.design.artifacts.cutover import ChecklistStep
from metricis.design.design import Design
from metricis.design.models import RELEASED_STATUSES, MetadataVersion
from metricis.participants.impact.consent import find_new_cutover_plan
from metricis.studies.access import StudyAccess, lock_and_authorize
from metricis.studies.models import Study
from metricis.studies.roles import Role

PERMISSION = "complete_checklists"


@dataclass(frozen=True)
class CutoverChecklistRow:
    """One step of one version's checklist, with what is recorded of it."""

    version_id: UUID
    version_number: int
    number: int
    task: str
    owner: str
    status: str
    person: str
    done_on: date | None
    note: str
    can_update: bool

    @property
    def owner_label(self) -> str:
        return str(Role(self.owner).label)


def _load_checklists(study: Study) -> dict[MetadataVersion, list[ChecklistStep]]:
    """Maps each published version to the steps of its own plan, leaving out the plans that it inherits."""
    checklists, previous = {}, Design()
    for version in study.versions.without_content().filter(status__in=RELEASED_STATUSES):
        plan, previous = find_new_cutover_plan(previous, version.design), version.design
        checklists[version] = plan.checklist if plan else []
    return checklists


def _can_update(access: StudyAccess, step: ChecklistStep) -> bool:
    return access.member.role == step.owner or access.can("manage_amendments")


def list_checklist_rows(access: StudyAccess) -> list[CutoverChecklistRow]:
    """Returns the steps of every published version, the newest version first."""
    access.require(PERMISSION)
    recorded = ChecklistEntry.objects.filter(version__study=access.study).select_related("person")
    entries = {(entry.version_id, entry.number): entry for entry in recorded}
    rows = []
    for version, steps in reversed(_load_checklists(access.study).items()):
        for number, step in enumerate(steps, 1):
            entry = entries.get((version.pk, number))
            recorded_values = (
                (
                    entry.status,
                    entry.person.get_full_name() or entry.person.username,
                    entry.done_on,
                    entry.note,
                )
                if entry
                else ("open", "", None, "")
            )
            rows.append(
                CutoverChecklistRow(
                    version.pk,
                    version.number,
                    number,
                    step.task,
                    step.owner,
                    *recorded_values,
                    _can_update(access, step),
                )
            )
    return rows


def update_checklist_step(
    *,
    study_id: UUID,
    version_id: UUID,
    number: int,
    actor: User,
    status: str,
    done_on: date | None = None,
    note: str = "",
) -> CutoverChecklistRow:
    """Records the status of step `number`, counted from 1. Its owner or a data manager may do so."""
    with lock_and_authorize(study_id, actor, PERMISSION) as access:
        version = get_object_or_404(access.study.versions, pk=version_id, status__in=RELEASED_STATUSES)
        steps = _load_checklists(access.study)[version]
        if not 0 < number <= len(steps):
            raise InvalidInputError(f"The checklist of {version} has no step {number}.")
        step = steps[number - 1]
        if not _can_update(access, step):
            raise PermissionDeniedError(f"This step belongs to the {Role(step.owner).label.lower()}.")
        entry = ChecklistEntry.objects.filter(version=version, number=number).first()
        entry = entry or ChecklistEntry(version=version, number=number)
        if not note.strip() and (
            status == ChecklistStatus.NOT_APPLICABLE or entry.status != ChecklistStatus.OPEN
        ):
            raise InvalidInputError(
                "Give a reason to mark a step as not applicable, or to change a finished one."
            )
        if done_on and (done_on - timezone.localdate()).days > 1:  # A site may be a day ahead of the server.
            raise InvalidInputError("The date is in the future.")
        before = {"status": str(entry.status), "date": entry.done_on and entry.done_on.isoformat()}
        entry.status, entry.person, entry.note = status, actor, note.strip()
        entry.done_on = None if status == ChecklistStatus.OPEN else done_on or timezone.localdate()
        entry.save()
        after = {"status": status, "date": entry.done_on and entry.done_on.isoformat()}
        data = {"step": number, "task": step.task, "owner": step.owner}
        log_event(
            study_id,
            actor,
            "checklist_step_update",
            version,
            before=before,
            after=after,
            reason=entry.note,
            data=data,
        )
        values = (status, actor.get_full_name() or actor.username, entry.done_on, entry.note)
        return CutoverChecklistRow(
            version.pk, version.number, number, step.task, step.owner, *values, can_update=True
        )
