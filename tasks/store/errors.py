"""Error messages counted by their cause, the same for the gate and for every report."""

import polars as pl

_LENGTH = 300
_ID_OR_FIGURE = r"\b(?:req|msg|resp|chatcmpl)[_-][\w-]+|[\w.-]*\d[\w.-]*"


def by_cause(rows: pl.LazyFrame, column: str, *keys: str) -> pl.DataFrame:
    """The `keys`, an `example` and the `count` of each cause, the commonest first.

    Messages that differ only in ids and figures, other than an HTTP status, have one cause.
    """
    text = pl.col("example")
    shape = text.str.replace_all(_ID_OR_FIGURE, "#")
    code = text.str.extract(r"(?i)\b(?:HTTP|status|code)\W{1,3}([45]\d\d)\b")
    return (
        rows.with_columns(example=pl.col(column).str.head(_LENGTH))
        .group_by(*keys, shape.alias("shape"), code.alias("code"))
        .agg(text.min(), count=pl.len())
        .drop("shape", "code")
        .sort(-pl.col("count").cast(pl.Int64), *keys, "example")
        .collect(engine="streaming")
    )
