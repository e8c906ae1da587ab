"""A cutover's dry run and real run, as background jobs.

The real run processes participants in batches. Each batch, its audit entries and the run's cursor are one
transaction, so a killed run resumes from the cursor, and nobody is moved twice or partially.
"""

from collections import Counter
from collections.abc import Mapping

from django.contrib.auth.models import User
from django.db.models import F, QuerySet
from django.http import Http404
from django.utils import timezone

from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, PermissionDeniedError
from metricis.design.models import MetadataVersion
from metricis.jobs import queue
from metricis.participants.bulk import (
    BATCH,
    insert_rows,
    iter_batches,
    sleep_between_batches,
)
from metricis.participants.cutover.executor import CutoverExecutor, CutoverStep
from metricis.participants.impact.engine import count_by_site, sum_site_totals
from metricis.participants.models import Cutover, CutoverStatus, Move, Participant
from metricis.participants.signals import data_changed
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import get_study_access, lock_and_authorize, lock_study
from metricis.studies.models import Study

PERMISSION = "run_cutover"
PREVIEW_BATCH = 2500
Totals = Mapping[str, Mapping[str, int]]


def preview_cutover(*, version: MetadataVersion, actor: User, in_background: bool = False) -> Cutover:
    """The dry run. It changes no participant, and holds the lock only to store what it found."""
    study = get_study_access(version.study_id, actor, PERMISSION).study
    version_history = VersionHistory(study)
    if version.pk not in version_history.by_id:
        raise ConflictError(f"{version} is not published. Its impact report shows what it would do.")
    if version not in version_history.versions[1:]:
        raise ConflictError(
            f"No participant joined before {str(version).lower()}, so nobody has to move to it."
        )
    with lock_and_authorize(study.pk, actor, PERMISSION):
        cutover = study.cutovers.create(
            version=version,
            actor=actor,
            status=CutoverStatus.PREVIEWING,
            total=study.participants.count(),
            tells_arms=CutoverExecutor(version_history, version).reveals_arms,
        )
        if in_background:
            preview_handler.enqueue(cutover.pk)
            return cutover
    _run_preview(str(cutover.pk))
    cutover.refresh_from_db()
    return cutover


def _run_preview(cutover_id: str) -> None:
    pending_cutover = Cutover.objects.filter(pk=cutover_id, status=CutoverStatus.PREVIEWING)
    if (cutover := pending_cutover.first()) is None:
        return
    participants, executor = cutover.study.participants, _build_executor(cutover, cutover.study)
    expected: dict[str, dict[str, int]] = {}
    moves, done = [], 0
    for names in iter_batches(list(participants.values_list("identifier", flat=True)), PREVIEW_BATCH):
        steps = executor.plan_steps(participants.filter(identifier__range=(names[0], names[-1])))
        _add_site_totals(expected, steps)
        moves += [(step.shown.person.id, step.shown.narrative) for step in steps if step.is_reportable]
        done += len(steps)
        pending_cutover.update(done=done)
    with lock_study(cutover.study_id):
        if pending_cutover.update(status=CutoverStatus.PREVIEWED, expected=expected, done=0, total=done):
            insert_rows(
                Move, ({"cutover_id": cutover.pk, "participant_id": k, "reviewed": t} for k, t in moves)
            )
            log_event(
                cutover.study_id, cutover.actor, "cutover_preview", cutover, data=_summarize_totals(expected)
            )


def _build_executor(cutover: Cutover, study: Study) -> CutoverExecutor:
    version_history = VersionHistory(study)
    return CutoverExecutor(
        version_history, version_history.by_id[cutover.version_id], blind=not cutover.tells_arms
    )


def _add_site_totals(by_site: dict[str, dict[str, int]], steps: list[CutoverStep]) -> None:
    for site, counts in count_by_site(step.shown for step in steps).items():
        previous_counts = Counter(by_site.get(site))
        by_site[site] = {kind: previous_counts[kind] + count for kind, count in counts.items()}


