"""Generates an impact report's summary and narratives from its counts. Does not import Django."""

from collections import Counter, defaultdict

from ai_assistant.amendments.classification import ClassifiedChange
from metricis.design.formatting import format_count, format_list
from metricis.participants.dates import format_date
from metricis.participants.impact import AmendmentImpact

# One template for each kind of impact, in display order. {who} is a count such as "20 participants", and
# {which} names the visits.
NARRATIVE_TEMPLATES = {
    "added": "{which} is still ahead for {who}, and is added to their schedule.",
    "not_applicable": "{which} is already past for {who}: it is not applicable, and never counts as missed.",
    "moved": "{which} moves to a new date for {who}.",
    "removed": "{which} is taken off the schedule of {who}.",
    "out_of_window": "{which} would fall outside its window for {who}. Visits already "
    "done stand as recorded.",
    "window_changed": "The window of {which} changes for {who}.",
    "forms_changed": "The procedures at {which} change for {who}.",
    "arm_unknown": "{which} depends on the arm, which for {who} matches none in the design.",
    "reconsent": "Re-consent is needed from {who}.",
    "notice": "Notice of the change is due to {who}.",
    "consent_unknown": "No consent date is on record for {who}, so consent is owed.",
    "held": "Queued assessments are held until re-consent for {who}.",
    "issued": "New assessments are issued to {who}.",
    "reissued": "Queued assessments are cancelled and reissued for {who}.",
    "redated": "Queued assessments are kept, with new dates, for {who}.",
    "cancelled": "Queued assessments are cancelled for {who}.",
    "released": "Held assessments are released for {who}.",
    "finishing": "Assessments in progress finish as they started for {who}.",
}


def format_participant_count(number: int) -> str:
    return f"{number:,} participant{'s' * (number != 1)}"


def build_narratives(impact: AmendmentImpact) -> dict[str, str]:
    """Return a narrative for each kind of impact with a non-zero total."""
    visits: dict[str, Counter[str]] = defaultdict(Counter)
    for outcome in impact.outcomes:
        for effect in outcome.visits:
            visits[effect.kind][effect.name] += 1
    narratives = {}
    for kind, sentence in NARRATIVE_TEMPLATES.items():
        if total := impact.totals[kind]:
            names = visits[kind].most_common()
            text = sentence.format(
                who=format_participant_count(total),
                which=names[0][0] if len(names) == 1 else "at least one visit",
            )
            text = text if len(names) == 1 else text[0].upper() + text[1:]
            visit_breakdown = (
                f" By visit: {format_list([f'{name} ({n:,})' for name, n in names])}."
                if len(names) > 1
                else ""
            )
            narratives[kind] = text + visit_breakdown
    return narratives


def summarize_changes(changes: list[ClassifiedChange]) -> str:
    if not changes:
        return "Nothing in the design changes."
    levels = Counter(change.level for change in changes)
    level_counts = [
        f"{levels[level]} {level}" for level in ("breaking", "compatible", "cosmetic") if levels[level]
    ]
    if len(level_counts) == 1:
        return f"{format_count(len(changes), f'{changes[0].level} change')} to the design."
    return f"{format_count(len(changes), 'change')} to the design: {format_list(level_counts)}."


def build_impact_summary(changes: list[ClassifiedChange], impact: AmendmentImpact) -> str:
    totals, opening = impact.totals, summarize_changes(changes)
    if not totals["participants"]:
        return f"{opening} The study has no participants yet."
    screening = f", and {totals['screening']:,} in screening" if totals["screening"] else ""
    enrolment_sentence = (
        f"As of {format_date(impact.as_of)}, {format_participant_count(totals['started'])} had started, "
        f"with {totals['on_study']:,} still on study{screening}."
    )
    if totals["reconsent"]:
        return f"{opening} {enrolment_sentence} Re-consent is needed from {totals['reconsent']:,}."
    notice_clause = f", but {totals['notice']:,} must be told" if totals["notice"] else ""
    return f"{opening} {enrolment_sentence} Nobody need consent again{notice_clause}."
