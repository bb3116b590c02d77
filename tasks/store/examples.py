"""Reviewed answers as a judge's few-shot examples."""

from typing import Any

import polars as pl

from evalmill.schemas.errors import InputError
from evalmill.tasks.store.labelled import LabelledRun
from evalmill.tasks.store.labels import consensus
from evalmill.tasks.store.runs import find_run
from evalmill.tasks.store.workspace import Workspace


def reviewed_examples(workspace: Workspace, reference: str, count: int) -> list[dict[str, Any]]:
    """At most `count` answers on which the run's reviewers all agree, each to another case.

    Calibration loses the cases that become examples. So answers outside the random sample go
    first, passes and fails in turn. Those inside it follow in the order of their digests: taking
    them by their verdicts would tilt what is left of the sample.
    """
    run = LabelledRun(find_run(workspace, reference))
    agreed = consensus(run.labels).filter((pl.col("passes") == 0) | (pl.col("fails") == 0))
    if agreed.is_empty():
        raise InputError(f"run {run.run.id} has no reviewed answers. See `evalmill review`")
    sampled = run.answers.join(run.drawn.filter("reached"), ["population", "answer_id"], "semi")
    rows = run.first_of_each(agreed["answer_id"].sort()).join(
        agreed, "answer_id", maintain_order="left"
    )
    rows = rows.unique(["collection", "case_id"], keep="first", maintain_order=True)
    is_sampled = pl.col("case_id").is_in(sampled["case_id"].implode())
    turn = (
        pl.when(is_sampled).then(None).otherwise(pl.int_range(pl.len()).over("people", is_sampled))
    )
    chosen = rows.sort(turn, nulls_last=True, maintain_order=True).head(count)
    notes = {label.answer_id: label.note for label in run.labels if label.note and label.verdict}
    return [
        {
            "prompt": row["case"]["prompt"],
            "context": _context([row["case"]["context"], *(row["retrieved"] or [])]),
            "answer": row["response"],
            "targets": row["case"]["targets"],
            "passed": row["people"] == 1,
            "reason": notes.get(row["answer_id"]),
        }
        for row in run.with_texts(chosen).iter_rows(named=True)
    ]


def _context(passages: list[str | None]) -> str | None:
    return "\n\n".join(filter(None, passages)) or None
