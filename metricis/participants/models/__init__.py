"""Participants and what is recorded about them. Only this app's services write these rows.

Blinding: unless `StudyAccess.can_view_arms`, never show, filter or order by `Participant.BLINDED`, any
`Exposure` row, or the visits and assessments in `VersionHistory.arm_specific`.
Sites: start from `Participant.objects.visible_to`.
"""

from metricis.participants.models.amendments import (
    Cutover,
    CutoverStatus,
    Move,
    SiteActivation,
    Todo,
)
from metricis.participants.models.clinical import (
    AdverseEvent,
    Condition,
    Disposition,
    Exposure,
    Medication,
    ScreeningValue,
)
from metricis.participants.models.imports import DataImport, ImportChange
from metricis.participants.models.participants import (
    ACTIVE_STATUSES,
    OPEN_STATUSES,
    Assessment,
    AssessmentStatus,
    Consent,
    Participant,
    ParticipantStatus,
    Visit,
)
from metricis.participants.models.struck_records import FirstEnrolment, StruckRecord

__all__ = [
    "ACTIVE_STATUSES",
    "OPEN_STATUSES",
    "AdverseEvent",
    "Assessment",
    "AssessmentStatus",
    "Condition",
    "Consent",
    "Cutover",
    "CutoverStatus",
    "DataImport",
    "Disposition",
    "Exposure",
    "FirstEnrolment",
    "ImportChange",
    "Medication",
    "Move",
    "Participant",
    "ParticipantStatus",
    "ScreeningValue",
    "SiteActivation",
    "StruckRecord",
    "Todo",
    "Visit",
]
