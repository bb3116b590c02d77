"""How often the gate fails an unchanged model, and how often it catches a drop.

A simulated model passes each of five evaluators 80% of the time. Its scores go through the
gate's own pairing, tests and checks, at the default alpha of 0.01.

Run: python benchmarks/gate_power.py [NIGHTS]
"""

import sys
from datetime import UTC, datetime

import numpy as np
import polars as pl

from evalmill.schemas.decisions import RunComparison
from evalmill.schemas.gate import Gate
from evalmill.tasks.aggregate.comparing import compare_sides, with_verdicts
from evalmill.tasks.aggregate.gate import baseline_checks
from evalmill.tasks.store.outcomes import Variant

GATE = Gate(baseline="last")
EVALUATORS, PASS_RATE = 5, 0.8
DROPS = (0.02, 0.05, 0.10)
VARIANT = Variant("tests", "default", "model")

Night = list[pl.DataFrame]


class Model:
    """`noise` is the share of cases that it passes on a coin's toss. The rest never vary."""

    def __init__(self, cases: int, noise: float, repeats: int = 1, cluster_size: int = 1) -> None:
        self.random = np.random.default_rng([cases, round(100 * noise), repeats, cluster_size])
        self.clusters = pl.Series(np.arange(cases) // cluster_size)
        place = (self.clusters.to_numpy() + 0.5) * cluster_size / cases
        self.chances = np.select([place < noise, place < noise / 2 + PASS_RATE], [0.5, 1.0], 0.0)
        self.index = np.tile(np.arange(cases), repeats)
        self.repeat = np.repeat(np.arange(repeats), cases)
        self.cluster = self.clusters.to_numpy()[self.index]
        keys = dict.fromkeys(("id", "case", "case_index"), self.index)
        kind = {"is_measure": False, "is_burden": False}
        self.keys = pl.DataFrame(keys).with_columns(repeat=self.repeat, **kind)

    def night(self, drop: float = 0) -> Night:
        """`drop` is in the first evaluator alone: cases, taken at random, that now always fail."""
        # The cases of a cluster pass or fail together.
        luck = self.random.random((EVALUATORS, self.repeat[-1] + 1, self.cluster[-1] + 1))
        passed = luck[:, self.repeat, self.cluster] < self.chances[self.index]
        passed[0] &= (self.random.random(len(self.chances)) >= drop / PASS_RATE)[self.index]
        return [self.keys.with_columns(passed=one) for one in passed]

    def fails(self, baseline: Night, night: Night) -> bool:
        tested = [
            compare_sides((VARIANT, VARIANT), str(at), before, after, self.clusters)
            for at, (before, after) in enumerate(zip(baseline, night, strict=True))
        ]
        comparisons = with_verdicts(tested, GATE.alpha)
        found = RunComparison(
            run_id="", started_at=datetime.now(UTC), alpha=GATE.alpha, comparisons=comparisons
        )
        return not all(check.passed for check in baseline_checks(GATE, found))


def false_failures(model: Model, nights: int) -> int:
    """As in a workspace, each night that passes becomes the baseline."""
    baseline, failures = model.night(), 0
    for _ in range(nights):
        night = model.night()
        if model.fails(baseline, night):
            failures += 1
        else:
            baseline = night
    return failures


def power(model: Model, drop: float, nights: int) -> float:
    return sum(model.fails(model.night(), model.night(drop)) for _ in range(nights)) / nights


if __name__ == "__main__":
    nights = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(f"| Cases | Noise | Repeats | False failures in {nights:,} | 2 points | 5 | 10 |")
    print("|---" * 7 + "|")
    for cases, noise, repeats in (
        (200, 0, 1),
        (200, 0.2, 1),
        (200, 0.2, 5),
        (1000, 0, 1),
        (1000, 0.2, 1),
        (5000, 0.2, 1),
    ):
        model = Model(cases, noise, repeats)
        failures = false_failures(model, nights)
        caught = " | ".join(f"{power(model, drop, nights // 4):.0%}" for drop in DROPS)
        print(f"| {cases:,} | {noise:.0%} | {repeats} | {failures} | {caught} |", flush=True)
    failures = false_failures(Model(200, 0.4, cluster_size=4), nights)
    print(f"\n200 cases in clusters of 4 that flip together, 40% noise: {failures} false failures")
