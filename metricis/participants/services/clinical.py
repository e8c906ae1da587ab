"""Adverse events and screening values. Safety reporting is never blocked by consent or status."""

from datetime import date
from typing import Any

from django.contrib.auth.models import User

from metricis.core.errors import InvalidInputError
from metricis.participants.dates import format_date, parse_date_range
from metricis.participants.models import AdverseEvent, Participant, ScreeningValue
from metricis.participants.sdtm.values import DateOrderError, parse_date, to_complete_date, try_parse_number
from metricis.participants.services.editing import (
    ParticipantEdit,
    Values,
    assign_values,
    lock_participant,
    require_reason,
    validate_past_date,
)

EVENT_FIELDS = [
    *("term", "coded_term", "body_system", "start", "end", "grade", "severity", "serious"),
    *AdverseEvent.CRITERIA,
    *("cancer", "overdose", "causality", "outcome", "action_taken", "aware_on", "worsened_on"),
]
"""What a person may enter."""
AWARENESS_FIELDS = {"aware_on", "worsened_on"}
GRADES = range(1, 6)


def record_adverse_event(*, participant: Participant, actor: User, **values: Any) -> AdverseEvent:
    """`start` and `end` may be partial. What is left out is unknown, which is not the same as no."""
    with lock_participant(participant, actor) as edit:
        event = AdverseEvent(study=edit.access.study, participant=edit.participant, is_manual=True)
        _, after = _validate_and_save(edit, event, values)
        edit.log("adverse_event_record", after=after, data={"adverse_event": event.pk})
        edit.send_data_changed("adverse_events")
        return event


def update_adverse_event(
    *, event: AdverseEvent, actor: User, reason: str = "", **values: Any
) -> AdverseEvent:
    """The safety officer may set `aware_on` and `worsened_on`, and nothing else."""
    permission = "record_awareness" if values.keys() <= AWARENESS_FIELDS else "enter_participants"
    with lock_participant(event.participant, actor, permission) as edit:
        event = AdverseEvent.objects.get(pk=event.pk)
        before, after = _validate_and_save(edit, event, values)
        if after:
            require_reason(before, reason)
            data = {"adverse_event": event.pk, "term": event.term}
            edit.log("adverse_event_update", before=before, after=after, reason=reason, data=data)
            edit.send_data_changed("adverse_events")
        return event


def _parse_event_date(label: str, text: str, today: date) -> str:
    try:
        iso_date = parse_date(text.strip())
    except DateOrderError:
        raise InvalidInputError(
            f"{label} could be day first or month first. Write it as 2024-03-25."
        ) from None
    except ValueError as error:
        raise InvalidInputError(f"{label} {error}.") from None
    bounds = parse_date_range(iso_date)
    validate_past_date(label, bounds[0] if bounds else None, today)
    return iso_date


def _validate_and_save(edit: ParticipantEdit, event: AdverseEvent, values: Values) -> tuple[Values, Values]:
    for name, label in (("start", "The onset"), ("end", "The end")):
        if values.get(name, getattr(event, name)) != getattr(event, name):
            values[name] = _parse_event_date(label, values[name], edit.today)
    before, after = assign_values(event, values)
    event.start_date, event.end_date = to_complete_date(event.start), to_complete_date(event.end)
    onset, end = parse_date_range(event.start), parse_date_range(event.end)
    if not event.term.strip():
        raise InvalidInputError("Say what the event was.")
    if event.grade is not None and event.grade not in GRADES:
        raise InvalidInputError("The grade must be from 1 to 5.")
    if after.keys() & {"start", "end"} and onset and end and end[1] < onset[0]:
        raise InvalidInputError("The event ends before its onset.")
    validate_past_date("The sponsor's awareness", event.aware_on, edit.today)
    validate_past_date("The news of worsening", event.worsened_on, edit.today)
    if onset and event.aware_on and event.aware_on < onset[0]:
        raise InvalidInputError(f"The sponsor cannot have known before the onset on {format_date(onset[0])}.")
    if event.worsened_on and not (event.aware_on and event.aware_on <= event.worsened_on):
        raise InvalidInputError("The news of worsening needs a date of first awareness, on or before it.")
    event.save()
    return before, after


def record_screening_value(
    *,
    participant: Participant,
    actor: User,
    name: str,
    value: str,
    unit: str = "",
    measured_on: date | None = None,
) -> ScreeningValue:
    """A later value of the same name takes the earlier one's place, and both stay on record."""
    with lock_participant(participant, actor) as edit:
        name, value = " ".join(name.split()), value.strip()
        if not (name and value):
            raise InvalidInputError("Give both what was measured and its value.")
        validate_past_date("The date of measuring", measured_on, edit.today)
        earlier = edit.participant.screening_values.filter(name__iexact=name).last()
        values = {"name": earlier.name if earlier else name, "value": value, "unit": unit.strip()}
        row = edit.participant.screening_values.create(
            study=edit.access.study,
            number=try_parse_number(value),
            measured_on=measured_on,
            is_manual=True,
            **values,
        )
        before = {"value": earlier.value, "unit": earlier.unit} if earlier else None
        edit.log("screening_value_record", before=before, after=values | {"measured_on": measured_on})
        edit.send_data_changed("screening_values")
        return row
