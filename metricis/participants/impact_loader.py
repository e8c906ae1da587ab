"""Loads the impact engine's inputs from the database."""

import json
from collections.abc import Collection
from datetime import date
from functools import lru_cache
from sys import intern
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from metricis.design.artifacts.cutover import CutoverPlan
from metricis.design.design import Design
from metricis.design.models import MetadataVersion
from metricis.participants.bulk import iter_raw_rows
from metricis.participants.impact import (
    AmendmentEvaluator,
    AmendmentImpact,
    ParticipantState,
    QueuedAssessment,
    SignedConsent,
    assess_impact,
)
from metricis.participants.impact.participant_state import SiteState
from metricis.participants.models import (
    ACTIVE_STATUSES,
    Assessment,
    AssessmentStatus,
    Consent,
    Participant,
    ParticipantStatus,
    Visit,
)
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import StudyAccess


def compute_impact(
    access: StudyAccess,
    new: Design,
    policy: CutoverPlan | None = None,
    as_of: date | None = None,
    *,
    old: Design | None = None,
    participants: QuerySet[Participant] | None = None,
) -> AmendmentImpact:
    """What publishing `new` as the next version, and activating every site, would do as of a date.

    The result is fit for `access`: only its sites, and nothing that depends on an arm unless it may see
    arms. Each participant is compared from the version they are on now. While no version is published,
    they are compared from `old`. Visits, consents and completions after `as_of` are ignored.
    `participants` narrows the report, to a cohort for example. `Person.id` is the participant's key.
    """
    version_history, as_of = VersionHistory(access.study), as_of or timezone.now().date()
    designs = version_history.get_designs() if version_history.start else {1: old or Design()}
    amendment = AmendmentEvaluator(designs | {max(designs) + 1: new}, policy, blind=not access.can_view_arms)
    rows = Participant.objects.visible_to(access)
    if participants is not None:
        rows = rows.filter(pk__in=participants.values("pk"))
    states = load_participant_states(version_history, rows, amendment.relevant_visit_oids, known_on=as_of)
    for person in states:
        person.version = person.version or 1
        person.arm = person.arm if access.can_view_arms else ()
    return assess_impact(amendment, states, as_of)


def load_participant_states(
    version_history: VersionHistory,
    participants: QuerySet[Participant],
    visits: Collection[str] | None = None,
    *,
    known_on: date | None = None,
    target_version: MetadataVersion | None = None,
) -> list[ParticipantState]:
    """Load `participants` in identifier order, with their completed `visits` (all of them if None).

    With `target_version`, `site_state` says whether each participant's site is on that version.
    """
    numbers = dict(iter_raw_rows(version_history.study.versions.all(), "id", "number")) | {
        None: version_history.get_version_number(None)
    }
    sites = {
        key: (
            code,
            _get_site_state(version_history, UUID(str(key)), target_version),
            _get_live_date(version_history, UUID(str(key)), target_version),
        )
        for key, code in iter_raw_rows(version_history.study.sites.all(), "id", "code")
    }
    states = {}
    columns = "id identifier site_id version_id anchor_date enrolled_on end_date status arm arm_code age"
    columns += " died off_treatment_on version_moves"
    for (
        key,
        name,
        site,
        version,
        anchor,
        enrolled,
        end,
        status,
        arm,
        code,
        age,
        died,
        off_treatment_on,
        moves,
    ) in iter_raw_rows(participants.order_by("identifier"), *columns.split()):
        site_code, state, live_on = sites[site]
        ended, identity = status not in ACTIVE_STATUSES, key if isinstance(key, UUID) else UUID(key)
        states[key] = ParticipantState(
            name,
            site_code,
            numbers[version],
            anchor,
            enrolled,
            end,
            ended,
            (arm, code),
            age,
            state,
            id=identity,
            started_undated=anchor is None and status == ParticipantStatus.ON_STUDY,
            is_withdrawn=ended and status == ParticipantStatus.WITHDRAWN and not died,
            off_treatment_on=off_treatment_on,
            live_on=live_on,
            moves=_parse_moves(moves) if moves else (),
        )
    participant_filter = Q(participant__in=participants.order_by().values("pk"))

    done = Visit.objects.filter(participant_filter).exclude(event_oid="")
    done = done if visits is None else done.filter(event_oid__in=visits)
    # The queries share no snapshot, so a row may belong to a participant who enrolled after the first query.
    for key, oid, day in iter_raw_rows(done, "participant_id", "event_oid", "start_date"):
        if (person := states.get(key)) and not (known_on and day and day > known_on):
            latest = person.done.get(oid)
            person.done[intern(oid)] = latest if latest and (day is None or day < latest) else day

    signed = Consent.objects.filter(participant_filter, signed_on__lte=known_on or date.max)
    for key, version, oid, kind in iter_raw_rows(
        signed, "participant_id", "version_id", "consent_oid", "kind"
    ):
        if person := states.get(key):
            person.consents.append(SignedConsent(numbers[version], oid, kind))

    queue = Assessment.objects.filter(participant_filter).exclude(status=AssessmentStatus.CANCELLED)
    columns = "participant_id id event_oid battery_oid battery_version status due_on completed_on"
    for key, entry, oid, battery, number, status, due, completed in iter_raw_rows(queue, *columns.split()):
        if person := states.get(key):
            status = "queued" if known_on and completed and completed > known_on else status
            person.queue.append(
                QueuedAssessment(entry, intern(oid), intern(battery), number, intern(status), due)
            )
    for person in states.values():
        person.queue.sort(key=lambda entry: entry[1:5])
    return list(states.values())


@lru_cache(maxsize=4096)
def _parse_moves(text: str) -> tuple[tuple[int, date], ...]:
    return tuple((number, date.fromisoformat(day)) for number, day in json.loads(text))


def _get_live_date(
    version_history: VersionHistory, site_id: UUID, version: MetadataVersion | None
) -> date | None:
    activation = version_history.get_latest_activation(site_id) if version else None
    return activation.live_on if activation else None


def _get_site_state(
    version_history: VersionHistory, site_id: UUID, version: MetadataVersion | None
) -> SiteState:
    if version is None:
        return "approved"
    if version_history.get_site_version(site_id) != version:
        return "waiting"
    activation = version_history.get_latest_activation(site_id)
    return "hazard" if activation and activation.hazard_reason else "approved"
