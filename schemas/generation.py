"""How a collection is to be generated, and how one was."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from evalmill.schemas.base import FilePath, OneOrMany, Settings
from evalmill.schemas.models import ModelSpec

Kind = Literal["fact", "open", "unanswerable"]

_SOURCES = ("documents", "collection", "use_case")
_FILES_NAMED = 30
_FOR_QUESTIONS = ("kind", "chunk_size", "closed_book", "include_passage")


class GenerateSpec(Settings):
    documents: OneOrMany[FilePath] = []
    collection: str | None = None
    """A stored collection, whose text stands in for documents."""
    use_case: FilePath | None = None
    count: int | None = Field(None, ge=1, le=100_000)
    model: ModelSpec | None = None
    seed: int = Field(0, ge=0, lt=2**32)
    kind: Kind = "fact"
    chunk_size: int | None = Field(None, ge=100)
    closed_book: ModelSpec | None = None
    include_passage: bool = False

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        if sum(bool(getattr(self, key)) for key in _SOURCES) != 1:
            raise ValueError("give exactly one of `documents`, `collection` and `use_case`")
        given = self.model_dump(exclude_defaults=True)
        if self.use_case and (keys := [key for key in _FOR_QUESTIONS if key in given]):
            raise ValueError(f"`{keys[0]}` is for questions about documents, not for a use case")
        if self.closed_book and self.kind == "unanswerable":
            raise ValueError("`closed_book` needs answers to compare with, and this kind has none")
        for model in (self.model, self.closed_book):
            if model and model.provider == "recorded":
                raise ValueError(f"{model.id} only replays a file. Name a model that can be asked")
        return self

    @property
    def source_name(self) -> str:
        if self.use_case:
            return self.use_case.stem
        return f"{self.collection or self.documents[0].stem}-questions"


class Generation(BaseModel):
    """How a collection was made. The same sources, settings and answers give the same record."""

    model: str
    settings: dict[str, str | int | bool]
    requested: int
    basic: int
    """The questions, or the prompts before their variants."""
    augmented: int = 0
    attempts: int
    max_attempts: int
    model_calls: int
    failed_calls: int = 0
    dropped: dict[str, int]
    without_text: dict[str, str] = {}
    """The files that gave nothing, each with the cause."""
    embedding_model: str | None
    """What found the near-duplicates. Without one, they were found by their words."""
    shortfall: str | None = None

    @property
    def warnings(self) -> list[str]:
        lines = [f"Left out {name}: {cause}." for name, cause in self.without_text.items()]
        if len(lines) > _FILES_NAMED:
            lines[_FILES_NAMED:] = [f"collection.json names {len(lines) - _FILES_NAMED:,} more."]
        if self.failed_calls:
            lines.append(
                f"{self.failed_calls:,} model calls failed, and their drafts are among the "
                "dropped. Generating again asks for them again."
            )
        if self.embedding_model is None:
            lines.append(
                "Repeats were found by their words. Finding them by meaning needs an embedding "
                "model: pip install '.[local]'"
            )
        return [*lines, self.shortfall] if self.shortfall else lines
