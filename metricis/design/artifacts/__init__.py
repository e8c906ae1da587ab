"""One Pydantic model per artifact type: its validation, edit form, diff labels and API schema."""

from collections.abc import Mapping
from typing import Any

from metricis.design.artifacts.base import Artifact, Key
from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from metricis.design.artifacts.cutover import CutoverPlan
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyEventDef, StudyInfo

__all__ = ["ARTIFACT_TYPES", "Artifact", "Key", "parse_artifact"]

ARTIFACT_TYPES: dict[str, type[Artifact]] = {
    model.artifact_type: model
    for model in (
        StudyInfo,
        StudyEventDef,
        FormDef,
        Rule,
        Arm,
        EligibilityCriterion,
        Objective,
        Endpoint,
        BatteryVersion,
        EventLinking,
        ConsentVersion,
        ConsentTrigger,
        CutoverPlan,
    )
}


def parse_artifact(artifact_type: str, state: Mapping[str, Any]) -> Artifact:
    """Raises `pydantic.ValidationError` if the state does not have the type's shape."""
    return ARTIFACT_TYPES[artifact_type].model_validate(state)
