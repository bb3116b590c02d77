"""File formats. A reader yields each row of a file, or the reason why it is no row."""

import codecs
import csv
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import orjson

from evalmill.schemas.errors import InputError
from evalmill.tasks.registry import Registry
from evalmill.tasks.store.collection_writer import Reject


class Row(NamedTuple):
    line: int
    values: dict[str, Any]


Reader = Callable[[Path, str], Iterator[Row | Reject]]

READERS: Registry[Reader] = Registry(
    "file type",
    "evalmill.readers",
    {"jsonl": f"{__name__}:read_jsonl", "csv": f"{__name__}:read_csv"},
)


def read_rows(path: Path, encoding: str) -> Iterator[Row | Reject]:
    try:
        yield from READERS.load(path.suffix.lower().lstrip("."))(path, encoding)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding with --encoding (in a suite, "
            "`encoding:`), such as cp1252 or utf-16."
        ) from None


def read_jsonl(path: Path, encoding: str) -> Iterator[Row | Reject]:
    with _open_text(path, encoding, newline="\n") as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            try:
                values = orjson.loads(line)
            except orjson.JSONDecodeError as error:
                yield Reject(str(path), number, f"not JSON: {error.msg}", line)
                continue
            if isinstance(values, dict):
                yield Row(number, values)
            else:
                yield Reject(str(path), number, "not a JSON object", line)


def read_csv(path: Path, encoding: str) -> Iterator[Row | Reject]:
    csv.field_size_limit(2**31 - 1)
    with _open_text(path, encoding, newline="") as file:
        reader = csv.reader(file, strict=True)
        header: list[str] = []
        line = 1
        try:
            for cells in reader:
                if not any(cells):
                    pass
                elif not header:
                    header = [cell.strip() for cell in cells]
                    if doubled := [key for key, count in Counter(header).items() if count > 1]:
                        raise InputError(f"{path}, line {line}: two columns are {doubled[0]!r}.")
                elif len(cells) == len(header):
                    yield Row(line, dict(zip(header, cells, strict=True)))
                else:
                    cause = f"{len(cells)} cells, but the header has {len(header)}"
                    yield Reject(str(path), line, cause, orjson.dumps(cells).decode())
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path}, line {line}: broken quoting: {error}.") from None


def _open_text(path: Path, encoding: str, newline: str) -> TextIO:
    try:
        codec = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}.") from None
    return path.open(encoding="utf-8-sig" if codec == "utf-8" else codec, newline=newline)
