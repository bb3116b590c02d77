"""Reaching into a record by a key or a JMESPath."""

from collections.abc import Callable
from typing import Any

import jmespath
import orjson
from jmespath.exceptions import JMESPathError

from evalmill.schemas.errors import InputError

Getter = Callable[[Any], Any]


def getter(path: str) -> Getter:
    """Reads `path` from a record, or None.

    A key that is spelled just so wins, and so does a path of plain dotted keys, which spares
    users from quoting `Best Answer` or `6b_finetuning.solution` as JMESPath would demand.
    """
    steps = path.split(".")
    try:
        expression = jmespath.compile(path)
    except JMESPathError:
        expression = None

    def get(record: Any) -> Any:
        if isinstance(record, dict) and path in record:
            return record[path]
        value = record
        for step in steps:
            if not (isinstance(value, dict) and step in value):
                break
            value = value[step]
        else:
            return value
        try:
            return expression.search(record) if expression else None
        except JMESPathError as error:
            raise InputError(f"The JMESPath {path!r} cannot be applied: {error}") from None

    return get


def as_text(value: Any) -> str | None:
    """Text as it is, null as None, and anything else as JSON."""
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()
