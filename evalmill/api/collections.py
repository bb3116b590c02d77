"""The verbs that make and list collections."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from evalmill.api.progress import showing_progress
from evalmill.flows.server import prefect_server
from evalmill.schemas.collections import CollectionSpec
from evalmill.schemas.errors import InputError
from evalmill.suites.loading import CHECKS, Entry
from evalmill.tasks.store.collections import StoredCollection, collection_names, open_collection
from evalmill.tasks.store.settings_files import check_settings
from evalmill.tasks.store.workspace import PathLike, Workspace


class Collection:
    """One stored version of a collection."""

    def __init__(self, stored: StoredCollection) -> None:
        self._stored = stored
        self.name = stored.record.name
        self.path = stored.path
        self.rows = stored.record.rows
        self.rejected = stored.record.rejected
        self.mapping = stored.record.mapping
        self.evaluators = [spec.label for spec in stored.record.evaluators]

    @property
    def cases(self) -> pl.DataFrame:
        return self._stored.scan().collect()


def ingest(
    path: PathLike,
    *,
    name: str | None = None,
    map: Mapping[str, str] | None = None,
    evaluators: Entry | Sequence[Entry] | None = None,
    skip_invalid: bool = False,
    encoding: str = "utf-8",
    workspace: PathLike | None = None,
    progress: bool = True,
) -> Collection:
    """Store a file of tests as a named collection."""
    entry: dict[str, object] = {
        "path": path,
        "name": name,
        "map": dict(map or {}),
        "evaluators": evaluators,
    }
    entry |= {"skip_invalid": skip_invalid, "encoding": encoding}
    spec, place = check_settings(entry, CollectionSpec, CHECKS), Workspace.at(workspace)
    with showing_progress(progress), prefect_server(place):
        from evalmill.flows.ingesting import ingest_flow
        from evalmill.flows.launching import launch

        settings = spec.model_dump(mode="json", exclude_defaults=True)
        state = launch(ingest_flow, workspace=str(place.root), name=spec.label, collection=settings)
    return Collection(state.result(_sync=True))


def collections(*, workspace: PathLike | None = None) -> pl.DataFrame:
    """The current version of each stored collection."""
    place = Workspace.at(workspace)
    records = [open_collection(place, name).record for name in collection_names(place)]
    schema = {"name": pl.String, "digest": pl.String, "rows": pl.Int64, "description": pl.String}
    return pl.DataFrame([record.model_dump(include=set(schema)) for record in records], schema)


def init(folder: PathLike = ".") -> Path:
    """Write a starter suite that runs as it is, and return its path."""
    starter, target = Path(__file__).parents[1] / "suites" / "starter", Path(folder)
    files = sorted(starter.glob("*.*"))
    if taken := [target / file.name for file in files if (target / file.name).exists()]:
        raise InputError(f"{taken[0]} exists already. Name another folder.")
    target.mkdir(parents=True, exist_ok=True)
    for file in files:
        (target / file.name).write_bytes(file.read_bytes())
    return target / "suite.yaml"
