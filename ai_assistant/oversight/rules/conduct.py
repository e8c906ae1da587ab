"""Trial conduct indicators: enrolment against plan, visit compliance, dropout and outlier sites."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from ai_assistant.oversight.rules.settings_schemas import ConductSettings
from ai_assistant.oversight.rules.sites import SiteRate, compare_sites
from ai_assistant.oversight.rules.statistics import Proportion, sum_proportions

CURVE_POINTS = 120
INDICATORS = {
    "dropout": ("Dropout", "Participants who withdrew, of those who started"),
    "missed": ("Missed visits", "Mandatory visits whose window closed, of those that were due"),
    "out_of_window": ("Visits out of window", "Of the visits done that have a stated window"),
    "events": ("Adverse event reporting", "Participants with any event, of those who started"),
}


class ParticipantConduct(NamedTuple):
    """Conduct data of one participant who has started."""

    site: str
    started_on: date | None
    withdrew: bool = False
    has_event: bool = False
    missed: Proportion = Proportion(0, 0)
    out_of_window: Proportion = Proportion(0, 0)


@dataclass(frozen=True)
class ConductIndicator:
    """`limit` is the study's configured limit on the overall rate."""

    key: str
    overall: Proportion
    limit: float | None
    sites: list[SiteRate]

    @property
    def over_limit(self) -> bool:
        return self.limit is not None and self.overall.rate > self.limit


@dataclass(frozen=True)
class EnrolmentProgress:
    """`expected` is the count that linear enrolment would have reached by today, or None without a plan."""

    started: int
    expected: int | None
    behind: bool
    over_target: bool
    curve: list[tuple[date, int]]


def compute_indicators(
    conduct_records: Iterable[ParticipantConduct], settings: ConductSettings
) -> list[ConductIndicator]:
    shares: dict[str, dict[str, list[Proportion]]] = {key: defaultdict(list) for key in INDICATORS}
    for participant in conduct_records:
        shares["dropout"][participant.site].append(Proportion(participant.withdrew, 1))
        shares["missed"][participant.site].append(participant.missed)
        shares["out_of_window"][participant.site].append(participant.out_of_window)
        shares["events"][participant.site].append(Proportion(participant.has_event, 1))
    limits = {
        "dropout": settings.max_dropout,
        "missed": settings.max_missed_visits,
        "out_of_window": settings.max_out_of_window,
    }
    results = []
    for key, at_sites in shares.items():
        totals = {site: sum_proportions(site_shares) for site, site_shares in at_sites.items()}
        results.append(
            ConductIndicator(
                key, sum_proportions(list(totals.values())), limits.get(key), compare_sites(totals)
            )
        )
    return results


def compute_enrolment_progress(
    conduct_records: Sequence[ParticipantConduct], settings: ConductSettings, today: date
) -> EnrolmentProgress:
    days = sorted(participant.started_on for participant in conduct_records if participant.started_on)
    curve = []
    if days:
        span = (days[-1] - days[0]).days
        sample_dates = sorted(
            {days[0] + timedelta(span * n // CURVE_POINTS) for n in range(CURVE_POINTS + 1)}
        )
        curve = [(day, bisect_right(days, day)) for day in sample_dates]
    target, start, end = settings.enrolment_target, settings.enrolment_start, settings.enrolment_end
    if not (target and start and end):
        return EnrolmentProgress(len(conduct_records), None, False, False, curve)
    expected = int(target * min(1, max(0, (today - start) / (end - start))))
    behind = len(conduct_records) < expected * (1 - settings.enrolment_tolerance)
    return EnrolmentProgress(len(conduct_records), expected, behind, len(conduct_records) > target, curve)
