"""Which permission the values of an oversight audit entry need. `settings.AUDIT_PERMISSION_RESOLVER`."""

from collections.abc import Mapping
from typing import Any

from ai_assistant.oversight.registry import AGENT_DEFINITIONS, ELIGIBILITY, SUPERVISION, SUSAR
from ai_assistant.oversight.rules.settings_schemas import ConductSettings


def find_required_permission(object_type: str, values: Mapping[str, Any]) -> str | None:
    """The permission of the page that shows an entry's `values`, or None if oversight adds no restriction.

    The agent is identified by the object label, so that entries of any age are covered with no query.
    """
    if object_type == "charter":
        is_conduct = values.get("after", {}).keys() <= ConductSettings.model_fields.keys()
        return SUPERVISION.permission if is_conduct else SUSAR.permission
    if object_type not in ("finding", "agentrun"):
        return None
    for agent in AGENT_DEFINITIONS.values():
        if values.get("object", "").startswith(agent.name):
            # The checklist shows eligibility evidence and decisions to all who see the participant.
            return None if agent is ELIGIBILITY else agent.permission
    # A finding whose label was redacted gets the strictest permission.
    return SUSAR.permission if object_type == "finding" else None
