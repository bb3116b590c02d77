"""95% intervals for means, rates and percentiles."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

TAIL = 0.025
Z = float(ndtri(1 - TAIL))

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    value: float | None
    low: float | None
    high: float | None
    n: int


@dataclass(frozen=True)
class Clustered:
    """Values summed up by cluster, which is all that an interval needs of them."""

    sums: Floats
    counts: Floats

    @classmethod
    def of(cls, values: NDArray[Any], clusters: NDArray[Any]) -> Self:
        """`clusters` holds the number of each value's cluster, from 0."""
        sums = np.bincount(clusters, values).astype(np.float64)
        return cls(sums, np.bincount(clusters).astype(np.float64))

    @cached_property
    def n(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def mean(self) -> float:
        return float(self.sums.sum()) / self.n

    @cached_property
    def clusters(self) -> int:
        return int(np.count_nonzero(self.counts))

    @property
    def residuals(self) -> Floats:
        return self.sums - self.mean * self.counts

    @cached_property
    def variance_of_mean(self) -> float:
        """Without bias whatever the clusters' sizes, if their means vary alike (CR2)."""
        if self.clusters < 2:
            return 0.0
        return float((self.residuals**2 / (1 - self.counts / self.n)).sum()) / self.n**2

    @cached_property
    def effective_clusters(self) -> float:
        """How many clusters of equal size these are worth (Kish)."""
        return self.n**2 / float((self.counts**2).sum())

    @property
    def t(self) -> float:
        """What stands in for 1.96, since the variance is itself estimated from the clusters.

        Where a few clusters make most of it, it has fewer degrees of freedom (Satterthwaite).
        """
        freedom, squares = self.effective_clusters - 1, self.residuals**2
        total = float(squares.sum())
        if (unevenness := float((squares**2).sum()) - total**2 / self.clusters) > 0:
            freedom = min(freedom, 2 * total**2 / unevenness - 1)
        return float(stdtrit(max(freedom, 1), 1 - TAIL))


def wilson(rate: float, n: float, z: float = Z) -> tuple[float, float]:
    spread = z**2 / n
    centre = (rate + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (rate * (1 - rate) + spread / 4)) / (1 + spread)
    return 0.0 if rate == 0 else max(centre - half, 0), 1.0 if rate == 1 else min(centre + half, 1)


def rate_estimate(values: Clustered) -> Estimate:
    """For values of 0 or 1: Wilson's interval, on as many independent cases as they are worth."""
    if not values.n:
        return Estimate(None, None, None, 0)
    return Estimate(values.mean, *wilson(values.mean, independent_trials(values)), values.n)


def independent_trials(values: Clustered) -> float:
    return values.n if values.clusters == values.n else min(_effective_n(values), values.n)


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
    half = values.t * math.sqrt(values.variance_of_mean)
    return Estimate(values.mean, values.mean - half, values.mean + half, values.n)


def _effective_n(values: Clustered) -> float:
    binomial, observed = values.mean * (1 - values.mean), values.variance_of_mean
    if observed < 1e-18:
        # Nothing shows how alike a cluster's values are, so they are taken to be the same.
        return values.effective_clusters
    return max(binomial / observed * (Z / values.t) ** 2, values.effective_clusters)


def percentile_estimate(ordered: Floats, share: float) -> Estimate:
    """Between two of the ordered values. An end that too few values leave open is None."""
    n = len(ordered)
    if not n:
        return Estimate(None, None, None, 0)
    reach = math.ceil(3 * math.sqrt(n)) + 1
    ranks = np.arange(max(int(n * share) - reach, 0), min(int(n * share) + reach, n))
    at_most = bdtr(ranks, n, share)
    below, above = ranks[at_most <= TAIL], ranks[at_most >= 1 - TAIL]
    return Estimate(
        float(np.quantile(ordered, share)),
        float(ordered[below[-1]]) if len(below) else None,
        float(ordered[above[0]]) if len(above) else None,
        n,
    )
