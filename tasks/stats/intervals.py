"""95% intervals for means, rates and percentiles."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

_TAIL = 0.025
_Z = float(ndtri(1 - _TAIL))


class Estimate(NamedTuple):
    value: float | None
    low: float | None
    high: float | None
    n: int


@dataclass(frozen=True)
class Clustered:
    """Values summed up by cluster, which is all that an interval needs of them."""

    sums: NDArray[np.float64]
    counts: NDArray[np.float64]

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def mean(self) -> float:
        return float(self.sums.sum()) / self.n

    @property
    def clusters(self) -> int:
        return int(np.count_nonzero(self.counts))

    @property
    def variance_of_mean(self) -> float:
        residuals = self.sums - self.mean * self.counts
        return float(residuals @ residuals) / self.n**2


def wilson(rate: float, n: float) -> tuple[float, float]:
    spread = _Z**2 / n
    centre = (rate + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (rate * (1 - rate) + spread / 4)) / (1 + spread)
    return 0.0 if rate == 0 else max(centre - half, 0), 1.0 if rate == 1 else min(centre + half, 1)


def rate_estimate(values: Clustered) -> Estimate:
    """For values of 0 or 1: Wilson's interval, on as many independent cases as they are worth."""
    if not values.n:
        return Estimate(None, None, None, 0)
    return Estimate(
        values.mean, *wilson(values.mean, min(_effective_n(values), values.n)), values.n
    )


def score_estimate(values: Clustered) -> Estimate:
    """For values from 0 to 1. Unlike a t interval, it stays in that range and is never empty."""
    if not values.n:
        return Estimate(None, None, None, 0)
    mean = min(max(values.mean, 0), 1)
    return Estimate(mean, *wilson(mean, _effective_n(values)), values.n)


def mean_estimate(values: Clustered) -> Estimate:
    """For values of any size: a t interval over the clusters."""
    clusters = values.clusters
    if clusters < 2:
        return Estimate(values.mean if clusters else None, None, None, values.n)
    error = math.sqrt(values.variance_of_mean * clusters / (clusters - 1))
    half = float(stdtrit(clusters - 1, 1 - _TAIL)) * error
    return Estimate(values.mean, values.mean - half, values.mean + half, values.n)


def _effective_n(values: Clustered) -> float:
    worst_case = values.n**2 / float(values.counts @ values.counts)
    binomial, observed = values.mean * (1 - values.mean), values.variance_of_mean
    if values.clusters < 2 or observed < 1e-18:
        # Nothing shows how alike a cluster's values are, so they are taken to be the same.
        return worst_case
    few_clusters = (_Z / float(stdtrit(values.clusters - 1, 1 - _TAIL))) ** 2
    return max(binomial / observed * few_clusters, worst_case)


def percentile_estimate(ordered: NDArray[np.float64], share: float) -> Estimate:
    """Between two of the ordered values. An end that too few values leave open is None."""
    n = len(ordered)
    if not n:
        return Estimate(None, None, None, 0)
    reach = math.ceil(3 * math.sqrt(n)) + 1
    ranks = np.arange(max(int(n * share) - reach, 0), min(int(n * share) + reach, n))
    at_most = bdtr(ranks, n, share)
    below, above = ranks[at_most <= _TAIL], ranks[at_most >= 1 - _TAIL]
    return Estimate(
        float(np.quantile(ordered, share)),
        float(ordered[below[-1]]) if len(below) else None,
        float(ordered[above[0]]) if len(above) else None,
        n,
    )
