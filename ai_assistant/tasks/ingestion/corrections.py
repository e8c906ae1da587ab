"""Lowers the confidence of proposals that would revert a reviewer's earlier correction."""

from collections import defaultdict
from dataclasses import replace

from ai_assistant.tasks.ingestion.citations import AMBIGUOUS_CONFIDENCE
from changesets.models import ChangeSetItem, ChangeSetStatus, ItemAction, ItemStatus
from metricis.design.artifacts import Artifact, Key
from metricis.design.design import Design
from metricis.design.formatting import format_list, list_schema_fields
from metricis.design.proposals import Proposal, ProposalSet
from metricis.studies.models import Study


def flag_reverted_corrections(proposed: ProposalSet, design: Design, study: Study) -> ProposalSet:
    changing = {p.artifact.oid for p in proposed.proposals if p.artifact != design.by_key.get(p.artifact.key)}
    history: dict[Key, list[ChangeSetItem]] = defaultdict(list)
    applied = ChangeSetItem.objects.filter(changeset__study=study, changeset__status=ChangeSetStatus.APPLIED)
    for item in applied.filter(artifact_oid__in=changing).order_by("changeset__applied_at"):
        history[item.key].append(item)

    def flag_proposal(proposal: Proposal) -> Proposal:
        key = proposal.artifact.key
        if not history[key] or not (
            warning := _describe_reverted_correction(proposal.artifact, design.by_key.get(key), history[key])
        ):
            return proposal
        return replace(
            proposal,
            rationale=f"{warning} {proposal.rationale}",
            confidence=min(proposal.confidence, AMBIGUOUS_CONFIDENCE),
        )

    return replace(proposed, proposals=[flag_proposal(proposal) for proposal in proposed.proposals])


def _describe_reverted_correction(new: Artifact, current: Artifact | None, items: list[ChangeSetItem]) -> str:
    """Describes the reviewer's decision that `new` contradicts, or returns ""."""
    last = items[-1]
    if current is None:
        was_refused = last.action == ItemAction.CREATE and last.status == ItemStatus.REJECTED
        was_removed = last.action == ItemAction.DEPRECATE and last.origin == "person"
        return "A person left this out of the design before." if was_refused or was_removed else ""
    new_state, current_state = new.dump_state(), current.dump_state()
    undone = [
        spec.title.lower()
        for spec in list_schema_fields(type(new))
        if new_state[spec.name] != current_state[spec.name]
        and any(_is_reviewer_choice(item, spec.name, current_state[spec.name]) for item in items)
    ]
    return f"This would undo what a person chose for its {format_list(undone)}." if undone else ""


def _is_reviewer_choice(item: ChangeSetItem, name: str, value: object) -> bool:
    """Whether a person gave the field this value, or kept it by rejecting another."""
    chosen = item.before_state if item.status == ItemStatus.REJECTED else item.after_state
    offered = item.before_state if item.origin == "person" else item.proposed_state
    return chosen is not None and chosen.get(name) == value != (offered or {}).get(name)
