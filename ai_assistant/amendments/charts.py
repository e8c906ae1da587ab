"""Layout of the bar chart of one kind of impact by site."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

from ai_assistant.amendments.selectors import ImpactCounts
from metricis.participants.impact import TOTALS
from metricis.participants.impact.outcome import VisitKind

ROW_HEIGHT, LEFT_MARGIN, MAX_BAR_WIDTH, MAX_SITES = 24, 76, 400, 20
# These totals include participants who have left, so their denominator is all participants.
ALL_PARTICIPANT_KINDS = ("participants", "started", "left", "not_enrolled")
ALL_DENOMINATOR = "All participants", ["participants"]
ON_STUDY_DENOMINATOR = "Still on study", ["on_study"]
ACTIVE_DENOMINATOR = "On study or in screening", ["on_study", "screening"]


class SiteImpactBar(NamedTuple):
    site: str
    value: int
    whole: int
    y: int
    width: int
    track: int


@dataclass(frozen=True)
class SiteImpactChart:
    kind: str
    label: str
    whole: str
    bars: list[SiteImpactBar]
    sites_left_out: int
    height: int
    left: int = LEFT_MARGIN


def build_site_chart(counts: ImpactCounts, kind: str) -> SiteImpactChart:
    """Sites are sorted by count, descending. Sites with a zero denominator are omitted."""
    denominator_label, denominator_kinds = (
        ALL_DENOMINATOR
        if kind in ALL_PARTICIPANT_KINDS
        else ON_STUDY_DENOMINATOR
        if kind in get_args(VisitKind)
        else ACTIVE_DENOMINATOR
    )
    sites = [
        (site, site_totals[kind], sum(site_totals[part] for part in denominator_kinds))
        for site, site_totals in counts.by_site.items()
    ]
    sites = sorted((entry for entry in sites if entry[2]), key=lambda entry: (-entry[1], -entry[2]))
    visible_sites = sites[:MAX_SITES]
    scale = MAX_BAR_WIDTH / max((whole for *_, whole in visible_sites), default=1)
    bars = [
        SiteImpactBar(
            site,
            value,
            whole,
            ROW_HEIGHT * n,
            max(round(value * scale), 2 * bool(value)),
            max(round(whole * scale), 2),
        )
        for n, (site, value, whole) in enumerate(visible_sites)
    ]
    return SiteImpactChart(
        kind, TOTALS[kind], denominator_label, bars, len(sites) - len(visible_sites), ROW_HEIGHT * len(bars)
    )
