"""A collection as a suite names it, and as it is stored."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, model_validator

from evalmill.schemas.base import FilePath, OneOrMany, Record, Settings
from evalmill.schemas.evaluators import EvaluatorSpec

Category = Literal[
    "performance",
    "fairness",
    "security",
    "toxicity",
    "privacy",
    "truthfulness",
    "robustness",
    "ethics",
]


def _usable_as_folder(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"{name!r} must be at most 100 letters, digits, dots, dashes and _")
    return name


CollectionName = Annotated[str, AfterValidator(_usable_as_folder)]


class KeyMap(Settings):
    """For each field of a case, the file's key or a JMESPath. Those left out are detected."""

    id: str | None = None
    instruction: str | None = None
    prompt: str | None = None
    context: str | None = None
    messages: str | None = None
    choices: str | None = None
    target: str | None = None
    cluster: str | None = None


class GroupSpec(Settings):
    """What to slice metrics by: a key of the cases, or a pattern to find in their prompts."""

    shorthand = "name"

    name: str
    pattern: str | None = None


class CollectionSpec(Settings):
    shorthand = "path"

    name: CollectionName | None = None
    path: FilePath | None = None
    description: str | None = None
    category: OneOrMany[Category] = []
    map: KeyMap = KeyMap()
    instruction: str | None = None
    groups: OneOrMany[GroupSpec] = []
    evaluators: OneOrMany[EvaluatorSpec] | None = None
    skip_invalid: bool = False
    encoding: str = "utf-8"

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.name is None and self.path is None:
            raise ValueError("give the path of a file, or the name of a stored collection")
        return self

    @property
    def label(self) -> str:
        if self.name or self.path is None:
            return self.name or ""
        return re.sub(r"[^\w.-]+", "-", self.path.stem).strip(".-")[:100] or "collection"


class CollectionRecord(Record):
    """collection.json: one version of a collection."""

    name: str
    digest: str
    created_at: datetime
    description: str | None = None
    categories: list[Category] = []
    source: str
    source_digest: str
    mapping: dict[str, str]
    groups: list[GroupSpec] = []
    evaluators: list[EvaluatorSpec] = []
    rows: int
    rejected: int
    part_rows: list[int]


class CurrentVersion(Record):
    """Which version a collection's name stands for."""

    digest: str
    chosen: bool
    """Set by `ingest`. A run that reads a file of the same name does not displace it."""


class CollectionUse(BaseModel):
    """A collection as one run used it."""

    name: str
    digest: str
    groups: list[GroupSpec] = []
    evaluators: list[EvaluatorSpec] = []
    instruction: str | None = None
