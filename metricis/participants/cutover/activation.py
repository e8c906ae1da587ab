"""Putting a published version live at a site."""

from datetime import date

from django.contrib.auth.models import User

from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.models import MetadataVersion
from metricis.participants.dates import to_site_date
from metricis.participants.models import SiteActivation
from metricis.participants.services.editing import validate_past_date
from metricis.participants.version_history import VersionHistory, get_site_today
from metricis.studies.access import lock_and_authorize
from metricis.studies.models import Site


def activate_site(
    *,
    site: Site,
    version: MetadataVersion,
    actor: User,
    approved_on: date | None = None,
    reference: str = "",
    hazard_reason: str = "",
) -> SiteActivation:
    """Records the site's approval. To remove an immediate hazard a version may go first, with the reason;
    calling this again then records the approval that follows."""
    with lock_and_authorize(site.study_id, actor, "run_cutover") as access:
        version_history, today, hazard_reason = (
            VersionHistory(access.study),
            get_site_today(site),
            hazard_reason.strip(),
        )
        published = version_history.by_id.get(version.pk)
        if published is None or published.published_at is None:
            raise ConflictError(f"{version} is not published, so no site can use it yet.")
        validate_past_date("The date of approval", approved_on, today)
        earlier = version_history.activations.get(site.pk, [])
        if unapproved := next((a for a in earlier if a.version_id == version.pk and not a.approved_on), None):
            return _record_approval(unapproved, actor, approved_on, reference)
        live = version_history.fallback or version_history.get_site_version(site.pk)
        assert live is not None
        if live.number >= version.number:
            raise ConflictError(f"Site {site.code} is already on version {live.number}.")
        if not (approved_on or hazard_reason):
            raise InvalidInputError(
                "Give the date of the site's approval, or the immediate hazard that this removes."
            )
        earliest_date = today if hazard_reason or not approved_on else approved_on
        values = {
            "live_on": max(
                earliest_date,
                to_site_date(published.published_at, site.time_zone),
                *(a.live_on for a in earlier),
            ),
            "approved_on": approved_on,
            "reference": reference.strip(),
        }
        activation = site.activations.create(version=version, hazard_reason=hazard_reason, **values)
        before, after = {"version": live.number}, {"version": version.number, **values}
        log_event(
            site.study_id, actor, "site_activate", site, before=before, after=after, reason=hazard_reason
        )
        return activation


def _record_approval(
    activation: SiteActivation, actor: User, day: date | None, reference: str
) -> SiteActivation:
    if day is None:
        raise InvalidInputError(
            f"{activation.version} is already live at this site. Give the date of its approval."
        )
    activation.approved_on, activation.reference = day, reference.strip()
    activation.save()
    after = {"version": activation.version.number, "approved_on": day, "reference": activation.reference}
    log_event(activation.site.study_id, actor, "site_approval", activation.site, after=after)
    return activation
