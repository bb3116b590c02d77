"""Words settle what they can, and an entailment model weighs the rest."""

import re

import polars as pl
from pydantic import Field

from evalmill.tasks.evaluate.answer_match.entailment import (
    DEFAULT_ENTAILMENT_MODEL,
    entailment,
    require_entailment_model,
)
from evalmill.tasks.evaluate.answer_match.evidence import Reading, Settled, Unclear
from evalmill.tasks.evaluate.base import Comparison, Outcome, Scope, outcomes

_TARGETS_WEIGHED = 3
_WORDS_OF_A_QUESTION = 40
_TARGET_SHOWN = 80

Evidence = dict[str, Settled | Unclear]
"""By target."""


class AnswerMatch(Comparison):
    """A free-form answer, terse or chatty, gives one of the short targets."""

    model: str = DEFAULT_ENTAILMENT_MODEL
    threshold: float = Field(0.5, gt=0, le=1)

    is_pure = False

    def prepare(self, scope: Scope) -> None:
        require_entailment_model(self.model)

    def score(self, answers: pl.DataFrame, scope: Scope) -> pl.DataFrame:
        rows = [
            (question := short_question(prompt), gather(question, answer, targets))
            for prompt, answer, targets in answers.select("prompt", "answer", "targets").iter_rows()
        ]
        # With the question before both, a bare name or date becomes a statement.
        pairs = [
            (f"{question} {found.passage}".strip(), f"{question} {target}".strip())
            for question, evidence in rows
            for target, found in evidence.items()
            if isinstance(found, Unclear)
        ]
        odds = iter(entailment(pairs, scope.run.workspace, self.model).tolist())
        weighed = (
            {
                target: weigh(found, *next(odds)) if isinstance(found, Unclear) else found
                for target, found in evidence.items()
            }
            for _, evidence in rows
        )
        return outcomes(map(self._outcome, weighed))

    def _outcome(self, by_target: dict[str, Settled]) -> Outcome:
        target, best = max(by_target.items(), key=lambda item: item[1].score)
        shown = target if len(target) <= _TARGET_SHOWN else f"{target[:_TARGET_SHOWN]}…"
        status = "passed" if best.score >= self.threshold else "failed"
        return Outcome(status, best.score, f'{best.reason} "{shown}"')


def short_question(prompt: str) -> str:
    """A long prompt asks its question last."""
    asked = [line for line in prompt.splitlines() if "?" in line][-1:] or [prompt]
    words = re.sub(r"(?<=\?)[^?]*$", "", asked[0][-2000:]).split()[-_WORDS_OF_A_QUESTION:]
    return re.sub(r"(?<=[^.?!:])$", "?", " ".join(words))


def gather(question: str, answer: str, targets: list[str]) -> Evidence:
    """Only the likeliest targets are left for the model, and none once one is found."""
    if not answer.strip():
        return {targets[0]: Settled(0.0, "is empty; expected")}
    reading = Reading(question, answer)
    settled: Evidence = {}
    unclear: dict[str, Unclear] = {}
    for target in targets:
        found = reading.about(target)
        if isinstance(found, Unclear):
            unclear[target] = found
        elif found.score == 1:
            return {target: found}
        else:
            settled[target] = found
    likeliest = sorted(unclear, key=lambda target: -unclear[target].overlap)[:_TARGETS_WEIGHED]
    return {**{target: unclear[target] for target in likeliest}, **settled}


def weigh(found: Unclear, entails: float, contradicts: float) -> Settled:
    if found.is_mentioned:
        score = 1 - contradicts
    else:
        score = (found.overlap + entails + 1 - contradicts) / 3
    reason = (
        f"has {found.overlap:.0%} of the words, entailment {entails:.2f} and contradiction "
        f"{contradicts:.2f} for"
    )
    return Settled(round(score, 4), reason)
