"""Plans and applies participants' moves to one version. Callers that write must hold the study's lock."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from metricis.audit.trail import AuditEvent, log_events
from metricis.design.models import MetadataVersion
from metricis.participants.assessment_queue import build_audit_subject, format_queue_effects, write_queues
from metricis.participants.bulk import update_rows
from metricis.participants.cutover.todos import TodoWriter, close_reconsents
from metricis.participants.impact import ParticipantOutcome
from metricis.participants.impact_loader import load_participant_states
from metricis.participants.models import Participant, Visit
from metricis.participants.services.editing import assign_values
from metricis.participants.version_history import VersionHistory, get_site_today


class CutoverStep(NamedTuple):
    """`actual` is the outcome that is applied.

    `visible` omits whatever would reveal an arm in a blinded study.
    """

    actual: ParticipantOutcome
    shown: ParticipantOutcome

    @property
    def is_reportable(self) -> bool:
        """Whether the step is listed in reports. It uses `visible`, so that it does not depend on
        the arm.
        """
        return self.shown.result in ("moves", "awaits_consent") or bool(self.shown.queue)


class CutoverExecutor:
    """Computes and applies the steps for the dry run, the real run and a re-consent alike."""

    def __init__(
        self, version_history: VersionHistory, version: MetadataVersion, *, blind: bool = False
    ) -> None:
        self.version_history, self.version = version_history, version
        self.actual = self.blind = self.shown = version_history.build_evaluator(version)
        if self.actual.arm_specific:
            self.blind = version_history.build_evaluator(version, blind=True)
        if blind or version_history.study.settings.blinded:
            self.shown = self.blind
        self.today = {site.code: get_site_today(site) for site in version_history.study.sites.all()}

    @property
    def reveals_arms(self) -> bool:
        return self.shown is not self.blind

    def plan_steps(self, participants: QuerySet[Participant]) -> list[CutoverStep]:
        steps = []
        for person in load_participant_states(
            self.version_history, participants, self.actual.relevant_visit_oids, target_version=self.version
        ):
            today = self.today.get(person.site) or timezone.now().date()  # the site may be brand new
            actual = self.actual.compute_outcome(person, today)
            steps.append(
                CutoverStep(
                    actual, actual if self.shown is self.actual else self.shown.compute_outcome(person, today)
                )
            )
        return steps

    def apply_steps(self, steps: Sequence[CutoverStep], actor: User, cutover_id: UUID | None = None) -> None:
        """Idempotent: a second call changes nothing and logs nothing."""
        study_id = self.version_history.study.pk
        moving = [step.actual for step in steps if step.actual.result == "moves"]
        write_queues(
            study_id, [(s.actual.person, self.version, s.actual.queue) for s in steps if s.actual.queue]
        )
        self._update_versions(moving)
        close_reconsents([outcome.person.id for outcome in moving if not outcome.owed])
        writer = TodoWriter(self.version_history, self.version, self.shown, self.today)
        reconsent_ids = writer.write([step.shown for step in steps])
        events = [*self._iter_audit_events(steps, reconsent_ids, cutover_id), *self._move_visits(moving)]
        log_events(study_id, actor, events)

    def _move_visits(self, outcomes: Sequence[ParticipantOutcome]) -> Iterator[AuditEvent]:
        """A visit on or after the day of a participant's switch is done under the new version, even if it
        was entered before the signature or the cutover that moves them."""
        people = {outcome.person.id: outcome.person for outcome in outcomes if outcome.person.live_on}
        if not people:
            return
        visits = Visit.objects.filter(
            participant__in=people,
            event_oid__in=self.actual.schedule.visits,
            start_date__gte=min(person.live_on or date.max for person in people.values()),
            recorded_at__isnull=False,
        )
        for visit in visits.exclude(version=self.version).select_related("participant"):
            person = people[visit.participant_id]
            activation = self.version_history.get_latest_activation(visit.participant.site_id)
            assert activation and visit.start_date and visit.recorded_at
            if visit.recorded_at < activation.created_at or visit.start_date < activation.live_on:
                continue
            then = load_participant_states(
                self.version_history, Participant.objects.filter(pk=person.id), (), known_on=visit.start_date
            )[0]
            if activation.hazard_reason or not self.actual.consent.list_reconsents(then, visit.start_date):
                before = {"version": self.version_history.get_version_number(visit.version_id)}
                Visit.objects.filter(pk=visit.pk).update(version=self.version)
                detail = {
                    "before": before,
                    "after": {"version": self.version.number},
                    "data": {"visit": visit.name},
                }
                if visit.event_oid in self.version_history.arm_specific:
                    yield AuditEvent(
                        "visit_move", self.version_history.study, blinded={person.identifier: detail}
                    )
                else:
                    yield AuditEvent("visit_move", visit.participant, **detail)  # type: ignore[arg-type]

    def _update_versions(self, outcomes: Sequence[ParticipantOutcome]) -> None:
        rows = Participant.objects.filter(pk__in=[outcome.person.id for outcome in outcomes])
        stored = {key: rest for key, *rest in rows.values_list("pk", "excused_visits", "version_moves")}
        updates = []
        for outcome in outcomes:
            key = outcome.person.id
            ahead = {effect.event_oid for effect in outcome.visits if effect.kind in ("added", "moved")}
            past = {effect.event_oid for effect in outcome.visits if effect.is_excused}
            if outcome.stage == "screening":  # with no start date, a new screening visit may be behind them
                known = self.actual.schedules[outcome.person.version].visits
                visits = self.actual.schedule.visits.items()
                past |= {oid for oid, visit in visits if oid not in known and (visit.target_day or 0) < 0}
            excused, moves = stored[key]
            move = [outcome.person.version, str(self.today[outcome.person.site])]
            updates.append(
                {
                    "id": key,
                    "version_id": self.version.pk,
                    "excused_visits": sorted(set(excused or ()) - ahead | past),
                    "version_moves": [*(moves or []), move],
                }
            )
            if outcome.anchor != outcome.person.anchor:
                participant = Participant.objects.get(pk=key)
                assign_values(participant, {"anchor_date": outcome.anchor})
                participant.save(update_fields=["anchor_date", "edc_values"])
        update_rows(Participant, updates)

    def _iter_audit_events(
        self, steps: Sequence[CutoverStep], reconsent_ids: set[UUID], cutover_id: UUID | None
    ) -> Iterator[AuditEvent]:
        """Whether an event is yielded, and all its fields except `blinded`, are independent of the arm."""
        hidden = self.version_history.arm_specific
        blinded_only_changes: dict[str, list[str]] = {}
        for actual, visible in steps:
            person = actual.person
            queue = format_queue_effects(actual.queue, hidden)
            blinded_changes = format_queue_effects(
                effect for effect in actual.queue if effect.event_oid in hidden
            )
            if actual.result != "moves" and person.id not in reconsent_ids and not queue:
                blinded_only_changes |= {person.identifier: blinded_changes} if blinded_changes else {}
                continue
            blinded_outcome = (
                self.blind.compute_outcome(person, self.today[person.site]) if self.reveals_arms else visible
            )
            data = {"effect": blinded_outcome.narrative, "queue": queue, "cutover": cutover_id}
            event = AuditEvent(
                "participant_hold" if actual.owed else "assessment_queue", build_audit_subject(person)
            )
            event.data = {name: value for name, value in data.items() if value}
            if hidden:
                event.blinded = {"effect": actual.narrative, "queue": queue + blinded_changes}
            if actual.result == "moves":
                event.action = "participant_move"
                event.before, event.after = {"version": person.version}, {"version": self.version.number}
                if actual.anchor != person.anchor:
                    event.before = {**event.before, "anchor_date": person.anchor}
                    event.after = {**event.after, "anchor_date": actual.anchor}
            yield event
        if blinded_only_changes:
            yield AuditEvent("assessment_queue", self.version_history.study, blinded=blinded_only_changes)
