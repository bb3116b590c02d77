"""A folder or an object store, in which several files appear whole and in order."""

import os
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from mimetypes import guess_type
from pathlib import Path
from typing import BinaryIO

from pyarrow import ArrowException, fs

from evalmill.schemas.errors import InputError

Writer = Callable[[BinaryIO], object]

_ABANDONED_AFTER_S = 24 * 3600


class Destination:
    def __init__(self, url: str) -> None:
        try:
            self._files, root = (
                fs.FileSystem.from_uri(url)
                if "://" in url
                else (fs.LocalFileSystem(), Path(url).expanduser().resolve().as_posix())
            )
        except ArrowException as error:
            raise InputError(f"Cannot publish to {url}: {error}") from None
        self._root = root.rstrip("/")
        self._is_folder = isinstance(self._files, fs.LocalFileSystem)
        if self._is_folder and Path(root).is_file():
            raise InputError(f"Cannot publish to {url}: it is a file. Name a folder.")
        # Outside every table, and under a name that Spark and Hive pass over.
        self._staging = f"{self._root}/_staging"

    def put(self, writers: Mapping[str, Writer]) -> None:
        """Write all the files aside, and only then give each its name, in the order given.

        An upload is not aimed at the final name even on an object store: pyarrow completes one
        that is abandoned half way, which would leave readers a file without its end.
        """
        staged = {name: f"{self._staging}/{uuid.uuid4().hex}.tmp" for name in writers}
        begun = []
        try:
            for name, write in writers.items():
                begun.append(staged[name])
                self._write(staged[name], write, guess_type(name)[0])
            for name, path in staged.items():
                self._reveal(path, f"{self._root}/{name}")
        finally:
            with suppress(OSError):
                for path in reversed(begun):
                    with suppress(FileNotFoundError):
                        self._files.delete_file(path)
        with suppress(OSError):
            self._clear_abandoned()

    def _write(self, path: str, write: Writer, kind: str | None) -> None:
        if not self._is_folder:
            about = {"Content-Type": kind} if kind else None
            with self._files.open_output_stream(path, metadata=about) as stream:
                write(stream)
            return
        self._files.create_dir(self._staging)
        with Path(path).open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())

    def _reveal(self, staged: str, path: str) -> None:
        if self._is_folder:
            self._files.create_dir(path.rpartition("/")[0])
            self._files.move(staged, path)
        else:
            self._files.copy_file(staged, path)

    def _clear_abandoned(self) -> None:
        """What killed processes left."""
        for file in self._files.get_file_info(fs.FileSelector(self._staging, allow_not_found=True)):
            if file.extension == "tmp" and time.time() - file.mtime_ns / 1e9 > _ABANDONED_AFTER_S:
                self._files.delete_file(file.path)
