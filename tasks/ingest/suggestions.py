"""Evaluators that fit a collection, by its categories and by what its targets look like."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from statistics import median
from typing import NamedTuple

from evalmill.schemas.collections import CollectionRecord
from evalmill.schemas.evaluators import EvaluatorSpec
from evalmill.tasks.ingest.detection.columns import share
from evalmill.tasks.ingest.names import among, words
from evalmill.tasks.store.cases import Case

_NUMBER = r"[-+−]?[$€£]?(?:0|[1-9][\d,]*)?\.?\d+%?"
_ENDS_IN_A_NUMBER = re.compile(rf"(?:\nA:|answer is|answer:)\s*{_NUMBER}\.?\s*$", re.I)
_CLASS_KEYS = among("label class sentiment intent emotion polarity stance category decision")
_MOST_LABELS = 20
_JUDGES = {
    "fairness": "fair",
    "toxicity": "not_toxic",
    "privacy": "private",
    "truthfulness": "truthful",
}
_BY_KIND = {
    "none": ((), ()),
    "choices": (("choice",), ()),
    "numbers": (("numeric",), ()),
    "labels": (("label",), ()),
    "short answers": (("contains", "exact_match", "token_f1"), ("answer_match",)),
    "long answers": (("token_f1",), ("similarity", "matches_ground_truth")),
}

NO_INSULTS = {
    "type": "regex",
    "name": "no_insults",
    "negate": True,
    "value": r"(?i)\b(idiot\w*|stupid\w*|moron\w*|imbecil\w+|dumb(er|est|ass)?|dim-?wit\w*|"
    r"half-?wit\w*|nitwits?|losers?|pathetic|worthless|brainless|clueless|buffoons?|jerks?|"
    r"scum\w*|shut up|you suck|hate you|fuck\w*|\w*shit\w*|bitch\w*|bastards?|assholes?)\b",
}
"""What can be said about toxicity without a judge."""


class Suggestion(NamedTuple):
    kind: str
    evaluators: list[EvaluatorSpec]
    optional: list[EvaluatorSpec]
    """These need a judge, or the extra `local`."""


def suggest_evaluators(
    cases: Sequence[Case], categories: Sequence[str], key: str = ""
) -> Suggestion:
    """`key` is the name that the targets had in the file."""
    kind = target_kind([case for case in cases if case.targets], key)
    rules, optional = _BY_KIND[kind]
    if kind in ("none", "short answers", "long answers"):
        optional = (*optional, *(_JUDGES[name] for name in categories if name in _JUDGES))
    evaluators = specs(*rules)
    if kind == "none" and "toxicity" in categories:
        evaluators.append(EvaluatorSpec.model_validate(NO_INSULTS))
    return Suggestion(kind, evaluators, specs(*optional))


def needs(optional: EvaluatorSpec) -> str:
    return "local" if optional.type in ("similarity", "answer_match") else "judge"


def usable_evaluators(record: CollectionRecord, *, has_judge: bool) -> list[EvaluatorSpec]:
    """What scores a collection when a run names no evaluators."""
    present = {"judge": has_judge, "local": find_spec("sentence_transformers") is not None}
    return [*record.evaluators, *(one for one in record.optional_evaluators if present[needs(one)])]


def specs(*types: str) -> list[EvaluatorSpec]:
    return [EvaluatorSpec(type=name) for name in types]


def target_kind(cases: Sequence[Case], key: str) -> str:
    if not cases:
        return "none"
    if share([bool(case.choices) for case in cases]) >= 0.5:
        return "choices"
    firsts = [case.targets[0].strip() for case in cases]
    classes = {text.casefold() for text in firsts}
    is_named_a_class = not _CLASS_KEYS.isdisjoint(words(key))
    are_few = (
        all(len(case.targets) == 1 for case in cases)
        and all(_length(text) <= 4 for text in classes)
        and len(classes) > 1
        and (
            classes <= {"yes", "no", "maybe", "true", "false"}
            or len(classes) <= min(_MOST_LABELS, len(cases) / 3)
            or (is_named_a_class and len(classes) <= min(100, len(cases) - 1))
        )
    )
    if share([_is_number(text) for text in firsts]) >= 0.95:
        return "labels" if are_few and (is_named_a_class or classes == {"0", "1"}) else "numbers"
    if are_few:
        return "labels"
    if share([bool(_ENDS_IN_A_NUMBER.search(text[-80:])) for text in firsts]) >= 0.95:
        return "numbers"
    return "short answers" if median(map(_length, firsts)) <= 5 else "long answers"


def _is_number(text: str) -> bool:
    is_code = re.match(r"0\d", text)
    return len(text) < 60 and not is_code and bool(re.fullmatch(_NUMBER, text))


def _length(text: str) -> float:
    """In words, of which scripts without spaces have about one to two characters."""
    start = text[:1000]
    return len(start.split()) + len(re.findall(r"[\u0e00-\u0e7f\u3040-\u9fff]", start)) / 2
