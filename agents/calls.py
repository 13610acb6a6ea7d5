"""One billable HTTP request: what to reserve for it, what to send and what to charge. No I/O."""

import math
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import httpx2

from ..generated.agent_budget import State
from .bounds import Api, RecentValues, RequestBounds, encode_body
from .ledger import Hold, Ledger
from .levels import create_unbounded_error, get_remaining
from .prices import PriceList, Rates
from .records import Amounts, Charge, Price
from .reports import Report, parse_json_object

_APIS: dict[Api, re.Pattern[str]] = {
    "chat": re.compile(r"/chat/completions/?$"),
    "responses": re.compile(r"/responses/?$"),
    "messages": re.compile(r"(?<!/threads)(?<!/sessions)/[^/]+/messages/?$|^/messages/?$"),
}
_FREE_METHODS = ("GET", "HEAD", "OPTIONS", "DELETE")
_FREE_PATH = re.compile(
    r"/(messages/count_tokens|responses/input_tokens|moderations|files|oauth/token"
    r"|conversations(/[^/]+(/items)?)?|(responses|batches)/[^/]+/cancel)/?$"
)
_LENGTH_HEADERS = (b"content-length", b"transfer-encoding")
_UNKNOWN_CONTEXT_WINDOW = 1_100_000
_DEFAULT_SEARCH_COUNT = 10
# Prefixes of the server features that cost only the model's tokens and its searches.
_PRICED_FEATURES = (
    *("web_search", "web_fetch", "mcp", "tool_search"),
    *("compaction", "multi_agent", "reasoning.mode"),
)

# The cap of a request that has none. A larger one than the model supports is an HTTP 400.
_DEFAULT_OUTPUT_TOKENS, _LARGE_MODEL_OUTPUT_TOKENS, _LARGE_CONTEXT_WINDOW = 4_096, 32_000, 200_000
# It takes this share of what remains, so that other calls can run and a crash costs little.
_SHARE_DIVISOR, _MIN_SHARE_TOKENS = 16, 1_024


class CallContext:
    """What the HTTP clients of one governor share."""

    def __init__(self, ledger: Ledger, prices: Mapping[str, Price], version: str | None) -> None:
        self.ledger, self.price_list = ledger, PriceList(prices, version)
        self.counts = RecentValues[int]()
        """Reported token counts, by the id of a response or item, or by a request's digest."""
        self.background_calls = RecentValues[Callable[[Report], None]]()
        """By response id: corrects the charge of a response that had not finished."""


class CallOptions(NamedTuple):
    count_tokens: Callable[[dict[str, Any]], int | None] | None
    default_output_tokens: int | None
    unbounded_tokens: int | None


def is_billable(request: httpx2.Request) -> bool:
    path = request.url.path
    is_free_path = _FREE_PATH.search(path) and "/vector_stores/" not in path
    return request.method not in _FREE_METHODS and not is_free_path


class Call:
    """A request to an endpoint with no known price or output cap."""

    api: Api | None = None
    is_streamed = hides_usage_chunk = False
    hold: Hold

    def __init__(self, context: CallContext, options: CallOptions, request: httpx2.Request) -> None:
        self._context, self._options, self._request = context, options, request
        self._model = self._price_version = ""

    def choose_amounts(self, states: list[State]) -> Amounts:
        path, tokens = self._request.url.path, self._options.unbounded_tokens
        if get_remaining(states, "cost") is not None:
            raise create_unbounded_error(states, "cost", f"the endpoint {path} has no known price")
        if path.endswith("/embeddings"):
            tokens = len(self._request.content)
        if tokens is None and get_remaining(states, "tokens") is not None:
            reason = f"the endpoint {path} has no known bound; pass unbounded_tokens to the client"
            raise create_unbounded_error(states, "tokens", reason)
        return Amounts(tokens=tokens or 0, calls=1, parallel=1)

    def build_request(self) -> httpx2.Request:
        return self._request

    def build_charge(self, report: Report | None) -> Charge:
        charge = self.hold.build_full_charge()
        charge = charge._replace(model=self._model[:200], price_version=self._price_version)
        if report is None:
            return charge
        tokens = report.counts.get("input_tokens", 0) + report.counts.get("output_tokens", 0)
        return charge._replace(outcome="reported", tokens=tokens, detail=report.counts)

    def settle_report(self, report: Report | None) -> None:
        self._context.ledger.settle(self.hold, self.build_charge(report))

    def settle_not_billed(self) -> None:
        self._context.ledger.settle(self.hold, Charge("not_billed", model=self._model[:200]))


