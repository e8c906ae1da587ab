"""Whether an adverse event is serious, unexpected and suspected, and when its report is due (ICH E2A)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import lru_cache

from ai_assistant.oversight.rules.settings_schemas import SafetySettings

NOT_SUSAR, SUSAR_REQUIRED = "NOT_SUSAR", "SUSAR_REQUIRED"
EXPEDITED_REPORT_DAYS, STANDARD_REPORT_DAYS = 7, 15

CRITERIA = {
    "death": "death",
    "life_threatening": "threat to life",
    "hospitalisation": "admission or a longer stay",
    "disability": "disability",
    "congenital_anomaly": "congenital anomaly",
    "medically_important": "medically important",
}
CAUSALITY_SYNONYMS = {
    "none": "none|not related|unrelated|no|n|not suspected|no reasonable possibility|definitely not related",
    "remote": "remote|remotely related",
    "unlikely": "unlikely|unlikely related|unlikely to be related|doubtful",
    "possible": "possible|possibly|possibly related",
    "probable": "probable|probably|probably related|likely|very likely",
    "definite": "definite|definitely|definitely related|certain|related|yes|y|suspected",
    "missing": "",
}
CAUSALITY = {
    wording: level for level, wordings in CAUSALITY_SYNONYMS.items() for wording in wordings.split("|")
}
# The severity up to which a listed reaction is expected. Anything more severe is unexpected.
SEVERITY_RANKS = {"": 0, "life threatening": 1, "fatal": 2}
FATAL = re.compile(
    r"(?:\d |(?:patient|subject|participant) |(?:result\w+ in|led to) )?(?:fatal|death|died|dead|deceased)\b"
)
LIFE_THREATENING = re.compile(r"(?<!non )(?<!not )(?<!not immediately )\blife ?threatening")


def normalize_text(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


@lru_cache(maxsize=256)
def is_fatal(wording: str) -> bool:
    """ "Death related to adverse event" is, and "ongoing at the time of death" is not."""
    return bool(FATAL.match(normalize_text(wording)))


@lru_cache(maxsize=256)
def determine_grade(grade: int | None, severity: str) -> int | None:
    """Many EDCs keep the grade under severity, as "Grade 4" or "Life-threatening". The higher counts."""
    wording = normalize_text(severity)
    numbered = re.match(r"(?:ctcae )?(?:grade |g)?([1-5])\b", wording)
    named = 5 if is_fatal(severity) else 4 if LIFE_THREATENING.search(wording) else 0
    return max(grade or 0, int(numbered[1]) if numbered else 0, named) or None


@dataclass(frozen=True)
class SusarCase:
    """`criteria` maps each of `CRITERIA` to yes, no or unknown. `flagged` is the overall serious flag.

    `reported` says that the case's initial report has been sent.
    """

    term: str
    criteria: Mapping[str, bool | None] = field(default_factory=dict)
    flagged: bool | None = None
    grade: int | None = None
    cancer: bool | None = None
    causality: str = ""
    outcome: str = ""
    aware_on: date | None = None
    worsened_on: date | None = None
    reported: bool = False

    @property
    def met(self) -> list[str]:
        died = self.grade == 5 or is_fatal(self.outcome)
        return [name for name in CRITERIA if self.criteria.get(name) or (name == "death" and died)]

    @property
    def denies_every_criterion(self) -> bool:
        return not self.met and all(self.criteria.get(name) is False for name in CRITERIA)

    @property
    def severity_rank(self) -> int:
        maybe_life_threatening = self.grade == 4 and self.criteria.get("life_threatening") is None
        return 2 if "death" in self.met else int("life_threatening" in self.met or maybe_life_threatening)


@dataclass(frozen=True)
class SusarCondition:
    """One of the three conditions. `holds` is None when it is unknown, which counts as yes."""

    name: str
    holds: bool | None
    why: str


@dataclass(frozen=True)
class SusarEvaluation:
    """The dates are those that apply if the event is a SUSAR. They are None without an awareness date."""

    serious: SusarCondition
    unexpected: SusarCondition
    suspected: SusarCondition
    days: int
    due_on: date | None
    full_report_on: date | None

    @property
    def tests(self) -> tuple[SusarCondition, SusarCondition, SusarCondition]:
        return self.serious, self.unexpected, self.suspected

    @property
    def verdict(self) -> str:
        return NOT_SUSAR if any(test.holds is False for test in self.tests) else SUSAR_REQUIRED


def evaluate_susar_case(case: SusarCase, settings: SafetySettings) -> SusarEvaluation | None:
    """Return None for an event that needs no review: not serious, and below Grade 4."""
    serious = SusarCondition("Serious", *_evaluate_seriousness(case))
    if serious.holds is False and (case.grade or 0) < 4:
        return None
    return SusarEvaluation(
        serious,
        SusarCondition("Unexpected", *_evaluate_unexpectedness(case, settings)),
        SusarCondition("Suspected to be related", *_evaluate_causality(case.causality, settings)),
        *compute_report_deadlines(case),
    )


def _evaluate_seriousness(case: SusarCase) -> tuple[bool | None, str]:
    if case.met:
        conflict_note = " The overall flag says not serious, but the criteria decide." * (
            case.flagged is False
        )
        return True, f"Criteria met: {', '.join(CRITERIA[name] for name in case.met)}.{conflict_note}"
    if case.cancer:
        return None, "It involves cancer, so a person must judge whether it is medically important."
    if case.severity_rank:
        return None, "It is Grade 4, and the record does not say whether it threatened life."
    if case.flagged and case.denies_every_criterion:
        return True, "The site calls it serious, although every criterion is answered no. Query the site."
    if case.flagged:
        return None, "It is flagged as serious, with no criterion given."
    if case.flagged is None and not case.denies_every_criterion:
        return None, "The record does not say whether it is serious."
    return False, "No seriousness criterion is met. Grade 4 goes to a person all the same."


@lru_cache(maxsize=8)
def _parse_expected_reactions(reactions: tuple[str, ...]) -> dict[str, int]:
    listed: dict[str, int] = {}
    for reaction in reactions:
        mark = re.search(r"\(\s*(fatal|life.threatening)\s*\)$", reaction, re.I)
        term = normalize_text(reaction[: mark.start()] if mark else reaction)
        listed[term] = max(listed.get(term, 0), SEVERITY_RANKS[normalize_text(mark[1]) if mark else ""])
    return listed


def _evaluate_unexpectedness(case: SusarCase, settings: SafetySettings) -> tuple[bool | None, str]:
    if not settings.expected_reactions:
        return None, "The study has no list of expected reactions."
    covered = _parse_expected_reactions(tuple(settings.expected_reactions)).get(normalize_text(case.term))
    if covered is None:
        return True, "It is not among the study's expected reactions."
    if case.severity_rank > covered:
        return (
            True,
            "It is listed as expected, but not as "
            f"{list(SEVERITY_RANKS)[case.severity_rank].replace(' ', '-')}.",
        )
    return False, "It is among the study's expected reactions."


def _evaluate_causality(causality: str, settings: SafetySettings) -> tuple[bool | None, str]:
    wording = normalize_text(causality)
    level = CAUSALITY.get(wording) if wording or not causality.strip() else None
    if level is None and wording in map(normalize_text, settings.unrelated_wordings):
        level = "none"
    if level is None:
        return None, f"Causality is given as “{causality}”, which is not a known term."
    counts = level in settings.suspected_causality
    given = "No causality is given" if level == "missing" else f"Causality is given as “{causality}”"
    holds = None if counts and level == "missing" else counts
    return holds, f"{given}, which the study {'counts' if counts else 'does not count'} as suspected."


def compute_report_deadlines(case: SusarCase) -> tuple[int, date | None, date | None]:
    """Return the reporting period in days, the first report's deadline and the full report's."""
    if case.aware_on is None:
        return EXPEDITED_REPORT_DAYS if case.severity_rank else STANDARD_REPORT_DAYS, None, None
    standard_due_on = case.aware_on + timedelta(STANDARD_REPORT_DAYS)
    if not case.severity_rank:
        return STANDARD_REPORT_DAYS, standard_due_on, None
    # News that a case has worsened starts a new clock, but never postpones a report that is still owed.
    start = max(case.aware_on, case.worsened_on or case.aware_on)
    expedited_due_on = start + timedelta(EXPEDITED_REPORT_DAYS)
    return (
        EXPEDITED_REPORT_DAYS,
        expedited_due_on if case.reported else min(expedited_due_on, standard_due_on),
        start + timedelta(STANDARD_REPORT_DAYS),
    )
