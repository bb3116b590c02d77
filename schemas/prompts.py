"""A prompt template as a suite names it."""

from pydantic import JsonValue

from evalmill.schemas.base import Settings


class PromptSpec(Settings):
    name: str
    system: str | None = None
    user: str | None = None
    parameters: dict[str, JsonValue] = {}


DEFAULT_PROMPT = PromptSpec(name="default")
