"""Numbers, as people write them."""

import re
from decimal import Decimal
from fractions import Fraction

import polars as pl
from pydantic import Field

from evalmill.tasks.evaluate.base import Comparison, Outcome, Scope, outcomes

_NUMBER = re.compile(
    r"""
    (?P<minus>(?<![\w)%\-–])[-−–](?=\\?[$€£¥]?\.?\d))? (?:\\?[$€£¥])?
    (?P<digits>
        \d{1,3}(?:,\d{2})*(?:,\d{3})+(?!\d)(?:\.\d+)?     # 1,234,567.8 and 12,34,567
      | \d{1,3}(?:[\u00a0\u202f\u2009]\d{3})+(?!\d)(?:\.\d+)?
      | \d+(?:\.\d+)?
      | (?<![\w.])\.\d+
    )
    (?:[eE](?P<exponent>[-+]?\d{1,3})(?!\w))?
    (?:\^(?P<power>-?\d{1,2})(?![\d.]\d|\d))?
    (?:(?:\ (?P<numerator>\d{1,3}))?/(?P<denominator>[1-9]\d{0,8})(?![\d/]))?
    (?:\ (?P<scale>thousand|million|billion|trillion)\b)?
    """,
    re.X | re.I,
)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac(?:\{(-?\d+)\}|(\d))(?:\{(\d+)\}|(\d))")
_LATEX_THOUSANDS = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\,)(?=\d)")
_POWER_OF_A_UNIT = re.compile(r"(?<=[a-z])\}?\^\{?-?[123]\}?")
_BRACED_POWER = re.compile(r"\^\{(-?\d+)\}")
_RAISED_POWER = re.compile(r"(?<=\d)⁻?[⁰¹²³⁴-⁹]+")
_LOWERED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_TIMES_TEN = re.compile(r"(?<=\d) ?(?:[×x*·]|\\times|\\cdot) ?10\^(?=-?\d)")
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_ROOT = re.compile(r"(?:\\sqrt\{?|√\(?|sqrt\()$")
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_SMALL += " fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
}
_ANY_WORD = "|".join([*_WORD_VALUES, "hundred", *SCALES])
NUMBER_IN_WORDS = re.compile(
    rf"\b(?:{_ANY_WORD})(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and )(?:{_ANY_WORD}))*\b", re.I
)
_MOST_DIGITS = 300


def last_number(text: str) -> tuple[Fraction, str] | None:
    """The value and how it was written. Number words count only where there are no digits."""
    if (boxed := _BOXED.findall(text)) and re.search(r"\d", boxed[-1]):
        text = boxed[-1]
    text = _without_notation(text)
    if not (numbers := list(_NUMBER.finditer(text))):
        words = NUMBER_IN_WORDS.findall(text)
        return (Fraction(from_words(words[-1])), words[-1]) if words else None
    found = next((one for one in reversed(numbers) if not _is_in_a_name(one)), numbers[-1])
    is_a_root = _ROOT.search(text, max(found.start() - 6, 0), found.start())
    if is_a_root or len(found["digits"]) > _MOST_DIGITS:
        return None
    value = Fraction(Decimal(re.sub(r"[^\d.]", "", found["digits"])))
    value *= Fraction(10) ** int(found["exponent"] or 0)
    if found["power"] and value:
        value **= int(found["power"])
    if found["numerator"]:
        value += Fraction(int(found["numerator"]), int(found["denominator"]))
    elif found["denominator"]:
        value /= int(found["denominator"])
    value *= SCALES.get((found["scale"] or "").lower(), 1)
    return -value if found["minus"] else value, found[0]


def _without_notation(text: str) -> str:
    """LaTeX and raised digits, as they would be typed."""
    if not text.isascii():
        text = _RAISED_POWER.sub(lambda power: "^" + power[0].translate(_LOWERED), text)
    if "\\" not in text and "^" not in text and "{,}" not in text:
        return text
    text = _LATEX_FRACTION.sub(r"\1\2/\3\4", _LATEX_THOUSANDS.sub(",", text))
    text = _BRACED_POWER.sub(r"^\1", _POWER_OF_A_UNIT.sub("", text))
    return _TIMES_TEN.sub("e", text)


def _is_in_a_name(number: re.Match[str]) -> bool:
    """As the digit of CO2 or Q3 is."""
    return len(number[0]) == 1 and "A" <= number.string[number.start() - 1 : number.start()] <= "Z"


def from_words(words: str) -> int:
    total = group = 0
    for word in re.split("[ -]", words.lower()):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in SCALES:
            total, group = total + (group or 1) * SCALES[word], 0
        else:
            group += _WORD_VALUES.get(word, 0)
    return total + group


class Numeric(Comparison):
    """The answer's last number is the target's last number, within a tolerance."""

    tolerance: float = Field(1e-6, ge=0, allow_inf_nan=False)

    def score(self, answers: pl.DataFrame, scope: Scope) -> pl.DataFrame:
        tolerance = Fraction(Decimal(repr(self.tolerance)))
        rows = [
            _compare(answer, targets, tolerance)
            for answer, targets in answers.select("answer", "targets").iter_rows()
        ]
        return outcomes(rows)


def _compare(answer: str, targets: list[str], tolerance: Fraction) -> Outcome:
    right = [number for target in targets if (number := last_number(target))]
    if not right:
        return Outcome("skipped", None, "the target holds no number")
    expected = " or ".join(written for _, written in right)
    if (given := last_number(answer)) is None:
        return Outcome("failed", 0.0, f"holds no number; expected {expected}")
    if any(abs(given[0] - value) <= tolerance for value, _ in right):
        return Outcome("passed", 1.0, f"{given[1]} is {expected}")
    return Outcome("failed", 0.0, f"{given[1]} is not {expected}")
