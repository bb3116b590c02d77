"""What a file written for another tool becomes."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalmill.schemas.errors import InputError
from evalmill.tasks.store.files import atomic, digest
from evalmill.tasks.store.workspace import Workspace


@dataclass(frozen=True)
class Translation:
    suite: dict[str, Any]
    """An ordinary suite's keys, as plain JSON values. The user's own files have absolute paths."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Generated files, which the suite names by relative path. They hold no secret."""
    notes: list[str] = field(default_factory=list)
    """Said to the user before any request is sent."""


def keep_files(translation: Translation, workspace: Workspace) -> Path:
    """Put the generated files in the workspace, where a resumed run finds them as they were."""
    contents = {name: hashlib.sha256(data).hexdigest() for name, data in translation.files.items()}
    folder = workspace.translations / digest(contents)
    workspace.create()
    try:
        for name, data in translation.files.items():
            if not (folder / name).is_file():
                with atomic(folder / name) as temporary:
                    temporary.write_bytes(data)
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from None
    return folder
