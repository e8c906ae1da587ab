"""Loads the safety population and its adverse events. Missing exposure rows never remove anyone from it."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from datetime import date

from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.db.models.fields.json import KT

from ai_assistant.oversight.rules.emergence import is_treatment_emergent
from ai_assistant.oversight.rules.settings_schemas import SafetySettings
from ai_assistant.oversight.rules.signals import ExposedParticipant, SafetyEvent
from ai_assistant.oversight.rules.susar import CRITERIA, determine_grade, is_fatal
from metricis.participants.bulk import iter_raw_rows
from metricis.participants.dates import parse_date_range
from metricis.participants.models import AdverseEvent, Disposition, Exposure, Participant, ParticipantStatus
from metricis.studies.models import Study

STARTED_STATUSES = (ParticipantStatus.ON_STUDY, ParticipantStatus.COMPLETED)


@dataclass
class SafetyData:
    """Participants are keyed by the driver's raw id. `gaps` names the assumptions that were needed."""

    participants: dict[Hashable, ExposedParticipant] = field(default_factory=dict)
    events: list[SafetyEvent] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def filter_deceased(participants: QuerySet[Participant]) -> QuerySet[Participant]:
    """Those whose own record or disposition says that they died, whatever their adverse events say."""
    dispositions = Disposition.objects.filter(participant=OuterRef("pk"), coded_term__iexact="death")
    return participants.filter(
        Q(died=True) | Q(end_reason__iregex=r"^\s*(death|died|deceased)") | Exists(dispositions)
    )


def _load_first_doses(study: Study) -> dict[Hashable, date | None]:
    """The earlier of the first exposure row and RFXSTDTC or, without that, the start date.

    Exposure rows alone are not trusted, as an EX file may lack the first ones. The result has a key for
    everyone with any of the three, and None where none is dated.
    """
    first_doses: dict[Hashable, date | None] = {}
    participants = study.participants.annotate(first_dose=KT("edc_facts__first_dose"))
    for key, anchor_date, first_dose in iter_raw_rows(participants, "id", "anchor_date", "first_dose"):
        if bounds := parse_date_range(first_dose or ""):
            first_doses[key] = bounds[0]
        elif anchor_date:
            first_doses[key] = anchor_date
    exposures = Exposure.objects.filter(study=study).values("participant_id").order_by()
    earliest = exposures.annotate(first=Min("start", filter=~Q(start="")))
    for key, start in iter_raw_rows(earliest, "participant_id", "first"):
        bounds = parse_date_range(start or "")
        first_doses[key] = min(filter(None, [first_doses.get(key), bounds and bounds[0]]), default=None)
    return first_doses


def _iter_events(study: Study, first_doses: dict[Hashable, date | None]) -> Iterator[SafetyEvent]:
    columns = ("coded_term", "term", "body_system", "grade", "severity", "outcome", "serious", *CRITERIA)
    events = AdverseEvent.objects.filter(study=study)
    for person, start, end, worsened_on, *values in iter_raw_rows(
        events, "participant_id", "start", "end", "worsened_on", *columns
    ):
        coded, term, system, recorded_grade, severity, outcome, flagged, death, *others = values
        grade = determine_grade(recorded_grade, severity)
        yield SafetyEvent(
            person,
            coded or term,
            system,
            bool(flagged or any(others)),
            bool(death) or grade == 5 or is_fatal(outcome),
            grade,
            bool(coded),
            is_treatment_emergent(first_doses.get(person), start, end, worsened_on),
        )


def load_safety_data(study: Study, settings: SafetySettings) -> SafetyData:
    """Exposed participants are those who have a start date or an exposure row, have started, or have died.

    In a study with no start dates, so is everyone who is assigned an arm.
    """
    first_doses = _load_first_doses(study)
    data = SafetyData(events=list(_iter_events(study, first_doses)))
    deceased = {key for (key,) in iter_raw_rows(filter_deceased(study.participants.all()), "id")}
    deceased |= {event.person for event in data.events if event.fatal}
    has_start_dates = study.participants.exclude(anchor_date=None).exists()
    columns = ("id", "status", "arm", "arm_code", "actual_arm", "site__code")
    assumed_count = 0
    for key, status, arm, code, actual_arm, site in iter_raw_rows(study.participants.all(), *columns):
        if key not in first_doses and status not in STARTED_STATUSES:
            is_assigned = (arm or code) and status != ParticipantStatus.SCREEN_FAILED
            if key not in deceased and (has_start_dates or not is_assigned):
                continue
            assumed_count += 1
        group = (actual_arm if settings.group_by == "actual" else "") or arm or code
        data.participants[key] = ExposedParticipant(group, site, key in deceased)
    if assumed_count:
        data.gaps.append(
            "Counted as exposed with no start date or exposure row, because they were assigned or died: "
            f"{assumed_count:,}."
        )
    return data


def list_recorded_terms(study: Study) -> set[str]:
    """The terms and body systems that a stopping rule can name."""
    rows = AdverseEvent.objects.filter(study=study).values_list("coded_term", "term", "body_system")
    return {name for coded, term, system in rows.distinct() for name in (coded or term, system) if name}
