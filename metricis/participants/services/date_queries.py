"""Dates that contradict the rest of a participant's record. Each function returns the queries to raise.

Adverse events are never queried, as safety data must not be held up.
"""

from datetime import date, timedelta

from django.db.models import QuerySet

from metricis.participants.dates import format_date
from metricis.participants.models import Consent, Visit
from metricis.participants.services.editing import ParticipantEdit

MAX_CONSENT_LEAD = timedelta(days=365)


def _list_signatures(edit: ParticipantEdit) -> QuerySet[Consent]:
    return edit.participant.consents.exclude(signed_on=None).order_by("signed_on")


def _list_dated_visits(edit: ParticipantEdit) -> list[tuple[date, Visit]]:
    """In time order, without those that are hidden from the user."""
    visits = edit.participant.visits.order_by("start_date")
    history = edit.version_history
    return [
        (v.start_date, v) for v in visits if v.start_date and not history.is_hidden(edit.access, v.event_oid)
    ]


def list_visit_queries(edit: ParticipantEdit, event_oid: str, day: date | None) -> list[str]:
    """An early termination visit may follow a withdrawal."""
    participant, first, queries = edit.participant, _list_signatures(edit).first(), []
    if day and first and first.signed_on and day < first.signed_on:
        queries.append(f"The visit is before their first consent, on {format_date(first.signed_on)}.")
    is_exempt = (
        not participant.died and event_oid in edit.version_history.get_schedule(participant).terminations
    )
    if day and participant.end_date and day > participant.end_date and not is_exempt:
        queries.append(f"The visit is after they left the study, on {format_date(participant.end_date)}.")
    return queries


def list_consent_queries(
    edit: ParticipantEdit, day: date | None, consent: Consent | None = None
) -> list[str]:
    """`consent` is the signature that is being corrected, if any."""
    if day is None:
        return []
    participant, queries = edit.participant, []
    if participant.enrolled_on and day < participant.enrolled_on - MAX_CONSENT_LEAD:
        enrolled_on = format_date(participant.enrolled_on)
        queries.append(f"The consent is more than a year before their enrolment, on {enrolled_on}.")
    if participant.end_date and day > participant.end_date:
        queries.append(f"The consent is after they left the study, on {format_date(participant.end_date)}.")
    is_first = not _list_signatures(edit).exclude(pk__in=[consent.pk] if consent else []).exists()
    # The signature of an amended consent is a re-consent, even if the first is not on record.
    history = edit.version_history
    is_first = is_first and history.get_site_version(participant.site_id, day) == history.get_site_version(
        participant.site_id, participant.enrolled_on
    )
    if is_first and (visits := _list_dated_visits(edit)) and visits[0][0] < day:
        queries.append(f"Their first consent is after {visits[0][1].name}, on {format_date(visits[0][0])}.")
    return queries


def list_enrolment_queries(edit: ParticipantEdit, day: date | None) -> list[str]:
    first, visits, queries = _list_signatures(edit).first(), _list_dated_visits(edit), []
    if day and first and first.signed_on and first.signed_on < day - MAX_CONSENT_LEAD:
        queries.append(
            f"The enrolment is more than a year after their consent, on {format_date(first.signed_on)}."
        )
    if day and visits and visits[0][0] < day:
        queries.append(f"The enrolment is after {visits[0][1].name}, on {format_date(visits[0][0])}.")
    return queries


def list_ending_queries(edit: ParticipantEdit, day: date) -> list[str]:
    terminations = edit.version_history.get_schedule(edit.participant).terminations
    visits = [(on, visit) for on, visit in _list_dated_visits(edit) if visit.event_oid not in terminations]
    if visits and visits[-1][0] > day:
        return [f"The last day is before {visits[-1][1].name}, on {format_date(visits[-1][0])}."]
    return []
