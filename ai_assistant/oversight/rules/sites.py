"""Detects sites whose rate is an outlier, high or low."""

from collections.abc import Mapping
from dataclasses import dataclass

from ai_assistant.oversight.rules.statistics import (
    Proportion,
    compute_adjusted_z_scores,
    compute_fisher_p_value,
    compute_wilson_interval,
    format_p_value,
    sum_proportions,
)

# An adjusted z cannot exceed the square root of the number of sites, so with fewer it could never reach
# RED_Z.
MIN_SITES_FOR_Z_TEST = 10
AMBER_Z, RED_Z = 2, 3
AMBER_P, RED_P = 0.0455, 0.0027  # the two-sided tails beyond those
MIN_RATE_DIFFERENCE = 0.05


@dataclass(frozen=True)
class SiteRate:
    """`level` is "red", "amber" or blank. `others` are the sites that it was compared with."""

    site: str
    share: Proportion
    interval: tuple[float, float]
    others: Proportion
    z: float
    p: float
    level: str

    @property
    def direction(self) -> str:
        return "high" if self.share.rate > self.others.rate else "low"

    @property
    def evidence(self) -> str:
        return (
            f"{self.share} at site {self.site}, against {self.others} elsewhere "
            f"(exact p {format_p_value(self.p)}, adjusted z {self.z:.2f})."
        )


def compare_sites(counts: Mapping[str, Proportion]) -> list[SiteRate]:
    shares = {site: share for site, share in sorted(counts.items()) if share.total}
    if not shares:
        return []
    scores = dict(zip(shares, compute_adjusted_z_scores(list(shares.values())), strict=True))
    has_few_sites = len(shares) < MIN_SITES_FOR_Z_TEST
    rows = []
    for site, (others, p, corrected) in _run_exact_tests(shares, step_down=has_few_sites).items():
        share, z = shares[site], scores[site]
        if has_few_sites:
            level = "red" if corrected < RED_P else "amber" if corrected < AMBER_P else ""
        else:  # The exact test guards against the z of a tiny site.
            level = "red" if abs(z) >= RED_Z and p < RED_P else "amber" * (abs(z) >= AMBER_Z and p < AMBER_P)
        is_material = abs(share.rate - others.rate) >= MIN_RATE_DIFFERENCE
        rows.append(
            SiteRate(site, share, compute_wilson_interval(share), others, z, p, level if is_material else "")
        )
    return sorted(rows, key=lambda row: row.site)


def _run_exact_tests(
    shares: Mapping[str, Proportion], *, step_down: bool
) -> dict[str, tuple[Proportion, float, float]]:
    """Test each site against the others.

    Returns the others' share, p, and p corrected for the number of sites.

    With `step_down`, a red site is removed and the rest are retested, so that it does not make them outliers.
    """
    remaining, results = dict(shares), {}
    while True:
        pooled_share = sum_proportions(list(remaining.values()))
        for site, share in remaining.items():
            p = compute_fisher_p_value(share, pooled_share.exclude(share))
            results[site] = (pooled_share.exclude(share), p, min(1.0, p * len(remaining)))
        worst = min(remaining, key=lambda site: results[site][1])
        if not step_down or len(remaining) <= 2 or results[worst][2] >= RED_P:
            return results
        del remaining[worst]
