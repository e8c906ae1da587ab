"""Participant queries, restricted by the user's sites and blinding. Views and the API both use them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from typing import Any
from uuid import UUID

from django.db.models import Model, QuerySet
from django.http import Http404, StreamingHttpResponse
from django.shortcuts import get_object_or_404

from metricis.audit.models import AuditEntry
from metricis.audit.trail import log_event
from metricis.core.spreadsheets import build_download_response, iter_csv_chunks
from metricis.design.artifacts.consent import ConsentVersion
from metricis.design.design import Design
from metricis.participants.bulk import iter_batches
from metricis.participants.dates import to_site_date
from metricis.participants.impact import ParticipantState
from metricis.participants.impact.schedule import get_visit_schedule
from metricis.participants.impact_loader import load_participant_states
from metricis.participants.models import (
    Assessment,
    Consent,
    Participant,
    Visit,
)
from metricis.participants.timeline import AttendedVisit, TimelineVisit, build_timeline, find_next_visit
from metricis.participants.version_history import VersionHistory, get_site_today
from metricis.studies.access import StudyAccess, lock_and_authorize

EXPORT_COLUMNS = "participant_id site status version enrolled_on anchor_date end_date end_reason age sex"
EXPORT_BATCH = 2000


def find_participant(access: StudyAccess, key: UUID) -> Participant:
    return get_object_or_404(Participant.objects.visible_to(access).select_related("site"), pk=key)


@dataclass(frozen=True)
class ParticipantSummary:
    """A participant's status today. `consent` is "given", "reconsent", or "unknown" if it has no date."""

    participant: Participant
    person: ParticipantState
    site_version: int
    consent: str
    owed: list[ConsentVersion]
    next_visit: TimelineVisit | None


def list_participant_summaries(
    access: StudyAccess,
    version_history: VersionHistory,
    participants: Sequence[Participant],
    *,
    with_visits: bool = True,
) -> list[ParticipantSummary]:
    """In a fixed number of queries, most of whose time goes on visits. Those who left owe no re-consent."""
    rows = Participant.objects.filter(pk__in=[participant.pk for participant in participants])
    states = {
        person.id: person
        for person in load_participant_states(version_history, rows, None if with_visits else ())
    }
    hidden = frozenset() if access.can_view_arms else version_history.arm_specific
    rules_at = cache(lambda version: version_history.build_evaluator(version).consent)
    schedule_at = cache(
        lambda key: get_visit_schedule(v.design if (v := version_history.get_version(key)) else Design())
    )

    def build_summary(participant: Participant) -> ParticipantSummary:
        person, today = states[participant.pk], get_site_today(participant.site)
        person = person if access.can_view_arms else person.to_blinded(hidden)
        live = version_history.get_site_version(participant.site_id)
        missing = rules_at(live).list_missing(person, today)
        reconsents = rules_at(live).list_reconsents(person, today) if participant.is_active else []
        consent = (
            "unknown"
            if missing and not (reconsents and person.consents)
            else "reconsent"
            if reconsents
            else "given"
        )
        owed = [*reconsents, *(each for each in missing if each not in reconsents)]
        upcoming = None
        if participant.is_active and with_visits:
            excused = set(participant.excused_visits)
            upcoming = find_next_visit(schedule_at(participant.version_id), person, today, excused, hidden)
        return ParticipantSummary(participant, person, live.number if live else 0, consent, owed, upcoming)

    return [build_summary(participant) for participant in participants]


def _find_row_or_404[Row: Model](rows: Sequence[Row], key: object) -> Row:
    for row in rows:
        if row.pk == key:
            return row
    raise Http404("No such record.")


