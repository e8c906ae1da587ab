"""Which version of the design each site and participant is on."""

from datetime import date, datetime
from functools import cached_property
from uuid import UUID

from django.db.models import Max, Min
from django.utils import timezone

from metricis.design.design import Design
from metricis.design.models import MetadataVersion, get_working_design
from metricis.participants.dates import to_site_date
from metricis.participants.impact import AmendmentEvaluator
from metricis.participants.impact.schedule import VisitSchedule, get_visit_schedule
from metricis.participants.models import FirstEnrolment, Participant, SiteActivation
from metricis.studies.access import StudyAccess
from metricis.studies.models import Site, Study


def get_site_today(site: Site) -> date:
    return to_site_date(timezone.now(), site.time_zone)


class VersionHistory:
    """A study's published versions and site activations, read once. Make a new one under each lock.

    Every site begins on the starting version: the one that was current when the first participant
    joined. Each later version is an amendment, and reaches a site only by its activation.

    Versions are read without their content, so each `design` loads its forms only on demand.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        all_versions = list(study.versions.without_content())
        released = [version for version in all_versions if version.is_released]
        self._unreleased = [version for version in all_versions if not version.is_released]
        self.by_id = {version.pk: version for version in released}
        self.newest = released[-1] if released else None
        self._activation_rows = SiteActivation.objects.filter(site__study=study)
        ranges = (
            self._activation_rows.order_by()
            .values_list("site_id")
            .annotate(first=Min("version__number"), last=Max("version__number"))
        )
        self._live_numbers = {site_id: last for site_id, _, last in ranges}
        self._by_number = {version.number: version for version in released}
        first_activated = min((first for _, first, _ in ranges), default=None)
        first_enrolment = (
            FirstEnrolment.objects.filter(study=study).values_list("joined_at", flat=True).first()
        )
        joined: datetime | None = first_enrolment or study.participants.aggregate(at=Min("created_at"))["at"]
        began = joined or timezone.now()
        before = [v for v in released if v.published_at and v.published_at <= began]
        before = [v for v in before if first_activated is None or v.number < first_activated]
        self.start = before[-1] if before else released[0] if released else None
        self.versions = released[released.index(self.start) :] if self.start else []
        # Until anyone joins, a site's approval can still be recorded, which leaves the others on this one.
        self.fallback = released[-2] if len(released) > 1 and not (joined or first_activated) else None

    @cached_property
    def activations(self) -> dict[UUID, list[SiteActivation]]:
        """Every activation by site id, oldest first. There can be one for each site and version."""
        by_site: dict[UUID, list[SiteActivation]] = {}
        for row in self._activation_rows.filter(version__in=self.by_id).order_by("version__number"):
            row.version = self.by_id[row.version_id]
            by_site.setdefault(row.site_id, []).append(row)
        return by_site

    @cached_property
    def _latest_activations(self) -> dict[UUID, SiteActivation]:
        live_versions = {self._by_number[number] for number in self._live_numbers.values()}
        latest = {}
        for row in self._activation_rows.filter(version__in=live_versions):
            row.version = self.by_id[row.version_id]
            if row.version.number == self._live_numbers.get(row.site_id):
                latest[row.site_id] = row
        return latest

    def get_version(self, version_id: UUID | None) -> MetadataVersion | None:
        """The version that a row's `version_id` stands for. None until one is published."""
        return self.by_id[version_id] if version_id else self.start

    def get_version_number(self, version_id: UUID | None) -> int:
        """0 until a version is published."""
        version = self.get_version(version_id)
        return version.number if version else 0

    def get_latest_activation(self, site_id: UUID) -> SiteActivation | None:
        """The one that put the site on its current version."""
        return self._latest_activations.get(site_id)

    def get_site_version(self, site_id: UUID, on: date | None = None) -> MetadataVersion | None:
        """The version that is live at the site, or was on that day."""
        latest = self.get_latest_activation(site_id)
        if latest is None or on is None or latest.live_on <= on:
            return latest.version if latest else self.start
        live = [a for a in self.activations[site_id] if a.live_on <= on]
        return live[-1].version if live else self.start

    def get_visit_version(
        self, site_id: UUID, version_id: UUID | None, day: date | None
    ) -> MetadataVersion | None:
        """The version that a visit on `day` was done under: the participant's, or their site's then."""
        own, live = self.get_version(version_id), self.get_site_version(site_id, day)
        return min(own, live, key=lambda version: version.number) if own and live else None

    def get_designs(self, up_to: MetadataVersion | None = None) -> dict[int, Design]:
        """From the starting version on, by number. Until one is published, an empty design numbered 0."""
        versions = [v for v in self.versions if up_to is None or v.number <= up_to.number]
        return {version.number: version.design for version in versions} or {0: Design()}

    def list_designs_to_match(self) -> list[Design]:
        """The designs that imported visits are matched against.

        Until a version is published, the working draft.
        """
        return list(self.get_designs().values()) if self.start else [get_working_design(self.study)]

    def build_evaluator(self, version: MetadataVersion | None, *, blind: bool = False) -> AmendmentEvaluator:
        return AmendmentEvaluator(self.get_designs(version), blind=blind)

    def get_schedule(self, participant: Participant) -> VisitSchedule:
        version = self.get_version(participant.version_id)
        return get_visit_schedule(version.design if version else Design())

    @cached_property
    def arm_specific(self) -> frozenset[str]:
        """The OIDs of visits that reveal a participant's arm, in any published version.

        A draft counts only until the first publication, as imported visits are matched against it.
        """
        versions = list(self.by_id.values()) or self._unreleased
        return frozenset().union(*(get_visit_schedule(version.design).arm_specific for version in versions))

    def is_arm_specific(self, event_oid: str) -> bool:
        """If any visit is arm-specific, an unmatched visit (blank `event_oid`) may be one too."""
        return event_oid in self.arm_specific if event_oid else bool(self.arm_specific)

    def is_hidden(self, access: StudyAccess, event_oid: str) -> bool:
        """Whether the visit `event_oid` and its assessments must be hidden from `access`."""
        return not access.can_view_arms and self.is_arm_specific(event_oid)
