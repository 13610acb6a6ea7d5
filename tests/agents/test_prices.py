"""Cached token prices against genai-prices' own calculation."""

import math
import random
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from statebound.agents.prices import ModelPrices, PriceList

AT = datetime(2027, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("provider_id", ["openai", "anthropic", "google", "deepseek"])
def test_the_cost_equals_that_of_genai_prices(provider_id):
    generator = random.Random(0)
    tier = "fast" if provider_id == "openai" else "priority"
    for info in get_snapshot().find_provider(None, provider_id, None).models:
        price = info.get_prices(AT)
        if price.input_mtok is None or price.output_mtok is None or price.requests_kcount:
            continue
        prices = ModelPrices(info, "", False)
        for input_tokens in (900, 200_000, 200_001, 272_001):
            for context in ({}, {"service_tier": tier}):
                counts = {"input_tokens": input_tokens, "output_tokens": 500}
                for kind in ("cache_read", "cache_write", "output_reasoning"):
                    if generator.random() < 0.5:
                        counts[f"{kind}_tokens"] = generator.randint(1, 400)
                expected = info.get_prices(AT, context).calc_price(genai_prices.Usage(**counts))
                cost = prices.compute_cost(AT.timestamp(), context, counts)
                assert cost == math.ceil(expected["total_price"] * 10**6), (info.id, counts)


def test_more_cached_than_input_tokens_is_an_error():
    prices = PriceList({}, None).find_prices("gpt-4o", "http://127.0.0.1/")
    with pytest.raises(ValueError, match="cache_read_tokens"):
        prices.compute_cost(AT.timestamp(), {}, {"input_tokens": 1, "cache_read_tokens": 2})


@pytest.mark.parametrize(
    ("model", "expected_percent"), [("gpt-5.2", 100), ("gpt-5.4", 110), ("gpt-6.3-astra", 110)]
)
def test_a_regional_openai_host_has_a_surcharge_for_newer_models(model, expected_percent):
    at, counts = AT.timestamp(), {"input_tokens": 100_000}
    standard, regional = (
        PriceList({}, None).find_prices(model, f"https://{prefix}api.openai.com/")
        for prefix in ("", "eu.")
    )
    cost = regional.compute_cost(at, {}, counts)
    assert cost * 100 == standard.compute_cost(at, {}, counts) * expected_percent
    assert regional.get_max_rates(at, {}, 100_000, ()).compute_cost(100_000, 0, 0) >= cost
