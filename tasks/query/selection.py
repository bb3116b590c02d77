"""Which cases a run with --limit or --sample takes."""

import polars as pl

from evalmill.schemas.runs import RunRecord


def chosen_cases(cases: pl.LazyFrame, record: RunRecord) -> pl.Series | None:
    """Their `case_index` values, or None for all.

    A sample is the cases with the lowest digests. So it is the same on every night and for every
    model, a larger sample holds the smaller one, and editing a few cases hardly changes it.
    """
    if record.sample is not None:
        cases = cases.bottom_k(record.sample, by=("input_digest", "occurrence"))
    elif record.limit is None:
        return None
    indexes = cases.select("case_index").collect().to_series().sort()
    return indexes.head(record.limit) if record.limit is not None else indexes
