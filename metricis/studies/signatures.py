"""Electronic signatures: a user name and password, given each time, bound to a content hash."""

from dataclasses import dataclass
from uuid import UUID

from django.contrib.auth.models import User
from django.db import models

from metricis.accounts.authentication import get_credentials_error
from metricis.accounts.passwords import CHANGE_REQUIRED_MESSAGE, has_temporary_password
from metricis.audit.trail import log_event
from metricis.core.errors import PermissionDeniedError
from metricis.studies.access import lock_study
from metricis.studies.identity_confirmation import SIGNING_SUSPENDED_MESSAGE, get_unconfirmed_resets
from metricis.studies.models import Signature


@dataclass(frozen=True)
class Signer:
    """A user who has just re-authenticated in order to sign."""

    study_id: UUID
    user: User

    def sign(self, subject: models.Model, meaning: str, content_hash: str) -> Signature:
        name = self.user.get_full_name()
        signature = Signature.objects.create(
            study_id=self.study_id,
            user=self.user,
            signer_name=f"{name} ({self.user.username})" if name else self.user.username,
            meaning=meaning,
            subject_id=subject.pk,
            content_hash=content_hash,
        )
        log_event(
            self.study_id,
            self.user,
            "signature_create",
            subject,
            data={"signer": signature.signer_name, "meaning": meaning, "content_hash": content_hash},
        )
        return signature


def authenticate_signer(
    study_id: UUID, actor: User, subject: models.Model, username: str, password: str
) -> Signer:
    """Call this before the signing transaction opens, so that the audit entry for a failure is not rolled
    back.
    """
    if error := get_credentials_error(actor, username, password):
        raise reject_signature(study_id, actor, subject, error)
    if has_temporary_password(actor):
        raise reject_signature(study_id, actor, subject, CHANGE_REQUIRED_MESSAGE)
    if get_unconfirmed_resets(study_id, actor):
        raise reject_signature(study_id, actor, subject, SIGNING_SUSPENDED_MESSAGE)
    return Signer(study_id, actor)


def reject_signature(
    study_id: UUID, actor: User, subject: models.Model, reason: str
) -> PermissionDeniedError:
    with lock_study(study_id):
        log_event(study_id, actor, "signature_refused", subject, reason=reason)
    return PermissionDeniedError(reason)
