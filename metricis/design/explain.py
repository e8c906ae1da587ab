"""Describes the differences between two designs in English sentences."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from metricis.design.artifacts import ARTIFACT_TYPES, Artifact
from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from metricis.design.artifacts.cutover import CutoverPlan
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyEventDef
from metricis.design.design import Design
from metricis.design.diff import ArtifactChange, FieldChange, diff_designs
from metricis.design.formatting import (
    NameResolver,
    format_count,
    format_entry_name,
    format_list,
    format_timing,
    format_window,
    list_schema_fields,
)
from metricis.design.severity import LEVELS, Level, classify_change

MAX_QUOTE_LENGTH = 160
VERBS = {"create": "adds", "update": "changes", "deprecate": "removes"}


@dataclass(frozen=True)
class ExplainedChange:
    """The description and severity of the change to one artifact."""

    artifact_type: str
    oid: str
    text: str
    level: Level
    reason: str


@dataclass(frozen=True)
class DiffExplanation:
    """`points` has the most serious changes first."""

    summary: str
    points: list[ExplainedChange]


def explain_diff(old: Design, new: Design) -> DiffExplanation:
    return explain_changes(diff_designs(old, new), old.with_changes(new).get_name)


def explain_changes(changes: list[ArtifactChange], name_of: NameResolver) -> DiffExplanation:
    points = []
    for change in changes:
        severity = classify_change(change)
        points.append(
            ExplainedChange(
                *change.artifact.key, describe_change(change, name_of), severity.level, severity.reason
            )
        )
    points.sort(key=lambda point: -LEVELS.index(point.level))
    return DiffExplanation(_summarize_changes(changes, points), points)


def describe_change(change: ArtifactChange, name_of: NameResolver) -> str:
    """One change as a sentence."""
    artifact = change.artifact
    subject = f"The {artifact.noun} {_quote_text(artifact.name)}"
    if change.action == "create":
        return f"{subject} is added. {summarize_artifact(artifact, name_of)}".rstrip(". ") + "."
    if change.action == "deprecate":
        return f"{subject} is removed."
    return f"{subject}: {'; '.join(_iter_change_clauses(change, name_of))}."


def _summarize_changes(changes: list[ArtifactChange], points: list[ExplainedChange]) -> str:
    if not changes:
        return "The two designs are the same."
    parts = []
    for action, verb in VERBS.items():
        types = Counter(c.artifact.artifact_type for c in changes if c.action == action)
        if types:
            counts = [format_count(n, ARTIFACT_TYPES[t].noun) for t, n in types.items()]
            parts.append(f"{verb} {format_list(counts, len(ARTIFACT_TYPES))}")
    levels = Counter(point.level for point in points)
    if levels["breaking"]:
        effect = (
            f"{format_count(levels['breaking'], 'change')} may affect "
            "enrolled participants or collected data."
        )
    elif levels["compatible"]:
        effect = "Nothing already collected or planned is affected."
    else:
        effect = "Only wording and layout change."
    return f"This {'; '.join(parts)}. {effect}"


def summarize_artifact(artifact: Artifact, name_of: NameResolver) -> str:
    """Returns a one-line description of `artifact`, without its name."""
    match artifact:
        case StudyEventDef():
            timing = f"{format_timing(artifact, name_of)} {format_window(artifact)}".strip()
            return f"{timing}, with {format_count(len(artifact.forms), 'form')}"
        case FormDef():
            return format_count(len(artifact.fields), "field") if artifact.fields else "No fields yet"
        case Rule():
            return f"On {name_of(('form_def', artifact.form_oid))}, {artifact.expression} must hold"
        case Arm():
            return artifact.description
        case EligibilityCriterion():
            return artifact.text
        case BatteryVersion():
            return format_list([module.name for module in artifact.modules], len(artifact.modules))
        case EventLinking():
            battery, visit = (
                ("battery_version", artifact.battery_oid),
                ("study_event_def", artifact.event_oid),
            )
            return f"{name_of(battery)} runs at {name_of(visit)}"
        case ConsentVersion():
            again = "; enrolled participants must sign it" if artifact.requires_reconsent else ""
            return f"Version {artifact.version}{again}"
        case ConsentTrigger():
            consent = name_of(("consent_version", artifact.consent_oid))
            return f"{consent} is due: {artifact.when.replace('_', ' ')}"
        case CutoverPlan():
            return (
                f"Re-consent: {artifact.reconsent}; {format_count(len(artifact.checklist), 'checklist step')}"
            )
    return ""


def _iter_change_clauses(change: ArtifactChange, name_of: NameResolver) -> Iterator[str]:
    """Entries added to or removed from one list are combined into one clause."""
    artifact = change.artifact
    parts = {spec.name: spec.part for spec in list_schema_fields(type(artifact))}
    entries: dict[tuple[str, str], list[str]] = {}
    for field in change.changes:
        part = parts[field.path[0]]
        if part and len(field.path) == 2 and field.kind != "moved":
            entries.setdefault((field.label, field.kind), []).append(
                format_entry_name(part, field.new or field.old, name_of)
            )
        else:
            yield _describe_field_change(field)
    for (label, kind), names in entries.items():
        are, direction = "is" if len(names) == 1 else "are", "to" if kind == "added" else "from"
        yield f"{format_list(names, len(names))} {are} {kind} {direction} its {label.split(',')[0].lower()}"


def _describe_field_change(field: FieldChange) -> str:
    *parent_labels, attribute = field.label.split(" › ")
    if field.kind == "moved":
        return f"{attribute} moves from position {field.old} to {field.new}"
    if field.path == ("name",):
        return f"renamed from {_quote_text(field.before)}"
    if field.path == ("target_day",) and None not in (field.old, field.new):
        shift = (
            f"{format_count(abs(field.new - field.old), 'day')} "
            f"{'later' if field.new > field.old else 'earlier'}"
        )
        return f"moves {shift}, from day {field.old} to day {field.new}"
    subject = attribute[0].lower() + attribute[1:] if attribute[1:].islower() else attribute
    subject += f" of {' '.join(parent_labels[1::2])}" if parent_labels else ""
    before, after = (
        _quote_text(shown) if isinstance(value, str | list | dict) else shown.lower()
        for shown, value in ((field.before, field.old), (field.after, field.new))
    )
    if field.kind != "changed":
        return (
            f"{after} is added to the {subject}" if field.after else f"{before} is removed from the {subject}"
        )
    if not field.before:
        return f"{subject} is set to {after}"
    if not field.after:
        return f"{subject} is cleared (it was {before})"
    if max(len(field.before), len(field.after)) > MAX_QUOTE_LENGTH:
        return f"in the {subject}, {_describe_word_changes(field)}"
    return f"{subject} changes from {before} to {after}"


def _describe_word_changes(field: FieldChange) -> str:
    """Quotes only the changed words of a long text, which a truncated quotation could omit."""
    removed, added = (" … ".join(span.text.strip() for span in side if span.changed) for side in field.words)
    if removed and added:
        return f"{_quote_text(removed)} becomes {_quote_text(added)}"
    return (
        f"{_quote_text(removed)} is removed"
        if removed
        else f"{_quote_text(added)} is added"
        if added
        else "spacing changes"
    )


def _quote_text(text: str) -> str:
    return f"“{text[:MAX_QUOTE_LENGTH]}{'…' if len(text) > MAX_QUOTE_LENGTH else ''}”"
