"""Converts a parsed design file into proposals for a study, which may already have a design."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from metricis.design.artifacts import ARTIFACT_TYPES, Artifact, Key, parse_artifact
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import Arm
from metricis.design.design import Design
from metricis.design.diff import merge_states
from metricis.design.formatting import format_count, format_list
from metricis.design.proposals import Proposal, ProposalSet, RiskFlag
from metricis.exchange.extension import restore_original_oids
from metricis.exchange.formats import DesignExport
from metricis.exchange.identifiers import remove_artifacts, replace_oids
from metricis.exchange.matching import ArtifactMatches, match_designs
from metricis.exchange.parsed_file import ParsedDesignFile
from metricis.exchange.types import PLURALS, ExportMetadata

REMOVAL_CONFIDENCE = 0.7
FUZZY_MATCH_CONFIDENCE = 0.75  # Below the threshold for bulk acceptance


def summarize_contents(design: Design) -> str:
    """Such as "14 visits, 28 forms and 310 fields"."""
    counts = Counter(artifact.noun for artifact in design if artifact.artifact_type != "study_info")
    parts = [
        f"{n} {PLURALS[noun]}" if n > 1 and noun in PLURALS else format_count(n, noun)
        for noun in (model.noun for model in ARTIFACT_TYPES.values())
        if (n := counts[noun])
    ]
    fields = sum(len(form.fields) for form in design.forms)
    return format_list([*parts, *[format_count(fields, "field")] * bool(fields)], len(ARTIFACT_TYPES) + 1)


def add_removals(
    proposals: list[Proposal], design: Design, removed_keys: set[Key], reason: str
) -> list[Proposal]:
    """Adds proposals to remove `removed_keys`, and to update or remove the artifacts that reference them."""
    proposed = {proposal.artifact.key: proposal for proposal in proposals}
    result = design.with_changes(proposal.artifact for proposal in proposals)
    remaining = {artifact.key: artifact for artifact in remove_artifacts(result, removed_keys)}
    for key, artifact in result.by_key.items():
        cause = format_list(
            [
                design.get_name(other)
                for other in dict.fromkeys(artifact.iter_references())
                if other not in remaining
            ]
        )
        if key not in remaining:
            rationale = (
                reason.format(noun=artifact.noun)
                if key in removed_keys
                else f"It depends on {cause}, which would go."
            )
            proposed[key] = Proposal(
                design.by_key.get(key, artifact), rationale, REMOVAL_CONFIDENCE, remove=True
            )
        elif key in proposed:
            proposed[key].artifact = remaining[key]
        elif remaining[key] != artifact:
            proposed[key] = Proposal(
                remaining[key], f"It refers to {cause}, which would go.", REMOVAL_CONFIDENCE
            )
    return list(proposed.values())


def propose_import(reading: ParsedDesignFile, current: Design, document_id: str | None = None) -> ProposalSet:
    """Proposes only the differences between the file and an export of `current` in the same format."""
    imported, base, pairing = _align_designs(reading, current)
    by_oid = set(pairing.old_oids)
    oids = match_designs(imported, current, pairing).assign_oids(imported, current)
    proposals = []
    for artifact in imported:
        source = reading.sources[artifact.key].model_copy(update={"document_id": document_id})
        new = replace_oids(artifact, oids)
        rationale, confidence = f"As the file defines it, at {source.locator}.", 1.0
        if old := current.by_key.get(new.key):
            new = _merge_artifact(base.by_key.get(new.key), new, old)
            if artifact.key not in by_oid and artifact.name != old.name:
                rationale, confidence = f"{rationale} It is taken to be {old.name}.", FUZZY_MATCH_CONFIDENCE
        proposals.append(Proposal(new, rationale, confidence, [source], reading.questions[artifact.key]))
    removed_keys, retained_names = _find_absent_artifacts(base, pairing)
    flags = [*reading.flags, *_iter_risk_flags(reading)]
    if retained_names:
        message = (
            "The file holds only part of the design. It lacks "
            f"{format_list(retained_names)}, which are left as they are."
        )
        flags.append(RiskFlag(code="import_partial", message=message, severity="info"))
    proposals = add_removals(proposals, current, removed_keys, "The file has no such {noun}.")
    return ProposalSet(proposals, f"Read {summarize_contents(reading.design)} from {reading.title}.", flags)


def export_for_comparison(design: Design, format_name: str, build: Design) -> DesignExport:
    """Exports `design` in the way that `build` was: a blinded study's REDCap project has no arms."""
    stamp = ExportMetadata("Study", 0, "", "", datetime.fromtimestamp(0, UTC), is_blinded=not build.all(Arm))
    return DesignExport(design, format_name, stamp)


