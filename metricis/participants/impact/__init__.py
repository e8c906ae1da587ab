"""Computes an amendment's effect on each participant, with no database access.

The impact report, the dry run and the real cutover all call `AmendmentEvaluator.compute_outcome`, so a
preview cannot differ from what is then applied.

`assess_impact` takes an `AmendmentEvaluator`, the participants' states and a date, and returns an
`AmendmentImpact` with `totals`, `by_site` and `outcomes`.

With a database, call `metricis.participants.impact_loader.compute_impact`, which loads the designs and
participants and blinds the result for the user. `TOTALS` labels every count, and `ParticipantOutcome.kinds`
lists those that one participant adds to.
"""

from metricis.participants.impact.engine import AmendmentEvaluator, AmendmentImpact, assess_impact
from metricis.participants.impact.outcome import TOTALS, ParticipantOutcome, QueueEffect, VisitEffect
from metricis.participants.impact.participant_state import ParticipantState, QueuedAssessment, SignedConsent

__all__ = [
    "TOTALS",
    "AmendmentEvaluator",
    "AmendmentImpact",
    "ParticipantOutcome",
    "ParticipantState",
    "QueueEffect",
    "QueuedAssessment",
    "SignedConsent",
    "VisitEffect",
    "assess_impact",
]
