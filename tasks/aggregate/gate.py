"""Whether a run is complete enough to be judged."""

import polars as pl

from evalmill.schemas.columns import VARIANT
from evalmill.tasks.store.runs import StoredRun


def too_many_errors(run: StoredRun, metrics: pl.DataFrame) -> str | None:
    """The worst breach of `gate.max_error_rate`, with its commonest cause."""
    allowed = run.record.suite.gate.max_error_rate
    over = metrics.filter(pl.col("value") > allowed, pl.col("slice").is_null(), metric="error_rate")
    if over.is_empty():
        return None
    # The responses' own errors first: an evaluator's would only repeat them.
    worst = over.sort(pl.col("evaluator").is_not_null(), -pl.col("value")).row(0, named=True)
    variant = {name: worst[name] for name in VARIANT}
    if evaluator := worst["evaluator"]:
        errors = run.scan("scores").filter(evaluator=evaluator).rename({"reason": "error"})
    else:
        errors = run.scan("responses")
    causes = errors.filter(status="error", **variant).group_by("error").len()
    cause = causes.sort("len", "error").select("error").last().collect().item()
    what = f"{evaluator} scores" if evaluator else "responses"
    return (
        f"{worst['model']} on {worst['collection']}: {worst['value']:.1%} of {worst['n']:,} {what} "
        f"are errors, and gate.max_error_rate allows {allowed:.1%}. Most often: {cause}"
    )
