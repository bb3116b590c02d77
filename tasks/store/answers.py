"""The store of answers.

Each model has a folder. In it, each writer has files of its own, named OWNER.RANDOM, where the
owner is the run that paid. Nothing is ever changed in place, so writers need no lock.
"""

import time
from contextlib import suppress
from pathlib import Path

import polars as pl

from evalmill.schemas.tables import ANSWER_COLUMNS, STORED_ANSWERS, dtypes
from evalmill.tasks.store.journal import JOURNAL_SUFFIX, Journal, read_journal, seal
from evalmill.tasks.store.parts import read_parquet, scan_parquet
from evalmill.tasks.store.workspace import Workspace

LOCATIONS = pl.Schema(
    {"slot": pl.Int64(), "file": pl.Categorical(), "row": pl.Int64(), "size": pl.Int64()}
)
"""Where answers are. Its columns have a fixed width, so that it can be held for a whole run."""

_ABANDONED_AFTER_S = 24 * 3600


class AnswerStore:
    def __init__(self, folder: Path, owner: str) -> None:
        self._folder = folder
        self._owner = owner

    def journal(self) -> Journal:
        return Journal(self._folder, self._owner)

    def seal(self, journal: Journal) -> pl.DataFrame:
        """Turn a journal into Parquet. Returns where its rows are, failures included."""
        journal.close()
        located = [seal(path).select(LOCATIONS.names()).cast(LOCATIONS) for path in journal.paths]
        return pl.concat([pl.DataFrame(schema=LOCATIONS), *located])

    def locate(self, slots: pl.Series, *, own_only: bool) -> pl.DataFrame:
        """Find the newest reusable answer for each slot, in one join over the folder."""
        stored = _scan(self._folder, f"{self._owner}.*" if own_only else "*.*")
        return (
            stored.filter(pl.col("reusable") & pl.col("slot").is_in(slots.implode()))
            .select(*LOCATIONS.names(), "answered_at")
            .cast(LOCATIONS)
            .sort("answered_at")
            .unique("slot", keep="last")
            .select(LOCATIONS.names())
            .collect(engine="streaming")
        )

    def fetch(self, locations: pl.DataFrame) -> pl.DataFrame:
        """The answers themselves, with their `key` and whether another run paid (`reused`)."""
        found = [
            _read(self._folder, str(stem))[group["row"].unique()].with_columns(
                reused=not str(stem).startswith(f"{self._owner}.")
            )
            for (stem,), group in locations.drop_nulls("file").group_by("file")
        ]
        nothing = pl.DataFrame(schema={**dtypes(STORED_ANSWERS), "reused": pl.Boolean})
        return pl.concat([nothing, *found]).select("key", *ANSWER_COLUMNS, "reused")

    def habits(self) -> tuple[float | None, float | None, int]:
        """The mean output tokens and latency of the stored answers, and their number."""
        usual = pl.col("output_tokens", "latency_s").mean()
        answers = _scan(self._folder, "*.*").filter("reusable")
        tokens, latency, count = answers.select(usual, pl.len()).collect().row(0)
        return tokens, latency, count

    def seal_abandoned(self) -> None:
        """Convert what killed processes left, so that journals do not pile up."""
        for path in self._folder.glob(f"*{JOURNAL_SUFFIX}"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S:
                    seal(path)


def spent_by(workspace: Workspace, owner: str) -> float | None:
    """What a run has paid over all its attempts. None if no answer had a known price."""
    folders = {path.parent for path in workspace.answers.glob(f"*/{owner}.*")}
    costs = [
        _scan(folder, f"{owner}.*")
        .filter(pl.col("reusable") | pl.col("cost_usd").is_not_null())
        .select("cost_usd")
        .collect()
        .to_series()
        for folder in folders
    ]
    if any(map(len, costs)) and not any(cost.count() for cost in costs):
        return None
    return sum((float(cost.sum()) for cost in costs), 0.0)


def _read(folder: Path, stem: str) -> pl.DataFrame:
    # The journal first: its writer may seal it at any moment, but never the other way round.
    try:
        return read_journal(folder / f"{stem}{JOURNAL_SUFFIX}")
    except FileNotFoundError:
        return read_parquet(folder / f"{stem}.parquet")


def _scan(folder: Path, pattern: str) -> pl.LazyFrame:
    journals = {path.stem for path in folder.glob(pattern + JOURNAL_SUFFIX)}
    sealed = [path for path in folder.glob(f"{pattern}.parquet") if path.stem not in journals]
    frames = [_read(folder, stem).lazy() for stem in journals]
    if sealed:
        frames.append(scan_parquet(sealed))
    return pl.concat([pl.LazyFrame(schema=dtypes(STORED_ANSWERS)), *frames])
