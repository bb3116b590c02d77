"""An example's, a test's or an application's input as a case, so that all are rendered alike."""

from collections.abc import Mapping
from typing import Any

import orjson

from evalmill.schemas.errors import InputError
from evalmill.tasks.models.calls import text_of

CaseRow = Mapping[str, Any]
"""A row of the cases table."""

INPUT_FIELDS = ("prompt", "instruction", "context", "choices")


def as_case(given: str | Mapping[str, Any], *, needs_prompt: bool = False) -> dict[str, Any]:
    """Text is the `prompt`. Keys that are no field of a case become its metadata."""
    try:
        written = {"prompt": given} if isinstance(given, str) else dict(given)
        values = orjson.loads(orjson.dumps(written, default=str))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"An input is text, or names with values that fit JSON: {error}."
        ) from None
    names = ", ".join(values) or "nothing"
    prompt, instruction, context, choices = (values.pop(field, None) for field in INPUT_FIELDS)
    if messages := values.pop("messages", None):
        prompt = _last_user_text(messages)
    if needs_prompt and prompt is None:
        raise InputError(f"The template needs `prompt`, and the input has {names}.")
    if choices is not None and not isinstance(choices, list):
        raise InputError(f"`choices` should be a list, not {choices!r}.")
    passages = context if isinstance(context, list) else [context]
    return {
        "case_id": str(values.pop("case_id", "")),
        "prompt": as_text(prompt),
        "instruction": as_text(instruction) or None,
        "context": "\n\n".join(map(as_text, passages)) or None,
        "choices": [as_text(choice) for choice in choices] if choices else None,
        "messages": as_text(messages) if messages else None,
        "metadata": as_text(values),
    }


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return orjson.dumps(value).decode()


def _last_user_text(messages: Any) -> str:
    try:
        if all(turn.keys() >= {"role", "content"} for turn in messages):
            return [text_of(turn) for turn in messages if turn["role"] == "user"][-1]
    except (AttributeError, LookupError, TypeError):
        pass
    raise InputError("`messages` should be a list of {role, content} with a turn of the user.")
