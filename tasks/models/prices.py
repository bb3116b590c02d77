"""What an answer costs."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from evalmill.tasks.models.targets import Target

Tariff = Callable[[int, int, int], float]
"""US dollars for input tokens, the cached ones among them, and output tokens."""

_BATCH_RATE = 0.5
_CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_new_tokens")


def tariff_of(target: Target) -> Tariff | None:
    """The suite's `price`, else the bundled table's, and half of it in a batch. None if unknown."""
    usual = _usual_tariff(target)
    if usual and target.spec.batch:
        return lambda given, cached, written: usual(given, cached, written) * _BATCH_RATE
    return usual


def output_cap(parameters: Mapping[str, object]) -> int | None:
    """The most tokens that an answer may have."""
    cap = next((parameters[name] for name in _CAP_NAMES if name in parameters), None)
    return cap if isinstance(cap, int) else None


def _usual_tariff(target: Target) -> Tariff | None:
    if price := target.spec.price:
        cached_price = price.input if price.cached_input is None else price.cached_input
        return lambda given, cached, written: (
            ((given - cached) * price.input + cached * cached_price + written * price.output) / 1e6
        )
    if target.is_free:
        return lambda *_: 0.0
    return _from_table(target.priced_as, target.spec.model) if target.priced_as else None


def _from_table(provider: str, model: str) -> Tariff | None:
    from genai_prices import Usage, calc_price

    try:
        listed = calc_price(Usage(input_tokens=1), model, provider_id=provider).model_price
    except LookupError:
        return None

    @lru_cache(maxsize=65536)
    def tariff(given: int, cached: int, written: int) -> float:
        usage = Usage(input_tokens=given, cache_read_tokens=cached or None, output_tokens=written)
        return float(listed.calc_price(usage)["total_price"])

    return tariff
