"""Prices from the caller or from genai-prices. A dollar per million is a micro-dollar per token."""

import hashlib
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import genai_prices
from genai_prices.data_snapshot import DataSnapshot, get_snapshot
from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice, TieredPrices

from .records import Price

type PriceContext = Mapping[str, str]
"""The request's `service_tier`, `speed` and `inference_geo`."""

_PREMIUM_OPTIONS = ("priority", "fast", "ultrafast")
# genai-prices lists neither Anthropic's surcharge for the US nor OpenAI's for a regional host.
_REGIONAL_FACTOR = Decimal("1.1")
_REGIONAL_ORIGIN = re.compile(r"https://[\w-]+\.api\.openai\.com/")
_MODEL_WITHOUT_SURCHARGE = re.compile(r"(ft:)?(gpt-[34]|gpt-5(\.[1-3])?(?![.\d])|o[134]\b)")
_MAX_CALL_MINUTES = 60
"""How long after a call's start a change of price can apply to it."""
# Each usage key of text, and the total that includes it.
_TOKEN_TOTALS = {
    "input_tokens": "input_tokens",
    "cache_read_tokens": "input_tokens",
    "cache_write_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "output_reasoning_tokens": "output_tokens",
}


class Rates(NamedTuple):
    """The most that one input token, output token or web search can cost."""

    input: Decimal
    output: Decimal
    search: Decimal | None

    def compute_cost(self, input_tokens: int, output_tokens: int, searches: int) -> int:
        token_cost = self.input * input_tokens + self.output * output_tokens
        return math.ceil(token_cost + (self.search or 0) * searches)


class _Tariff:
    """One `ModelPrice`, with what has been derived from it."""

    def __init__(self, price: ModelPrice) -> None:
        self.price = price
        tiered = [rate for rate in vars(price).values() if isinstance(rate, TieredPrices)]
        self.tier_starts = sorted({tier.start for rate in tiered for tier in rate.tiers})
        self.token_prices: dict[str, Decimal] = {}
        """The dollars for one token in the first tier, by usage key."""


