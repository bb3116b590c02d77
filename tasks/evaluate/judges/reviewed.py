"""`examples: {reviewed: RUN}`: a judge's examples, taken from people's labels."""

from typing import Any

from pydantic import Field, ValidationInfo

from evalmill.schemas.base import Settings
from evalmill.schemas.errors import InputError
from evalmill.tasks.store.examples import reviewed_examples


class Reviewed(Settings):
    reviewed: str
    count: int = Field(8, ge=1, le=100)


def from_reviews(examples: Any, info: ValidationInfo) -> Any:
    """They are looked up as the suite is read, so that the run's record holds them as a list."""
    if not isinstance(examples, dict):
        return examples
    wanted = Reviewed.model_validate(examples)
    if (workspace := (info.context or {}).get("workspace")) is None:
        raise ValueError("`reviewed` examples belong to the evaluators of a suite or of a run")
    try:
        return reviewed_examples(workspace, wanted.reviewed, wanted.count)
    except InputError as error:
        raise ValueError(str(error)) from None
