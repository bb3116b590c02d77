"""F1 of one class, and precision, recall and F1 averaged over classes."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalmill.tasks.stats.intervals import TAIL, Clustered, Estimate, Floats, rate_estimate

_SEED = 0
_RESAMPLES = 1000
_MOST_BLOCKS = 400


def f1_estimate(hits: Clustered) -> Estimate:
    """`hits` is of the answers where the class was expected or given. F1 rises with their rate."""
    *rates, n = rate_estimate(hits)
    value, low, high = (None if rate is None else 2 * rate / (1 + rate) for rate in rates)
    return Estimate(value, low, high, n)


@cache
def _weights() -> Floats:
    return np.random.default_rng(_SEED).exponential(size=(_RESAMPLES, _MOST_BLOCKS))


def macro_estimates(
    expected: NDArray[Any], given: NDArray[Any], clusters: NDArray[Any]
) -> dict[str, Estimate]:
    """Over the classes that were expected or given, with a Bayesian bootstrap of the clusters.

    Classes and clusters are numbered from 0, and a negative `given` is no class. A class whose
    own figure is undefined counts as 0, so that never giving a class does not raise the average.
    """
    random = np.random.default_rng(_SEED + 1)
    # Dealt at random into blocks, a million clusters vary as they did and resample like 400.
    block = (random.permutation(int(clusters.max()) + 1) % _MOST_BLOCKS)[clusters]
    blocks, classes = int(block.max()) + 1, int(max(expected.max(), given.max())) + 1

    def tally(of: NDArray[Any], where: NDArray[Any]) -> Floats:
        cells = np.bincount((block * classes + of)[where], minlength=blocks * classes)
        return cells.reshape(blocks, classes).astype(np.float64)

    right = expected == given
    tallies = np.stack(
        [tally(expected, right), tally(given, ~right & (given >= 0)), tally(expected, ~right)]
    )
    tallies = tallies[:, :, tallies.sum(axis=(0, 1)) > 0]
    # Jeffreys' half a cluster, shared among the classes: a perfect score is not a certain one.
    classes = tallies.shape[2]
    prior = random.gamma(0.5 / classes, size=(3, _RESAMPLES, classes))
    resampled = _weights()[:, :blocks] @ tallies + prior * len(clusters) / (clusters.max() + 1)
    seen = tallies.sum(axis=1)
    estimates = {}
    for name, wrongly_given in (("precision", 1), ("recall", 0), ("f1", 0.5)):
        shares = np.array([1, wrongly_given, 1 - wrongly_given])
        defined = shares @ seen > 0
        if not defined.any():
            estimates[name] = Estimate(None, None, None, 0)
            continue
        value = float((seen[0] / (shares @ seen).clip(min=1e-300)).mean())
        draws = resampled[0] / np.tensordot(shares, resampled, 1).clip(min=1e-300) * defined
        low, high = np.quantile(draws.mean(axis=1), [TAIL, 1 - TAIL])
        estimates[name] = Estimate(
            value, min(float(low), value), max(float(high), value), len(given)
        )
    return estimates
