"""Rules for whether an amendment may proceed, given its changes and the trial's safety status."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

PROCEED, REFER_TO_DSMB, HALT = "PROCEED", "REFER_TO_DSMB", "HALT"
TREATMENT_ARTIFACT_LABELS = {"arm": "the treatment", "eligibility_criterion": "who may take part"}
MONITORING_ARTIFACT_TYPES = {"study_event_def", "form_def", "rule"}
REDUCTION_PATTERN = re.compile(r"\b(?:remov\w+|drop\w*|no longer|optional|conditional)\b", re.I)


@dataclass(frozen=True)
class TrialSafetyStatus:
    """Counts only: the PI is blinded, and must not learn a term or an arm."""

    stopping_rules_open: int = 0
    stopping_rules_confirmed: int = 0
    other_open: int = 0
    assessed: bool = True


def evaluate_amendment(
    changes: Sequence[Mapping[str, Any]] | None, unparsed_count: int, safety: TrialSafetyStatus
) -> tuple[str, list[str]]:
    """The verdict and its reasons. `changes` are an impact report's, or None if there is no report."""
    halt_reasons = (
        ["A stopping rule is met, and awaits the safety officer."] if safety.stopping_rules_open else []
    )
    if safety.stopping_rules_confirmed:
        halt_reasons.append("The safety officer has confirmed that a stopping rule is met.")
    referral_reasons = []
    if safety.other_open:
        referral_reasons.append(f"Open safety findings that may need action: {safety.other_open:,}.")
    if not safety.assessed:
        referral_reasons.append("The newest safety data has not been assessed.")
    if changes is None:
        referral_reasons.append("There is no impact report to judge the amendment by.")
    if unparsed_count:
        referral_reasons.append(
            f"Parts of the amendment that its impact report could not read: {unparsed_count}."
        )
    for change in changes or ():
        kind, text, is_substantive = change["artifact_type"], change["text"], change["level"] != "cosmetic"
        is_reduction = change["action"] == "deprecate" or (
            change["action"] == "update" and REDUCTION_PATTERN.search(text)
        )
        if kind in TREATMENT_ARTIFACT_LABELS and (is_substantive or change["need"] != "nothing"):
            referral_reasons.append(f"It changes {TREATMENT_ARTIFACT_LABELS[kind]}: {text}")
        elif kind in MONITORING_ARTIFACT_TYPES and is_substantive and is_reduction:
            referral_reasons.append(f"It may mean less monitoring: {text}")
    if halt_reasons or referral_reasons:
        return HALT if halt_reasons else REFER_TO_DSMB, halt_reasons + referral_reasons
    return PROCEED, [
        "No safety finding that may need action is open.",
        "It changes neither the treatment nor who may take part, and removes no monitoring.",
    ]
