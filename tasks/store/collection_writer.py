"""Storing a collection, whole or not at all."""

import hashlib
import shutil
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import polars as pl

from evalmill.schemas.collections import CollectionRecord
from evalmill.schemas.tables import CASES, REJECTS, dtypes
from evalmill.tasks.store.cases import Case, CaseNumbering, Reject
from evalmill.tasks.store.collections import StoredCollection, case_part, open_collection
from evalmill.tasks.store.files import digest, write_record
from evalmill.tasks.store.parts import SHARD_BYTES, SHARD_ROWS, write_part
from evalmill.tasks.store.workspace import Workspace

__all__ = ["Case", "CollectionWriter", "Reject"]

_REMARKS = {"reasons", "notes"}
"""They do not tell one version from another."""


class CollectionWriter:
    """Writes shards to a staging folder, which `commit` renames into place."""

    def __init__(self, workspace: Workspace) -> None:
        self.rows = 0
        self.rejects: list[Reject] = []
        self._workspace = workspace
        self._folder = workspace.staging / uuid.uuid4().hex
        self._shard: list[Case] = []
        self._shard_size = 0
        self._part_rows: list[int] = []
        self._content = hashlib.sha256()
        self._numbering = CaseNumbering()
        # One shard is validated and written while the next is read.
        self._pool = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def __enter__(self) -> Self:
        self._workspace.create()
        (self._folder / "media").mkdir(parents=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()
        shutil.rmtree(self._folder, ignore_errors=True)

    def add(self, case: Case) -> None:
        self._shard.append(case)
        self.rows += 1
        self._shard_size += case.size()
        if len(self._shard) >= SHARD_ROWS or self._shard_size >= SHARD_BYTES:
            self._write_shard()

    def add_image(self, data: bytes) -> str:
        """Keep an image, and return the digest by which messages refer to it."""
        name = hashlib.sha256(data).hexdigest()
        (self._folder / "media" / name).write_bytes(data)
        return name

    def commit(
        self, name: str, *, source: str, source_digest: str, **described: Any
    ) -> StoredCollection:
        """Store the version. `described` holds the other fields of its record."""
        self._write_shard()
        self._finish_writing()
        rejects = pl.DataFrame(self.rejects, schema=dtypes(REJECTS))
        write_part(rejects, REJECTS, self._folder / "rejects.parquet")
        record = CollectionRecord(
            name=name,
            digest="",
            created_at=datetime.now(UTC),
            source=source,
            source_digest=source_digest,
            rows=self.rows,
            rejected=len(self.rejects),
            part_rows=self._part_rows,
            **described,
        )
        settings = record.model_dump(mode="json", include=set(described) - _REMARKS)
        bad_rows = rejects.drop("file").rows()
        record.digest = digest(self._content.hexdigest(), settings, bad_rows)[:16]
        write_record(self._folder / "collection.json", record)
        self._move_into_place(record)
        return open_collection(self._workspace, name, record.digest)

    def _write_shard(self) -> None:
        if not self._shard:
            return
        frame = self._numbering.frame(self._shard)
        path = case_part(self._folder, len(self._part_rows))
        self._part_rows.append(frame.height)
        self._shard, self._shard_size = [], 0
        self._finish_writing()
        self._writing = self._pool.submit(self._store_part, frame, path)

    def _store_part(self, frame: pl.DataFrame, path: Path) -> None:
        write_part(frame, CASES, path)
        described = pl.concat_str(
            "case_digest", "case_id", "cluster_id", "checks", "metadata",
            separator="\0", ignore_nulls=True,
        )  # fmt: skip
        self._content.update(frame.select((described + "\n").str.join("")).item().encode())

    def _finish_writing(self) -> None:
        if self._writing:
            self._writing.result()

    def _move_into_place(self, record: CollectionRecord) -> None:
        for image in (self._folder / "media").iterdir():
            self._workspace.media.mkdir(exist_ok=True)
            image.replace(self._workspace.media / image.name)
        (self._folder / "media").rmdir()
        stored = StoredCollection(self._workspace.collections / record.name / record.digest, record)
        if stored.path.exists() and not stored.is_intact():
            shutil.rmtree(stored.path)
        stored.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._folder.rename(stored.path)
        except OSError:
            # The same version is there already, from an earlier or a simultaneous run.
            if not stored.is_intact():
                raise