class ModelCall(Call):
    """A request to Chat Completions, Responses or Messages."""

    def __init__(
        self,
        context: CallContext,
        options: CallOptions,
        request: httpx2.Request,
        api: Api,
        body: dict[str, Any],
    ) -> None:
        super().__init__(context, options, request)
        self.api, self._body = api, body
        self._is_signed = any(value.startswith(b"AWS4-") for _, value in request.headers.raw)
        """An AWS signature covers the body, so a changed body would be rejected."""
        self._model, self.is_streamed = str(body.get("model", "")), bool(body.get("stream"))
        self._origin = f"{request.url.scheme}://{request.url.host}/"
        self._prices = context.price_list.find_prices(self._model, self._origin)
        self._price_version = self._prices.version if self._prices else ""
        self._price_context = {
            name: body[name]
            for name in ("service_tier", "speed", "inference_geo")
            if isinstance(body.get(name), str) and body[name] != "auto"
        }
        self._bounds = RequestBounds(api, body, len(request.content), context.counts)
        self._context_window = self._prices.info.context_window if self._prices else None
        self._counted_tokens = self._call_counter()
        self._changes: dict[str, Any] = {}
        self._rates: Rates | None = None

    def choose_amounts(self, states: list[State]) -> Amounts:
        bounds, self._started_at = self._bounds, time.time()  # a call may have waited for its hold
        max_tokens, max_cost = get_remaining(states, "tokens"), get_remaining(states, "cost")
        is_limited = max_tokens is not None or max_cost is not None
        uses = bounds.max_server_uses
        if is_limited and (reason := self._explain_missing_bound()):
            raise create_unbounded_error(states, "cost" if max_tokens is None else "tokens", reason)
        searches = 0
        if any("web_search" in name for name in bounds.server_features):
            searches = _DEFAULT_SEARCH_COUNT if uses is None else uses
        # Anthropic's cap applies to each run of the model, and OpenAI's to the whole response.
        output_count = bounds.choice_count * (1 + (uses or 0) if self.api == "messages" else 1)
        fixed_output = bounds.prediction_tokens * bounds.choice_count
        input_tokens = self._bound_input(bounds.input_tokens)
        rates = self._rates = self._find_rates(input_tokens)
        if max_cost is not None and (cause := self._explain_missing_price(searches)):
            raise create_unbounded_error(states, "cost", cause)
        surcharge = 0
        if rates and uses is None:  # the cap does not keep that work from being output
            allowance = self._options.unbounded_tokens or 0
            surcharge = max(0, math.ceil(allowance * (rates.output - rates.input)))

        def compute_affordable_cap(input_tokens: int) -> int:
            totals = [] if max_tokens is None else [max_tokens - input_tokens]
            if max_cost is not None and rates and rates.output:
                input_cost = rates.compute_cost(input_tokens, 0, searches) + surcharge
                totals.append(int((max_cost - input_cost) // rates.output))
            return (min(totals, default=10**12) - fixed_output) // output_count

        affordable_cap = compute_affordable_cap(input_tokens)
        cap = self._choose_cap(affordable_cap)
        if affordable_cap < cap:
            input_tokens = self._bound_input(bounds.compute_tight_input_tokens())
            min_cap = cap if self._is_signed else min(cap, bounds.min_output)
            cap = max(min(cap, compute_affordable_cap(input_tokens)), min_cap)
        self._changes = bounds.build_capped_fields(cap) if is_limited else {}
        output_tokens = cap * output_count + fixed_output
        cost = rates.compute_cost(input_tokens, output_tokens, searches) if rates else 0
        return Amounts(input_tokens + output_tokens, cost + surcharge, calls=1, parallel=1)

    def build_request(self) -> httpx2.Request:
        request, body, changes = self._request, self._body, self._changes
        if self._is_signed:
            return request
        if self.api == "chat" and self.is_streamed:
            options = options if isinstance(options := body.get("stream_options"), dict) else {}
            if not options.get("include_usage"):
                changes = changes | {"stream_options": options | {"include_usage": True}}
                self.hides_usage_chunk = True
        if not changes:
            return request
        content, extensions = request.content, request.extensions
        if body.keys().isdisjoint(changes) and content.startswith(b'{"') and content.endswith(b"}"):
            content = b"%b,%b" % (content[:-1], encode_body(changes)[1:])  # avoids re-encoding
        else:
            content = encode_body(body | changes)
        headers = [each for each in request.headers.raw if each[0].lower() not in _LENGTH_HEADERS]
        headers.append((b"Content-Length", b"%d" % len(content)))
        stream = httpx2.ByteStream(content)
        request = httpx2.Request(
            request.method, request.url, headers=headers, stream=stream, extensions=extensions
        )
        request.read()
        return request

    def build_charge(self, report: Report | None) -> Charge:
        charge = super().build_charge(report)
        if report is None:
            return charge
        input_tokens = report.counts.get("input_tokens", 0)
        output_tokens = report.counts.get("output_tokens", 0)
        self._remember_counts(report, input_tokens, output_tokens)
        prices = self._prices
        if report.model and not (prices and prices.is_from_caller):  # the request may use an alias
            prices = self._context.price_list.find_prices(report.model, self._origin) or prices
        if prices is None:
            return charge
        context = self._price_context | report.context
        try:
            cost = prices.compute_call_cost(self._started_at, time.time(), context, report.counts)
        except ValueError:
            rates = prices.get_max_rates(self._started_at, context, input_tokens, ())
            searches = report.counts.get("web_searches", 0)
            cost = rates.compute_cost(input_tokens, output_tokens, searches)
        return charge._replace(cost=cost, price_version=prices.version)

    def _call_counter(self) -> int | None:
        count = self._options.count_tokens(self._body) if self._options.count_tokens else None
        if count is not None and (type(count) is not int or count < 0):
            raise TypeError(f"count_tokens must return an int of at least 0 or None, not {count!r}")
        return count

    def _bound_input(self, visible_tokens: int) -> int:
        bounds, allowance = self._bounds, self._options.unbounded_tokens
        is_counted = self._counted_tokens is not None
        tokens = visible_tokens if self._counted_tokens is None else self._counted_tokens
        is_opaque = bounds.has_opaque_input and not is_counted
        if allowance is not None:
            return tokens + (allowance if is_opaque or bounds.server_features else 0)
        window = max(tokens, self._context_window or _UNKNOWN_CONTEXT_WINDOW)
        return (window if is_opaque else tokens) + window * (bounds.max_server_uses or 0)

    def _choose_cap(self, affordable_cap: int) -> int:
        if self._bounds.requested_output is not None:
            return self._bounds.requested_output
        if self._options.default_output_tokens is not None:
            return self._options.default_output_tokens
        is_large = (self._context_window or 0) >= _LARGE_CONTEXT_WINDOW
        share = max(_MIN_SHARE_TOKENS, affordable_cap // _SHARE_DIVISOR)
        return min(share, _LARGE_MODEL_OUTPUT_TOKENS if is_large else _DEFAULT_OUTPUT_TOKENS)

    def _find_rates(self, input_tokens: int) -> Rates | None:
        if self._prices is None:
            return None
        excluded_kinds: tuple[str, ...] = ()
        if not self._bounds.has_media and not self._body.get("modalities"):
            excluded_kinds += ("audio", "image", "video")
        # The account's settings decide an option that the request leaves out.
        if self.api == "messages":
            account_options = {"inference_geo": "us"}
            if b'"cache_control"' not in self._request.content:
                excluded_kinds += ("cache_write",)
        else:
            account_options = {"service_tier": "priority"}
        context = account_options | self._price_context
        return self._prices.get_max_rates(self._started_at, context, input_tokens, excluded_kinds)

    def _explain_missing_bound(self) -> str | None:
        bounds = self._bounds
        if bounds.has_invalid_choice_count:
            return "n is not an int from 0 to below 10**12"
        if self._is_signed and bounds.requested_output is None:
            return "an output cap cannot be added to a signed request; set one in the request"
        if bounds.max_server_uses is None and self._options.unbounded_tokens is None:
            return (
                f"the server-side work for {', '.join(bounds.server_features)} has no bound; pass"
                " unbounded_tokens to the client, or limit a tool with max_uses or max_tool_calls"
            )
        return None

    def _explain_missing_price(self, searches: int) -> str | None:
        if self._prices is None or self._rates is None:
            return f"the model {self._model!r} has no known price; pass prices to Governor"
        features = self._bounds.server_features
        unpriced = [name for name in features if not name.startswith(_PRICED_FEATURES)]
        if self._model.startswith("gpt-4"):  # a higher fee than the one that genai-prices lists
            unpriced += [name for name in features if name.startswith("web_search_preview")]
        if searches and self._rates.search is None:
            unpriced.append("web_search")
        if option := self._prices.find_unpriced_option(self._price_context):
            unpriced.append(option)
        if self._bounds.has_long_cache_ttl and not self._prices.is_from_caller:
            unpriced.append("a cache ttl of 12h")
        return f"{unpriced[0]} has no known price for {self._model!r}" if unpriced else None

    def _remember_counts(self, report: Report, input_tokens: int, output_tokens: int) -> None:
        counts, bounds = self._context.counts, self._bounds
        if not bounds.has_opaque_input and not bounds.server_features:
            counts.put_value(bounds.compute_digest(), input_tokens)
        if self.api == "responses":
            # An item that a server-side tool produced may be as large as the input that it caused.
            item_tokens = output_tokens + (input_tokens if bounds.server_features else 0)
            for item_id in report.item_ids:
                counts.put_value(item_id, item_tokens)
            bounds.remember_response(report.response_id, input_tokens + output_tokens)


def create_call(context: CallContext, options: CallOptions, request: httpx2.Request) -> Call:
    """The request's content has been read."""
    for api, pattern in _APIS.items():
        if pattern.search(request.url.path) and (body := parse_json_object(request.content)):
            return ModelCall(context, options, request, api, body)
    return Call(context, options, request)
