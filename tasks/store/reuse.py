"""Who has reused which files of answers, so that pruning spares them."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from evalmill.schemas.operations import Reuse
from evalmill.tasks.store.files import read_record, write_record

_FOLDER = "reused"


def pruning_lock(answers: Path) -> FileLock:
    """Held from reading a model's notes of reuse until what they do not spare is gone."""
    return FileLock(answers / _FOLDER / ".lock")


def note_reuse(answers: Path, owner: str, stems: Iterable[str]) -> None:
    """Those of these files that still exist when this returns are safe from pruning."""
    note = Reuse(owner=owner, at=datetime.now(UTC), files=sorted(stems))
    # A store that this user may only read is still worth reading.
    with suppress(OSError):
        write_record(answers / _FOLDER / f"{uuid.uuid4().hex}.json", note)
        # Pruning that began earlier has not seen the note, so it is waited for.
        with pruning_lock(answers):
            pass


def read_reuse(answers: Path) -> Iterator[tuple[Path, Reuse]]:
    for path in (answers / _FOLDER).glob("*.json"):
        with suppress(FileNotFoundError):
            yield path, read_record(path, Reuse)
