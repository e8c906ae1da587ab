"""Repairs a design so that it can be applied or exported, and logs each repair."""

from collections.abc import Iterable
from typing import Any

from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.forms import Code, FormDef, FormField, Rule
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.checks import check_design
from metricis.design.formatting import format_number
from metricis.design.proposals import ProposalQuestion
from metricis.exchange.identifiers import NameAllocator, remove_artifacts
from metricis.exchange.parsed_file import ParsedDesignFile
from metricis.exchange.types import LossCollector

# The fields to clear for each of these finding codes.
CLEARED_FIELDS = {
    "window_negative": ("window_before", "window_after"),
    "anchor_cycle": ("anchor_event_oid", "anchor_offset_days"),
}


def repair_artifacts(artifacts: Iterable[Artifact], log: LossCollector) -> list[Artifact]:
    by_key = {artifact.key: artifact for artifact in artifacts}
    missing = set()
    for artifact in by_key.values():
        for key in artifact.iter_references():
            if key not in by_key:
                missing.add(key)
                log.add("A reference to something the file does not define was left out", key[1])
    return [_repair_artifact(artifact, log) for artifact in remove_artifacts(by_key.values(), missing)]


def remove_blocking_errors(reading: ParsedDesignFile) -> None:
    """Removes the values in `reading` that would block applying it, recording a question or a loss
    for each.
    """
    for artifact in list(reading.artifacts.values()):
        if isinstance(artifact, FormDef):
            fields = [_clear_invalid_values(field, artifact, reading) for field in artifact.fields]
            reading.artifacts[artifact.key] = artifact.model_copy(update={"fields": fields})
    for finding in check_design(reading.design):
        if finding.severity != "error" or finding.key not in reading.artifacts:
            continue
        if finding.artifact_type == Rule.artifact_type:
            del reading.artifacts[finding.key]
            reading.losses.add("Edit checks that cannot be run here", finding.message)
        elif cleared := CLEARED_FIELDS.get(finding.code):
            reading.update_artifact(finding.key, **dict.fromkeys(cleared))
            _add_question(reading, finding.key, f"{finding.message} That was left empty. What should it be?")


def _clear_invalid_values(field: FormField, form: FormDef, reading: ParsedDesignFile) -> FormField:
    changes: dict[str, Any] = {}
    if field.minimum is not None and field.maximum is not None and field.minimum > field.maximum:
        limits = (
            f"a minimum of {format_number(field.minimum)} and a maximum of {format_number(field.maximum)}"
        )
        _add_question(
            reading, form.key, f"{field.name} has {limits}, so both were left empty. What is its range?"
        )
        changes |= {"minimum": None, "maximum": None}
    if not all(choice.code for choice in field.choices):
        reading.repairs.add("A choice with no code was left out", f"{form.name}: {field.name}")
        changes["choices"] = [choice for choice in field.choices if choice.code]
    return field.model_copy(update=changes) if changes else field


def _add_question(reading: ParsedDesignFile, key: Key, text: str) -> None:
    reading.questions[key].append(ProposalQuestion(key=f"{key[1]}: {text}", text=text))


def _repair_artifact(artifact: Artifact, log: LossCollector) -> Artifact:
    changes: dict[str, Any] = {}
    if not artifact.name.strip():
        log.add("Something with no name was named after its OID", artifact.oid)
        changes["name"] = artifact.oid
    if isinstance(artifact, StudyEventDef):
        forms: dict[str, FormRef] = {}
        for ref in artifact.forms:
            if forms.setdefault(ref.form_oid, ref) is not ref:
                log.add("A form listed twice at a visit is listed once", f"{artifact.name}: {ref.form_oid}")
        changes["forms"] = list(forms.values())
    if isinstance(artifact, FormDef):
        names = NameAllocator()
        changes["fields"] = [_repair_field(field, artifact, names, log) for field in artifact.fields]
    return artifact.model_copy(update=changes)


def _repair_field(field: FormField, form: FormDef, names: NameAllocator, log: LossCollector) -> FormField:
    changes: dict[str, Any] = {}
    location = f"{form.name}: {field.name}"
    if (name := names.allocate(field.name or "FIELD")) != field.name:
        log.add("A variable name used twice in a form was numbered", f"{location} is now {name}")
        changes["name"] = name
    codes: dict[str, Code] = {}
    for choice in field.choices:
        if codes.setdefault(choice.code, choice).label != choice.label:
            log.add("A code used twice keeps its first label", f"{location}: {choice.code}, {choice.label}")
    if len(codes) < len(field.choices):
        changes["choices"] = list(codes.values())
    return field.model_copy(update=changes) if changes else field
