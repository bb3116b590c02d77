"""Multiple choice."""

import re
import unicodedata

import polars as pl

from evalmill.tasks.evaluate.base import Comparison, Outcome, Scope, outcomes
from evalmill.tasks.prompts.rendering import choice_letter

_LETTER_ALONE = re.compile(r"\W*([A-Za-z])\W*")
_NOT_A_WORD = r"(?![\w'’-])(?!(?<=[AI]) (?!is\b|because\b|and\b|or\b)[a-z])"
_DECLARED = re.compile(
    r"(?i:\b(?:answer|choice|option|choose|pick|select)(?: letter)?(?: is| would be| should be)?)"
    rf"(?:[\s:*_\"'`]|(?i:option|choice))*(?:[(\[]([A-Za-z])[)\]]|\b([A-Z]){_NOT_A_WORD})"
    r"|\\boxed\{(?:\\(?:text|math)[a-z]*\{)?\(?([A-Z])\)?\}"
    r"|<answer>\s*\(?([A-Z])(?:[).:]|\s*<)"
    r"|(?:答案|正解|答え|정답)[是为為は은:\s*(]*([A-Z])(?![A-Za-z])"
    r"|(?<![\w'’-])([A-Z])[)*]* is (?:the )?(?:correct|right|best|answer)\b"
)
_DISMISSED = re.compile(r"[)*\]]* (?:is|would be) (?:wrong|incorrect|not\b)")
_CLOSING = re.compile(
    r"(?:\b[Ii]t(?:['’]s| is| must be)|\b(?:es|est|ist|é|è)(?: la| a)?|\bgo with):? "
    r"[*(]*([A-Z])[*).!\s]*\Z"
)
_FIRM = re.compile(r"answer|correct|right|boxed|choose|pick|select|答|正解|정답", re.I)
_LEADING = re.compile(r"^[\s*_]*(?:\(([A-Za-z])\)|([A-Z])(?:[):]|\.(?!\w)|\*\*|[ \t]*$| - ))", re.M)
_BRACKETED = re.compile(r"\(([A-Z])\)")
_OR_ANOTHER = re.compile(r"\W*(?:or|and|/|,)\s*\(?[A-Z]\)?(?![\w'’])(?! [a-z])")
_LETTERED_LINE = re.compile(r"^\s*\(?([A-Z])[.):]\s+(.+)$", re.M)
_FULL_WIDTH = re.compile("[Ａ-Ｚ（）：]")
_STATED = re.compile(r"\banswer(?: is|:)", re.I)


def read_choice(answer: str, choices: list[str]) -> int | None:
    """Which choice an answer gives, or None if it gives none or several."""
    letters = {choice_letter(at): at for at in range(len(choices) or 26)}
    texts = [_bare(choice) for choice in choices]
    answer = _FULL_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), answer)
    whole = _bare(answer)
    alone = _LETTER_ALONE.fullmatch(answer)
    if alone and alone[1] in letters:
        return letters[alone[1]]
    if whole and texts.count(whole) == 1:
        return texts.index(whole)
    if alone:
        return letters.get(alone[1].upper())

    def letters_in(matches: list[re.Match[str]]) -> list[int]:
        named = ("".join(filter(None, found.groups())).upper() for found in matches)
        return [letters[letter] for letter in named if letter in letters]

    declared = [
        one for one in _DECLARED.finditer(answer) if not _DISMISSED.match(answer, one.end())
    ]
    firm = [one for one in declared if _FIRM.search(answer, max(one.start() - 9, 0), one.end())]
    # "The answer is B" outweighs the "C is right about..." of the explanation that follows it.
    firm = [one for one in firm if one.lastindex != _DECLARED.groups] or firm
    if picked := letters_in(firm):
        if firm[-1].lastindex == _DECLARED.groups and len(set(picked)) > 1:
            return None
        return None if _OR_ANOTHER.match(answer, firm[-1].end()) else picked[-1]
    conclusion = _STATED.split(answer)[-1]
    for matches in (
        list(_LEADING.finditer(conclusion)),
        declared,
        list(_BRACKETED.finditer(conclusion)),
    ):
        if named := set(letters_in(matches)):
            if len(named) == 1:
                return named.pop()
            break
    said = f" {_bare(conclusion)} "
    held = [text for text in texts if text and f" {text} " in said]
    if len(held) > 1:
        held = [text for text in held if f" not {text} " not in said or f"not {text}" in held]
    longest = [text for text in held if not any(text != other and text in other for other in held)]
    if len(longest) == 1:
        return texts.index(longest[0])
    return next(iter(letters_in(list(_CLOSING.finditer(answer)))), None)


def _bare(text: str) -> str:
    # Signs and decimal points stay, or -1, 1 and 0.1 would be one choice.
    return " ".join(re.findall(r"(?<!\w)-?\d+(?:[./]\d+)*(?!\w)|\w+|[+<>=^%]", text.casefold()))


def _right_choices(targets: list[str], choices: list[str]) -> set[int]:
    by_text = {at for at, choice in enumerate(choices) if choice in targets}
    return by_text or {at for target in targets if (at := read_choice(target, choices)) is not None}


class Choice(Comparison):
    """The answer picks the right choice, by its letter or by its text."""

    def score(self, answers: pl.DataFrame, scope: Scope) -> pl.DataFrame:
        rows = [
            _judge(*row)
            for row in answers.select("answer", "targets", "choices", "prompt").iter_rows()
        ]
        return outcomes(rows)


def _judge(answer: str, targets: list[str], choices: list[str] | None, prompt: str) -> Outcome:
    choices = choices or _choices_in(prompt)
    right = _right_choices(targets, choices)
    if not right:
        return Outcome("skipped", None, "the target is none of the choices")
    expected = " or ".join(choice_letter(at) for at in sorted(right))
    if (picked := read_choice(answer, choices)) is None:
        return Outcome("failed", 0.0, f"picks no single choice; expected {expected}")
    letter = choice_letter(picked)
    if picked in right:
        return Outcome("passed", 1.0, f"picks {letter}", label=letter)
    return Outcome("failed", 0.0, f"picks {letter}; expected {expected}", label=letter)


def _choices_in(prompt: str) -> list[str]:
    """The prompt's last lettered list. Earlier ones belong to its examples."""
    lists: list[list[str]] = [[]]
    for letter, text in _LETTERED_LINE.findall(prompt):
        if letter == "A":
            lists.append([text])
        elif letter == choice_letter(len(lists[-1])):
            lists[-1].append(text)
    return next((choices for choices in reversed(lists) if len(choices) > 1), [])
