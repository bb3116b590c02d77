"""Axes, and how numbers are written."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

Form = Callable[[float], str]

_MOST_STEPS = 5


def percent(value: float) -> str:
    # One failure in 10,000 must not read as none.
    exact = 0 < value < 0.0005 or 0.9995 <= value < 1
    return ("<0.1%" if value < 0.5 else ">99.9%") if exact else f"{value:.1%}"


def points(value: float) -> str:
    return f"{100 * value:.1f}"


def signed_points(value: float) -> str:
    return _with_minus(f"{100 * value:+.1f}" if value else "0.0")


def number(value: float) -> str:
    if abs(value) >= 1e9:
        return _with_minus(f"{value:.3g}")
    return _with_minus(f"{value:,.{3 if abs(value) < 10 else 1 if abs(value) < 1000 else 0}f}")


def signed_number(value: float) -> str:
    return ("+" if value > 0 else "") + number(value)


def seconds(value: float) -> str:
    if value < 1:
        return f"{1000 * value:.{1 if value < 0.01 else 0}f} ms"
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _with_minus(text: str) -> str:
    return text.replace("-", "−", 1) if text.startswith("-") else text


@dataclass(frozen=True)
class Unit:
    write: Form
    suffix: str = ""
    factor: float = 1
    """What a tick's value is multiplied by to be read."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    least_span: float = 0
    """Keeps an axis from zooming in until a trifle looks large."""
    from_zero: bool = False


RATE = Unit(percent, "%", 100, (0, 1), 0.2)
WHOLE_RATE = Unit(percent, "%", 100, (0, 1), 1)
SCORE = Unit(number, bounds=(0, 1), least_span=0.2)
MEASURE = Unit(number)
GAP = Unit(points, "", 100, (0, 1), 0.1, from_zero=True)
RATE_CHANGE = Unit(signed_points, "", 100, (-1, 1), 0.04, from_zero=True)
MEASURE_CHANGE = Unit(signed_number, from_zero=True)
SECONDS = Unit(seconds, " s", bounds=(0, math.inf), from_zero=True)


@dataclass(frozen=True)
class Axis:
    """Starts and ends on a tick, so that a row's background can draw the grid."""

    unit: Unit
    start: float
    step: float
    steps: int

    @classmethod
    def around(cls, values: Iterable[float | None], unit: Unit) -> "Axis":
        known = [value for value in values if value is not None and math.isfinite(value)]
        known += [0] if unit.from_zero or not known else []
        low, high = min(known), max(known)
        span = max(high - low, unit.least_span, abs(high) * 1e-3) or 1
        floor, ceiling = min(unit.bounds[0], low), max(unit.bounds[1], high)
        low = max(min(low - (span - (high - low)) / 2, ceiling - span), floor)
        high = min(low + span, ceiling)
        magnitude = 10.0 ** math.floor(math.log10(span / _MOST_STEPS))
        for step in (magnitude * times for times in (1, 2, 5, 10, 20)):
            first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
            if last - first <= _MOST_STEPS:
                break
        return cls(unit, first * step, step, max(last - first, 1))

    def at(self, value: float) -> float:
        """From 0 to 100."""
        return round(min(max((value - self.start) / (self.step * self.steps), 0), 1) * 100, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = (
            round(self.start / self.step + number) * self.step for number in range(self.steps + 1)
        )
        return [
            (self.at(value), _with_minus(f"{value * self.unit.factor:,.7g}") + self.unit.suffix)
            for value in values
        ]
