"""Definitions of the five oversight agents: their task types, permissions and verdicts."""

from dataclasses import dataclass

from ai_assistant.oversight.rules.advice import HALT, PROCEED, REFER_TO_DSMB
from ai_assistant.oversight.rules.eligibility.screening import ELIGIBLE, EXCLUDED, MARGINAL
from ai_assistant.oversight.rules.susar import NOT_SUSAR, SUSAR_REQUIRED

NO_SIGNAL, FLAG_FOR_REVIEW, SIGNAL, STOPPING_RULE_MET = (
    "NO_SIGNAL",
    "FLAG_FOR_REVIEW",
    "SIGNAL",
    "STOPPING_RULE_MET",
)
ON_TRACK, REVIEW_REQUIRED = "ON_TRACK", "REVIEW_REQUIRED"
REFER_TO_ETHICS_BOARD = "REFER_TO_ETHICS_BOARD"
# Recorded as decisions, but not verdicts of any agent.
REOPENED, CLOSED = "REOPENED", "CLOSED"
# An agent may give these verdicts, but a reviewer may not choose them.
UNDETERMINED_VERDICTS = {MARGINAL, FLAG_FOR_REVIEW}

VERDICT_BADGES = {
    ELIGIBLE: ("Eligible", "good"),
    MARGINAL: ("Marginal", "warn"),
    EXCLUDED: ("Excluded", "bad"),
    REFER_TO_ETHICS_BOARD: ("Refer to the ethics board", "info"),
    NOT_SUSAR: ("Not a SUSAR", "plain"),
    SUSAR_REQUIRED: ("SUSAR: report required", "bad"),
    NO_SIGNAL: ("No signal", "good"),
    FLAG_FOR_REVIEW: ("Flagged for review", "warn"),
    SIGNAL: ("Signal", "warn"),
    STOPPING_RULE_MET: ("Stopping rule met", "bad"),
    ON_TRACK: ("On track", "good"),
    REVIEW_REQUIRED: ("Review required", "warn"),
    PROCEED: ("Proceed", "good"),
    REFER_TO_DSMB: ("Refer to the DSMB", "warn"),
    HALT: ("Halt", "bad"),
    REOPENED: ("Reopened", "info"),
    CLOSED: ("Closed: no longer found", "plain"),
}
"""Each one's label and tone."""


@dataclass(frozen=True)
class AgentDefinition:
    """`verdicts` are in ascending severity.

    An `unblinded` agent sees arms, so its output is audited as blinded data.
    """

    task_type: str
    name: str
    description: str
    permission: str
    verdicts: tuple[str, ...]
    fallback: str
    unblinded: bool = False
    can_refer: bool = False

    def get_most_severe(self, *verdicts: str) -> str:
        return max(verdicts, key=self.verdicts.index)

    def get_failure_verdict(self, rule_verdict: str) -> str:
        """The verdict when a configured model fails.

        EXCLUDED then becomes the fallback verdict, for the PI to decide.
        """
        return (
            self.fallback if rule_verdict == EXCLUDED else self.get_most_severe(rule_verdict, self.fallback)
        )

    @property
    def choices(self) -> list[str]:
        """The verdicts that a reviewer may choose."""
        settled = [verdict for verdict in self.verdicts if verdict not in UNDETERMINED_VERDICTS]
        return settled + [REFER_TO_ETHICS_BOARD] * self.can_refer


ELIGIBILITY = AgentDefinition(
    "eligibility_screening",
    "Eligibility screening",
    "Checks participants against each criterion of the design, and shows the evidence.",
    "oversee_eligibility",
    (ELIGIBLE, MARGINAL, EXCLUDED),
    MARGINAL,
    can_refer=True,
)
SUSAR = AgentDefinition(
    "susar_assessment",
    "SUSAR assessment",
    "Judges each serious or Grade 4 or 5 event, and works out when its report is due.",
    "oversee_safety",
    (NOT_SUSAR, SUSAR_REQUIRED),
    SUSAR_REQUIRED,
    unblinded=True,
)
DSMB = AgentDefinition(
    "dsmb_signals",
    "DSMB signals",
    "Compares adverse events by term, arm and site, and applies the stopping rules.",
    "oversee_safety",
    (NO_SIGNAL, FLAG_FOR_REVIEW, SIGNAL, STOPPING_RULE_MET),
    FLAG_FOR_REVIEW,
    unblinded=True,
)
SUPERVISION = AgentDefinition(
    "trial_supervision",
    "Trial supervision",
    "Checks enrolment, visits and dropout, and finds the sites that stand out.",
    "oversee_conduct",
    (ON_TRACK, REVIEW_REQUIRED),
    REVIEW_REQUIRED,
)
ADVICE = AgentDefinition(
    "amendment_advice",
    "Amendment advice",
    "Advises on an amendment, from its impact report and the open safety findings.",
    "oversee_amendments",
    (PROCEED, REFER_TO_DSMB, HALT),
    REFER_TO_DSMB,
)
AGENT_DEFINITIONS = {
    definition.task_type: definition for definition in (ELIGIBILITY, SUSAR, DSMB, SUPERVISION, ADVICE)
}
