"""Services for a version's lifecycle: draft, in review, approved, published, superseded."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design import content
from metricis.design.artifacts import Key
from metricis.design.models import MetadataVersion, VersionOutline, VersionStatus, get_published_version
from metricis.design.outline import dump_outline
from metricis.studies.access import get_study_access, lock_and_authorize
from metricis.studies.models import Study
from metricis.studies.notifications import notify_members
from metricis.studies.signatures import authenticate_signer, reject_signature

APPROVAL_MEANING = "I have reviewed this study design and approve it for use"


def _require_status(version: MetadataVersion, verb: str, *allowed: VersionStatus) -> None:
    version.refresh_from_db()
    if version.status not in allowed:
        raise ConflictError(f"{version} is {version.get_status_display().lower()}, so it cannot be {verb}.")


def _set_status(
    version: MetadataVersion, actor: User, action: str, status: VersionStatus, **detail: Any
) -> None:
    before, version.status = version.status, status
    version.save()
    detail["data"] = {"content_hash": version.content_hash, **detail.get("data", {})}
    log_event(
        version.study_id,
        actor,
        action,
        version,
        before={"status": before},
        after={"status": status},
        **detail,
    )


def _notify(version: MetadataVersion, actor: User, permission: str, predicate: str) -> None:
    text = f"{version} {predicate}."
    notify_members(version.study, actor, text, version.get_absolute_url(), permission=permission)


def get_or_create_draft(
    *, study: Study, actor: User, version: MetadataVersion | None = None
) -> MetadataVersion:
    """Only for the ChangeSet services, which call it while holding the study lock."""
    newest = version or study.versions.last()
    if newest and newest.status == VersionStatus.DRAFT:
        return newest
    if newest and not newest.is_released:
        raise ConflictError(
            f"{newest} is {newest.get_status_display().lower()}, so it cannot be changed. Publish it first, "
            "or return it to draft, which voids any signature."
        )
    if version:
        raise ConflictError(f"{version} is published, and published versions never change.")
    stored = newest.content if newest else content.dump_content([])
    draft = MetadataVersion.objects.create(
        study=study,
        number=newest.number + 1 if newest else 1,
        content=stored,
        content_hash=content.hash_content(stored),
    )
    log_event(study.pk, actor, "version_create", draft, data={"copied_from": newest and newest.number})
    return draft


def write_draft(
    *,
    draft: MetadataVersion,
    put: Iterable[content.ArtifactEntry],
    remove: Iterable[Key],
    authors: Iterable[int],
    order: Sequence[Key] = (),
) -> None:
    """Only for the ChangeSet services, which audit what they write.

    The keys in `order` come first, in that order. Other artifacts keep their position, and new ones go last.
    """
    entries = {**draft.entries, **{entry.artifact.key: entry for entry in put}}
    entries = {key: entries[key] for key in order} | entries
    for key in remove:
        del entries[key]
    draft.content = content.dump_content(entries.values())
    draft.content_hash = content.hash_content(draft.content)
    draft.save()
    draft.authors.add(*authors)


def submit_version(*, version: MetadataVersion, actor: User) -> MetadataVersion:
    with lock_and_authorize(version.study_id, actor, "publish_versions"):
        _require_status(version, "submitted", VersionStatus.DRAFT)
        if not version.entries:
            raise ConflictError(f"{version} is empty. Apply a ChangeSet to it first.")
        version.submitted_at, version.return_reason = timezone.now(), ""
        version.authors.add(actor)
        _set_status(version, actor, "version_submit", VersionStatus.IN_REVIEW)
        _notify(version, actor, "approve_versions", "is waiting for your signature")
        return version


def return_version(*, version: MetadataVersion, actor: User, reason: str) -> MetadataVersion:
    """Returns `version` to draft and voids its signature. Used by the PI or a data manager."""
    with lock_and_authorize(version.study_id, actor, "return_versions"):
        _require_status(version, "returned to draft", VersionStatus.IN_REVIEW, VersionStatus.APPROVED)
        if not reason.strip():
            raise InvalidInputError("Give a reason for returning the version.")
        voided = {"voided_signature": version.approval_id} if version.approval_id else {}
        version.approval, version.submitted_at, version.return_reason = None, None, reason
        _set_status(version, actor, "version_return", VersionStatus.DRAFT, reason=reason, data=voided)
        _notify(version, actor, "return_versions", "was sent back to draft")
        return version


def approve_version(
    *, version: MetadataVersion, actor: User, username: str, password: str, content_hash: str = ""
) -> MetadataVersion:
    """`content_hash` is the hash of what the signer was shown; by default, of `version` as it was passed."""
    get_study_access(version.study_id, actor, "approve_versions")
    displayed_hash = content_hash or version.content_hash
    if version.authors.filter(pk=actor.pk).exists():
        raise reject_signature(
            version.study_id, actor, version, "You cannot approve a version that you authored."
        )
    signer = authenticate_signer(version.study_id, actor, version, username, password)
    with lock_and_authorize(version.study_id, actor, "approve_versions"):
        _require_status(version, "approved", VersionStatus.IN_REVIEW)
        if displayed_hash != content.hash_content(version.content):
            raise ConflictError(f"{version} has changed since you opened it. Review it again before signing.")
        version.approval = signer.sign(version, APPROVAL_MEANING, displayed_hash)
        _set_status(version, actor, "version_approve", VersionStatus.APPROVED)
        _notify(version, actor, "publish_versions", "is signed and ready to publish")
        return version


def publish_version(*, version: MetadataVersion, actor: User) -> MetadataVersion:
    with lock_and_authorize(version.study_id, actor, "publish_versions") as access:
        _require_status(version, "published", VersionStatus.APPROVED)
        if not version.signatures:
            raise ConflictError(f"{version} no longer matches what was signed, so it cannot be published.")
        if previous := get_published_version(access.study):
            _set_status(previous, actor, "version_supersede", VersionStatus.SUPERSEDED)
        version.published_at = timezone.now()
        VersionOutline.objects.create(version=version, text=dump_outline(version.content))
        _set_status(version, actor, "version_publish", VersionStatus.PUBLISHED)
        return version
