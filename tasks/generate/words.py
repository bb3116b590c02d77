"""Comparing texts by their words, in any script."""

import unicodedata

import regex

# Scripts that are written without spaces are compared a character at a time.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|\d+(?:[.,]\d+)+|[\w--[{_UNSPACED}]]+")
_STEM = 5
FUNCTION_WORDS = frozenset(
    regex.findall(
        r"\w+",
        """a about after all also although an and any are as at be because been before being
        between both but by can could did do does during each even for from had has have he her
        here his how however i if in into is it its many may me more most much must my no not of
        on once one only or other our over s several she should since so some such than that the
        their them then there these they this those though through thus to under until up was we
        were what when where whereas which while who whom whose why will with would you your""",
    )
)


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def plain(text: str) -> str:
    return " ".join(word for word in words(text) if word not in ("a", "an", "the"))


def holds(text: str, part: str) -> bool:
    """Whether `part` stands in `text` as whole words, whatever the case and punctuation."""
    return bool(wanted := plain(part)) and f" {wanted} " in f" {plain(text)} "


def right_answers(question: str, answer: str) -> list[str]:
    """To "How many days...?", "9" is as right as "9 days"."""
    number, _, unit = answer.partition(" ")
    is_enough = unit and holds(question, f"how many {unit}") and not holds(question, number)
    return [answer, number] if is_enough else [answer]


def stems(text: str) -> set[str]:
    """The beginnings of the words that carry meaning, so that "founded" meets "founder"."""
    meaningful = (word for word in words(text) if word not in FUNCTION_WORDS)
    return {word[:_STEM].removesuffix("s") if word.isalpha() else word for word in meaningful}


def share_in(part: set[str], whole: set[str]) -> float:
    return len(part & whole) / len(part) if part else 0.0
