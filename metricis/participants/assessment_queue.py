"""Writes the impact engine's queue effects to the database. Callers hold the study's lock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from datetime import date
from functools import cache
from typing import Any
from uuid import UUID, uuid4

from django.contrib.auth.models import User
from django.db.models import QuerySet

from metricis.audit.trail import AuditEvent, log_events
from metricis.design.models import MetadataVersion
from metricis.participants.bulk import insert_rows, iter_batches, sleep_between_batches
from metricis.participants.impact import ParticipantState, QueueEffect
from metricis.participants.impact.queue import iter_ending_effects, reconcile_queue
from metricis.participants.impact.schedule import get_visit_schedule
from metricis.participants.impact_loader import load_participant_states
from metricis.participants.models import Assessment, AssessmentStatus, Participant
from metricis.participants.version_history import VersionHistory, get_site_today
from metricis.studies.access import lock_study
from metricis.studies.models import Study

NEW_STATUS = {
    "reissued": AssessmentStatus.CANCELLED,
    "cancelled": AssessmentStatus.CANCELLED,
    "held": AssessmentStatus.HELD,
    "released": AssessmentStatus.QUEUED,
}
QueueChange = tuple[ParticipantState, MetadataVersion, Sequence[QueueEffect]]


def write_queues(study_id: UUID, changes: Iterable[QueueChange]) -> None:
    """New entries belong to the given version. A reissued one keeps the time of day that was booked."""
    statuses: dict[str, list[Any]] = defaultdict(list)
    dates: dict[date | None, list[Any]] = defaultdict(list)
    issued: list[dict[str, Any]] = []
    participant_ids = []
    for person, version, effects in changes:
        participant_ids.append(person.id)
        for effect in effects:
            if effect.entry and effect.kind in NEW_STATUS:
                statuses[NEW_STATUS[effect.kind]].append(effect.entry.id)
            if effect.entry and effect.kind == "redated":
                dates[effect.due_on].append(effect.entry.id)
            if effect.kind in ("issued", "reissued"):
                issued.append(
                    {
                        "id": uuid4(),
                        "study_id": study_id,
                        "participant_id": person.id,
                        "version_id": version.pk,
                        "event_oid": effect.event_oid,
                        "battery_oid": effect.battery_oid,
                        "battery_version": effect.battery_version,
                        "status": "held" if effect.held else "queued",
                        "due_on": effect.due_on,
                        "replaces_id": effect.entry and UUID(str(effect.entry.id)),
                    }
                )
    if issued:
        booked = Assessment.objects.filter(participant__in=participant_ids, due_time__isnull=False)
        times = dict(booked.values_list("id", "due_time"))
        insert_rows(Assessment, (row | {"due_time": times.get(row["replaces_id"])} for row in issued))
    for status, ids in statuses.items():
        Assessment.objects.filter(pk__in=ids).update(status=status)
    for day, ids in dates.items():
        Assessment.objects.filter(pk__in=ids).update(due_on=day)


def format_queue_effects(effects: Iterable[QueueEffect], excluded_oids: Set[str] = frozenset()) -> list[str]:
    """Format `effects` for the audit trail, except those for visits in `excluded_oids`."""

    def format_effect(effect: QueueEffect) -> str:
        entry = effect.entry
        old = f" {entry.battery_oid} v{entry.battery_version}" if entry else ""
        new = f" as {effect.battery_oid} v{effect.battery_version}" if effect.battery_oid else ""
        due = f", due {effect.due_on}" if effect.due_on else ""
        return f"{effect.event_oid}{old}: {effect.kind}{new}{due}"

    return [format_effect(effect) for effect in effects if effect.event_oid not in excluded_oids]


def build_audit_subject(person: ParticipantState) -> Participant:
    """An unsaved `Participant` with only the key and identifier that an audit entry needs."""
    return Participant(pk=person.id, identifier=person.identifier)


def has_queues(version_history: VersionHistory) -> bool:
    return any(get_visit_schedule(version.design).batteries for version in version_history.versions)


def sync_in_batches(study: Study, identifiers: Sequence[str], actor: User | None) -> Iterator[int]:
    """Takes the lock itself, for each batch, and yields how many participants are done."""
    done = 0
    for names in iter_batches(identifiers if has_queues(VersionHistory(study)) else []):
        with lock_study(study.pk) as current:
            sync_queues(VersionHistory(current), current.participants.filter(identifier__in=names), actor)
        done += len(names)
        yield done
        if done < len(identifiers):
            sleep_between_batches()


def sync_queues(
    version_history: VersionHistory,
    participants: QuerySet[Participant],
    actor: User | None,
    *,
    reissue_for: Set[str] = frozenset(),
) -> None:
    """Brings each queue into line with the participant's own version, dates, consent and status.

    The identifiers in `reissue_for` also get their baseline assessments, and those that an ending cancelled,
    however late that is.
    """
    if not has_queues(version_history):
        return
    versions = {version.number: version for version in version_history.versions}
    sites = {site.code: site for site in version_history.study.sites.all()}
    get_evaluator = cache(version_history.build_evaluator)
    cancelled_oids = (
        _load_cancelled_oids(participants.filter(identifier__in=reissue_for)) if reissue_for else {}
    )
    changes: list[QueueChange] = []
    for person in load_participant_states(version_history, participants):
        version, site = versions[person.version], sites[person.site]
        schedule, today = get_visit_schedule(version.design), get_site_today(site)
        if person.get_stage(today) == "left":
            effects = list(iter_ending_effects(schedule, person))
        else:
            hold = get_evaluator(version_history.get_site_version(site.pk)).should_hold_assessments(
                person, today
            )
            late_oids: set[str] = set()
            if person.identifier in reissue_for:
                late_oids = {schedule.day_zero or "", *cancelled_oids.get(person.id, ())}
            reconciled = reconcile_queue(
                schedule, person, today, anchor=person.anchor, hold=hold, late_oids=late_oids
            )
            effects = [effect for effect in reconciled if effect.kind != "finishing"]
        if effects:
            changes.append((person, version, effects))
    if changes:
        write_queues(version_history.study.pk, changes)
        log_events(version_history.study.pk, actor, _iter_audit_events(version_history, changes))


def _load_cancelled_oids(participants: QuerySet[Participant]) -> dict[UUID, set[str]]:
    """The visits at which an assessment was cancelled and not replaced, by participant."""
    cancelled = Assessment.objects.filter(
        participant__in=participants, status=AssessmentStatus.CANCELLED, replaced_by=None
    )
    oids: dict[UUID, set[str]] = defaultdict(set)
    for key, oid in cancelled.values_list("participant_id", "event_oid"):
        oids[key].add(oid)
    return oids


def _iter_audit_events(version_history: VersionHistory, changes: list[QueueChange]) -> Iterable[AuditEvent]:
    """Changes to arm-specific visits go into one study-level event, in its `blinded` values."""
    blinded_changes = {}
    for person, _, effects in changes:
        if visible_changes := format_queue_effects(effects, version_history.arm_specific):
            yield AuditEvent("assessment_queue", build_audit_subject(person), data={"queue": visible_changes})
        if hidden := format_queue_effects(e for e in effects if e.event_oid in version_history.arm_specific):
            blinded_changes[person.identifier] = hidden
    if version_history.arm_specific:
        yield AuditEvent("assessment_queue", version_history.study, blinded=blinded_changes)
