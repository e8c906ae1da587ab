"""A cutover plan as the impact report and the rollout page show it."""

from metricis.design.artifacts.cutover import CutoverPlan
from metricis.studies.roles import Role

POLICY_LABELS = {
    "reconsent": {
        "required": "Everyone signs again",
        "notice": "Participants are told; they sign again only if a consent asks for it",
        "none": "Only if a consent asks for it",
    },
    "queued": {
        "reissue": "Cancelled and reissued",
        "reissue_changed": "Reissued if the battery or date changes",
        "keep": "Kept",
    },
    "in_progress": {"finish": "Finish as started", "restart": "Restarted if the battery changes"},
    "awaiting_consent": {"hold": "Assessments are held", "continue": "Assessments go on, on the old version"},
}


def describe_cutover_plan(plan: CutoverPlan) -> dict[str, list[tuple[str, str]]]:
    """`policy` has each rule's title and words, and `checklist` each step's task and owner."""
    titles = {name: str(field.title) for name, field in CutoverPlan.model_fields.items()}
    return {
        "policy": [(titles[name], labels[getattr(plan, name)]) for name, labels in POLICY_LABELS.items()],
        "checklist": [(step.task, Role(step.owner).label) for step in plan.checklist],
    }
