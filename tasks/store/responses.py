"""Parts of a run's responses table."""

import hashlib
from dataclasses import dataclass

import polars as pl

from evalmill.schemas.collections import CollectionUse
from evalmill.schemas.columns import RUN_STAMPS
from evalmill.schemas.tables import ANSWER_COLUMNS, RESPONSES
from evalmill.tasks.store.parts import Part, write_part
from evalmill.tasks.store.runs import StoredRun


@dataclass(frozen=True)
class ResponsePart:
    part: Part
    collection: CollectionUse
    model: str
    content: str
    """A digest that is the same for the same answers, whichever run holds them."""

    @property
    def name(self) -> str:
        return self.part.path.stem


def write_responses(
    run: StoredRun, use: CollectionUse, name: str, rows: pl.DataFrame
) -> ResponsePart:
    absent = {column: None for column in ANSWER_COLUMNS if column not in rows}
    rows = run.stamp(rows.with_columns(collection=pl.lit(use.name), **absent))
    part = write_part(rows, RESPONSES, run.path / "responses" / f"{name}.parquet")
    hashes = rows.select(*RESPONSES.columns).drop(*RUN_STAMPS, "reused").hash_rows()
    content = hashlib.sha256(hashes.to_numpy().tobytes()).hexdigest()
    return ResponsePart(part, use, rows["model"][0], content)
