"""Attended and missed visits, by name. A visit that only some arms have is never matched, as it would reveal
the arm.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from metricis.cohorts.models import get_data_revision
from metricis.participants.bulk import iter_raw_rows
from metricis.participants.impact.schedule import get_visit_schedule
from metricis.participants.impact_loader import load_participant_states
from metricis.participants.models import Participant, Visit
from metricis.participants.sdtm.visit_names import tokenize_visit_name
from metricis.participants.timeline import iter_planned_rows
from metricis.participants.version_history import VersionHistory, get_site_today
from metricis.studies.models import Study


@dataclass(frozen=True)
class StudyVisit:
    """`oids` are the design's visits of this name, and `spellings` the names in the recorded visits."""

    name: str
    oids: set[str]
    spellings: set[str]
    is_arm_specific: bool = False


@lru_cache(maxsize=24)
def _load_recorded_names(study_id: UUID, revision: int) -> list[tuple[str, str]]:
    return sorted(iter_raw_rows(Visit.objects.filter(study_id=study_id).distinct(), "name", "event_oid"))


def map_study_visits(study: Study) -> dict[tuple[str, ...], StudyVisit]:
    """The visits of the published designs and of the data, by `tokenize_visit_name`."""
    history = VersionHistory(study)
    designed = [(v.name, v.oid) for design in history.get_designs().values() for v in design.visits]
    recorded = _load_recorded_names(study.pk, get_data_revision(study.pk))
    visits: dict[tuple[str, ...], StudyVisit] = {}
    for name, oid in [*designed, *recorded]:
        visit = visits.setdefault(tokenize_visit_name(name), StudyVisit(name, set(), set()))
        visit.spellings.add(name)
        visit.oids.update(filter(None, [oid]))
    return {
        key: StudyVisit(v.name, v.oids, v.spellings, any(map(history.is_arm_specific, v.oids or [""])))
        for key, v in visits.items()
    }


def _find_visits(study: Study, names: Collection[str]) -> list[StudyVisit]:
    keys = set(map(tokenize_visit_name, names))
    return [v for key, v in map_study_visits(study).items() if key in keys and not v.is_arm_specific]


def query_attended_visits(study: Study, names: Collection[str]) -> QuerySet[Visit]:
    """The visits recorded under one of `names`, or matched to the design's visit of that name."""
    visits, keys = _find_visits(study, names), set(map(tokenize_visit_name, names))
    designs = VersionHistory(study).get_designs().values()
    named_oids = {v.oid for design in designs for v in design.visits if tokenize_visit_name(v.name) in keys}
    return Visit.objects.filter(
        Q(name__in={name for visit in visits for name in visit.spellings})
        | Q(event_oid__in={oid for visit in visits for oid in visit.oids & named_oids}),
        study=study,
    )


def find_missed_visit_keys(study: Study, names: Collection[str]) -> set[Any]:
    """The raw keys of the participants whose timeline shows one of these mandatory visits as missed or not
    done.
    """
    history = VersionHistory(study)
    designs, oids = history.get_designs(), {oid for v in _find_visits(study, names) for oid in v.oids}
    today_by_site = {site.code: get_site_today(site) for site in study.sites.all()}

    @cache
    def get_schedule(number: int) -> tuple[Any, set[str]]:
        """The version's schedule, and its visits that are not asked about."""
        schedule = get_visit_schedule(designs[number])
        return schedule, {oid for oid, v in schedule.visits.items() if oid not in oids or not v.mandatory}

    keys: set[Any] = set()
    candidates = Participant.objects.filter(study=study).exclude(anchor_date=None)
    if len(oids) == 1:
        attended = Visit.objects.filter(study=study, event_oid__in=oids)
        candidates = candidates.exclude(pk__in=attended.values("participant"))
    raw_keys = dict(iter_raw_rows(candidates, "identifier", "id"))
    excused = dict(candidates.exclude(excused_visits=[]).values_list("identifier", "excused_visits"))
    for person in load_participant_states(history, candidates) if oids else []:
        schedule, hidden = get_schedule(person.version)
        rows = iter_planned_rows(
            schedule, person, today_by_site[person.site], set(excused.get(person.identifier, ())), hidden
        )
        if person.identifier in raw_keys and any(row.status in ("missed", "not_done") for row in rows):
            keys.add(raw_keys[person.identifier])
    return keys
