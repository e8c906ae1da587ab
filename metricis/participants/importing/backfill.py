"""Backfills visit matches, start dates and queues of participants who joined before the first version was
published.

Otherwise every visit that they have made would count as missed, and nobody would have a queue.
"""

from typing import Any
from uuid import UUID

from django.db.models import Min

from metricis.audit.trail import AuditEvent, log_event, log_events
from metricis.design.design import Design
from metricis.design.models import MetadataVersion, VersionStatus
from metricis.jobs import queue
from metricis.participants.assessment_queue import sync_in_batches
from metricis.participants.bulk import iter_batches, sleep_between_batches
from metricis.participants.models import Participant, ParticipantStatus, Visit
from metricis.participants.models.imports import get_manual_visit_mapping
from metricis.participants.sdtm.visit_names import SourceVisit, match_visits
from metricis.participants.signals import data_changed
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import lock_study
from metricis.studies.models import Study


def on_version_saved(instance: MetadataVersion, **signal: Any) -> None:
    if instance.status == VersionStatus.PUBLISHED:
        study = instance.study
        if not study.versions.filter(number__lt=instance.number).exists() and study.participants.exists():
            handler.enqueue(study.pk)


def _run_backfill(study_id: str) -> None:
    """Each step is idempotent, so the job can be retried."""
    study = Study.objects.get(pk=study_id)
    designs = VersionHistory(study).list_designs_to_match()
    for source in _list_rematched_visits(study, designs):
        with lock_study(study_id):
            named = Visit.objects.filter(study=study, name=source.name)
            named.exclude(event_oid=source.event_oid).update(event_oid=source.event_oid)
            log_event(study.pk, None, "visit_match", study, after={source.name: source.event_oid})
        sleep_between_batches()
    _set_start_dates(study, designs[0])
    with lock_study(study_id):
        kinds = {"participants", "visits"}
        data_changed.send(Participant, study=study, actor=None, kinds=kinds, participant=None)
    for _ in sync_in_batches(study, list(study.participants.values_list("identifier", flat=True)), None):
        pass


def _list_rematched_visits(study: Study, designs: list[Design]) -> list[SourceVisit]:
    """The imported visit names whose match changes."""
    reports = (
        study.imports.filter(undone_at=None)
        .exclude(imported_at=None)
        .order_by("imported_at")
        .values_list("report", flat=True)
    )
    rows = {row["name"]: row for report in reports for row in report["visit_mapping"]}
    sources = [SourceVisit(name, row["number"], row["planned_day"]) for name, row in rows.items()]
    match_visits(
        sources, designs, get_manual_visit_mapping(study), {name: r["event_oid"] for name, r in rows.items()}
    )
    return [source for source in sources if source.event_oid != rows[source.name]["event_oid"]]


def _set_start_dates(study: Study, design: Design) -> None:
    """As in an import, the day 0 visit gives a start date to those whose DM row has none."""
    undated = study.participants.filter(anchor_date=None).exclude(status=ParticipantStatus.ON_STUDY)
    day_zero_oids = [visit.oid for visit in design.visits if visit.is_day_zero]
    day_zero_visits = Visit.objects.filter(participant__in=undated, event_oid__in=day_zero_oids).exclude(
        start_date=None
    )
    days: dict[UUID, Any] = dict(day_zero_visits.values_list("participant_id").annotate(Min("start_date")))
    for keys in iter_batches(list(days)):
        with lock_study(study.pk):
            participants, events = list(undated.filter(pk__in=keys)), []
            for participant in participants:
                before = {"anchor_date": None, "status": participant.status}
                participant.anchor_date = days[participant.pk]
                participant.status = (
                    ParticipantStatus.ON_STUDY
                    if participant.status == ParticipantStatus.SCREENING
                    else participant.status
                )
                events.append(
                    AuditEvent(
                        "participant_update",
                        participant,
                        before,
                        {n: getattr(participant, n) for n in before},
                    )
                )
                if participant.edc_facts is not None:
                    participant.edc_facts["day_zero"] = str(participant.anchor_date)
            Participant.objects.bulk_update(participants, ["anchor_date", "status", "edc_facts"])
            log_events(study.pk, None, events)


def _log_failure(study_id: str, message: str) -> None:
    log_event(UUID(study_id), None, "visit_match_fail", reason=f"{message} Import the files again.")


handler = queue.JobHandler(f"{__name__}.handler", _run_backfill, _log_failure)
