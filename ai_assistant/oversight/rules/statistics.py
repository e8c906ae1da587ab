"""Statistical tests, each a call to scipy or statsmodels.

Both are slow to import, so they are imported lazily.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple


class Proportion(NamedTuple):
    hits: int
    total: int

    @property
    def rate(self) -> float:
        return self.hits / self.total if self.total else 0.0

    def exclude(self, part: Proportion) -> Proportion:
        return Proportion(self.hits - part.hits, self.total - part.total)

    def __str__(self) -> str:
        return f"{self.hits:,}/{self.total:,} ({self.rate:.1%})"


ProportionPair = tuple[Proportion, Proportion]


def sum_proportions(shares: Sequence[Proportion]) -> Proportion:
    return Proportion(sum(share.hits for share in shares), sum(share.total for share in shares))


def format_p_value(value: float) -> str:
    return "< 0.0001" if value < 0.0001 else f"= {value:.4f}"


@lru_cache(maxsize=2**15)
def compute_fisher_p_value(first: Proportion, other: Proportion) -> float:
    """Fisher's exact two-sided p."""
    from scipy.stats import fisher_exact

    return float(fisher_exact([[s.hits, s.total - s.hits] for s in (first, other)]).pvalue)


def _to_count_columns(pairs: Sequence[ProportionPair]) -> Any:
    import numpy

    return numpy.array(pairs).reshape(-1, 4).T


def compute_newcombe_intervals(pairs: Sequence[ProportionPair]) -> list[tuple[float, float]]:
    """The 95% interval of each pair's difference in rates."""
    from statsmodels.stats.proportion import confint_proportions_2indep

    low, high = confint_proportions_2indep(*_to_count_columns(pairs), method="newcomb", compare="diff")
    return list(zip(low.tolist(), high.tolist(), strict=True))


def compute_wilson_interval(share: Proportion) -> tuple[float, float]:
    """The 95% interval of one rate."""
    from statsmodels.stats.proportion import proportion_confint

    low, high = proportion_confint(share.hits, share.total, method="wilson")
    return float(low), float(high)


def compute_one_sided_p_values(pairs: Sequence[ProportionPair]) -> list[float]:
    """Fisher's exact one-sided p that each pair's first rate is the higher."""
    from scipy.stats import hypergeom

    a, n, b, m = _to_count_columns(pairs)
    return hypergeom.sf(a - 1, n + m, n, a + b).tolist()


def compute_q_values(
    pairs: Sequence[ProportionPair], p_values: Sequence[float], level: float
) -> list[float | None]:
    """Benjamini-Hochberg q-values. None for a pair with too few events ever to show an excess at `level`.

    That depends on the table's margins alone, so leaving such pairs out biases nothing (Tarone's argument),
    and hundreds of one-off terms do not drown a real signal.
    """
    import numpy
    from scipy.stats import false_discovery_control, hypergeom

    a, n, b, m = _to_count_columns(pairs)
    testable = hypergeom.pmf(numpy.minimum(a + b, n), n + m, n, a + b) <= level
    adjusted = iter(false_discovery_control(numpy.clip(p_values, 0, 1)[testable]).reshape(-1).tolist())
    return [next(adjusted) if counts else None for counts in testable]


def compute_posterior_exceedance(share: Proportion, rate: float) -> float:
    """P(true rate > `rate`) under a uniform prior."""
    from scipy.stats import beta

    return float(beta.sf(rate, 1 + share.hits, 1 + share.total - share.hits))


def compute_adjusted_z_scores(shares: Sequence[Proportion]) -> list[float]:
    """Each share's z against the pooled rate, shrunk by the overdispersion among them all."""
    from statsmodels.stats.proportion import proportions_ztest

    rate = sum_proportions(shares).rate
    if rate in (0, 1):
        return [0.0] * len(shares)
    scores = [float(proportions_ztest(*share, value=rate, prop_var=rate)[0]) for share in shares]
    dispersion = max(1.0, sum(z * z for z in scores) / len(scores))
    return [z / dispersion**0.5 for z in scores]
