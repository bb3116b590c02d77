"""Which of a run's cases are worth showing, decided without reading any text."""

from dataclasses import dataclass

import polars as pl

from evalmill.schemas.columns import VARIANT
from evalmill.tasks.store.runs import StoredRun

CASE = ("collection", "case_index")
ANSWER = (*VARIANT, "case_index", "repeat")
KINDS = ("broke", "failed", "error", "fixed")
"""What may be true of a case, the most urgent first."""

_KEPT_OF_EACH_KIND = 20
_REPEATS_SHOWN = 10
_STATUS = pl.col("status")


@dataclass(frozen=True)
class Selection:
    cases: pl.DataFrame
    """The chosen cases, their number of `answers`, and a column for each of KINDS.

    Where room runs out, those with the highest `rank` go first. They are shown by `kind`.
    """
    answers: pl.DataFrame
    """The chosen answers, with the `rank` of their case."""
    totals: dict[str, int]
    """Over the whole run: `cases`, `answers`, and the cases of each of KINDS."""


def select_cases(
    run: StoredRun, changes: pl.DataFrame, *, most_cases: int, most_answers: int
) -> Selection:
    answers = _outcomes(run, changes)
    cases = answers.group_by(CASE).agg(pl.col(KINDS).any(), answers=pl.len())
    totals = cases.select(pl.col(*KINDS, "answers").sum(), cases=pl.len()).row(0, named=True)
    kind = pl.coalesce(*(pl.when(name).then(at) for at, name in enumerate(KINDS)), len(KINDS))
    nth = pl.int_range(pl.len())
    ranked = (
        cases.with_columns(kind=kind)
        .sort(CASE)
        # Collections take turns, and a few cases of every kind are kept for contrast.
        .sort(nth.over("kind", "collection"), maintain_order=True)
        .sort(nth.over("kind") >= _KEPT_OF_EACH_KIND, "kind", maintain_order=True)
        .head(most_cases)
        .with_row_index("rank")
    )
    chosen = (
        answers.join(ranked.select(*CASE, "rank"), CASE)
        .sort("rank", ~pl.col("failed"), ~pl.col("error"), "repeat")
        .filter(nth.over("rank", *VARIANT) < _REPEATS_SHOWN)
    )
    if chosen.height > most_answers:
        chosen = chosen.filter(pl.col("rank") < max(chosen["rank"][most_answers], 1))
    return Selection(ranked.join(chosen, "rank", "semi", maintain_order="left"), chosen, totals)


def _outcomes(run: StoredRun, changes: pl.DataFrame) -> pl.DataFrame:
    scored = (
        run.scan("scores")
        .filter(_STATUS.is_in(["failed", "error"]))
        .group_by(ANSWER)
        .agg(failed=(_STATUS == "failed").any(), error=(_STATUS == "error").any())
    )
    changed = (
        changes.lazy()
        .group_by(*VARIANT, "case_id")
        .agg((pl.col("change") == name).any().alias(name) for name in ("broke", "fixed"))
    )
    return (
        run.scan("responses")
        .select(*ANSWER, "case_id", "status")
        .join(scored, ANSWER, "left")
        .join(changed, [*VARIANT, "case_id"], "left")
        .with_columns(pl.col(KINDS).fill_null(False))
        .with_columns(
            pl.col("failed") | (_STATUS == "crashed"), pl.col("error") | (_STATUS == "error")
        )
        .select(*ANSWER, *KINDS)
        .collect(engine="streaming")
    )