class ParticipantDetail:
    """One participant's records, without those that would reveal their arm to a blinded `access`."""

    def __init__(self, access: StudyAccess, participant: Participant) -> None:
        self.access, self.participant, self.version_history = (
            access,
            participant,
            VersionHistory(access.study),
        )
        self.today = get_site_today(participant.site)
        self.hidden = frozenset() if access.can_view_arms else self.version_history.arm_specific

    @cached_property
    def summary(self) -> ParticipantSummary:
        return list_participant_summaries(self.access, self.version_history, [self.participant])[0]

    @cached_property
    def attended(self) -> list[Visit]:
        rows = list(self.participant.visits.order_by("start", "pk"))
        for row in rows:
            row.version = self.version_history.get_version(row.version_id)
        return [row for row in rows if not self.version_history.is_hidden(self.access, row.event_oid)]

    def get_visit(self, key: int) -> Visit:
        return _find_row_or_404(self.attended, key)

    def get_assessment(self, key: UUID) -> Assessment:
        return _find_row_or_404(self.assessments, key)

    @cached_property
    def visits(self) -> list[TimelineVisit]:
        version_history, participant = self.version_history, self.participant
        attended = [
            AttendedVisit(
                v.pk,
                v.event_oid,
                v.name,
                v.start,
                v.start_date,
                version_history.get_version_number(v.version_id),
            )
            for v in self.attended
        ]
        schedules = {
            number: get_visit_schedule(design) for number, design in version_history.get_designs().items()
        }
        excused = set(participant.excused_visits)
        return build_timeline(schedules, self.summary.person, attended, self.today, excused, self.hidden)

    @cached_property
    def assessments(self) -> list[Assessment]:
        rows = list(self.participant.assessments.exclude(event_oid__in=self.hidden).select_related("consent"))
        order = list(self.version_history.get_schedule(self.participant).visits)
        for row in rows:
            row.version = self.version_history.by_id[row.version_id]

        def get_sort_key(row: Assessment) -> tuple[Any, ...]:
            visit = order.index(row.event_oid) if row.event_oid in order else len(order)
            return row.due_on or row.completed_on or date.max, visit, row.created_at, row.battery_oid

        return sorted(rows, key=get_sort_key)

    @cached_property
    def consents(self) -> list[Consent]:
        rows = list(self.participant.consents.all())
        for row in rows:
            row.version = self.version_history.get_version(row.version_id)
        return rows

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        """The milestones, oldest first, each with its `date`, `kind` and `text`."""
        participant = self.participant
        ending = f"{participant.get_status_display()}: {participant.end_reason}".rstrip(": ")
        ending = "Died" if participant.died and participant.status == "withdrawn" else ending
        events = [(participant.enrolled_on, "enrolled", "Enrolled")]
        events += [(row.signed_on, "consent", f"Signed {row.title}") for row in self.consents]
        events += [(participant.anchor_date, "started", "Started the study")]
        events += [(participant.off_treatment_on, "off_treatment", "Stopped treatment")]
        moves = AuditEntry.objects.filter(object_pk=str(participant.pk)).select_related("detail")
        for entry in moves.order_by("sequence"):
            if entry.action == "participant_move":
                old, new = (entry.detail.values[side]["version"] for side in ("before", "after"))
                day = to_site_date(entry.timestamp, participant.site.time_zone)
                events.append((day, "moved", f"Moved from version {old} to version {new}"))
        events.append((participant.end_date, "ended", ending))
        dated = [{"date": day, "kind": kind, "text": text} for day, kind, text in events if day]
        return sorted(dated, key=lambda event: event["date"])


def export_participants(
    access: StudyAccess, participants: QuerySet[Participant], filters: Mapping[str, Any]
) -> StreamingHttpResponse:
    """`filters`, which selected `participants`, are recorded in the audit trail."""
    version_history = VersionHistory(access.study)
    keys = list(participants.values_list("pk", flat=True))
    with lock_and_authorize(access.study.pk, access.user, "see_participants"):
        data = {"rows": len(keys), **{name: value for name, value in filters.items() if value}}
        log_event(access.study.pk, access.user, "participant_export", access.study, data=data)
    arm = ["arm"] if access.can_view_arms else []

    def iter_csv_rows() -> Iterator[list[Any]]:
        yield [*EXPORT_COLUMNS.split(), "consent", *arm]
        for batch in iter_batches(keys, EXPORT_BATCH):
            rows = list(Participant.objects.filter(pk__in=batch).select_related("site"))
            for summary in list_participant_summaries(access, version_history, rows, with_visits=False):
                row = summary.participant
                named = [row.identifier, row.site.code, row.status, summary.person.version or None]
                field_values = [getattr(row, name) for name in EXPORT_COLUMNS.split()[len(named) :]]
                yield [*named, *field_values, summary.consent, *(row.arm for _ in arm)]

    return build_download_response("participants.csv", iter_csv_chunks(iter_csv_rows()))
