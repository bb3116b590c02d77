"""Storing a collection, whole or not at all."""

import hashlib
import shutil
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

import orjson
import polars as pl

from evalmill.schemas.collections import CollectionRecord
from evalmill.schemas.tables import CASES, REJECTS, dtypes
from evalmill.tasks.store.collections import StoredCollection, case_part, open_collection
from evalmill.tasks.store.files import digest, write_record
from evalmill.tasks.store.parts import SHARD_BYTES, SHARD_ROWS, write_part
from evalmill.tasks.store.workspace import Workspace


@dataclass(slots=True)
class Case:
    prompt: str
    targets: list[str]
    id: str | None = None
    cluster: str | None = None
    instruction: str | None = None
    context: str | None = None
    messages: str | None = None
    choices: list[str] | None = None
    request: str | None = None
    checks: str | None = None
    metadata: str = "{}"


@dataclass(slots=True)
class Reject:
    file: str
    line: int
    cause: str
    text: str


class CollectionWriter:
    """Writes shards to a staging folder, which `commit` renames into place."""

    def __init__(self, workspace: Workspace) -> None:
        self.rows = 0
        self.rejects: list[Reject] = []
        self._workspace = workspace
        self._folder = workspace.staging / uuid.uuid4().hex
        self._shard: list[tuple[Any, ...]] = []
        self._shard_bytes = 0
        self._part_rows: list[int] = []
        self._content = hashlib.sha256()
        self._inputs_seen: dict[str, int] = {}
        self._ids_seen: dict[str, int] = {}

    def __enter__(self) -> Self:
        self._workspace.create()
        (self._folder / "media").mkdir(parents=True)
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def add(self, case: Case) -> None:
        given = orjson.dumps(
            (case.prompt, case.instruction, case.context, case.messages, case.choices, case.request)
        )
        hasher = hashlib.sha256(given)
        input_digest = hasher.hexdigest()[:32]
        targets = orjson.dumps(case.targets)
        hasher.update(targets)
        case_digest = hasher.hexdigest()[:32]
        occurrence = self._inputs_seen.get(input_digest, 0)
        self._inputs_seen[input_digest] = occurrence + 1
        case_id = self._unused_id(case.id or input_digest[:16])
        cluster_id = case.cluster or case_id
        self._content.update(
            orjson.dumps((case_id, case_digest, cluster_id, case.checks, case.metadata))
        )
        self._shard.append(
            (
                *(case_id, case_digest, cluster_id, case.prompt, case.instruction, case.context),
                *(case.messages, case.choices, case.targets, case.request, case.checks),
                *(case.metadata, self.rows, input_digest, occurrence),
            )
        )
        self.rows += 1
        self._shard_bytes += len(given) + len(targets) + len(case.metadata)
        if len(self._shard) >= SHARD_ROWS or self._shard_bytes >= SHARD_BYTES:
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
        settings = record.model_dump(mode="json", include=set(described))
        bad_rows = rejects.drop("file").rows()
        record.digest = digest(self._content.hexdigest(), settings, bad_rows)[:16]
        write_record(self._folder / "collection.json", record)
        self._move_into_place(record)
        return open_collection(self._workspace, name, record.digest)

    def _unused_id(self, wanted: str) -> str:
        case_id = wanted
        while case_id in self._ids_seen:
            self._ids_seen[wanted] += 1
            case_id = f"{wanted}#{self._ids_seen[wanted]}"
        self._ids_seen[case_id] = 1
        return case_id

    def _write_shard(self) -> None:
        if self._shard:
            frame = pl.DataFrame(self._shard, schema=dtypes(CASES), orient="row")
            write_part(frame, CASES, case_part(self._folder, len(self._part_rows)))
            self._part_rows.append(frame.height)
            self._shard, self._shard_bytes = [], 0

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
