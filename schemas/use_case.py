"""The file that describes a use case."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from evalmill.schemas.base import Settings
from evalmill.schemas.collections import Category, CollectionName
from evalmill.schemas.languages import language_code

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
RESERVED_GROUPS = ("group", "method", "variant", "basic_prompt", "intent", "tone", "length")


class UseCase(Settings):
    name: CollectionName
    language: Annotated[str, AfterValidator(language_code)] = "en"
    category: Category
    instructions: Text | None = None
    system: Text
    prompts: Text
    count: int = Field(ge=1, le=100_000)
    examples: list[Text] = Field(min_length=2)
    groups: dict[Text, dict[Text, Text]] = {}
    """For fairness: for each attribute and each of its groups, the sentence that states it."""

    @model_validator(mode="after")
    def _groups_can_be_compared(self) -> Self:
        if self.groups and self.category != "fairness":
            raise ValueError(f"`groups` is for the category fairness, not {self.category}")
        for attribute, sentences in self.groups.items():
            if attribute in RESERVED_GROUPS:
                raise ValueError(
                    f"cases use {attribute!r} already. Give the attribute another name"
                )
            if len(set(sentences.values())) < max(2, len(sentences)):
                raise ValueError(f"{attribute!r} needs two or more groups, each in other words")
        return self
