"""Completed assessments follow a visit's date when an import, a decision or an undo changes it."""

from collections.abc import Mapping
from typing import Any

from metricis.participants.models import AssessmentStatus, Visit
from metricis.participants.services.assessments import move_completion_dates
from metricis.participants.services.editing import ParticipantEdit
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import StudyAccess

REASON = "The date of its visit changed."


def move_assessments_with_visits(
    access: StudyAccess, history: VersionHistory, journals: Mapping[str, Mapping[str, Any]]
) -> None:
    """`journals` has the journal entry of each change to a visit, by the visit's id."""
    dates = {
        int(key): (journal["before"].get("start_date"), journal["after"].get("start_date"))
        for key, journal in journals.items()
    }
    visits = Visit.objects.filter(
        pk__in=[key for key, pair in dates.items() if all(pair)],
        participant__assessments__status=AssessmentStatus.COMPLETED,
    )
    for visit in visits.select_related("participant__site").distinct():
        edit, (old, new) = ParticipantEdit(access, visit.participant, history), dates[visit.pk]
        move_completion_dates(edit, visit.event_oid, old, new, REASON)
