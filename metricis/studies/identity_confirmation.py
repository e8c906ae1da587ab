"""Two-person account recovery: after an administrator's reset, a second person restores signing."""

from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q

from metricis.accounts.authentication import get_credentials_error
from metricis.accounts.models import CredentialReset
from metricis.accounts.passwords import has_temporary_password
from metricis.audit.models import AuditEntry
from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, PermissionDeniedError
from metricis.studies.access import get_study_access, lock_and_authorize, lock_study
from metricis.studies.models import IdentityConfirmation, Member, Study

STATEMENT = "This person told me directly that they chose the account's current password and can sign in."
SIGNING_SUSPENDED_MESSAGE = (
    "An administrator reset your credentials. You can sign again after another member of this study "
    "confirms your identity on the Team and sites page."
)


def get_unconfirmed_resets(study_id: UUID, user: User) -> list[CredentialReset]:
    """Return the resets of `user` that suspend signing in the study, oldest first.

    A confirmation counts only in its own study, because an administrator can create a study and choose its
    members. For a study created after the reset, a confirmation in any study counts.
    """
    created_at = Study.objects.filter(pk=study_id).values("created_at")
    confirmations = IdentityConfirmation.objects.filter(
        Q(study_id=study_id) | Q(reset__created_at__lt=created_at)
    )
    return list(user.credential_resets.exclude(pk__in=confirmations.values("reset_id")))


def confirm_identity(*, member: Member, actor: User, username: str, password: str, reason: str) -> None:
    """Restore signing for `member`. `username` and `password` are the actor's; `reason` is the method."""
    get_study_access(member.study_id, actor)
    if fault := get_credentials_error(actor, username, password):
        with lock_study(member.study_id):
            log_event(member.study_id, actor, "identity_confirm_refused", member, reason=fault)
        raise PermissionDeniedError(fault)
    with lock_and_authorize(member.study_id, actor, "see_study") as access:
        resets = _get_confirmable_resets(member)
        _require_independence(access.member, resets)
        _save_confirmations(member, resets, actor, reason)


def confirm_identity_as_operator(*, member: Member, reason: str) -> None:
    """Restore signing from the server's command line, for a study that has no independent member."""
    with lock_study(member.study_id):
        _save_confirmations(member, _get_confirmable_resets(member), None, reason)


def _get_confirmable_resets(member: Member) -> list[CredentialReset]:
    if not (resets := get_unconfirmed_resets(member.study_id, member.user)):
        raise ConflictError(f"{member} has no credential reset to confirm.")
    if has_temporary_password(member.user):
        raise ConflictError(f"{member} must first sign in and change the temporary password.")
    return resets


def _require_independence(confirmer: Member, resets: list[CredentialReset]) -> None:
    """Refuse a `confirmer` whose account or membership an administrator of `resets` could control."""
    administrator_ids = {reset.administrator_id for reset in resets}
    additions = AuditEntry.objects.filter(
        chain=str(confirmer.study_id), action="member_add", object_pk=str(confirmer.pk)
    )
    if confirmer.user_id == resets[0].user_id:
        cause = "You cannot confirm your own identity."
    elif confirmer.user_id in administrator_ids:
        cause = "You reset these credentials, so you cannot confirm the identity."
    elif has_temporary_password(confirmer.user) or get_unconfirmed_resets(confirmer.study_id, confirmer.user):
        cause = "An administrator also set your credentials, and your identity is not confirmed."
    elif additions.filter(actor_id__in=administrator_ids).exists():
        cause = "The administrator who reset these credentials also added you to the study."
    elif confirmer.study.created_at < resets[0].created_at < confirmer.created_at:
        cause = "You joined the study after the reset."
    else:
        return
    raise PermissionDeniedError(
        f"{cause} Ask another member, or the server's operator if no member is eligible."
    )


def _save_confirmations(
    member: Member, resets: list[CredentialReset], actor: User | None, reason: str
) -> None:
    IdentityConfirmation.objects.bulk_create(
        IdentityConfirmation(study_id=member.study_id, reset=reset) for reset in resets
    )
    data = {"statement": STATEMENT, "reset_by": sorted({reset.administrator.username for reset in resets})}
    log_event(member.study_id, actor, "identity_confirm", member, reason=reason, data=data)
