"""Classifies a change's severity for a running study: cosmetic, compatible or breaking."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from metricis.design.artifacts.consent import ConsentVersion
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion
from metricis.design.diff import ArtifactChange, FieldChange

Level = Literal["cosmetic", "compatible", "breaking"]
LEVELS: tuple[Level, ...] = ("cosmetic", "compatible", "breaking")


@dataclass(frozen=True)
class ChangeSeverity:
    """Cosmetic: only wording or layout changes.

    Compatible: collected data and planned visits stay valid. Breaking: collected data, planned visits or
    signed consents may become invalid.
    """

    level: Level
    reason: str

    @property
    def rank(self) -> int:
        return LEVELS.index(self.level)


WORDING = ChangeSeverity("cosmetic", "Only the wording or layout changes.")
PROSPECTIVE = ChangeSeverity("compatible", "It applies from now on; what has been collected still stands.")
RELAXED = ChangeSeverity("compatible", "Everything that was allowed before is still allowed.")
MOVES_VISITS = ChangeSeverity("breaking", "Planned visit dates move for enrolled participants.")
NARROWER_WINDOW = ChangeSeverity("breaking", "Visits that were inside the window may now fall outside it.")
NARROWER_FIELD = ChangeSeverity("breaking", "Values already collected may no longer be valid.")
NEW_MEANING = ChangeSeverity("breaking", "Values already collected would change their meaning.")
NOT_COMPARABLE = ChangeSeverity("breaking", "Scores before and after the change may not be comparable.")

PRESENTATION_FIELDS = {
    "name",
    "label",
    "number",
    "period",
    "order",
    "notes",
    "note",
    "category",
    "section",
    "help",
    "source",
}
PRESENTATION_FIELDS |= {"message", "reason", "code_list", "translations", "control", "scale_labels", "matrix"}
TIMING_FIELDS = {"target_day", "is_day_zero", "anchor", "anchor_event_oid", "anchor_offset_days", "type"}
TIMING_FIELDS |= {"repeat_every_days", "repeat_until_day"}
WIDER_TYPES = {("integer", "float"), ("integer", "text"), ("float", "text"), ("choice", "multi_choice")}
REGIMEN = re.compile(
    r"\d+(?:[.,]\d+)?|(?<![a-z])(?:[mµμun]?g|mcg|ml|iu|kg|once|twice|daily|weekly|monthly|qd|qw|bid|tid|qid"
    r"|low|medium|high|placebo|oral|iv|sc|im|intravenous|subcutaneous|intramuscular)\b"
)
REMOVAL_REASONS = {
    "study_event_def": "Visits already planned or done lose their definition.",
    "form_def": "Data already collected on it loses its definition.",
    "arm": "Participants may be assigned to it.",
    "battery_version": "Assessments already planned with it can no longer be done.",
    "event_linking": "Assessments already planned at that visit are cancelled.",
    "consent_version": "Participants may have signed it.",
}


def classify_change(change: ArtifactChange) -> ChangeSeverity:
    """Returns the highest severity among the changes to one artifact."""
    if change.action == "deprecate":
        reason = REMOVAL_REASONS.get(change.artifact.artifact_type)
        return ChangeSeverity("breaking", reason) if reason else PROSPECTIVE
    if change.action == "create":
        return _classify_reconsent(change) or PROSPECTIVE
    return max((classify_field(change, f) for f in change.changes), key=lambda s: s.rank, default=WORDING)


def classify_field(change: ArtifactChange, field: FieldChange) -> ChangeSeverity:
    """Returns the severity of `field`, one of `change.changes`."""
    artifact, top = change.artifact, field.path[0]
    if (
        isinstance(artifact, Arm)
        and top == "name"
        and _extract_regimen_terms(field.old) != _extract_regimen_terms(field.new)
    ):
        return ChangeSeverity(
            "breaking", "The arm's name gives another dose or regimen than participants are on."
        )
    if top in PRESENTATION_FIELDS:
        return WORDING
    if isinstance(artifact, ConsentVersion):
        return _classify_reconsent(change) or (WORDING if top in ("summary", "version") else PROSPECTIVE)
    if isinstance(artifact, FormDef) and top == "fields":
        return _classify_form_field_change(change, field)
    if len(field.path) % 2 and field.path[-1] in PRESENTATION_FIELDS:
        return WORDING
    if artifact.artifact_type == "study_event_def":
        return _classify_visit_change(field)
    if top == "modules" or (artifact.artifact_type == "event_linking" and top.endswith("_oid")):
        return NOT_COMPARABLE
    if top == "repeating" and field.old:
        return ChangeSeverity("breaking", "Repeats already collected would have no place.")
    if isinstance(artifact, EligibilityCriterion):
        return ChangeSeverity("compatible", "It changes who may join from now on.")
    return WORDING if artifact.artifact_type == "study_info" else PROSPECTIVE


def _extract_regimen_terms(name: str) -> list[str]:
    return REGIMEN.findall(name.casefold())


def _classify_reconsent(change: ArtifactChange) -> ChangeSeverity | None:
    if isinstance(change.after, ConsentVersion) and change.after.requires_reconsent:
        return ChangeSeverity("breaking", "Participants must consent again before they continue.")
    return None


def _classify_visit_change(field: FieldChange) -> ChangeSeverity:
    top = field.path[0]
    if top in TIMING_FIELDS:
        return PROSPECTIVE if field.old in (None, "") else MOVES_VISITS
    if top in ("window_before", "window_after"):
        return NARROWER_WINDOW if _is_limit_lowered(field.old, field.new) else RELAXED
    if top == "arms" and field.new and (not field.old or set(field.old) - set(field.new)):
        return ChangeSeverity("breaking", "Participants in some arms no longer have this visit.")
    if field.kind == "removed":
        return ChangeSeverity("breaking", "Assessments already planned at this visit are cancelled.")
    return WORDING if field.kind == "moved" else PROSPECTIVE


def _classify_form_field_change(change: ArtifactChange, field: FieldChange) -> ChangeSeverity:
    attribute = field.path[2] if len(field.path) > 2 else None
    if "translations" in field.path[2::2]:
        return WORDING
    if field.kind == "removed":
        return ChangeSeverity("breaking", "Values already collected lose their definition.")
    if field.kind == "added":
        return PROSPECTIVE
    if attribute == "choices" and field.kind == "changed":
        return NEW_MEANING if _is_label_reassigned(change, field) else WORDING
    if field.kind == "moved" or attribute in PRESENTATION_FIELDS:
        return WORDING
    if attribute == "data_type":
        return RELAXED if (field.old, field.new) in WIDER_TYPES else NARROWER_FIELD
    if attribute == "is_record_id" or (attribute in ("unit", "calculation", "repeats") and field.old):
        return NEW_MEANING
    if attribute == "format" and field.new:
        return NARROWER_FIELD
    if attribute in ("maximum", "length"):
        return NARROWER_FIELD if _is_limit_lowered(field.old, field.new) else RELAXED
    if attribute == "minimum":
        return (
            NARROWER_FIELD
            if field.new is not None and (field.old is None or field.new > field.old)
            else RELAXED
        )
    return PROSPECTIVE


def _is_limit_lowered(old: Any, new: Any) -> bool:
    """Whether an upper limit decreased from `old` to `new`. None means no limit."""
    return new is not None and (old is None or new < old)


def _is_label_reassigned(change: ArtifactChange, field: FieldChange) -> bool:
    assert isinstance(change.before, FormDef)
    choices = (c for f in change.before.fields if f.name == field.path[1] for c in f.choices)
    return any(choice.label == field.new for choice in choices)
