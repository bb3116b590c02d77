"""What the words of an answer say about one target, before any model is asked."""

import re
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

from rapidfuzz.distance import Indel

from evalmill.tasks.evaluate.answer_match.terms import MONTHS, Term, folded, sentences, terms

_SENTENCES_READ = 3
_WORDS_OF_A_SENTENCE = 60
_SAME_WORD = 0.8

_DENIED_BEFORE = re.compile(
    r"(?:\bnot|n't|\bnever|\bneither|\bnor|\brather than|\binstead of)"
    r"(?: (?:actually|really|be|been|in|on|at|by|a|an|the))* \W?$"
)
_DENIED_AFTER = re.compile(
    r"\W? (?:is|was|would be) (?:wrong|incorrect|not (?:right|correct|it)\b)"
)
_IN_DOUBT = re.compile(
    r"\b(?:not|never|cannot|no one|nobody|misconception|myth|mistak\w+|wrong\w*|incorrect\w*"
    r"|(?:many|some|people|often|commonly|might|may) (?:think|thought|believe|assume|guess|say)\w*"
    r")\b|n't\b"
)
_GUESSING = re.compile(
    r"\b(?:either|maybe|perhaps|possibly|(?:could|might|may) (?:be|have)|not sure|whether)\b"
)
_OR_BEFORE = re.compile(r"\w,? or (?:\w+ )?$")
_OR_AFTER = re.compile(r"(?:, [\w ]{1,30}){0,5},? or \w")
_YES_OR_NO = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_SAYS_YES_OR_NO = re.compile(r"(?:^|answer is:? |answer: |[,:] )\W*(yes|no|true|false)\b(?! \w)")
_RANGE = re.compile(r" ?(?:-|to|and) ?")


@dataclass(frozen=True)
class Settled:
    score: float
    reason: str


@dataclass(frozen=True)
class Unclear:
    """For the entailment model."""

    passage: str
    overlap: float
    is_mentioned: bool = False
    """The target stands in the passage, but maybe only to be rejected."""


