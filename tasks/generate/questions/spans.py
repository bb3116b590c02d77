"""Finding what a sentence could be asked about: its dates, amounts and names.

A small model writes a fair question for a given answer, but chooses answers badly.
"""

from dataclasses import dataclass
from typing import Literal

import regex

from evalmill.tasks.generate.words import FUNCTION_WORDS, holds, share_in, stems, words

Sort = Literal["date", "amount", "name"]

_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_YEAR = r"(?:1\d|20)\d\d"
_NUMBER = r"\d+(?:[.,]\d+)*"
_SPELLED = "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|thirty"
_UNIT = (
    r"percent|°[CF]|(?:square |metric )?(?:(?:kilo|centi|milli)?(?:met(?:er|re)|gram|lit(?:er|re))"
    r"|mile|tonne|ton|pound|euro|dollar|degree|second|minute|hour|day|week|month|year)s?"
    r"|feet|inches|[kcm]?m|k?g|[KMGT]B|[kM]?W|k?Pa|psi|bar|K"
)
_CAPITALISED = r"(?:\p{Lu}\.|\p{Lu}[\p{L}\d]*(?:-[\p{L}\d]+)*)"
_LEADING_WORDS = "|".join(sorted(FUNCTION_WORDS))
_SPAN = regex.compile(
    r"(?<![\w/–-]|\d[.,:])(?:"
    rf"(?P<date>(?:{_MONTH}) \d\d?, {_YEAR}|(?:\d\d? )?(?:{_MONTH}),? {_YEAR}|{_YEAR}-\d\d-\d\d"
    rf"|\d\d? (?:{_MONTH})|(?:{_MONTH}) \d\d?|\d\d?:\d\d|{_YEAR}(?! (?:{_UNIT})\b))"
    rf"|(?P<amount>[$€£]?(?:{_NUMBER}|(?:{_SPELLED})(?= \p{{Ll}}))(?: (?:m|b|tr)illion)?"
    rf"(?: ?%| (?:{_UNIT})\b)?)"
    rf"|(?P<name>(?!(?i:{_LEADING_WORDS}|{_SPELLED}) )"
    rf"{_CAPITALISED}(?: (?:(?:of|de|da|von|van|der) )?{_CAPITALISED})*"
    r"(?: \d\d?(?![,.]\d|[\d%]))?)"
    r")(?![\w/–-]|[.,:]\d)"
)
_ASIDE = regex.compile(r" ?(?:\([^()]*\)|\[[^\[\]]*\])")
_RANGE_OR_LIST_AFTER = regex.compile(r",? (?:and|or|to) [\p{Lu}\d$]|, \p{Lu}\w+(?:,| and)")
_RANGE_OR_LIST_BEFORE = regex.compile(r"(?:\b\p{Lu}\w*|\d|%),? (?:and|or|to) $|\b\p{Lu}\w*, $")
_BEFORE_A_PERSON = regex.compile(
    r"\b(?:\w{3,}(?:ist|eer|man)|astronaut|director|inventor|manager|officer|founder|by) $"
)
_NOUN_PHRASE_ENDS = regex.compile(r"[,.;:]|$| (?:\w+ed|\w+ly)\b")


@dataclass(frozen=True)
class Span:
    text: str
    sort: Sort
    promise: float
    """How likely it is to make a good question. Only the order matters."""
    opening: str
    """How an English question about it begins, if that is certain."""


def without_asides(sentence: str) -> str:
    return _ASIDE.sub("", sentence)


def spans_of(sentence: str, subject: str) -> list[Span]:
    sentence = without_asides(sentence)
    spans = []
    for match in _SPAN.finditer(sentence):
        text, before, after = match[0], sentence[: match.start()], sentence[match.end() :]
        sort: Sort = "date" if match["date"] else "amount" if match["amount"] else "name"
        # Any word has a capital at the start of a sentence, and a number there counts a list.
        if " " not in text and not words(before):
            continue
        if share_in(stems(text), stems(subject)) >= 0.5 or holds(before + " " + after, text):
            continue
        if _RANGE_OR_LIST_AFTER.match(after) or before.rstrip().endswith("±"):
            continue
        if sort != "date" and _RANGE_OR_LIST_BEFORE.search(before.removeprefix("However, ")):
            continue
        if promise := _promise(text, sort, before, after):
            spans.append(Span(text, sort, promise, _opening(text, sort, before)))
    return spans


def _is_a_person(name: str, before: str) -> bool:
    if " " not in name or regex.search(r"\d", name):
        return False
    has_title = regex.match(r"(?:Sir|Dr|President|\w+ \p{Lu}\.) ", name)
    return bool(_BEFORE_A_PERSON.search(before) or (has_title and not before.endswith("the ")))


def _opening(text: str, sort: Sort, before: str) -> str:
    if sort == "date":
        return "In what year" if text.isdigit() else "When"
    if sort == "name":
        return "Who" if _is_a_person(text, before) else ""
    if regex.search("%|percent", text):
        return "What percentage"
    if regex.match("[$€£]", text):
        return "How much"
    if unit := regex.search(r"(?:square |metric )?\b(?:[a-z]{3,}s|feet)$", text):
        return f"How many {unit[0]}"
    return "How many" if regex.fullmatch(r"[\w,]+(?: \w+illion)?", text) else ""


def _promise(text: str, sort: Sort, before: str, after: str) -> float:
    if sort == "date":
        return 0.95 if regex.search(r"(?i)\b(?:in|on|at) $", before) else 0.5
    if sort == "amount":
        is_bare = text.isdigit() or text.isalpha()
        if is_bare and not regex.match(r" \w+", after):
            return 0.0
        return 0.3 if text.isalpha() else 0.6 if is_bare else 0.9
    if len(text) < 3 or text.lower() in FUNCTION_WORDS:
        return 0.0
    # A name before a noun, as in "British clergyman", only describes it.
    following = words(after)[:1]
    stands_alone = _NOUN_PHRASE_ENDS.match(after) or (following and following[0] in FUNCTION_WORDS)
    if after[:1] in ("'", "’") or not stands_alone:
        return 0.1
    is_the_doer_or_the_name = regex.search(
        r"(?:^|\b(?:by|called|named|known as) )(?:the )?$", before
    )
    if _is_a_person(text, before):
        return 1.0
    return 0.15 + 0.3 * (" " in text) + 0.25 * bool(is_the_doer_or_the_name)
