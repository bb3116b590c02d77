"""What a person says about an answer."""

from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, field_validator

from evalmill.schemas.base import Record

Verdict = Literal["pass", "fail"]
Flag = Literal["edge_case", "hallucination"]
Chosen = Literal["sample", "all", "declared", "failed", "uncertain", "imported", "promoted"]
"""How an answer came before its reviewer. The first three are random."""

NOT_REJECTED = "not_rejected"
"""The check that a promoted case gets against the answers that people rejected."""


class Judgement(BaseModel):
    model_config = ConfigDict(defer_build=True)

    verdict: Verdict | None = None
    note: str = ""
    flags: list[Flag] = []
    better_target: str = ""

    @field_validator("note", "better_target")
    @classmethod
    def _trim(cls, text: str) -> str:
        return text.strip()

    @field_validator("flags")
    @classmethod
    def _order(cls, flags: list[Flag]) -> list[Flag]:
        return sorted(set(flags))

    @property
    def judgement(self) -> "Judgement":
        return Judgement(**{name: getattr(self, name) for name in Judgement.model_fields})


class Label(Judgement, Record):
    """A line of a file of labels. A reviewer's latest line on an answer is the one that counts."""

    answer_id: str
    """A digest of the case's id, input and targets, and of the answer's text."""
    reviewer: str
    labelled_at: AwareDatetime
    chosen: Chosen
    selection: str | None = None
    """The stored selection that brought the answer up."""
    run_id: str
    collection: str
    case_id: str
