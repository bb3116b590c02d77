"""Text as the terms that carry its meaning, with one spelling for each number and month."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

import regex

from evalmill.tasks.evaluate.numeric import NUMBER_IN_WORDS, SCALES, from_words
from evalmill.tasks.evaluate.text import UNSPACED

MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august"]
MONTHS += ["september", "october", "november", "december"]
_MONTH_OF = {short: name for name in MONTHS for short in (name, name[:3], name[:4])}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_ORDINAL_OF = {word: str(value) for value, word in enumerate(_ORDINALS.split(), 1)}
_FILLERS = frozenset(
    re.findall(
        r"\w+",
        """a an the of in on at to for from by with as and or is are was were be been it its his
        her their that this which who about around approximately roughly between during""",
    )
)
_TOKEN = regex.compile(
    rf"(?P<digits>(?:(?<![\w)%-])-)?(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+)(?:\.\d+)?)"
    rf"(?:(?:st|nd|rd|th)\b|\s(?P<scale>{'|'.join(SCALES)})\b|(?P<decade>'?s\b))?"
    rf"|(?P<spelled>(?!one of\b){NUMBER_IN_WORDS.pattern})"
    rf"|(?P<word>[{UNSPACED}]|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+[+#]*)(?:'s\b)?",
    regex.V1,
)
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)\b")
_SHORT_YEARS = re.compile(r"\b(1\d|20)(\d\d) ?- ?(\d\d)\b(?!-)")
_DOTTED = re.compile(r"\b(?:[a-z]\. ?){1,6}[a-z]\.|\b(?:[a-z]\.){1,6}[a-z]\b")
_NOT_SAID = re.compile(r"\[\^?\d{1,2}\^?\]|(?<=\])\(https?://[^)\s]+\)|[*`]")
_LIST_NUMBER = re.compile(r"^[ \t]*\d{1,2}[.)][ \t]+(?=\S)", re.M)
_SHORTENED = "|".join(["mrs", "gen", "rev", "prof", "inc", "approx", *set(_MONTH_OF) - set(MONTHS)])
_SENTENCE_END = regex.compile(
    rf"(?<=\w{{3}}[.!?])(?<!\b(?i:{_SHORTENED})\.)\s+|(?<=[)\"][.!?])\s+|\n+|(?<=[。！？])"
)
_SAME_SIGN = str.maketrans("’‘“”–—−‐", "''\"\"----")


class Term(NamedTuple):
    text: str
    start: int
    end: int
    number: Decimal | None = None


def sentences(answer: str) -> list[str]:
    """Without footnote marks, links and list numbers, whose digits are no part of an answer."""
    unlisted, items = _LIST_NUMBER.subn("", answer)
    parts = _SENTENCE_END.split(_NOT_SAID.sub("", unlisted if items > 1 else answer))
    return [part.strip() for part in parts if part.strip()] or [answer.strip()]


def folded(text: str) -> str:
    """Without case, accents and the differences between ways of writing one date."""
    text = unicodedata.normalize("NFKD", text.translate(_SAME_SIGN)).casefold()
    text = unicodedata.normalize("NFC", re.sub(r"[\u0300-\u036f]", "", text))
    text = _ISO_DATE.sub(lambda date: f"{date[3]} {MONTHS[int(date[2]) - 1]} {date[1]}", text)
    text = _SHORT_YEARS.sub(r"\1\2 to \1\3", text)
    text = _DOTTED.sub(lambda letters: re.sub(r"[. ]", "", letters[0]), text)
    return re.sub(r"\s+", " ", text.replace("%", " percent"))


def terms(text: str, *, with_fillers: bool = False) -> list[Term]:
    """`text` has been folded."""
    found = []
    for token in _TOKEN.finditer(text):
        word, number = token["word"], None
        if token["digits"]:
            number = Decimal(token["digits"].replace(",", ""))
            number = number.scaleb(len(str(SCALES.get(token["scale"], 1))) - 1)
        elif token["spelled"] or word in _ORDINAL_OF:
            number = Decimal(_ORDINAL_OF.get(word) or from_words(token["spelled"]))
        elif word in _FILLERS and not with_fillers:
            continue
        if number is not None:
            word = f"{number.normalize():f}" + ("s" if token["decade"] else "")
        else:
            word = _MONTH_OF.get(word) or _singular(word)
        found.append(Term(word, token.start(), token.end(), number))
    return found


def _singular(word: str) -> str:
    if len(word) < 4:
        return word
    return re.sub(r"(?<=[sxz]|h)es?$|(?<!s)s$", "", re.sub(r"ies?$", "y", word))
