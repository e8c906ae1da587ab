"""Counts of participants by version for each site."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import Count

from metricis.design.artifacts.cutover import CutoverPlan
from metricis.design.models import MetadataVersion
from metricis.participants.impact.consent import find_new_cutover_plan
from metricis.participants.models import (
    ACTIVE_STATUSES,
    Participant,
    SiteActivation,
    Todo,
)
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import StudyAccess
from metricis.studies.models import Site


@dataclass(frozen=True)
class SiteRollout:
    """The counts are of active participants. Those `awaiting_cutover` are behind their site's version,
    and have not been asked to re-consent."""

    site: Site
    version: MetadataVersion | None
    activations: list[SiteActivation]
    by_version: dict[int, int]
    awaiting_consent: int
    awaiting_cutover: int

    @property
    def active(self) -> int:
        return sum(self.by_version.values())

    @property
    def approvals_owed(self) -> list[SiteActivation]:
        return [activation for activation in self.activations if not activation.approved_on]


def list_site_rollouts(access: StudyAccess, version_history: VersionHistory) -> list[SiteRollout]:
    version_counts: dict[object, Counter[int]] = defaultdict(Counter)
    active = Participant.objects.visible_to(access).filter(status__in=ACTIVE_STATUSES).order_by()
    for site_id, version_id, count in active.values_list("site_id", "version_id").annotate(Count("pk")):
        version_counts[site_id][version_history.get_version_number(version_id)] += count
    reconsent_counts: dict[object, Counter[int]] = defaultdict(Counter)
    requests = Todo.objects.visible_to(access).filter(kind=Todo.Kind.RECONSENT, done_at=None).order_by()
    grouped = requests.values_list("participant__site_id", "participant__version_id").annotate(Count("pk"))
    for site_id, version_id, count in grouped:
        reconsent_counts[site_id][version_history.get_version_number(version_id)] += count

    def build_site_rollout(site: Site) -> SiteRollout:
        version, counts, site_reconsents = (
            version_history.get_site_version(site.pk),
            version_counts[site.pk],
            reconsent_counts[site.pk],
        )
        # A hazard's removal does not wait for re-consent.
        urgent = (activation := version_history.get_latest_activation(site.pk)) and activation.hazard_reason
        waiting = counts if urgent else counts - site_reconsents
        behind = sum(count for number, count in waiting.items() if version and number < version.number)
        activations = version_history.activations.get(site.pk, [])
        return SiteRollout(
            site, version, activations, dict(sorted(counts.items())), site_reconsents.total(), behind
        )

    return [build_site_rollout(site) for site in access.list_sites()]


def get_signed_plan(version_history: VersionHistory, version: MetadataVersion) -> CutoverPlan | None:
    """The cutover plan that this amendment brought, which the PI's signature covers."""
    *earlier, design = version_history.get_designs(version).values()
    return find_new_cutover_plan(earlier[-1], design) if earlier else None