class ModelPrices:
    def __init__(
        self, info: ModelInfo, version: str, is_from_caller: bool, is_regional: bool = False
    ) -> None:
        self.info, self.version, self.is_from_caller = info, version, is_from_caller
        self._is_regional = is_regional

    def find_unpriced_option(self, context: PriceContext) -> str | None:
        listed = [variant.when for variant in self.info.price_variants or ()]
        for key, value in context.items():
            if value in _PREMIUM_OPTIONS and not self.is_from_caller and {key: value} not in listed:
                return f"{key}={value!r}"
        return None

    def get_max_rates(
        self, at: float, context: PriceContext, input_tokens: int, excluded_kinds: tuple[str, ...]
    ) -> Rates:
        """The highest rates of a call that starts `at` that time, with up to `input_tokens`.

        Price keys that contain one of `excluded_kinds` are ignored.
        """
        tariffs, tier_starts = _find_possible_tariffs(self, int(at // 60), frozendict(context))
        max_start = max([start for start in tier_starts if start < input_tokens], default=-1)
        factor = self._get_regional_factor(context)
        return _compute_max_rates(tariffs, max_start, excluded_kinds, factor)

    def compute_call_cost(
        self, started_at: float, ended_at: float, context: PriceContext, counts: Mapping[str, int]
    ) -> int:
        """The higher of the costs at the start and at the end: a provider may bill at either."""
        cost = self.compute_cost(started_at, context, counts)
        if ended_at // 60 == started_at // 60:
            return cost
        ended_at = min(ended_at, started_at + _MAX_CALL_MINUTES * 60)
        return max(cost, self.compute_cost(ended_at, context, counts))

    def compute_cost(self, at: float, context: PriceContext, counts: Mapping[str, int]) -> int:
        """Raises ValueError if `counts` contradict each other."""
        tariff = _find_tariff(self, int(at // 60), frozendict(context))
        dollars = _sum_token_prices(tariff, counts)
        if dollars is None:
            dollars = _calculate_price(tariff.price, counts)
        return math.ceil(dollars * 10**6 * self._get_regional_factor(context))

    def _get_regional_factor(self, context: PriceContext) -> Decimal:
        is_regional = context.get("inference_geo") == "us" and not self.is_from_caller
        return _REGIONAL_FACTOR if is_regional or self._is_regional else Decimal(1)


class PriceList:
    def __init__(self, prices: Mapping[str, Price], version: str | None) -> None:
        digest = hashlib.sha256(repr(sorted(prices.items())).encode()).hexdigest()
        version = version or f"own {digest[:12]}"
        self._own_prices = {
            model: ModelPrices(_convert_price(model, price), version, True)
            for model, price in prices.items()
        }
        self._snapshot = get_snapshot()
        self._find_listed_prices = lru_cache(1024)(self._find_in_snapshot)

    def find_prices(self, model: str, origin: str) -> ModelPrices | None:
        """`origin` selects the provider. If it is no known one, the model's name does."""
        return self._own_prices.get(model) or self._find_listed_prices(model, origin)

    def _find_in_snapshot(self, model: str, origin: str) -> ModelPrices | None:
        try:
            provider = self._snapshot.find_provider(None, None, origin)
        except LookupError:
            provider = None
        try:
            _, info = self._snapshot.find_provider_model(model, provider, None, None)
        except LookupError:
            return None
        is_regional = _REGIONAL_ORIGIN.match(origin) and not _MODEL_WITHOUT_SURCHARGE.match(model)
        prices = ModelPrices(info, _get_version(self._snapshot), False, bool(is_regional))
        price = info.get_prices(datetime.now(UTC))
        # Rates bound only a model that is billed for input and output tokens, and not by request.
        has_token_prices = price.input_mtok is not None and price.output_mtok is not None
        return prices if has_token_prices and price.requests_kcount is None else None


@lru_cache(1024)
def _find_tariff(prices: ModelPrices, minute: int, context: Any) -> _Tariff:
    """Prices change on the minute."""
    listed = [variant.when for variant in prices.info.price_variants or ()]
    if context.get("service_tier") == "priority" and {"service_tier": "priority"} not in listed:
        context = {**context, "service_tier": "fast"}  # OpenAI reports "fast" as "priority"
    return _Tariff(prices.info.get_prices(datetime.fromtimestamp(minute * 60, UTC), context))


@lru_cache(1024)
def _find_possible_tariffs(
    prices: ModelPrices, minute: int, context: Any
) -> tuple[tuple[_Tariff, ...], set[int]]:
    """The tariffs that may apply to a call that starts in `minute`, and their tier starts."""
    tariffs = tuple(
        _find_tariff(prices, minute + offset, options)
        for offset in (0, _MAX_CALL_MINUTES)
        for options in (frozendict(), context)
    )
    return tariffs, {start for tariff in tariffs for start in tariff.tier_starts}


@lru_cache(1024)
def _compute_max_rates(
    tariffs: tuple[_Tariff, ...], max_start: int, excluded_kinds: tuple[str, ...], factor: Decimal
) -> Rates:
    input_rate = output_rate = Decimal(0)
    search_rate: Decimal | None = None
    for tariff in tariffs:
        for key, rate in vars(tariff.price).items():
            if rate is None or any(kind in key for kind in excluded_kinds):
                continue
            if isinstance(rate, TieredPrices):
                rate = max([rate.base, *(t.price for t in rate.tiers if t.start <= max_start)])
            if key == "web_searches_kcount":
                search_rate = max(search_rate or Decimal(0), rate * 1000)
            elif key.endswith("_mtok") and key.startswith("output"):
                output_rate = max(output_rate, rate)
            elif key.endswith("_mtok"):
                input_rate = max(input_rate, rate)
    return Rates(input_rate * factor, output_rate * factor, search_rate)


def _sum_token_prices(tariff: _Tariff, counts: Mapping[str, int]) -> Decimal | None:
    """What `_calculate_price` gives for text in the first tier, from cached token prices."""
    if tariff.tier_starts and tariff.tier_starts[0] <= counts.get("input_tokens", 0):
        return None
    exclusive_counts = dict(counts)
    for kind, count in counts.items():
        if kind not in _TOKEN_TOTALS:
            return None
        if (total := _TOKEN_TOTALS[kind]) != kind:
            exclusive_counts[total] = exclusive_counts.get(total, 0) - count
    dollars, token_prices = Decimal(0), tariff.token_prices
    for kind, count in exclusive_counts.items():
        if count < 0:
            return None
        if kind not in token_prices:
            token_prices[kind] = _calculate_price(tariff.price, {kind: 1, _TOKEN_TOTALS[kind]: 1})
        dollars += token_prices[kind] * count
    return dollars


def _calculate_price(price: ModelPrice, counts: Mapping[str, int]) -> Decimal:
    return price.calc_price(genai_prices.Usage(**counts))["total_price"]


def _get_version(snapshot: DataSnapshot) -> str:
    version = f"genai-prices {genai_prices.__version__}"
    return f"{version} of {snapshot.timestamp:%FT%T}" if snapshot.from_auto_update else version


def _convert_price(model: str, price: Price) -> ModelInfo:
    rates = {f"{k}_mtok": Decimal(str(rate)) for k, rate in vars(price).items() if rate is not None}
    return ModelInfo(model, ClauseEquals(model), prices=ModelPrice(**rates))
