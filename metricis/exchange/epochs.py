"""Assigns visits to epochs, for the formats that require them."""

from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design

# CDISC's Epoch code list as (code, preferred term, submission value), keyed by a substring of the period.
EPOCH_TERMS = {
    "pre-screen": ("C199844", "Pre-Screening Epoch", "PRE-SCREENING"),
    "screen": ("C202487", "Screening Epoch", "SCREENING"),
    "run-in": ("C98779", "Run-in Period", "RUN-IN"),
    "run in": ("C98779", "Run-in Period", "RUN-IN"),
    "lead-in": ("C98779", "Run-in Period", "RUN-IN"),
    "washout": ("C42872", "Washout Period", "WASHOUT"),
    "follow": ("C202578", "Follow-Up Epoch", "FOLLOW-UP"),
    "post-treat": ("C202578", "Follow-Up Epoch", "FOLLOW-UP"),
    "post treat": ("C202578", "Follow-Up Epoch", "FOLLOW-UP"),
    "posttreat": ("C202578", "Follow-Up Epoch", "FOLLOW-UP"),
    "pre-treat": ("C202487", "Screening Epoch", "SCREENING"),
    "pretreat": ("C202487", "Screening Epoch", "SCREENING"),
    "baseline": ("C125938", "Baseline Epoch", "BASELINE"),
    "induction": ("C123453", "Induction Therapy Epoch", "INDUCTION TREATMENT"),
    "open-label": ("C102256", "Open Label Treatment Epoch", "OPEN LABEL TREATMENT"),
    "blind": ("C102255", "Blinded Treatment Epoch", "BLINDED TREATMENT"),
    **dict.fromkeys(
        ("treat", "dos", "cycle", "maintenance", "intervention", "therapy"),
        ("C101526", "Treatment Epoch", "TREATMENT"),
    ),
}


def find_epoch_term(period: str) -> tuple[str, str, str] | None:
    return next((term for word, term in EPOCH_TERMS.items() if word in period.lower()), None)


def has_stated_periods(design: Design) -> bool:
    return any(visit.period for visit in design.visits)


def group_visits_by_epoch(design: Design) -> dict[str, list[StudyEventDef]]:
    """Groups visits by period. If none has one, scheduled visits are split at day 0 and at follow-up."""
    epochs: dict[str, list[StudyEventDef]] = {}
    is_stated, period = has_stated_periods(design), ""
    for visit in design.visits:
        if is_stated:
            period = visit.period
        elif visit.type != "scheduled":
            continue
        elif visit.target_day is not None and visit.target_day < 0:
            period = "Screening"
        elif "follow" in visit.name.lower() and "Treatment" in epochs:
            period = "Follow-up"
        elif visit.target_day is not None and period != "Follow-up":
            period = "Treatment"
        elif not period and "screen" in visit.name.lower():
            period = "Screening"
        if period:
            epochs.setdefault(period, []).append(visit)
    return epochs
