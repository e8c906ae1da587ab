"""Role enforcement and the study lock. A non-member gets 404 and a role without the permission 403."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404

from metricis.core.errors import ConflictError, PermissionDeniedError
from metricis.studies.models import Member, Site, Study
from metricis.studies.roles import PERMISSIONS, PERMISSIONS_BY_ROLE, Role

ARCHIVED_PERMISSIONS = frozenset(
    {"read_audit", "redact_audit", "export_study", "manage_study", "oversee_safety", "record_awareness"}
)
"""What an archived study allows besides the `see_` permissions: inspection, access control and safety."""


@dataclass(frozen=True)
class StudyAccess:
    """One user's permissions in one study."""

    member: Member

    @property
    def study(self) -> Study:
        return self.member.study

    @property
    def user(self) -> User:
        return self.member.user

    @property
    def permissions(self) -> frozenset[str]:
        return PERMISSIONS_BY_ROLE[Role(self.member.role)]

    def can(self, permission: str) -> bool:
        return self.member.role in PERMISSIONS[permission]

    def require(self, permission: str) -> None:
        if not self.can(permission):
            roles = " or ".join(role.label.lower() for role in Role if role in PERMISSIONS[permission])
            actual_role = self.member.get_role_display().lower()
            raise PermissionDeniedError(f"This is for the study's {roles}. Your role is {actual_role}.")

    def require_unarchived(self, permission: str) -> None:
        if self.study.archived_at and not (
            permission.startswith("see_") or permission in ARCHIVED_PERMISSIONS
        ):
            raise ConflictError(
                "The study is archived, so it cannot be changed. A data manager can restore it."
            )

    @property
    def can_view_arms(self) -> bool:
        """Whether a participant's arm and dose may be shown to this person."""
        return self.can("see_blinded") or not self.study.settings.blinded

    def list_sites(self) -> QuerySet[Site]:
        """The sites whose participants this person may see."""
        return self.study.sites.all() if self.can("see_all_sites") else self.member.sites.all()


def get_study_access(study_id: UUID | str, user: User, permission: str = "see_study") -> StudyAccess:
    members = Member.objects.select_related("study", "user").filter(user__is_active=True)
    member = members.filter(study_id=study_id, user_id=user.pk).first()
    if member is None:
        raise Http404("No such study.")
    access = StudyAccess(member)
    access.require(permission)
    return access


@contextlib.contextmanager
def lock_study(study_id: UUID | str) -> Iterator[Study]:
    """A transaction that holds the study's lock.

    Every write to a study takes this one lock first, as it would take the study's audit chain anyway,
    so writers cannot deadlock. Re-read a record inside it before checking its state.
    """
    with transaction.atomic():
        yield Study.objects.select_for_update(no_key=True).get(pk=study_id)


@contextlib.contextmanager
def lock_and_authorize(study_id: UUID | str, actor: User, permission: str) -> Iterator[StudyAccess]:
    """Begin a transaction, lock the study and check that `actor` has `permission`.

    Every service starts with this.
    """
    with lock_study(study_id):
        access = get_study_access(study_id, actor, permission)
        access.require_unarchived(permission)
        yield access
