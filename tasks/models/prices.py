"""What an answer costs."""

from collections.abc import Callable
from functools import lru_cache

from evalmill.tasks.models.targets import Target

Tariff = Callable[[int, int, int], float]
"""US dollars for input tokens, the cached ones among them, and output tokens."""


def tariff_of(target: Target) -> Tariff | None:
    """The suite's `price`, else the bundled table's. None if neither knows."""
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
