"""Sentence embeddings, stored by content so that no text is embedded twice."""

import hashlib
import threading
import uuid
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalmill.tasks.models.providers.local import (
    quieten_transformers,
    require_local_extra,
    revision_of,
)
from evalmill.tasks.store.files import digest
from evalmill.tasks.store.parts import scan_parquet, write_parquet
from evalmill.tasks.store.workspace import Workspace

DEFAULT_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_one_at_a_time = threading.Lock()


def embed(
    texts: Sequence[str], workspace: Workspace | None, model: str = DEFAULT_EMBEDDING_MODEL
) -> NDArray[np.float32]:
    """A vector of length 1 for each text. Without a workspace, nothing is stored."""
    if not texts:
        return np.zeros((0, 0), np.float32)
    name, revision = resolve_embedding_model(model)
    folder = workspace.embeddings / digest(name, revision) if workspace else None
    return stored_vectors(
        texts, folder, lambda new: _load(name, revision).encode(new, normalize_embeddings=True)
    )


def stored_vectors(
    texts: Sequence[str], folder: Path | None, compute: Callable[[list[str]], NDArray[Any]]
) -> NDArray[np.float32]:
    """A vector for each text. Only those that the folder lacks are computed."""
    keys = [hashlib.sha256(text.encode()).digest()[:16] for text in texts]
    wanted = pl.DataFrame({"key": keys, "text": texts})
    with _one_at_a_time:
        found = []
        missing = wanted.unique("key", maintain_order=True)
        if folder and (files := list(folder.glob("*.parquet"))):
            stored = scan_parquet(files).filter(pl.col("key").is_in(missing["key"].implode()))
            found.append(stored.unique("key").collect())
            missing = missing.join(found[0], on="key", how="anti")
        if missing.height:
            vectors = compute(missing["text"].to_list())
            found.append(missing.select("key", vector=pl.Series(vectors.astype(np.float32))))
            if folder:
                write_parquet(found[-1], folder / f"{uuid.uuid4().hex}.parquet")
    joined = wanted.join(pl.concat(found), on="key", how="left", maintain_order="left")
    return joined["vector"].to_numpy()


@cache
def resolve_embedding_model(model: str) -> tuple[str, str]:
    require_local_extra("an embedding model")
    name = model if "/" in model or Path(model).is_dir() else f"sentence-transformers/{model}"
    return name, revision_of(name)


@lru_cache(maxsize=2)
def _load(name: str, revision: str) -> Any:
    from sentence_transformers import SentenceTransformer

    quieten_transformers()
    return SentenceTransformer(name, revision=None if Path(name).is_dir() else revision)
