"""How often the 95% intervals hold the truth, in seeded simulations of 200 cases.

Run: python benchmarks/coverage.py [SIMULATIONS]
"""

import sys
from collections.abc import Callable

import numpy as np

from evalmill.tasks.aggregate.measures import pass_at
from evalmill.tasks.stats.classes import macro_estimates
from evalmill.tasks.stats.gaps import GroupRate, gap_estimate
from evalmill.tasks.stats.intervals import Clustered, Estimate, rate_estimate, score_estimate
from evalmill.tasks.stats.paired import difference_estimate

CASES = 200
RATES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
ALONE = np.arange(CASES)

Trial = Callable[[np.random.Generator, float], tuple[Estimate, float]]
"""An estimate from simulated answers with a true pass rate, and the truth that it aims at."""


def chances(random: np.random.Generator, rate: float, count: int, alike: float) -> np.ndarray:
    """Each cluster's own pass rate. `alike` is the correlation of two answers in one cluster."""
    if not alike:
        return np.full(count, rate)
    return random.beta(rate * (1 / alike - 1), (1 - rate) * (1 / alike - 1), count)


def passes(random: np.random.Generator, chance: np.ndarray) -> np.ndarray:
    return (random.random(len(chance)) < chance).astype(float)


def pass_rate(sizes: list[int], alike: float) -> Trial:
    clusters = np.repeat(np.arange(len(sizes)), sizes)

    def trial(random: np.random.Generator, rate: float) -> tuple[Estimate, float]:
        passed = passes(random, chances(random, rate, len(sizes), alike)[clusters])
        return rate_estimate(Clustered.of(passed, clusters)), rate

    return trial


def mean_score(random: np.random.Generator, rate: float) -> tuple[Estimate, float]:
    return score_estimate(Clustered.of(chances(random, rate, CASES, 0.4), ALONE)), rate


def pass_at_2(random: np.random.Generator, rate: float) -> tuple[Estimate, float]:
    wins = random.binomial(5, chances(random, rate, CASES, 0.5)).astype(float)
    estimate = score_estimate(Clustered.of(pass_at(2, np.full(CASES, 5.0), wins), ALONE))
    return estimate, 1 - (1 - rate) ** 2 - rate * (1 - rate) / 2


def difference(size: int) -> Trial:
    clusters = ALONE // size

    def trial(random: np.random.Generator, rate: float) -> tuple[Estimate, float]:
        before = chances(random, rate, CASES // size, 0.5)
        after = before * passes(random, np.full(len(before), 0.95))
        moves = passes(random, after[clusters]) - passes(random, before[clusters])
        return difference_estimate(Clustered.of(moves, clusters)), -0.05 * rate

    return trial


def gap(groups: int, *, variants: bool = False) -> Trial:
    size = CASES // groups

    def trial(random: np.random.Generator, rate: float) -> tuple[Estimate, float]:
        chance, own = chances(random, rate, size, 0.7 if variants else 0), np.arange(size)
        rates = [
            GroupRate(
                Clustered.of(passes(random, chance * share), own), own + (not variants) * at * size
            )
            for at, share in enumerate(np.linspace(0.7, 1, groups))
        ]
        return gap_estimate(rates), 0.3 * rate

    return trial


def macro_f1(random: np.random.Generator, rate: float) -> tuple[Estimate, float]:
    expected = random.integers(3, size=CASES)
    given = np.where(random.random(CASES) < rate, expected, (expected + 1) % 3)
    return macro_estimates(expected, given, ALONE)["f1"], rate


PASS_RATES: dict[str, Trial] = {
    "Pass rate, independent cases": pass_rate([1] * 200, 0),
    "Pass rate, 3 repeats (correlation 0.7)": pass_rate([3] * 200, 0.7),
    "Pass rate, 5 repeats (0)": pass_rate([5] * 200, 0),
    "Pass rate, 40 clusters of 5 (0.5)": pass_rate([5] * 40, 0.5),
    "Pass rate, 20 clusters of 10 (0.3)": pass_rate([10] * 20, 0.3),
    "Pass rate, 40 clusters of 1 to 12 (0.4)": pass_rate([1, 2, 4, 6, 12] * 8, 0.4),
}
OTHERS: dict[str, Trial] = {
    "Mean score": mean_score,
    "pass@2 from 5 repeats": pass_at_2,
    "Paired difference": difference(1),
    "Paired difference, 40 clusters of 5": difference(5),
    "Gap between 2 groups": gap(2),
    "Gap between 2 variants of each prompt": gap(2, variants=True),
    "Gap among 5 groups": gap(5),
    "Macro F1 of 3 classes": macro_f1,
}


def coverage(trial: Trial, rate: float, simulations: int = 2000) -> float:
    random = np.random.default_rng([0, round(100 * rate)])
    held = 0
    for _ in range(simulations):
        estimate, truth = trial(random, rate)
        held += estimate.low <= truth <= estimate.high
    return held / simulations


if __name__ == "__main__":
    simulations = int(sys.argv[1]) if sys.argv[1:] else 2000
    print(f"| Interval | {' | '.join(map(str, RATES))} |\n|{'---|' * (len(RATES) + 1)}")
    for name, trial in (PASS_RATES | OTHERS).items():
        cells = (f"{100 * coverage(trial, rate, simulations):.1f}" for rate in RATES)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
