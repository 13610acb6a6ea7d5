"""The mock provider, and one way to call each API through its official SDK."""

import ssl
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
from mock_provider import MockProvider

__all__ = ["MockProvider"]

APIS = ("chat", "responses", "messages")
# Loading the certificate authorities would take most of a test's time.
HTTP_OPTIONS = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "trust_env": False}


def create_caller(api, provider, http_client, **sdk_options):
    """Return `call_model(prompt, **request)`, which is async if `http_client` is."""
    prefix = "Async" if hasattr(http_client, "aclose") else ""
    sdk_options |= {"api_key": "sk-secret-key", "http_client": http_client}
    if api == "messages":
        import anthropic

        sdk = getattr(anthropic, f"{prefix}Anthropic")(base_url=provider.origin, **sdk_options)
    else:
        import openai

        sdk = getattr(openai, f"{prefix}OpenAI")(base_url=provider.url, **sdk_options)

    def call_model(prompt="Hi", **request):
        messages = [{"role": "user", "content": prompt}]
        if api == "chat":
            return sdk.chat.completions.create(
                **{"model": "gpt-4o", "messages": messages} | request
            )
        if api == "responses":
            return sdk.responses.create(**{"model": "gpt-4o", "input": messages} | request)
        defaults = {"model": "claude-sonnet-5-5", "messages": messages, "max_tokens": 4_000}
        return sdk.messages.create(**defaults | request)

    call_model.sdk = sdk
    return call_model


def assert_nothing_held(*budgets):
    for usage in (budget.get_usage() for budget in budgets):
        meters = (usage.tokens, usage.cost, usage.calls, usage.writes, usage.parallel)
        assert [meter.held for meter in meters] == [0] * 5


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result