class Reading:
    """One answer to one question, split up once for all its targets."""

    def __init__(self, question: str, answer: str) -> None:
        self._asked = {term.text for term in terms(folded(question))}
        self._sentences = sentences(answer)
        self._folded = [folded(sentence) for sentence in self._sentences]
        self._terms = [terms(sentence) for sentence in self._folded]

    def about(self, target: str) -> Settled | Unclear:
        plain = folded(target).strip()
        if expected := _YES_OR_NO.get(plain.strip(" .!")):
            return self._yes_or_no(expected)
        # "Deoxyribonucleic acid (DNA)" and "(Henry) Ford" are right without their brackets.
        short = re.sub(r"\([^()]*\)", " ", plain)
        wanted = terms(short) or terms(plain)
        acronyms = [terms(folded(one)) for one in re.findall(r"\(([A-Z]{3,})\)", target)]
        if not wanted:
            return self._as_written(target)
        for phrase in (wanted, terms(plain), *acronyms):
            if found := self._mentioned([term.text for term in phrase]):
                return found
        if len(sentences(target)) > 1 and plain in folded(" ".join(self._sentences)):
            return Settled(1.0, "holds")
        key = [term for term in wanted if term.text not in self._asked] or wanted
        return self._by_date(wanted) or self._by_numbers(key, short) or self._by_overlap(key)

    def _as_written(self, target: str) -> Settled:
        """For a target such as "A", "The Who" or "+", of which no term is left."""
        phrase = re.escape(target.strip())
        # An "A" that opens a sentence is an article.
        alone = rf"(?i:^\W*{phrase}\W*$)|(?<!\w)(?!^A ){phrase}(?![\w'])"
        holds = any(re.search(alone, sentence) for sentence in self._sentences)
        return Settled(float(holds), "holds" if holds else "lacks")

    def _yes_or_no(self, expected: str) -> Settled | Unclear:
        said = (_SAYS_YES_OR_NO.search(sentence) for sentence in self._folded)
        if first := next(filter(None, said), None):
            agrees = _YES_OR_NO[first[1]] == expected
            return Settled(float(agrees), "says" if agrees else "says the opposite of")
        return Unclear(self._passage(0), 0.0)

    def _mentioned(self, phrase: list[str]) -> Settled | Unclear | None:
        doubtful, refusal = None, None
        for at, (text, said) in enumerate(zip(self._folded, self._terms, strict=True)):
            words = [term.text for term in said]
            for start, word in enumerate(words):
                if word != phrase[0] or words[start : start + len(phrase)] != phrase:
                    continue
                before = text[max(said[start].start - 200, 0) : said[start].start]
                after = text[said[start + len(phrase) - 1].end :][:200]
                if _DENIED_BEFORE.search(before) or _DENIED_AFTER.match(after):
                    refusal = Settled(0.0, "denies")
                elif _is_one_guess_of_several(before, after):
                    refusal = Settled(0.0, "offers several answers, among them")
                elif _IN_DOUBT.search(f"{before} {after}") or self._only_repeats(phrase, words):
                    doubtful = at if doubtful is None else doubtful
                else:
                    return Settled(1.0, "holds")
        return refusal if doubtful is None else Unclear(self._passage(doubtful), 1.0, True)

    def _only_repeats(self, phrase: list[str], words: list[str]) -> bool:
        """As an answer to "A or B?" may name both."""
        return self._asked.issuperset(phrase) and words != phrase

    def _by_date(self, wanted: list[Term]) -> Settled | None:
        """The same day in another order is right, and so is the right year alone."""
        right = _dates(wanted)
        if len(right) != 1 or len(right[0]) != len(wanted):
            return None
        given = [date for said in self._terms for date in _dates(said)]
        if any(date >= right[0] for date in given):
            return Settled(1.0, "gives the date")
        rivals = [date for date in given if not date < right[0] and date & right[0]]
        years = {term.text for term in wanted if _is_year(term)}
        if not rivals and any(term.text in years for said in self._terms for term in said):
            return Settled(0.6, "gives a part of the date")
        return Settled(0.0, "does not give the date")

    def _by_numbers(self, key: list[Term], target: str) -> Settled | None:
        """Models are careless with numbers, so a missing one is not left to them."""
        right = [term for term in key if term.number is not None]
        if not right or len(right) * 3 < len(key):
            return None
        given = [term for said in self._terms for term in said if term.number is not None]
        given = [term for term in given if term.text not in self._asked]
        if any(_is_about(one, other) for one in right for other in given):
            return None
        for low, high in pairwise(right):
            is_range = _RANGE.fullmatch(target[low.end : high.start])
            if is_range and any(_value(low) < _value(one) < _value(high) for one in given):
                return None
        return Settled(0.0, "does not give the number in")

    def _by_overlap(self, key: list[Term]) -> Unclear:
        shares = [
            sum(any(_is_like(one, other, len(key)) for other in said) for one in key) / len(key)
            for said in self._terms
        ]
        best = max(shares)
        return Unclear(self._passage(shares.index(best)), best)

    def _passage(self, best: int) -> str:
        """The sentence in question, the one that takes up the question, and what follows."""
        on_topic = [len(self._asked & {term.text for term in said}) for said in self._terms]
        order = dict.fromkeys([best, on_topic.index(max(on_topic)), best + 1, best + 2])
        chosen = [at for at in order if at < len(self._sentences)][:_SENTENCES_READ]
        words = (self._sentences[at].split()[:_WORDS_OF_A_SENTENCE] for at in sorted(chosen))
        return " ".join(" ".join(sentence) for sentence in words)


def _is_one_guess_of_several(before: str, after: str) -> bool:
    """Without a word of doubt, "or" mostly joins two names for one thing."""
    has_rival = _OR_BEFORE.search(before) or _OR_AFTER.match(after)
    return bool(has_rival and _GUESSING.search(f"{before} {after[:40]}"))


def _value(term: Term) -> Decimal:
    return term.number or Decimal(0)


def _is_year(term: Term) -> bool:
    return len(term.text) == 4 and term.text.isdecimal()


def _dates(said: list[Term]) -> list[set[str]]:
    """Each month that stands beside a day or a year, with those."""
    dates = []
    for at, term in enumerate(said):
        if term.text in MONTHS:
            day = [one for one in said[max(at - 1, 0) : at + 2] if 0 < _value(one) <= 31]
            year = [one for one in said[at + 1 : at + 3] if _is_year(one)]
            if day or year:
                dates.append({one.text for one in (term, *day[-1:], *year[:1])})
    return dates


def _is_about(right: Term, given: Term) -> bool:
    """Equal, or one is the other rounded to its own last digit, as 3.14 is for 3.14159."""
    first, second = _value(right), _value(given)
    step = max(int(first.as_tuple().exponent), int(second.as_tuple().exponent))
    is_measure = first.as_tuple().exponent or second.as_tuple().exponent
    near = abs(first - second) * 2 <= min(Decimal(1).scaleb(step), abs(first) / 10)
    return first == second or bool(is_measure and near)


def _is_like(right: Term, given: Term, among: int) -> bool:
    if right.number is not None and given.number is not None:
        return _is_about(right, given)
    # A word alone has to be exact, or Austria would do for Australia.
    is_close = among > 1 and Indel.normalized_similarity(right.text, given.text) >= _SAME_WORD
    return right.text == given.text or is_close
