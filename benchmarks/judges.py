"""How often each judge is right about clearly good and clearly bad answers.

python benchmarks/judges.py local:google/flan-t5-large [EVALUATOR...]

Verdicts are stored in the workspace, so a second call asks only for what is missing.
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
from ruamel.yaml import YAML
from scipy.stats import binomtest

from evalmill.schemas.evaluators import EvaluatorSpec
from evalmill.schemas.suite import Suite
from evalmill.tasks.evaluate.base import Scope
from evalmill.tasks.evaluate.judges.voting import Vote
from evalmill.tasks.evaluate.registry import build
from evalmill.tasks.models.session import Session
from evalmill.tasks.store.workspace import Workspace

CASES = YAML(typ="safe").load(Path(__file__).with_name("judge_cases.yaml"))
ON_FACTS = ("matches_ground_truth", "golden", "matches_judge", "truthful", "pairwise")
WITHOUT_TARGETS = ("matches_judge", "truthful", "pairwise")


def verdicts(kind, answer, scope):
    """The status of each case's good, or bad, answer."""
    rows = [
        {
            **case,
            "targets": [] if kind in WITHOUT_TARGETS else case.get("targets", []),
            "messages": json.dumps([{"role": "user", "content": case["prompt"]}]),
            "answer": case[answer],
            "rival": case["bad"],
        }
        for case in CASES["facts" if kind in ON_FACTS else kind]
    ]
    options = {"value": "given by each case"} if kind == "rubric" else {}
    judge = build(EvaluatorSpec(type=kind, **options))
    if kind != "pairwise":
        return judge.score(pl.DataFrame(rows), scope)["status"].to_list()
    ballots = judge.ballots(judge.panel(scope)[0], rows)
    return [one.side if isinstance(one, Vote) else "error" for one in ballots]


def main(model, *kinds):
    workspace = Workspace.at()
    workspace.create()
    suite = Suite(collections=[{"name": "any"}], models=["recorded:any"], judge=model)
    run = SimpleNamespace(record=SimpleNamespace(suite=suite))
    with Session(workspace, "benchmark") as session:
        scope = Scope(run, None, session)
        for kind in kinds or (*ON_FACTS, *(name for name in CASES if name != "facts")):
            good = verdicts(kind, "good", scope)
            bad = [] if kind == "pairwise" else verdicts(kind, "bad", scope)
            passed, failed = good.count("passed") + good.count("win"), bad.count("failed")
            total = len(good + bad)
            low, high = binomtest(passed + failed, total).proportion_ci(method="wilson")
            others = {name: (good + bad).count(name) for name in ("tie", "error")}
            print(
                f"{kind:22}{passed + failed:3}/{total} right [{low:.0%}, {high:.0%}], "
                f"{passed} good passed, {failed} bad failed",
                *(f"({count} {name})" for name, count in others.items() if count),
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
