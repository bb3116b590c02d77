"""Streaming a file into a stored collection."""

from itertools import chain, islice

import orjson

from evalmill.schemas.collections import CollectionSpec
from evalmill.schemas.errors import InputError
from evalmill.schemas.evaluators import EvaluatorSpec
from evalmill.tasks.ingest.mapping import BadRowError, CaseMaker, detect_mapping
from evalmill.tasks.ingest.readers import Row, read_rows
from evalmill.tasks.progress import meter
from evalmill.tasks.store.collection_writer import CollectionWriter, Reject
from evalmill.tasks.store.collections import StoredCollection
from evalmill.tasks.store.files import file_digest
from evalmill.tasks.store.workspace import Workspace

_ROWS_SAMPLED = 1000
_REJECTS_SHOWN = 10


def source_digest(spec: CollectionSpec) -> str:
    assert spec.path is not None
    try:
        return file_digest(spec.path)
    except OSError as error:
        raise InputError(f"Cannot read {spec.path}: {error.strerror}.") from None


def ingest_source(workspace: Workspace, spec: CollectionSpec, digest: str) -> StoredCollection:
    assert spec.path is not None
    rows = read_rows(spec.path, spec.encoding)
    head = list(islice(rows, _ROWS_SAMPLED))
    sample = [row.values for row in head if isinstance(row, Row)]
    mapping = detect_mapping(sample, spec.map) if sample else {}
    make_case = CaseMaker(mapping, spec.instruction)
    progress = meter(f"read {spec.label}")
    with CollectionWriter(workspace) as writer:
        for row in chain(head, rows):
            progress.advance()
            if isinstance(row, Reject):
                writer.rejects.append(row)
                continue
            try:
                writer.add(make_case(row.values))
            except BadRowError as error:
                text = orjson.dumps(row.values).decode()
                writer.rejects.append(Reject(str(spec.path), row.line, str(error), text))
        if writer.rejects and not (spec.skip_invalid and writer.rows):
            raise InputError(_describe(writer.rejects))
        if not writer.rows:
            raise InputError(f"{spec.path} holds no cases.")
        suggested = ["contains", "exact_match"] if "target" in mapping else []
        return writer.commit(
            spec.label,
            source=str(spec.path),
            source_digest=digest,
            description=spec.description,
            categories=spec.category,
            mapping=mapping,
            groups=spec.groups,
            evaluators=spec.evaluators or [EvaluatorSpec(type=name) for name in suggested],
        )


def _describe(rejects: list[Reject]) -> str:
    lines = [f"{bad.file}, line {bad.line}: {bad.cause}" for bad in rejects[:_REJECTS_SHOWN]]
    return "\n".join(
        [
            *lines,
            f"Bad rows: {len(rejects):,}. Nothing was stored. Fix them, or keep the good rows "
            "with --skip-invalid (in a suite, `skip_invalid: true`).",
        ]
    )
