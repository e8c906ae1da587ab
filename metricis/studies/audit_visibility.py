"""Which values of an audit entry a role may read.

Every reader of the trail sees that an entry exists, with its time, actor and action. A role that may not see
all participants sees values only where this module allows them, so a new action is withheld by default.
Other roles see all values except those of objects whose own pages need a permission that they lack.
The rules apply on reading, and therefore cover entries of any age.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Q
from django.utils.module_loading import import_string

from metricis.audit.models import AuditEntry
from metricis.studies.access import StudyAccess

OPEN_ACTIONS = frozenset(
    """
    study_create study_update study_unblind study_archive study_unarchive study_export
    site_create site_update site_activate site_approval
    member_add member_update member_remove identity_confirm identity_confirm_refused credential_reset
    audit_redact ai_document_upload ai_document_archive ai_document_fail
    ai_document_purge_start ai_document_purge
    ai_changeset_create ai_changeset_validate ai_changeset_apply ai_changeset_reject ai_changeset_revert
    ai_item_added ai_item_withdrawn ai_item_answered ai_item_accepted ai_item_rejected ai_item_modified
    ai_item_needs_input ai_item_pending design_add design_change design_remove
    version_create version_submit version_return version_approve version_publish version_supersede
    version_export ai_version_explain comment_add comment_resolve comment_reopen
    """.split()  # noqa: SIM905
)
"""Actions on the design, the team and the settings, which never hold participant data."""

SIGNATURE_ACTIONS = frozenset({"signature_create", "signature_refused"})
OPEN_SIGNED_TYPES = frozenset({"study", "metadataversion"})

OPEN_KEYS: Mapping[str, frozenset[str]] = {
    "participant_move": frozenset({"version"}),
    "audit_export": frozenset({"format"}),
    "ai_task_start": frozenset({"task_type"}),
    "ai_task_complete": frozenset({"changeset_id", "model_id"}),
}
"""For other actions, the keys of `before`, `after` and `data` that every reader sees."""

OPEN_LABEL_TYPES = frozenset({"study", "site", "metadataversion", "cutover", "participant", "agentrun"})
"""Object types whose label every reader sees. A participant's label is their study identifier."""

PERMISSIONS_BY_OBJECT_TYPE = {
    "plan": "manage_plans",
    "step": "manage_plans",
    "message": "manage_plans",
    "cohort": "manage_cohorts",
    "conceptset": "manage_cohorts",
    "impactreport": "see_impact_reports",
    "safetyreport": "oversee_safety",
}
"""Object types whose label and values need a permission besides seeing all participants."""


class VisibleValues(NamedTuple):
    values: dict[str, Any]
    is_withheld: bool


class AuditVisibility:
    """Filters entries for one member. Create it once for a page or an export."""

    def __init__(self, access: StudyAccess) -> None:
        self.can_view_arms = access.can_view_arms
        self.can_view_participants = access.can("see_participants") and access.can("see_all_sites")
        self.permissions = access.permissions
        self.restricted_types = {
            name for name, permission in PERMISSIONS_BY_OBJECT_TYPE.items() if not access.can(permission)
        }
        self.find_required_permission = import_string(settings.AUDIT_PERMISSION_RESOLVER)

    def filter_values(self, entry: AuditEntry) -> VisibleValues:
        """`is_withheld` never depends on blinded values, whose mere presence can reveal an arm."""
        stored = entry.detail.values
        values = {name: value for name, value in stored.items() if name not in ("blinded", "address")}
        can_view_object = self.can_view_participants and entry.object_type not in self.restricted_types
        permission = self.find_required_permission(entry.object_type, values)
        if (can_view_object and (permission is None or permission in self.permissions)) or _is_open(entry):
            if self.can_view_arms and self.can_view_participants:
                values["data"] = values.get("data", {}) | stored.get("blinded", {})
            return VisibleValues(values, False)
        open_keys = OPEN_KEYS.get(entry.action, frozenset())
        visible = {
            name: selected
            for name in ("before", "after", "data")
            if (selected := {k: v for k, v in values.get(name, {}).items() if k in open_keys})
        }
        if (can_view_object or entry.object_type in OPEN_LABEL_TYPES) and "object" in values:
            visible["object"] = values["object"]
        return VisibleValues(visible, visible != values)

    def build_label_condition(self) -> Q:
        """Matches the entries whose object label is visible, so that a search cannot probe the others."""
        if self.can_view_participants:
            return ~Q(object_type__in=self.restricted_types)
        return Q(action__in=OPEN_ACTIONS) | Q(object_type__in=OPEN_LABEL_TYPES)


def _is_open(entry: AuditEntry) -> bool:
    if entry.action in SIGNATURE_ACTIONS:
        return entry.object_type in OPEN_SIGNED_TYPES
    return entry.action in OPEN_ACTIONS
