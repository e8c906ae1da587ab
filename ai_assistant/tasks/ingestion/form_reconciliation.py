"""The parts of reconciliation that concern forms' fields, edit checks, logs and objectives."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ai_assistant.tasks.ingestion.forms.build import is_log_event
from ai_assistant.tasks.ingestion.forms.proposals import is_unlisted_form
from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design
from metricis.design.expressions import list_field_references
from metricis.design.proposals import Proposal, ProposalSet
from metricis.exchange.identifiers import remove_artifacts
from metricis.exchange.matching import ArtifactMatches, match_designs
from metricis.text.normalization import fold_case

VISIT_REFERENCE = re.compile(r"\[([^\[\]]+)\](?=\[)")


def list_log_oids(proposed: ProposalSet) -> set[str]:
    events = [proposal.artifact for proposal in proposed.proposals if is_log_event(proposal)]
    return {ref.form_oid for event in events if isinstance(event, StudyEventDef) for ref in event.forms}


def limit_to_schedule(proposed: ProposalSet, build: Design) -> ProposalSet:
    """A build from another system is compared with what the protocol states, not with the library.

    The log event remains only for the logs that the schedule lists and `build` lacks.
    """
    removed = {
        p.artifact.key for p in proposed.proposals if is_unlisted_form(p) or isinstance(p.artifact, Rule)
    }
    if any(isinstance(each, Objective | Endpoint) for each in build):  # it has its own wording and links
        removed |= {
            p.artifact.key for p in proposed.proposals if isinstance(p.artifact, Objective | Endpoint)
        }
    listed = Design(
        p.artifact
        for p in proposed.proposals
        if isinstance(p.artifact, FormDef) and p.artifact.key not in removed
    )
    paired = match_designs(listed, build, several=True).old_oids
    proposals = []
    for proposal in proposed.proposals:
        for artifact in remove_artifacts([proposal.artifact], removed):
            if is_log_event(proposal) and isinstance(artifact, StudyEventDef):
                missing = [ref for ref in artifact.forms if ("form_def", ref.form_oid) not in paired]
                proposals += [
                    replace(proposal, artifact=artifact.model_copy(update={"forms": missing}))
                ] * bool(missing)
            else:
                proposals.append(replace(proposal, artifact=artifact))
    return replace(proposed, proposals=proposals)


def match_checks_and_objectives(pairing: ArtifactMatches, new: Design, old: Design) -> None:
    """Matches by content, then objectives and endpoints by OID. `pairing` must already have the forms."""

    def get_identity(artifact: Artifact, is_new: bool) -> object:
        if isinstance(artifact, Rule):
            oids = (
                pairing.old_oids.get(("form_def", artifact.form_oid), [None])
                if is_new
                else [artifact.form_oid]
            )
            return oids[0], artifact.name
        return artifact.artifact_type, fold_case(getattr(artifact, "text", ""))

    types = (Rule, Objective, Endpoint)
    unmatched = {get_identity(each, False): each for each in old if isinstance(each, types)}
    for artifact in (each for each in new if isinstance(each, types)):
        if match := unmatched.pop(get_identity(artifact, True), None):
            pairing.add_match(artifact.key, match.oid)
    for key in [each.key for each in unmatched.values()]:
        if key in new.by_key and key not in pairing.old_oids:
            pairing.add_match(key, key[1])


def has_custom_fields(form: FormDef) -> bool:
    """Whether it has fields that a reading of the protocol would not give back."""
    return any(not field.source for field in form.fields)


def merge_form_content(new: FormDef, old: FormDef) -> dict[str, Any]:
    """The protocol decides the fields that cite it. The design keeps its version of the others."""
    if old.stub and not old.fields:
        return {name: value for name, value in new if name != "form_oid"}
    if new.stub or not any(field.source for field in old.fields):
        return {}
    old_fields, new_names = {field.name: field for field in old.fields}, {field.name for field in new.fields}
    fields = []
    for field in new.fields:
        existing, is_stated = old_fields.get(field.name), field.source.startswith("Protocol")
        if existing and is_stated:
            stated = {
                name: getattr(field, name) for name in ("label", "choices", "data_type", "help", "source")
            }
            fields.append(existing.model_copy(update=stated))
        elif existing or is_stated or field.name.removesuffix("U") not in old_fields:
            fields.append(existing or field)
    for index, field in enumerate(old.fields):
        if field.name not in new_names and not field.source.startswith(("Protocol", "Library")):
            fields.insert(index, field)
    if {field.name: field for field in fields} == old_fields:
        fields = old.fields
    return {"fields": fields, "time_points": new.time_points or old.time_points}


def translate_visit_references(artifact: Artifact, oids: Mapping[Key, str]) -> Artifact:
    if not isinstance(artifact, Rule):
        return artifact
    expression = VISIT_REFERENCE.sub(
        lambda m: f"[{oids.get(('study_event_def', m[1]), m[1])}]", artifact.expression
    )
    return artifact.model_copy(update={"expression": expression})


def fit_to_final_fields(proposals: list[Proposal], design: Design) -> tuple[list[Proposal], set[Key]]:
    """Drops the checks and omissions that name fields which their forms will not have.

    Also returns the keys of the design's own checks whose fields the proposals remove.
    """
    final = design.with_changes(proposal.artifact for proposal in proposals)
    names = {form.oid: {field.name for field in form.fields} for form in final.forms}
    points = {form.oid: {point.label for point in form.time_points} for form in final.forms}
    fitted = []
    for proposal in proposals:
        artifact = proposal.artifact
        if isinstance(artifact, StudyEventDef):
            refs = [
                ref.model_copy(
                    update={
                        "omitted_fields": [n for n in ref.omitted_fields if n in names.get(ref.form_oid, ())],
                        "time_points": [p for p in ref.time_points if p in points.get(ref.form_oid, ())],
                    }
                )
                for ref in artifact.forms
            ]
            fitted.append(replace(proposal, artifact=artifact.model_copy(update={"forms": refs})))
        elif not isinstance(artifact, Rule) or _list_variables(artifact) <= names.get(
            artifact.form_oid, set()
        ):
            fitted.append(proposal)
    lost = {form.oid: {field.name for field in form.fields} - names[form.oid] for form in design.forms}
    current = {proposal.artifact.key for proposal in fitted}
    return fitted, {
        rule.key
        for rule in design.all(Rule)
        if rule.key not in current and _list_variables(rule) & lost.get(rule.form_oid, set())
    }


def _list_variables(rule: Rule) -> set[str]:
    return {reference.name for reference in list_field_references(rule.expression)}