def start_cutover(*, cutover: Cutover, actor: User) -> Cutover:
    """Starts the real run of a dry run, or resumes one that stopped."""
    with lock_and_authorize(cutover.study_id, actor, PERMISSION) as access:
        cutover.refresh_from_db()
        if cutover.status == CutoverStatus.COMPLETED:
            raise ConflictError("This cutover is complete. To run it again, make a new dry run.")
        if not cutover.has_dry_run:
            raise ConflictError("This dry run has not finished, so there is nothing to run.")
        if access.study.cutovers.filter(status=CutoverStatus.RUNNING).exists():
            raise ConflictError("A cutover is running in this study. Wait for it to finish.")
        cutover.status, cutover.actor, cutover.error_message = CutoverStatus.RUNNING, actor, ""
        cutover.started_at = cutover.started_at or timezone.now()
        cutover.total = access.study.participants.count()
        cutover.save()
        log_event(cutover.study_id, actor, "cutover_start", cutover, data={"already_done": cutover.done})
        handler.enqueue(cutover.pk)
        return cutover


def list_moves(cutover: Cutover, *, differing: bool = False) -> QuerySet[Move]:
    """With `differing`, only those for whom the real run did something other than what was reviewed."""
    moves = cutover.moves.select_related("participant__site").order_by("participant__identifier")
    return moves.exclude(outcome="").exclude(outcome=F("reviewed")) if differing else moves


def _summarize_totals(by_site: Totals) -> dict[str, int]:
    totals = sum_site_totals(by_site)
    return {name: totals[name] for name in ("moves", "awaits_consent", "awaits_site", "current", "left")}


def _run_cutover(cutover_id: str) -> None:
    study_id = Cutover.objects.get(pk=cutover_id).study_id
    try:
        while True:
            with lock_study(study_id):
                cutover = Cutover.objects.select_related("actor").get(pk=cutover_id)
                if cutover.status != CutoverStatus.RUNNING or not _process_next_batch(cutover):
                    return
            sleep_between_batches()
    except PermissionDeniedError, Http404:
        _mark_failed(cutover_id, "The person who started it may no longer run a cutover.")


def _process_next_batch(cutover: Cutover) -> bool:
    """Process the next batch against current data. Return False when no participants remain."""
    study = get_study_access(cutover.study_id, cutover.actor, PERMISSION).study
    remaining = study.participants.filter(identifier__gt=cutover.last_identifier)
    keys = list(remaining.values_list("pk", flat=True)[:BATCH])
    executor = _build_executor(cutover, study)
    steps = executor.plan_steps(Participant.objects.filter(pk__in=keys))
    executor.apply_steps(steps, cutover.actor, cutover.pk)

    batch_moves = cutover.moves.filter(participant__in=keys)
    reviewed = dict(batch_moves.values_list("participant_id", "reviewed"))
    batch_moves.delete()
    narratives = {
        s.shown.person.id: s.shown.narrative
        for s in steps
        if s.is_reportable or s.shown.person.id in reviewed
    }
    rows = (
        {"participant_id": k, "reviewed": reviewed.get(k, ""), "outcome": t} for k, t in narratives.items()
    )
    insert_rows(Move, (row | {"cutover_id": cutover.pk} for row in rows))

    _add_site_totals(cutover.totals, steps)
    cutover.done += len(steps)
    cutover.last_identifier = steps[-1].actual.person.identifier if steps else cutover.last_identifier
    if len(keys) < BATCH:
        cutover.status, cutover.completed_at = CutoverStatus.COMPLETED, timezone.now()
        cutover.total = cutover.done
        data = _summarize_totals(cutover.totals) | {
            "differ_from_dry_run": list_moves(cutover, differing=True).count()
        }
        log_event(study.pk, cutover.actor, "cutover_complete", cutover, data=data)
        if data["moves"]:
            changed = {"study": study, "actor": cutover.actor, "kinds": {"participants"}, "participant": None}
            data_changed.send(Participant, **changed)
    cutover.save()
    return cutover.status == CutoverStatus.RUNNING


def _mark_failed(cutover_id: str, message: str) -> None:
    cutover = Cutover.objects.get(pk=cutover_id)
    with lock_study(cutover.study_id):
        cutover.refresh_from_db()
        if cutover.is_busy:
            Cutover.objects.filter(pk=cutover_id).update(status=CutoverStatus.FAILED, error_message=message)
            log_event(cutover.study_id, None, "cutover_fail", cutover, reason=message)


handler = queue.JobHandler(f"{__name__}.handler", _run_cutover, _mark_failed)
preview_handler = queue.JobHandler(f"{__name__}.preview_handler", _run_preview, _mark_failed)
