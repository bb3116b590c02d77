"""The gap between the groups with the highest and the lowest rate."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from evalmill.tasks.stats.intervals import (
    TAIL,
    Clustered,
    Estimate,
    Floats,
    Z,
    independent_trials,
    wilson,
)


class GroupRate(NamedTuple):
    values: Clustered
    clusters: NDArray[Any]
    """The number of each cluster, which is the same in every group that it reaches into."""


def gap_estimate(*rates: Sequence[GroupRate]) -> Estimate:
    """The widest gap in any of the rates. Null unless each is defined for two groups or more.

    Each pair of groups gets Newcombe's interval. Chance alone makes the widest of many gaps wide,
    so the lower end allows for how many pairs there are.
    """
    defined = [[group for group in groups if group.values.n] for groups in rates]
    n = sum(group.values.n for groups in defined for group in groups)
    if any(len(groups) < 2 for groups in defined):
        return Estimate(None, None, None, n)
    pairs = sum(len(groups) * (len(groups) - 1) // 2 for groups in defined)
    widened = float(ndtri(1 - TAIL / pairs))
    value = low = high = 0.0
    for groups in defined:
        correlations = _correlations(groups)
        value = max(value, float(np.ptp([group.values.mean for group in groups])))
        low = max(low, float(_lower_ends(groups, correlations, widened).max()))
        high = max(high, float(-_lower_ends(groups, correlations, Z).min()))
    return Estimate(value, low, min(high, 1.0), n)


def _lower_ends(groups: Sequence[GroupRate], correlations: Floats, z: float) -> Floats:
    """Of the row's rate less the column's."""
    rates = np.array([group.values.mean for group in groups])
    ends = np.array([wilson(one.values.mean, independent_trials(one.values), z) for one in groups])
    down, up = (rates - ends[:, 0])[:, None], (ends[:, 1] - rates)[None, :]
    squared = (down**2 + up**2 - 2 * correlations * down * up).clip(min=0)
    lower: Floats = rates[:, None] - rates[None, :] - np.sqrt(squared)
    np.fill_diagonal(lower, 0)
    return lower


def _correlations(groups: Sequence[GroupRate]) -> Floats:
    """Variants of one prompt put a cluster in several groups, whose rates then move together."""
    columns = np.concatenate([group.clusters for group in groups])
    if np.bincount(columns).max() < 2:
        return np.zeros((len(groups), len(groups)))
    from scipy.sparse import csr_array

    rows = np.repeat(np.arange(len(groups)), [len(group.clusters) for group in groups])
    values = np.concatenate([group.values.residuals for group in groups])
    residuals = csr_array((values, (rows, columns)))
    products = (residuals @ residuals.T).toarray()
    spreads = np.sqrt(products.diagonal().clip(min=1e-12))
    # Newcombe's correction: groups that always agreed so far may yet disagree.
    sizes = np.sqrt([group.values.n / group.values.clusters for group in groups])
    allowance = np.outer(sizes, sizes) / 2
    shrunk = np.where(products > 0, (products - allowance).clip(min=0), products)
    correlations: Floats = shrunk / np.outer(spreads, spreads)
    return correlations
