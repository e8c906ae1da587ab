"""The cutover plan: how enrolled participants move to an amended design.

It is an artifact, so the PI's signature covers it.
"""

from typing import Literal

from pydantic import Field

from metricis.design.artifacts.base import Artifact, ArtifactPart, Count, Oid, Text


class ChecklistStep(ArtifactPart):
    task: Text = Field(title="Task")
    owner: Literal["data_manager", "pi", "crc", "monitor", "safety_officer"] = Field(title="Owner")


class CutoverPlan(Artifact):
    """A plan governs only the version that adds or changes it. Later versions merely inherit its text.

    No policy touches completed entries, sites that are not yet approved, or those who have left the study.
    """

    artifact_type = "cutover_plan"
    noun = "cutover plan"
    oid_field = "plan_oid"
    oid_prefix = "CUT"

    plan_oid: Oid = Field(title="OID")
    version: Count | None = Field(default=None, title="For version")
    reconsent: Literal["required", "notice", "none"] = Field(
        default="required",
        title="Re-consent",
        description="A consent that is marked as needing re-consent is asked for whatever this says.",
    )
    queued: Literal["reissue", "reissue_changed", "keep"] = Field(
        default="reissue",
        title="Queued assessments",
        description="Cancel and reissue all, only those whose battery or date changes, or none.",
    )
    in_progress: Literal["finish", "restart"] = Field(
        default="finish",
        title="Assessments in progress",
        description="Finish on the version they started on, or restart those whose battery changes.",
    )
    awaiting_consent: Literal["hold", "continue"] = Field(
        default="hold",
        title="While re-consent is owed",
        description="Hold queued assessments, or let them continue on the old version.",
    )
    checklist: list[ChecklistStep] = Field(default=[], title="Checklist")
