"""From a grid of cells to rows: titles, the header or the lack of one, and empty rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import mean, median_high

import orjson

from evalmill.schemas.errors import InputError
from evalmill.tasks.ingest.formats.rows import Reading, Row
from evalmill.tasks.ingest.names import is_field_name
from evalmill.tasks.store.cases import Reject

Line = tuple[int, list[str]]

LINES_LOOKED_AT = 60
_TITLE_LINES = 12
_NUMBER = re.compile(r"[-+]?[\d.,]+%?")


def grid_rows(
    file: str, lines: Iterator[Line], reading: Reading, *, ragged: bool = False
) -> Iterator[Row | Reject]:
    """`ragged` says that a row leaves out its last cells when they are empty."""
    lines = (line for line in lines if "".join(line[1]).strip())
    head = list(islice(lines, LINES_LOOKED_AT))
    if not head:
        return
    grid = [cells for _, cells in head]
    start, has_header = _find_table(grid, reading)
    if start:
        reading.note(f"What stands above line {head[start][0]} was read as a title.")
    header = grid[start] if has_header else []
    widths = Counter(len(cells) for cells in grid[start:])
    width = max(widths) if ragged else len(header) or widths.most_common(1)[0][0]
    names = [cell.strip() for cell in header] + [""] * (width - len(header))
    keys = [name or f"column_{number}" for number, name in enumerate(names, 1)]
    unnamed = [key for key, name in zip(keys, names, strict=True) if not name]
    if doubled := [key for key, count in Counter(keys).items() if count > 1]:
        raise InputError(
            f"{file}, line {head[start][0]}: two columns are called {doubled[0]!r}. Rename one."
        )
    if not has_header:
        reading.note("There is no header, so the keys are column_1, column_2 and so on.")
    needed = 0 if ragged else width - next((n for n, name in enumerate(names[::-1]) if name), 0)
    for line, cells in chain(head[start + has_header :], lines):
        if len(cells) != width and (len(cells) < needed or "".join(cells[width:]).strip()):
            cause = f"{len(cells)} cells where {width} were expected"
            if len(cells) > width and not ragged:
                cause += "; a cell that holds the separator needs double quotes around it"
            yield Reject(file, line, cause, orjson.dumps(cells).decode())
        elif cells != header or width == 1:
            values = dict(zip(keys, cells + [""] * (width - len(cells)), strict=False))
            for key in unnamed:
                if not values[key]:
                    del values[key]
            yield (file, line, values)


def named_header(grid: Sequence[list[str]], reading: Reading) -> tuple[int, int]:
    """How many known names the best of the first rows has, and which row that is."""
    typical = median_high(map(_filled, grid)) if grid else 0
    best = (0, 0, 0)
    for index, cells in enumerate(grid[:_TITLE_LINES]):
        names = [cell.strip() for cell in cells if cell.strip()]
        known = sum(is_field_name(name) or name.casefold() in reading.keys for name in {*names})
        is_wide = len(names) * 2 >= typical and (len(cells) > 1 or typical == 1)
        # A known word, such as "text" or "No", is also something that a row of data may hold.
        is_first = all(_filled(above) < len(names) for above in grid[:index])
        is_plain = all(map(_could_be_a_name, names)) and not _recurs(cells, grid[index + 1 :])
        if is_wide and known and is_first + is_plain + (known > 1 or len(names) == 1) >= 2:
            best = max(best, (known, len(names), -index))
    return best[0], -best[2]


def _find_table(grid: list[list[str]], reading: Reading) -> tuple[int, bool]:
    known, start = named_header(grid, reading)
    if known:
        return start, True
    if median_high(map(_filled, grid)) > 1:
        start = next(index for index, cells in enumerate(grid) if _filled(cells) > 1)
    first, below = grid[start], grid[start + 1 :]
    by_number = any(re.fullmatch(r"(column_)?\d+", key) for key in reading.keys)
    names = [cell.strip() for cell in first if cell.strip()]
    if below and not by_number and all(map(_could_be_a_name, names)) and not _recurs(first, below):
        columns = zip(*(cells for cells in below if len(cells) == len(first)), strict=True)
        if any(map(_differs, first, columns)):
            return start, True
    # Without a header, a first line that is as wide as the others is a case with empty cells.
    return (0 if len(grid[0]) == len(first) and len(first) < 3 else start), False


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _could_be_a_name(cell: str) -> bool:
    count = len(cell.split())
    is_sentence = count > 3 and cell.endswith((".", "!"))
    return count <= 8 and len(cell) <= 60 and not is_sentence and not _NUMBER.fullmatch(cell)


def _recurs(cells: list[str], below: Sequence[list[str]]) -> bool:
    return any(
        other != cells and any(a and a == b for a, b in zip(cells, other, strict=False))
        for other in below
    )


def _differs(name: str, column: tuple[str, ...]) -> bool:
    """Whether a cell is unlike those below it, as a header is."""
    if all(_NUMBER.fullmatch(cell) for cell in column):
        return True
    return len(name.split()) <= 3 and mean(map(len, column)) > 2.5 * len(name) + 4
