"""Locking, validation and audit helpers for the services that write to one participant."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.shortcuts import get_object_or_404

from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.models import MetadataVersion
from metricis.participants.assessment_queue import sync_queues
from metricis.participants.dates import format_date
from metricis.participants.impact import ParticipantState
from metricis.participants.impact_loader import load_participant_states
from metricis.participants.models import Participant
from metricis.participants.models.provenance import ReconciledRow
from metricis.participants.sdtm.values import YEARS
from metricis.participants.signals import data_changed
from metricis.participants.tables import decode_values
from metricis.participants.version_history import VersionHistory, get_site_today
from metricis.studies.access import StudyAccess, lock_and_authorize

Values = dict[str, Any]


class DateQueryError(InvalidInputError):
    """A date contradicts the participant's record. It is accepted with a `query_response`."""


@dataclass
class ParticipantEdit:
    """A participant, read under the study's lock."""

    access: StudyAccess
    participant: Participant
    version_history: VersionHistory

    @property
    def today(self) -> date:
        return get_site_today(self.participant.site)

    @property
    def row(self) -> QuerySet[Participant]:
        return Participant.objects.filter(pk=self.participant.pk)

    def load_state(self) -> ParticipantState:
        return load_participant_states(self.version_history, self.row)[0]

    def log(self, action: str, event_oid: str | None = None, **detail: Any) -> None:
        """If the visit `event_oid` is arm-specific, `detail` is logged as blinded values."""
        if event_oid is not None and self.version_history.is_arm_specific(event_oid):
            detail = {"blinded": {name: value for name, value in detail.items() if value}}
        log_event(self.access.study.pk, self.access.user, action, self.participant, **detail)

    def send_data_changed(self, *kinds: str) -> None:
        study, actor = self.access.study, self.access.user
        data_changed.send(
            Participant, study=study, actor=actor, kinds=set(kinds), participant=self.participant
        )

    def sync_queue(self, *, reissue: bool = False) -> None:
        """With `reissue`, baseline assessments and those that an ending cancelled are issued late."""
        identifiers = {self.participant.identifier} if reissue else set()
        sync_queues(self.version_history, self.row, self.access.user, reissue_for=identifiers)

    def query_dates(self, queries: Sequence[str], query_response: str, event_oid: str | None = None) -> None:
        """Raises `DateQueryError` for `queries` unless `query_response` explains them, which is logged."""
        if not queries:
            return
        if not query_response.strip():
            raise DateQueryError(
                f"{' '.join(queries)} Correct the date or, if it is right, explain it.", queries=list(queries)
            )
        self.log("date_query", event_oid, reason=query_response.strip(), data={"queries": list(queries)})


@contextlib.contextmanager
def lock_participant(
    participant: Participant, actor: User, permission: str = "enter_participants"
) -> Iterator[ParticipantEdit]:
    with lock_and_authorize(participant.study_id, actor, permission) as access:
        locked_participant = get_object_or_404(
            Participant.objects.visible_to(access).select_related("site"), pk=participant.pk
        )
        yield ParticipantEdit(access, locked_participant, VersionHistory(access.study))


def validate_past_date(label: str, day: date | None, today: date) -> None:
    if day and day > today:
        raise InvalidInputError(f"{label} is in the future: at this site it is {format_date(today)}.")
    if day and day.year not in YEARS:
        raise InvalidInputError(f"{label} is in the year {day.year}. Check it.")


def require_version(expected_number: int | None, current: MetadataVersion | None) -> None:
    """Raise `ConflictError` unless `expected_number`, the version that the user saw, is None or `current`'s
    number.
    """
    if expected_number is not None and expected_number != (current.number if current else 0):
        raise ConflictError(
            f"{current or 'No version'} applies now, not the one that this was entered for. "
            "Check the entry against it, and submit it again."
        )


def assign_values(row: Model, values: Mapping[str, Any]) -> tuple[Values, Values]:
    """Set `values` on `row`, and return the changed fields as (before, after).

    The last imported value of each is kept in `edc_values`, so that no import overwrites the change.
    """
    after = {name: value for name, value in values.items() if getattr(row, name) != value}
    before = {name: getattr(row, name) for name in after}
    for name, value in after.items():
        setattr(row, name, value)
    if after and isinstance(row, ReconciledRow):
        bases = {name: value for name, value in before.items() if name != "start_date"}
        bases |= decode_values(type(row), row.edc_values)
        row.edc_values = {name: base for name, base in bases.items() if base != getattr(row, name)} or None
    return before, after


def require_reason(before: Values, reason: str) -> None:
    """Filling in a blank needs no reason. Changing what was recorded does."""
    if not reason.strip() and any(value not in (None, "") for value in before.values()):
        raise InvalidInputError("Give a reason for changing what was recorded.")
