"""Which of a file's keys holds which field of a case."""

from typing import Any

import orjson

from evalmill.schemas.collections import KeyMap
from evalmill.schemas.errors import InputError, suggest
from evalmill.tasks.store.collection_writer import Case
from evalmill.tasks.store.keys import as_text, getter

_USUAL_KEYS = {
    "id": ("id",),
    "prompt": ("prompt", "question", "text"),
    "target": ("target", "answer", "ground_truth"),
    "instruction": ("instruction",),
    "messages": ("messages",),
}


class BadRowError(Exception):
    """A row cannot become a case."""


def detect_mapping(rows: list[dict[str, Any]], given: KeyMap) -> dict[str, str]:
    keys = {key.lower(): key for row in rows for key in row}
    mapping: dict[str, str] = given.model_dump(exclude_none=True)
    for field, key in mapping.items():
        if all(getter(key)(row) is None for row in rows):
            raise InputError(f"No row has {key!r}, the {field}. {suggest(key, keys.values())}")
    for field, names in _USUAL_KEYS.items():
        free = [keys[name] for name in names if name in keys and keys[name] not in mapping.values()]
        if free and field not in mapping:
            mapping[field] = free[0]
    if "prompt" not in mapping and "messages" not in mapping:
        raise InputError(
            f"Which key is the prompt? Say so with --map prompt=KEY. Keys: {', '.join(keys.values())}."
        )
    return mapping


class CaseMaker:
    def __init__(self, mapping: dict[str, str], instruction: str | None) -> None:
        self._getters = {field: getter(key) for field, key in mapping.items()}
        self._mapped_keys = set(mapping.values())
        self._instruction = instruction

    def __call__(self, row: dict[str, Any]) -> Case:
        fields = {field: get(row) for field, get in self._getters.items()}
        messages = fields.get("messages")
        prompt = as_text(messages[-1]["content"] if messages else fields.get("prompt"))
        if not prompt or prompt.isspace():
            raise BadRowError("the prompt is missing or empty")
        others = {key: value for key, value in row.items() if key not in self._mapped_keys}
        return Case(
            prompt=prompt,
            targets=_texts(fields.get("target")),
            id=as_text(fields.get("id")),
            cluster=as_text(fields.get("cluster")),
            instruction=as_text(fields.get("instruction")) or self._instruction,
            context=as_text(fields.get("context")) or None,
            messages=as_text(messages),
            choices=_texts(fields.get("choices")) or None,
            metadata=orjson.dumps(others).decode(),
        )


def _texts(value: Any) -> list[str]:
    return [
        text for item in (value if isinstance(value, list) else [value]) if (text := as_text(item))
    ]