def _align_designs(reading: ParsedDesignFile, current: Design) -> tuple[Design, Design, ArtifactMatches]:
    """Returns the imported design, `current` after a round trip through the file's format, and the matches by
    OID.
    """
    imported, base, oids = reading.design, current, {}
    if len(current) and not reading.patches:  # A file with the extension is lossless
        export = export_for_comparison(current, reading.format_name, imported)
        oids = export.oids
        base = restore_original_oids(current, export.read_back, oids)
        placeholder_keys = {form.key for form in export.read_back.forms}
        # An export adds artifacts, such as a copy of a visit for each arm. An unchanged one is not new.
        placeholder_keys |= {a.key for a in export.read_back if _is_unchanged(a, imported.by_key.get(a.key))}
        placeholder_keys -= {(key[0], oids.get(key, key[1])) for key in current.by_key}
        imported = Design(remove_artifacts(imported, placeholder_keys))
    pairing = ArtifactMatches()
    # Match the exported OID first, because it may equal another artifact's original OID.
    unpaired = set(current.by_key)
    for key, oid in [*oids.items(), *((key, key[1]) for key in current.by_key)]:
        if key in unpaired and (found := (key[0], oid)) in imported.by_key and found not in pairing.old_oids:
            pairing.add_match(found, key[1])
            unpaired.remove(key)
    return imported, base, pairing


def _is_unchanged(exported: Artifact, imported: Artifact | None) -> bool:
    return imported is not None and dict(exported, order=0) == dict(imported, order=0)


def _merge_artifact(base: Artifact | None, imported: Artifact, current: Artifact) -> Artifact:
    if base is None:
        stated = imported.model_dump(mode="json", exclude_defaults=True)
        return parse_artifact(current.artifact_type, current.dump_state() | stated)
    if base == imported:
        return current
    base_state, imported_state = base.dump_state(), imported.dump_state()
    if isinstance(current, FormDef) and len(base_state["fields"]) == len(current.fields):
        _restore_variables(base_state, imported_state, current)
    return parse_artifact(
        current.artifact_type, merge_states(base_state, imported_state, current.dump_state()).state
    )


def _restore_variables(base: dict[str, Any], imported: dict[str, Any], current: FormDef) -> None:
    """REDCap rewrites variable names and codes to fit its rules.

    Restores the originals from `current`, in place.
    """
    fields_by_exported_name = {
        written["name"]: (written, field)
        for written, field in zip(base["fields"], current.fields, strict=True)
    }
    for entry in [*imported["fields"], *base["fields"]]:
        if found := fields_by_exported_name.get(entry["name"]):
            written, field = found
            codes = {a["code"]: b.code for a, b in zip(written["choices"], field.choices, strict=False)}
            entry["name"] = field.name
            entry["choices"] = [c | {"code": codes.get(c["code"], c["code"])} for c in entry["choices"]]


def _find_absent_artifacts(base: Design, pairing: ArtifactMatches) -> tuple[set[Key], list[str]]:
    """Returns (keys to remove, names to retain) for artifacts missing from the file.

    They are removed only if the file matches at least half of the visits, of the forms, and of their own
    type.
    """
    paired = pairing.old_keys
    absent = [
        artifact for artifact in base if artifact.key not in paired and artifact.artifact_type != "study_info"
    ]
    totals = Counter(artifact.artifact_type for artifact in base)
    found = Counter(kind for kind, _ in paired)
    schedule = ("study_event_def", "form_def")
    covers = {kind: 2 * found[kind] >= totals[kind] for kind in ARTIFACT_TYPES}
    is_full_design = all(covers[kind] for kind in schedule)
    removed_keys = {a.key for a in absent if is_full_design and covers[a.artifact_type]}
    return removed_keys, [artifact.name for artifact in absent if artifact.key not in removed_keys]


def _iter_risk_flags(reading: ParsedDesignFile) -> Iterator[RiskFlag]:
    for repair in reading.repairs.list_entries():
        message = f"{repair.what} ({format_count(repair.count, 'time')}): {'; '.join(repair.examples)}"
        yield RiskFlag(code="import_repaired", message=message[:2000])
    if losses := reading.losses.list_entries():
        named = format_list([f"{loss.what[:100]} ({loss.count})" for loss in losses], 12)
        message = f"Not imported: {named}. The run lists each, with its place in the file."
        yield RiskFlag(code="import_losses", message=message, severity="info")
