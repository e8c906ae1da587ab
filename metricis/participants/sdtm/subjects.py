"""Derives a participant's fields from their DM, DS and SV rows.

The tables may arrive in separate imports, so each is first reduced to facts, which are stored. The dates and
the status are a function of the latest facts from all three.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from metricis.participants.sdtm.domains import SdtmRow
from metricis.participants.sdtm.values import to_complete_date
from metricis.text.normalization import squash_text

SubjectFacts = dict[str, Any]
"""Dates as ISO 8601 text, perhaps partial. A key is absent until a table with its column is imported."""

UNITS_PER_YEAR = {"": 1, "YEAR": 1, "MONTH": 12, "WEEK": 52.18, "DAY": 365.25, "HOUR": 8766}
MAX_AGE_YEARS = 130
DATES = ("started", "first_dose", "ended", "left", "died", "consented", "collected")
ARM_FIELDS = ("arm", "arm_code", "actual_arm")
ENDING_FIELDS = ("status", "end_date", "end_reason", "died")
ACTIVE = ""
"""The `status` of an ending that has not happened: screening or on study, as the start date decides."""

SCREEN_FAILURE = re.compile(r"scre?e?n(ing)?[ _]?fail", re.I)
NO_ARM = re.compile(r"not ?(assigned|assgn|treated|trt)|unplan|^(double[- ])?(blind(ed)?|masked)$", re.I)
DEATH = re.compile(r"^(?:(?:subject|patient|participant) )?(?:death|died|dead|deceased)\b", re.I)
# These dispositions end participation, whatever the epoch.
FINAL = re.compile(r"lost to follow|withdr.*(subject|consent)|(subject|consent).*withdr", re.I)
ENDINGS = re.compile(
    r"complet|adverse|terminat|withdr|discontinu|decision|efficacy|violation|deviation|progress", re.I
)
TREATMENT = re.compile(r"(?<!post.)(?<!post)(?<!pre.)(?<!pre)treatment|drug|medication|therapy", re.I)
TREATMENT_END = re.compile(
    r"(complet|discontinu|end of)\w* (study )?(treatment|drug)|(treatment|drug) (complet|discontinu)", re.I
)
BEFORE_TREATMENT = re.compile(r"screen|run.?in|lead.?in|baseline|pre.?treatment", re.I)
AFTER_TREATMENT = re.compile(r"follow|end of (study|trial)|post.?treatment", re.I)


def compute_age_in_years(row: SdtmRow) -> float | None:
    age, unit = row.get("age"), row.get("age_unit", "").upper().rstrip("S")
    if age is None:
        return None
    if unit not in UNITS_PER_YEAR:
        raise ValueError("AGEU is not YEARS, MONTHS, WEEKS, DAYS or HOURS.")
    if not 0 <= (years := round(age / UNITS_PER_YEAR[unit], 3)) <= MAX_AGE_YEARS:
        raise ValueError(f"AGE {age:g} is not a possible age.")
    return years


def _get_term(row: SdtmRow) -> str:
    return row.get("coded_term") or row["term"]


def _is_completion(row: SdtmRow) -> bool:
    return _get_term(row).upper().startswith("COMPLET")


def _is_disposition_event(row: SdtmRow) -> bool:
    """False for a protocol milestone or another event."""
    if category := row.get("category"):
        return "DISPOSITION" in category.upper()
    return any(pattern.search(_get_term(row)) for pattern in (DEATH, SCREEN_FAILURE, FINAL, ENDINGS))


def find_final_epochs(dispositions: Iterable[SdtmRow], periods: Sequence[str]) -> set[str]:
    """The epochs in `dispositions` that nothing follows, there or in the design's ordered `periods`."""
    rows_by_subject: dict[str, list[SdtmRow]] = defaultdict(list)
    for row in dispositions:
        if row.get("epoch") and _is_disposition_event(row):
            rows_by_subject[row["subject"]].append(row)
    epochs = {row["epoch"] for rows in rows_by_subject.values() for row in rows}
    followed = {
        row["epoch"]
        for rows in rows_by_subject.values()
        for row in filter(_is_completion, rows)
        for other in rows
        if other["epoch"] != row["epoch"] and other.get("start", "") > row.get("start", "") > ""
    }
    names = [re.sub(r"period|phase|epoch", "", squash_text(period)) for period in periods]

    def is_final(epoch: str) -> bool:
        if (name := re.sub(r"period|phase|epoch", "", squash_text(epoch))) in names:
            return name == names[-1] and (
                bool(AFTER_TREATMENT.search(epoch)) or not any(map(AFTER_TREATMENT.search, epochs))
            )
        return bool(AFTER_TREATMENT.search(epoch))

    return {epoch for epoch in epochs - followed if not BEFORE_TREATMENT.search(epoch) and is_final(epoch)}


def _is_study_ending(row: SdtmRow, final_epochs: Set[str]) -> bool:
    """A disposition event may instead end only the treatment or one epoch."""
    term, scope, epoch = _get_term(row), row.get("subcategory", ""), row.get("epoch", "")
    if SCREEN_FAILURE.search(term) or DEATH.search(term):
        return True
    if TREATMENT.search(scope) or TREATMENT_END.search(term):
        return False
    if not epoch or epoch in final_epochs:
        return True
    if _is_completion(row):
        return False
    is_outside_treatment = BEFORE_TREATMENT.search(epoch) or AFTER_TREATMENT.search(epoch)
    return bool(FINAL.search(term) or "STUDY" in scope.upper() or is_outside_treatment)


