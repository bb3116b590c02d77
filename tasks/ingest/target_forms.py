"""Targets that are written with more around them."""

import re

from evalmill.tasks.ingest.choices import listed
from evalmill.tasks.store.keys import as_text


def final_answer(solution: str) -> str | None:
    """What a worked solution ends in: a number after ####, or the last \\boxed{...}."""
    if found := re.search(r"(?:^|\s)#### *([-$]*\d\S*)\s*\Z", solution[-200:]):
        return found[1]
    _, box, rest = solution.rpartition("\\boxed{")
    depth = 1
    for brace in re.finditer(r"\\.|[{}]", rest) if box else ():
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return rest[: brace.start()]
    return None


def answers_in(cell: str) -> list[str]:
    items = listed(cell)
    if isinstance(items, list):
        return [text for item in items if (text := as_text(item))]
    separator = next((mark for mark in ("|", ";") if mark in cell), "\n")
    return [answer for part in cell.split(separator) if (answer := part.strip())]
