"""A run's metrics. Only fixed-width columns of one variant are ever held at once."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from evalmill.schemas.columns import RUN_STAMPS, VARIANT
from evalmill.schemas.tables import METRICS, dtypes
from evalmill.tasks.stats.intervals import (
    Clustered,
    Estimate,
    mean_estimate,
    percentile_estimate,
    rate_estimate,
    score_estimate,
)
from evalmill.tasks.store.runs import StoredRun

_STATUS = pl.col("status")
_MEASURED = ("input_tokens", "output_tokens", "cost_usd", "latency_s")
_PERCENTILES = (50, 90, 99)

Named = Iterator[tuple[str, Estimate]]


def compute_metrics(run: StoredRun) -> pl.DataFrame:
    """Rows of the metrics table, without the run's stamps."""
    responses, scores = run.scan("responses"), run.scan("scores")
    rows: list[dict[str, Any]] = []
    for use in run.record.collections:
        cases = run.collection(use).scan()
        clusters = cases.select(pl.col("cluster_id").hash()).collect().to_series()
        variants = responses.filter(collection=use.name).select(VARIANT).unique(maintain_order=True)
        for variant in variants.collect(engine="streaming").iter_rows(named=True):
            answered = _held(responses.filter(**variant), clusters, *_MEASURED)
            rows += _rows(response_metrics(answered), **variant)
            scored = _held(scores.filter(**variant), clusters, "score", "evaluator")
            for (evaluator,), group in scored.group_by("evaluator", maintain_order=True):
                rows += _rows(score_metrics(group), **variant, evaluator=evaluator)
    schema = {name: kind for name, kind in dtypes(METRICS).items() if name not in RUN_STAMPS}
    return pl.DataFrame(rows, schema=schema)


def _held(table: pl.LazyFrame, clusters: pl.Series, *columns: str) -> pl.DataFrame:
    narrow = table.select("case_index", "status", *columns).cast({pl.String: pl.Categorical})
    rows = narrow.collect(engine="streaming")
    return rows.with_columns(cluster=clusters.gather(rows["case_index"]))


def _rows(estimates: Named, **keys: Any) -> list[dict[str, Any]]:
    return [{**keys, "metric": metric, **estimate._asdict()} for metric, estimate in estimates]


def clustered(rows: pl.DataFrame, value: pl.Expr) -> Clustered:
    """Null values are left out."""
    number = value.cast(pl.Float64)
    summed = rows.group_by("cluster").agg(sums=number.sum(), counts=number.count().cast(pl.Float64))
    return Clustered(summed["sums"].to_numpy(), summed["counts"].to_numpy())


def score_metrics(scores: pl.DataFrame) -> Named:
    """`scores` has the `status`, `score` and `cluster` of one evaluator's rows."""
    statuses = set(scores["status"].unique())
    passed, decided = _STATUS == "passed", _STATUS.is_in(["passed", "failed"])
    if "scored" not in statuses:
        yield "pass_rate", rate_estimate(clustered(scores, pl.when(decided).then(passed)))
        if "error" in statuses:
            counted = pl.when(decided | (_STATUS == "error")).then(passed)
            yield "pass_rate_floor", rate_estimate(clustered(scores, counted))
    values = scores["score"].drop_nulls()
    if values.is_in([0.0, 1.0]).all():
        estimate = rate_estimate
    else:
        estimate = score_estimate if values.is_between(0, 1).all() else mean_estimate
    yield "mean_score", estimate(clustered(scores, pl.col("score")))
    attempted = pl.when(_STATUS != "skipped").then(_STATUS == "error")
    yield "error_rate", rate_estimate(clustered(scores, attempted))
    for status in sorted(statuses & {"skipped", "pending"}):
        yield f"{status}_rate", rate_estimate(clustered(scores, _STATUS.eq(status)))


def response_metrics(responses: pl.DataFrame) -> Named:
    yield "error_rate", rate_estimate(clustered(responses, _STATUS == "error"))
    answered = responses.filter(_STATUS != "error")
    for status in ("truncated", "refused", "crashed"):
        yield f"{status}_rate", rate_estimate(clustered(answered, _STATUS.eq(status)))
    for name in ("input_tokens", "output_tokens", "cost_usd"):
        known = responses[name].drop_nulls()
        # A total is counted, not estimated, so it has no interval.
        yield name, Estimate(float(known.sum()) if len(known) else None, None, None, len(known))
    latencies = answered["latency_s"].drop_nulls().sort().to_numpy()
    for percentile in _PERCENTILES:
        yield f"latency_p{percentile}_s", percentile_estimate(latencies, percentile / 100)