def _is_treatment_ending(row: SdtmRow) -> bool:
    """The completion of one treatment epoch is not enough, because another may follow."""
    if TREATMENT.search(row.get("subcategory", "")) or TREATMENT_END.search(_get_term(row)):
        return True
    return bool(TREATMENT.search(row.get("epoch", ""))) and not _is_completion(row)


def extract_demographic_facts(row: SdtmRow) -> SubjectFacts:
    facts: SubjectFacts = {name: row[name][:21] for name in DATES if name in row}
    if "death_flag" in row:
        facts["death_flag"] = bool(row["death_flag"])
    if reasons := [row[name] for name in ("arm", "arm_code", "no_arm_reason") if name in row]:
        facts["screen_failure"] = any(map(SCREEN_FAILURE.search, reasons))
    return facts


def extract_disposition_facts(rows: Sequence[SdtmRow], final_epochs: Set[str]) -> SubjectFacts:
    """Only the first consent is taken. Later ones in DS do not say what was signed."""
    events = sorted(filter(_is_disposition_event, rows), key=lambda row: row.get("start", ""))
    endings = [row for row in events if _is_study_ending(row, final_epochs)]
    signed = [row.get("start", "") for row in rows if "CONSENT OBTAINED" in _get_term(row).upper()]
    treatment_endings = [row.get("start", "") for row in events if _is_treatment_ending(row)]
    later_events = [row for row in events if not BEFORE_TREATMENT.search(row.get("epoch", ""))]

    def summarize_last(candidates: Sequence[SdtmRow]) -> list[str] | None:
        return [_get_term(candidates[-1])[:200], candidates[-1].get("start", "")] if candidates else None

    return {
        "ending": summarize_last(endings),
        "last_event": summarize_last(later_events),
        "ds_death": any(DEATH.search(_get_term(row)) for row in rows),
        "ds_consented": min(filter(None, signed), default=""),
        "off_treatment": treatment_endings[-1] if treatment_endings else "",
    }


def extract_visit_facts(rows: Iterable[SdtmRow], day_zero_oids: Set[str]) -> SubjectFacts:
    days = sorted((str(row["start_date"]), row["event_oid"]) for row in rows if row.get("start_date"))
    return {
        "first_visit": days[0][0] if days else "",
        "last_visit": days[-1][0] if days else "",
        "day_zero": next((day for day, oid in days if oid in day_zero_oids), ""),
    }


def infer_facts(values: Mapping[str, Any]) -> SubjectFacts:
    """Facts that give `values`, for an imported participant who has none stored."""
    status, end = values["status"], str(values["end_date"] or "")
    facts: SubjectFacts = {"enrolled": str(values["enrolled_on"] or "")}
    if values["anchor_date"] or status == "on_study":
        facts["started"] = str(values["anchor_date"] or "unknown")
    if status == "ended":
        facts["left"] = end or "unknown"
    elif status in ("completed", "withdrawn", "screen_failed"):
        default_reason = "SCREEN FAILURE" if status == "screen_failed" else status.upper()
        facts["ending"] = [values["end_reason"] or default_reason, end]
    return facts


def get_consent_date(facts: SubjectFacts) -> Any:
    return to_complete_date(facts.get("consented") or facts.get("ds_consented", ""))


def get_start_text(facts: SubjectFacts) -> str:
    return facts.get("started") or facts.get("first_dose") or facts.get("day_zero", "")


def is_ended_by_reference_date(facts: SubjectFacts) -> bool:
    """RFENDTC is often the last dose. It ends participation only if DM has no RFPENDTC column, and neither
    DS nor SV shows follow-up."""
    ended = facts.get("ended", "")
    if not ended or "left" in facts or facts.get("off_treatment"):
        return False
    return facts.get("last_visit", "")[: len(ended)] <= ended


def _derive_ending(facts: SubjectFacts) -> dict[str, Any]:
    died = bool(facts.get("died") or facts.get("death_flag") or facts.get("ds_death"))
    left = facts.get("left") or (facts["ended"] if is_ended_by_reference_date(facts) else "")
    reason, end = facts.get("ending") or ("", "")
    died = died or bool(DEATH.search(reason))
    if reason:
        end = end or facts.get("died") or left
    elif died:
        reason, end = "DEATH", facts.get("died") or left
    elif left:  # DM says that it is over, so the last epoch's ending was the study's
        reason, end = (facts.get("last_event") or [""])[0], left
    if SCREEN_FAILURE.search(reason) or (not reason and facts.get("screen_failure")):
        status = "screen_failed"
    elif reason:
        status = "completed" if reason.upper().startswith("COMPLET") else "withdrawn"
    else:
        status = "ended" if left else ACTIVE
    return {"status": status, "end_date": to_complete_date(end), "end_reason": reason, "died": died}


def derive_participant_fields(facts: SubjectFacts) -> dict[str, Any]:
    """The dates and the ending that `facts` give. A partial date gives None."""
    values = _derive_ending(facts)
    values["anchor_date"] = to_complete_date(get_start_text(facts))
    contacts = [to_complete_date(facts.get(name, "")) for name in ("collected", "first_visit", "enrolled")]
    contacts += [get_consent_date(facts), values["anchor_date"]]
    values["enrolled_on"] = min(filter(None, contacts), default=None)
    last_dose = facts.get("off_treatment") or (facts.get("ended", "") if values["status"] == ACTIVE else "")
    values["off_treatment_on"] = to_complete_date(last_dose)
    return values


def extract_arms(row: SdtmRow) -> dict[str, str]:
    """A blank or masked arm is omitted, so that a blinded extract leaves the stored arm as it is."""
    arms = {name: row[name] for name in ARM_FIELDS if row.get(name)}
    return {name: arm for name, arm in arms.items() if not (SCREEN_FAILURE.search(arm) or NO_ARM.search(arm))}
