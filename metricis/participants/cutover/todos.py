"""Creating and closing the coordinators' to-dos that an amendment causes."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any
from uuid import UUID, uuid4

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone

from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError
from metricis.design.models import MetadataVersion
from metricis.participants.bulk import insert_rows
from metricis.participants.cutover.notices import describe_design_changes
from metricis.participants.impact import AmendmentEvaluator, ParticipantOutcome, VisitEffect
from metricis.participants.models import Todo
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import lock_and_authorize


def _get_earliest_date(effects: Sequence[VisitEffect], today: date) -> date:
    """The first day on which an old or a new booking could fall."""
    windows = [window for effect in effects for window in (effect.old, effect.new) if window]
    return max(today, min((window.opens or window.target for window in windows), default=today))


def _query_open_todos(participants: Sequence[UUID], kind: str) -> QuerySet[Todo]:
    return Todo.objects.filter(participant__in=participants, kind=kind, done_at=None)


class TodoWriter:
    """Opens the to-dos of a move to `version`, and closes the ones that it replaces."""

    def __init__(
        self,
        version_history: VersionHistory,
        version: MetadataVersion,
        evaluator: AmendmentEvaluator,
        today: Mapping[str, date],
    ) -> None:
        self.version, self.evaluator, self.today = version, evaluator, today
        self.designs = version_history.get_designs(version)
        self.version_ids = {each.number: each.pk for each in version_history.versions}
        self.notices: dict[int, str] = {}

    def write(self, outcomes: Sequence[ParticipantOutcome]) -> set[UUID]:
        """Returns the ids of the participants who are newly asked to re-consent."""
        requests = _query_open_todos([o.person.id for o in outcomes if o.owed], Todo.Kind.RECONSENT)
        requests.exclude(version=self.version).update(done_at=timezone.now(), is_replaced=True)
        already_requested = set(requests.values_list("participant_id", flat=True))
        booked_for = self._close_bookings([o.person.id for o in outcomes if o.result == "moves"])
        rows = [
            {"id": uuid4(), "participant_id": outcome.person.id, "version_id": self.version.pk} | todo
            for outcome in outcomes
            for todo in self._iter_todo_values(outcome, booked_for.get(outcome.person.id))
            if not (todo["kind"] == Todo.Kind.RECONSENT and outcome.person.id in already_requested)
        ]
        insert_rows(Todo, rows)
        return {row["participant_id"] for row in rows if row["kind"] == Todo.Kind.RECONSENT}

    def _close_bookings(self, participants: Sequence[UUID]) -> dict[UUID, int]:
        """Closes the open requests to update bookings, which the new ones cover. Returns the version that
        each of those participants' bookings were made for."""
        bookings, versions = _query_open_todos(participants, Todo.Kind.SCHEDULE), dict[UUID, int]()
        for key, from_version, number in bookings.values_list(
            "participant_id", "from_version", "version__number"
        ):
            previous = max((n for n in self.designs if n < number), default=min(self.designs))
            versions[key] = min(from_version or previous, versions.get(key, number))
        bookings.update(done_at=timezone.now(), is_replaced=True)
        return versions

    def _get_notice(self, number: int) -> str:
        if number not in self.notices:
            previous = self.designs[max(n for n in self.designs if n < number)]
            self.notices[number] = describe_design_changes(previous, self.designs[number])
        return f"Tell them what changes in version {number}. {self.notices[number]}".strip()

    def _iter_todo_values(
        self, outcome: ParticipantOutcome, booked_for: int | None
    ) -> Iterator[dict[str, Any]]:
        person, today = outcome.person, self.today[outcome.person.site]
        if outcome.owed:
            text = f"Ask them to sign {', '.join(outcome.owed)}, as in version {outcome.version}."
            yield {"kind": Todo.Kind.RECONSENT, "text": text, "due_on": today}
        if outcome.result != "moves":
            return
        for number in (number for number in self.evaluator.notice_versions if number > person.version):
            notice = {"text": self._get_notice(number), "version_id": self.version_ids[number]}
            yield {"kind": Todo.Kind.NOTICE, "due_on": today} | notice
        visits = (
            self.evaluator.list_visit_effects(person, booked_for, today) if booked_for else outcome.visits
        )
        if effects := [effect for effect in visits if effect.kind != "not_applicable" and not effect.done_on]:
            yield {
                "kind": Todo.Kind.SCHEDULE,
                "text": " ".join(effect.sentence for effect in effects),
                "due_on": _get_earliest_date(effects, today),
                "tells_arm": any(effect.event_oid in self.evaluator.arm_specific for effect in effects),
                "from_version": booked_for or person.version,
            }


def close_reconsents(participants: Sequence[UUID]) -> None:
    _query_open_todos(participants, Todo.Kind.RECONSENT).update(done_at=timezone.now())


def finish_todo(*, todo: Todo, actor: User) -> Todo:
    with lock_and_authorize(todo.participant.study_id, actor, "enter_participants") as access:
        todo = get_object_or_404(Todo.objects.visible_to(access), pk=todo.pk)
        if todo.done_at:
            raise ConflictError("This is already done.")
        if todo.kind == Todo.Kind.RECONSENT:
            raise ConflictError("Record the signed consent, and this closes by itself.")
        todo.done_at = timezone.now()
        todo.save()
        detail = {"blinded" if todo.tells_arm else "data": {"kind": todo.kind, "text": todo.text}}
        log_event(access.study.pk, actor, "todo_done", todo.participant, **detail)
        return todo
