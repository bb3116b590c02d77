"""Whether an application's search found what a generated question was written from."""

import orjson
import polars as pl
import regex
from pydantic import Field

from evalmill.tasks.evaluate.base import Evaluator, Outcome, Scope, outcomes

_TOKEN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{N}\p{M}]+")
_RUN = 3


class SourceRetrieved(Evaluator):
    """The retrieved passages hold the quote that the case was generated from."""

    threshold: float = Field(0.6, gt=0, le=1)
    """The share of the quote that must be there. An application cuts its passages elsewhere."""

    def score(self, answers: pl.DataFrame, scope: Scope) -> pl.DataFrame:
        rows = answers.select("metadata", "retrieved").iter_rows()
        return outcomes(self._outcome(*row) for row in rows)

    def _outcome(self, metadata: str, retrieved: list[str] | None) -> Outcome:
        about = orjson.loads(metadata)
        quote = _tokens(str(about.get("quote") or ""))
        if not quote:
            return Outcome("skipped", None, "the case has no `quote`")
        if retrieved is None:
            return Outcome("skipped", None, "the target returned no context")
        size = min(_RUN, len(quote))
        wanted, found = _runs(quote, size), set[tuple[str, ...]]()
        for rank, passage in enumerate(retrieved, 1):
            found |= wanted & _runs(_tokens(passage), size)
            if len(found) >= self.threshold * len(wanted):
                return Outcome(
                    "passed", 1.0, f"the source is passage {rank} of {len(retrieved)} retrieved"
                )
        source = about.get("source") or "the source"
        return Outcome(
            "failed", 0.0, f"the quote from {source} is not among the {len(retrieved)} retrieved"
        )


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.casefold())


def _runs(tokens: list[str], size: int) -> set[tuple[str, ...]]:
    return set(zip(*(tokens[start:] for start in range(size)), strict=False))
