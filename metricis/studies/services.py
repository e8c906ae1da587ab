"""Creating a study, and managing its settings, sites and members."""

import contextlib
import json
import zoneinfo
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from hashlib import sha256
from typing import Any

import pydantic
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from metricis.audit.trail import log_event
from metricis.core.errors import (
    ConflictError,
    InvalidInputError,
    PermissionDeniedError,
    format_validation_error,
)
from metricis.studies.access import get_study_access, lock_and_authorize, lock_study
from metricis.studies.config import StudyConfig
from metricis.studies.models import Member, Site, Study
from metricis.studies.roles import Role
from metricis.studies.signatures import authenticate_signer


@transaction.atomic
def create_study(*, name: str, actor: User) -> Study:
    """The creator becomes its data manager."""
    if not actor.has_perm("studies.add_study"):
        raise PermissionDeniedError("Your account may not create studies. An administrator can allow it.")
    study = Study.objects.create(name=name, config=StudyConfig().model_dump())
    log_event(study.pk, actor, "study_create", study, after={"name": name, **study.config})
    member = Member.objects.create(study=study, user=actor, role=Role.DATA_MANAGER)
    log_event(study.pk, actor, "member_add", member, after={"role": member.role})
    return study


@contextlib.contextmanager
def _lock_for_management(study: Study, actor: User, as_admin: bool) -> Iterator[Study]:
    """A study is managed by its data managers and, from the admin site, by administrators."""
    with lock_study(study.pk) as current:
        if not (as_admin and actor.has_perm("studies.change_study")):
            get_study_access(study.pk, actor, "manage_study")
        yield current


def validate_study_config(study: Study, changes: Mapping[str, Any]) -> dict[str, Any]:
    try:
        config = StudyConfig.model_validate({**study.config, **changes})
    except pydantic.ValidationError as error:
        raise InvalidInputError(format_validation_error(error)) from error
    if study.settings.blinded and not config.blinded:
        raise PermissionDeniedError("Turning blinding off takes the principal investigator's signature.")
    return config.model_dump()


def update_study(
    *,
    study: Study,
    actor: User,
    name: str = "",
    config: Mapping[str, Any] | None = None,
    as_admin: bool = False,
) -> Study:
    """Settings that `config` leaves out stay as they are."""
    with _lock_for_management(study, actor, as_admin) as current:
        old = {"name": current.name, **current.settings.model_dump()}
        current.name, current.config = name or current.name, validate_study_config(current, config or {})
        new = {k: v for k, v in {"name": current.name, **current.config}.items() if v != old[k]}
        if new:
            current.save()
            log_event(study.pk, actor, "study_update", current, before={k: old[k] for k in new}, after=new)
        return current


def unblind_study(*, study: Study, actor: User, username: str, password: str, reason: str) -> Study:
    get_study_access(study.pk, actor, "unblind_study")
    signer = authenticate_signer(study.pk, actor, study, username, password)
    with lock_and_authorize(study.pk, actor, "unblind_study") as access:
        study = access.study
        if not study.settings.blinded:
            raise ConflictError("The study is not blinded.")
        study.config = {**study.config, "blinded": False}
        study.save()
        signed = json.dumps({"study": str(study.pk), "blinded": False, "reason": reason})
        signer.sign(study, "I approve turning blinding off", sha256(signed.encode()).hexdigest())
        change = {"before": {"blinded": True}, "after": {"blinded": False}}
        log_event(study.pk, actor, "study_unblind", study, reason=reason, **change)
        return study


def set_study_archived(*, study: Study, actor: User, archived: bool, reason: str) -> Study:
    """An archived study keeps all its records and is read-only, apart from `ARCHIVED_PERMISSIONS`."""
    with lock_and_authorize(study.pk, actor, "manage_study") as access:
        study = access.study
        if bool(study.archived_at) == archived:
            raise ConflictError(f"The study is {'already' if archived else 'not'} archived.")
        study.archived_at = timezone.now() if archived else None
        study.save(update_fields=["archived_at"])
        change = {"before": {"archived": not archived}, "after": {"archived": archived}}
        log_event(
            study.pk,
            actor,
            "study_archive" if archived else "study_unarchive",
            study,
            reason=reason,
            **change,
        )
        return study


@cache
def list_time_zones() -> list[str]:
    return sorted(zoneinfo.available_timezones())


def save_site(*, study: Study, actor: User, site: Site | None = None, **values: str) -> Site:
    """Adds a site or changes `site`. `values` are its code, name, country and time zone."""
    with lock_and_authorize(study.pk, actor, "manage_study"):
        before = None
        if site:
            site.refresh_from_db()
            before = {field: getattr(site, field) for field in values}
        site = site or Site(study=study)
        for field, value in values.items():
            setattr(site, field, value)
        if site.time_zone not in list_time_zones():
            raise InvalidInputError(
                f"{site.time_zone!r} is not a time zone. Use a name such as America/Toronto."
            )
        if study.sites.filter(code=site.code).exclude(pk=site.pk).exists():
            raise ConflictError(f"The study already has a site {site.code}.")
        site.save()
        action = "site_create" if before is None else "site_update"
        log_event(study.pk, actor, action, site, before=before, after=values)
        return site


def _describe_member(member: Member) -> dict[str, Any]:
    return {"role": member.role, "sites": [site.code for site in member.sites.all()]}


def _reject_self_change(user: User, actor: User) -> None:
    if user.pk == actor.pk:
        raise PermissionDeniedError(
            "Nobody changes their own role. Ask another data manager or an administrator."
        )


def set_member(
    *,
    study: Study,
    actor: User,
    username: str,
    role: str,
    sites: Sequence[str] | None = None,
    keep_role: bool = False,
    as_admin: bool = False,
) -> tuple[Member, bool]:
    """Add a member, or change their `role` and `sites` (site codes).

    With `keep_role`, a member who has another role is refused. Return the member and whether it was created.
    """
    with _lock_for_management(study, actor, as_admin):
        user = User.objects.filter(username=username, is_active=True).first()
        if user is None:
            raise InvalidInputError(
                f"There is no active user named {username!r}. An administrator can add one."
            )
        _reject_self_change(user, actor)
        matched_sites = list(study.sites.filter(code__in=sites or []))
        if unknown := set(sites or []) - {site.code for site in matched_sites}:
            raise InvalidInputError(f"The study has no site {', '.join(sorted(unknown))}.")
        member, added = Member.objects.get_or_create(study=study, user=user, defaults={"role": role})
        if keep_role and member.role != role:
            raise ConflictError(
                f"{username} is already this study's {member.get_role_display().lower()}. "
                "To give them another role, change the existing member."
            )
        before = None if added else _describe_member(member)
        member.role = role
        member.save()
        if sites is not None:
            member.sites.set(matched_sites)
        if (after := _describe_member(member)) != before:
            log_event(
                study.pk,
                actor,
                "member_add" if added else "member_update",
                member,
                before=before,
                after=after,
            )
        return member, added


def remove_member(*, member: Member, actor: User, as_admin: bool = False) -> None:
    with _lock_for_management(member.study, actor, as_admin):
        _reject_self_change(member.user, actor)
        if current := Member.objects.filter(pk=member.pk).first():
            log_event(member.study_id, actor, "member_remove", current, before=_describe_member(current))
            current.delete()
