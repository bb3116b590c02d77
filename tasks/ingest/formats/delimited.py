"""CSV and TSV. Cells are text and are never retyped."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from evalmill.schemas.errors import InputError
from evalmill.tasks.ingest.formats import rows
from evalmill.tasks.ingest.formats.grids import LINES_LOOKED_AT, Line, grid_rows, named_header
from evalmill.tasks.ingest.formats.rows import Reading, Row, open_text, read_start
from evalmill.tasks.store.cases import Reject


def read_delimited(path: Path, reading: Reading) -> Iterator[Row | Reject]:
    if reading.records:
        raise InputError(f"{path} is a flat table, so --records has nothing to choose from.")
    csv.field_size_limit(rows.MAX_ROW_CHARACTERS)
    start = read_start(path, reading.encoding)
    declared = re.match(r'"?sep=(.)"?[,;\t]*(\r\n?|\n)', start, re.I)
    usual = "\t,;|" if ".tsv" in path.name.lower() else ",;\t|"
    delimiter = declared[1] if declared else max(usual, key=lambda d: _fit(start, d, reading))
    dialect: dict[str, Any] = {"delimiter": delimiter}
    grid = _grid(start, delimiter)
    known, header = named_header(grid, reading)
    after_separators = [
        cell for cells in (grid[header:][:1] if known else grid) for cell in cells[1:]
    ]
    if after_separators and all(cell[:1] == " " for cell in after_separators):
        dialect["skipinitialspace"] = True
    if delimiter == "\t" and _quotes_are_text(path, reading):
        dialect["quoting"] = csv.QUOTE_NONE
    with open_text(path, reading.encoding, newline="") as file:
        lines = _lines(path, file, dialect)
        yield from grid_rows(str(path), islice(lines, bool(declared), None), reading)


def _lines(path: Path, file: TextIO, dialect: dict[str, Any]) -> Iterator[Line]:
    line = 1
    try:
        reader = csv.reader(_bounded_lines(path, file), strict=True, **dialect)
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except (csv.Error, ValueError) as error:
        if isinstance(error, UnicodeError):
            raise
        if "limit" in str(error):
            raise rows.too_long(path, line, rows.MAX_ROW_CHARACTERS) from None
        raise InputError(
            f"{path}, line {line}: broken quoting ({error}). A cell that starts with a double "
            'quote must end with one, and a quote inside it is written twice: "".'
        ) from None


def _bounded_lines(path: Path, file: TextIO) -> Iterator[str]:
    limit, number = rows.MAX_ROW_CHARACTERS, 0
    while line := file.readline(limit + 1):
        number += 1
        if len(line) > limit:
            raise rows.too_long(path, number, limit)
        yield line


def _grid(start: str, delimiter: str) -> list[list[str]]:
    grid: list[list[str]] = []
    with suppress(csv.Error, ValueError):
        reader = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter)
        grid.extend(islice((cells for cells in reader if "".join(cells).strip()), LINES_LOOKED_AT))
    return grid


def _fit(start: str, delimiter: str, reading: Reading) -> tuple[int, bool, float]:
    """The right separator gives a header of known names, or else rows of one width."""
    grid = _grid(start, delimiter)
    if not grid:
        return 0, False, 0
    known, header = named_header(grid, reading)
    width, count = Counter(map(len, grid[header:])).most_common(1)[0]
    evenness = count / len(grid[header:])
    is_table = width > 1 and evenness > 0.6 and (not known or len(grid[header]) > 1)
    return known, is_table, evenness


def _quotes_are_text(path: Path, reading: Reading) -> bool:
    """Spreadsheets quote a TSV's cells. Many data sets do not, and have lone quotes in them."""
    with open_text(path, reading.encoding, newline="") as file:
        cells = (line.rstrip("\r\n").split("\t") for line in _bounded_lines(path, file))
        widths, has_lone_quote = set(), False
        for line in cells:
            if line != [""]:
                widths.add(len(line))
            for cell in line:
                if cell.startswith('"') and not re.fullmatch(r'"(?:[^"]++|"")*+"', cell):
                    has_lone_quote = True
    return has_lone_quote and len(widths) == 1 and widths != {1}
