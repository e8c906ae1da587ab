"""Who may do what in a study. Pages, the API, services and tasks all read this one table."""

from django.db import models


class Role(models.TextChoices):
    DATA_MANAGER = "data_manager", "Data manager"
    PI = "pi", "Principal investigator"
    CRC = "crc", "Coordinator"
    MONITOR = "monitor", "Monitor"
    SAFETY_OFFICER = "safety_officer", "Safety officer"
    REVIEWER = "reviewer", "Reviewer"


DM, PI, CRC, MONITOR, SAFETY, REVIEWER = Role

PERMISSIONS: dict[str, set[Role]] = {
    "see_study": set(Role),
    "manage_study": {DM},
    "unblind_study": {PI},
    "read_audit": {DM, PI, MONITOR, SAFETY},
    "redact_audit": {DM},
    "export_study": {DM, PI},
    # Design
    "manage_documents": {DM},
    "manage_study_design": {DM},
    "manage_batteries": {DM},
    "manage_consent": {DM},
    "manage_amendments": {DM},
    "review_changesets": {DM},
    "see_changesets": {DM, PI, REVIEWER},
    "see_versions": {DM, PI, CRC, SAFETY, REVIEWER},
    "see_draft_versions": {DM, PI, REVIEWER},
    "write_comments": {DM, PI, REVIEWER},
    "return_versions": {DM, PI},
    "publish_versions": {DM},
    "approve_versions": {PI},
    # Participants. A reviewer has none of these, so `see_changesets` must never guard participant data.
    "see_impact_reports": {DM, PI},
    "see_participants": {DM, PI, CRC, SAFETY},
    "see_all_sites": {DM, PI, SAFETY},
    "see_blinded": {SAFETY},
    "enter_participants": {DM, CRC},
    "record_awareness": {DM, CRC, SAFETY},
    "import_participants": {DM},
    "use_imports": {DM, SAFETY},
    "run_cutover": {DM},
    "complete_checklists": {DM, PI, CRC, MONITOR, SAFETY},
    "manage_cohorts": {DM},
    # The assistant and oversight
    "see_runs": {DM, PI, SAFETY},
    "manage_plans": {DM},
    "oversee_conduct": {DM},
    "oversee_eligibility": {PI},
    "oversee_amendments": {PI},
    "oversee_safety": {SAFETY},
}

PERMISSIONS_BY_ROLE = {
    role: frozenset(name for name, roles in PERMISSIONS.items() if role in roles) for role in Role
}
