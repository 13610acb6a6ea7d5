"""Reads the usage that a response reports, as JSON or as server-sent events."""

import json
import re
from typing import Any, NamedTuple

from .bounds import Api, get_count, list_objects

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_USAGE_OBJECT = re.compile(rb'"usage"\s*:\s*\{')
_END_OF_STREAM = re.compile(rb"^data: ?\[DONE\]", re.M)
_FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_ANTHROPIC_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)


class Report(NamedTuple):
    counts: dict[str, int]
    """By the usage keys of genai-prices. Input includes cached tokens, and output reasoning."""
    context: dict[str, str]
    model: str | None
    response_id: str | None
    item_ids: list[str]


def parse_json_object(content: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(content)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) else None


def read_report(api: Api | None, response: dict[str, Any] | None) -> Report | None:
    """Return None unless `response` is complete and has both token counts, with input above 0."""
    if not response or response.get("status") in ("queued", "in_progress"):
        return None
    usage = response.get("usage")
    counts = _read_anthropic_counts(usage) if api == "messages" else _read_openai_counts(api, usage)
    if counts is None or not isinstance(usage, dict):
        return None
    if not counts["input_tokens"]:  # a placeholder of a server that does not count
        return None
    items = list_objects(response, "output")
    if searches := sum(item.get("type") == "web_search_call" for item in items):
        counts["web_searches"] = searches
    options = {name: usage.get(name) for name in ("speed", "inference_geo")}
    options["service_tier"] = response.get("service_tier")
    model, response_id = response.get("model"), response.get("id")
    return Report(
        {name: count for name, count in counts.items() if count},
        {name: value for name, value in options.items() if isinstance(value, str)},
        model if isinstance(model, str) else None,
        response_id if isinstance(response_id, str) else None,
        [item["id"] for item in items if isinstance(item.get("id"), str)],
    )


def _read_openai_counts(api: Api | None, usage: Any) -> dict[str, int | None] | None:
    is_chat_format = get_count(usage, "prompt_tokens") is not None
    input_name, output_name = ("prompt", "completion") if is_chat_format else ("input", "output")
    input_tokens = get_count(usage, f"{input_name}_tokens")
    output_tokens = get_count(usage, f"{output_name}_tokens")
    if input_tokens is None or (output_tokens is None and api):
        return None
    input_details = usage.get(f"{input_name}_tokens_details")
    output_details = usage.get(f"{output_name}_tokens_details")
    # Some compatible servers count reasoning tokens only in the total.
    total_tokens = get_count(usage, "total_tokens") or 0
    return {
        "input_tokens": input_tokens,
        "output_tokens": max(output_tokens or 0, total_tokens - input_tokens),
        "cache_read_tokens": get_count(input_details, "cached_tokens"),
        "cache_write_tokens": get_count(input_details, "cache_write_tokens"),
        "input_audio_tokens": get_count(input_details, "audio_tokens"),
        "output_audio_tokens": get_count(output_details, "audio_tokens"),
        "output_reasoning_tokens": get_count(output_details, "reasoning_tokens"),
    }


def _read_anthropic_counts(usage: Any) -> dict[str, int | None] | None:
    if get_count(usage, "input_tokens") is None or get_count(usage, "output_tokens") is None:
        return None
    # The top-level counts leave out some iterations, such as a compaction.
    iterations = list_objects(usage, "iterations")
    uncached, output, cache_read, cache_write = (
        max(get_count(usage, name) or 0, sum(get_count(part, name) or 0 for part in iterations))
        for name in _ANTHROPIC_COUNTS
    )
    top_level_1h, *iteration_1h = (
        get_count(part.get("cache_creation"), "ephemeral_1h_input_tokens") or 0
        for part in (usage, *iterations)
    )
    return {
        "input_tokens": uncached + cache_read + cache_write,
        "output_tokens": output,
        "cache_read_tokens": cache_read,
        "cache_write_tokens": cache_write,
        "cache_write_1h_tokens": max(top_level_1h, sum(iteration_1h)),
        "output_reasoning_tokens": get_count(usage.get("output_tokens_details"), "thinking_tokens"),
        "web_searches": get_count(usage.get("server_tool_use"), "web_search_requests"),
    }


class EventReader:
    """Passes each server-sent event on as soon as it is complete, and finds the final usage."""

    def __init__(self, api: Api | None, hides_usage_chunk: bool) -> None:
        self._api, self._hides_usage_chunk = api, hides_usage_chunk
        self._pending = bytearray()
        self._response: dict[str, Any] | None = None
        self._has_output_count = api != "messages"
        self.report: Report | None = None
        """Set once the provider has sent its last count."""

    def feed_bytes(self, chunk: bytes) -> bytes:
        """Return the bytes that the caller is to receive now."""
        search_start = max(0, len(self._pending) - 3)
        self._pending += chunk
        events, start = [], 0
        for end in [match.end() for match in _EVENT_END.finditer(self._pending, search_start)]:
            events.append(self._read_event(bytes(self._pending[start:end])))
            start = end
        del self._pending[:start]
        return b"".join(events)

    def flush_bytes(self) -> bytes:
        return self._read_event(bytes(self._pending))

    def _read_event(self, event: bytes) -> bytes:
        is_final = is_hidden = False
        if _USAGE_OBJECT.search(event) or b'"message_stop"' in event:
            lines = [line[5:] for line in event.splitlines() if line.startswith(b"data:")]
            data = parse_json_object(b"\n".join(lines)) or {}
            is_final = self._read_data(data)
            # A caller that did not ask for usage may index `choices` in every chunk.
            is_hidden = is_final and self._hides_usage_chunk
        if (is_final or _END_OF_STREAM.search(event)) and self._has_output_count:
            self.report = read_report(self._api, self._response)
        return b"" if is_hidden else event

    def _read_data(self, data: dict[str, Any]) -> bool:
        """Keep the counts of `data`, and return whether no others can follow."""
        kind, usage = data.get("type"), data.get("usage")
        if kind in _FINAL_EVENTS and isinstance(data.get("response"), dict):
            self._response = data["response"]
            return True
        if kind == "message_start" and isinstance(data.get("message"), dict):
            self._response = data["message"]
        elif kind == "message_delta" and isinstance(usage, dict) and self._response:
            earlier = self._response.get("usage")
            totals = {name: value for name, value in usage.items() if value is not None}
            self._response["usage"] = (earlier if isinstance(earlier, dict) else {}) | totals
            self._has_output_count = "output_tokens" in totals
        elif kind is None and isinstance(usage, dict):
            self._response = data
            return data.get("choices") == []
        return kind == "message_stop"
