"""Upper bounds on the tokens that a request can be billed for."""

import hashlib
import json
import marshal
import re
import threading
from collections.abc import Iterator
from typing import Any, Literal

type Api = Literal["chat", "responses", "messages"]

# Allowances for what the provider adds to the bytes of the request. docs/agents.md lists them.
_FRAMING_TOKENS = 16
# Each comment gives the largest figure in the provider's pricing page or vision guide.
_ANTHROPIC_PROMPT_TOKENS = 1_000  # 804 for tools; none is published for citations or a format
_BUILT_IN_TOOL_TOKENS = 5_000  # 735 + 499 for computer use
_TOOLSET_TOKENS = 8_000  # 6,670 + 880 for the browser toolset
_ANTHROPIC_IMAGE_TOKENS = 5_000  # 4,784
_OPENAI_IMAGE_TOKENS = 16_000  # 6,144 patches * 2.46
_OPENAI_LARGE_IMAGE_TOKENS = 50_000  # 30,000 patches * 1.2; 2,833 + 8 * 5,667 for gpt-4o-mini

_MIN_OUTPUT_TOKENS = 16  # the least that the Responses API accepts
_MIN_THINKING_TOKENS = 1_024
_MAX_REMEMBERED_COUNTS = 20_000

_CAP_FIELDS: dict[Api, tuple[str, ...]] = {
    "chat": ("max_completion_tokens", "max_tokens"),
    "responses": ("max_output_tokens",),
    "messages": ("max_tokens",),
}
_NON_INPUT_FIELDS = {
    *("messages", "input", "stream", "stream_options", "metadata"),
    *(name for names in _CAP_FIELDS.values() for name in names),
}
_FUNCTION_TOOLS = (None, "function", "custom", "namespace")
_CLIENT_TOOL = re.compile(
    r"(bash|text_editor|memory|wait|computer|(computer|browser)_toolset)_\d+"
    r"|computer(_use_preview)?|local_shell|apply_patch"
)
_SEARCH_MODEL = re.compile(r"-search-(preview|api)")
# For later models, the default `detail` is "original".
_DOWNSCALING_MODEL = re.compile(r"gpt-4|gpt-5(\.[1-4])?(?![.\d])|o[134]\b")
_IMAGE_PARTS = ("image", "image_url", "input_image", "computer_screenshot", "image_generation_call")
_INLINE_DATA_FIELDS = ("data", "file_data", "url", "image_url", "audio_url", "result")
_TOOL_CHANGE_PARTS = ("tool_reference", "tool_addition", "configuration_update")
_OPAQUE_PARTS = ("file", "input_file", "input_audio", "input_video", "container_upload")
_STORED_CONTEXT_FIELDS = ("conversation", "prompt")

_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def encode_body(value: object) -> bytes:
    return _encode_json(value).encode(errors="backslashreplace")


def _encode_for_digest(value: Any) -> bytes:
    """Faster than JSON. Version 2 has no references, so object identity does not matter."""
    return marshal.dumps(value, 2)


class RecentValues[V]:
    """A bounded mapping in this process's memory, which drops its oldest key."""

    def __init__(self) -> None:
        self._values: dict[object, V] = {}
        self._lock = threading.RLock()

    def get_value(self, key: object) -> V | None:
        return self._values.get(key) if isinstance(key, str | bytes) else None

    def put_value(self, key: str | bytes, value: V) -> None:
        with self._lock:
            self._values[key] = value
            if len(self._values) > _MAX_REMEMBERED_COUNTS:
                del self._values[next(iter(self._values))]


class RequestBounds:
    """What follows from a request body, and from the counts that earlier responses reported.

    A token of text is at least one byte, and JSON's punctuation outweighs a message's framing.
    """

    def __init__(
        self, api: Api, body: dict[str, Any], size: int, counts: RecentValues[int]
    ) -> None:
        self._api, self._body, self._counts = api, body, counts
        items = body.get("input" if api == "responses" else "messages")
        self._items = items if isinstance(items, list) else [items]
        self._text_tokens, self._added_tokens = size, _FRAMING_TOKENS
        self.has_opaque_input = any(body.get(name) for name in _STORED_CONTEXT_FIELDS)
        """The input includes something whose size the request does not show."""
        self.has_media = False
        self.has_long_cache_ttl = _has_long_ttl(body.get("prompt_cache_options"))
        self._has_citations = self._has_tool_changes = self._has_compaction_trigger = False
        self._item_tools: list[dict[str, Any]] = []
        """Tools that a message declares, rather than the request's `tools`."""
        self.server_features: list[str] = []
        """What makes the provider run the model repeatedly, on input of its own."""
        self.max_server_uses: int | None = 0
        self._measure_content()
        self._measure_tools()
        self._measure_server_options()

        self.choice_count = max(1, get_count(body, "n") or 1)
        self.has_invalid_choice_count = body.get("n") is not None and get_count(body, "n") is None
        """A lenient server converts a value such as "8"."""
        self.prediction_tokens = len(encode_body(p)) if (p := body.get("prediction")) else 0
        """Rejected tokens of a prediction are billed as output."""
        caps = [cap for name in _CAP_FIELDS[api] if (cap := self._get_cap(name)) is not None]
        self.requested_output = max(caps, default=None)
        self._thinking_tokens = get_count(body.get("thinking"), "budget_tokens")
        self.min_output = _MIN_THINKING_TOKENS + 1 if self._thinking_tokens else _MIN_OUTPUT_TOKENS

    @property
    def input_tokens(self) -> int:
        return self._text_tokens + self._added_tokens

    def compute_digest(self) -> bytes:
        """The key under which `counts` has the reported input tokens of this request."""
        digest = hashlib.sha256(self._encode_settings())
        for item in self._items:
            digest.update(_encode_for_digest(item))
        return digest.digest()

    def compute_tight_input_tokens(self) -> int:
        """The reported count of the longest prefix that was sent before, plus the other bytes."""
        if self._has_tool_changes:  # a reference loads a definition that the prefix did not count
            return self.input_tokens
        digest, count, end = hashlib.sha256(self._encode_settings()), None, 0
        for length, item in enumerate(self._items, 1):
            digest.update(_encode_for_digest(item))
            if known_count := self._counts.get_value(digest.digest()):
                count, end = known_count, length
        if count is None:
            return self.input_tokens
        new_bytes = sum(len(encode_body(item)) + 1 for item in self._items[end:])
        text_tokens = count - self._fixed_tokens + new_bytes
        return min(self.input_tokens, text_tokens + self._added_tokens)

    def remember_response(self, response_id: str | None, total_tokens: int) -> None:
        """Store what a request with this `previous_response_id` inherits."""
        if response_id:
            self._counts.put_value(response_id, total_tokens)
            if self._has_item_server_tools:
                self._counts.put_value(f"server tools of {response_id}", 1)

    def build_capped_fields(self, cap: int) -> dict[str, Any]:
        """The fields of the body that must change so that a choice has at most `cap` tokens."""
        names = [name for name in _CAP_FIELDS[self._api] if self._body.get(name) is not None]
        changes: dict[str, Any] = {
            name: cap
            for name in names or _CAP_FIELDS[self._api][:1]
            if (requested := self._get_cap(name)) is None or requested > cap
        }
        if changes and (self._thinking_tokens or 0) >= cap:
            changes["thinking"] = self._body["thinking"] | {"budget_tokens": cap - 1}
        return changes

    def _get_cap(self, name: str) -> int | None:
        """0 means no output in Messages, but no cap on some OpenAI-compatible servers."""
        cap = get_count(self._body, name)
        return cap if cap or self._api == "messages" else None

    def _encode_settings(self) -> bytes:
        settings = {k: v for k, v in self._body.items() if k not in _NON_INPUT_FIELDS}
        return _encode_for_digest(settings)

    def _measure_content(self) -> None:
        if previous_id := self._body.get("previous_response_id"):
            self._add_stored_tokens(previous_id)
        if _get_type(self._body.get("thread")) == "continue":
            self.has_opaque_input = True
        for part in _walk_parts([item for item in self._items if not _is_text_message(item)]):
            if len(part) == 2 and ("text" in part or ("role" in part and "content" in part)):
                continue  # a text part, or a message whose parts follow
            kind = _get_type(part)
            self._measure_options(part, kind)
            if kind in _IMAGE_PARTS:
                self._add_image(part)
            elif (
                kind in _OPAQUE_PARTS
                or part.get("audio")
                or (kind == "document" and _get_type(part.get("source")) not in ("text", "content"))
            ):
                self.has_opaque_input = self.has_media = True
                self._text_tokens -= _measure_inline_data(part)
            elif (
                kind == "item_reference"
                or (kind is None and "id" in part and part.keys() <= {"id", "type"})
                or (kind == "reasoning" and not part.get("encrypted_content"))
            ):
                self._add_stored_tokens(part.get("id"))
            elif kind == "compaction_trigger":
                self._has_compaction_trigger = True

    def _measure_options(self, part: dict[str, Any], kind: object) -> None:
        if kind in _TOOL_CHANGE_PARTS:
            self._has_tool_changes = True
            self._item_tools += _list_added_tools(part)
        elif "tools" in part:
            self._item_tools += list_objects(part, "tools")
        if "prompt_cache_breakpoint" in part:
            self.has_long_cache_ttl |= _has_long_ttl(part["prompt_cache_breakpoint"])
        if "citations" in part:
            self._has_citations |= _is_enabled(part["citations"])

    def _add_stored_tokens(self, stored_id: object) -> None:
        count = self._counts.get_value(stored_id)
        self._added_tokens += count or 0
        self.has_opaque_input |= count is None

    def _add_image(self, part: dict[str, Any]) -> None:
        self.has_media = True
        self._text_tokens -= _measure_inline_data(part)
        image = url if isinstance(url := part.get("image_url"), dict) else part
        detail, model = image.get("detail"), str(self._body.get("model"))
        is_downscaled = detail in ("low", "high") or (
            detail != "original" and _DOWNSCALING_MODEL.match(model)
        )
        if self._api == "messages":
            self._added_tokens += _ANTHROPIC_IMAGE_TOKENS
        elif is_downscaled and "4o-mini" not in model:
            self._added_tokens += _OPENAI_IMAGE_TOKENS
        else:
            self._added_tokens += _OPENAI_LARGE_IMAGE_TOKENS

    def _measure_tools(self) -> None:
        body = self._body
        self._added_tokens += self._add_tools(self._item_tools)
        previous_id = body.get("previous_response_id")
        if previous_id and self._counts.get_value(f"server tools of {previous_id}"):
            self._add_server_feature("a tool that an earlier input item declared", None)
        self._has_item_server_tools = bool(self.server_features)
        tools = list_objects(body, "tools")
        self._fixed_tokens = self._add_tools(tools)
        """The allowances that the reported count of every prefix includes."""
        if self._api == "messages":
            has_format = "format" in str(body.get("output_config")) or "output_format" in body
            self._fixed_tokens += _ANTHROPIC_PROMPT_TOKENS * (bool(tools) + has_format)
            prompt_count = self._has_citations + bool(self._item_tools and not tools)
            self._added_tokens += _ANTHROPIC_PROMPT_TOKENS * prompt_count
        self._added_tokens += self._fixed_tokens
        if self.server_features and (limit := get_count(body, "max_tool_calls")) is not None:
            self.max_server_uses = limit

    def _measure_server_options(self) -> None:
        """Server-side work that `max_tool_calls` does not limit."""
        body = self._body
        is_search_model = _SEARCH_MODEL.search(str(body.get("model")))
        if is_search_model or body.get("web_search_options") is not None:
            self._add_server_feature("web_search", None)
        for name in ("mcp_servers", "fallbacks", "compaction"):
            if body.get(name):
                self._add_server_feature(name, None)
        if self._has_compaction_trigger or "compact" in str(body.get("context_management")):
            self._add_server_feature("compaction", None)
        if _is_enabled(body.get("multi_agent")):
            self._add_server_feature("multi_agent", None)
        reasoning = body.get("reasoning")
        if isinstance(reasoning, dict) and reasoning.get("mode") not in (None, "standard"):
            self._add_server_feature("reasoning.mode", None)

    def _add_tools(self, tools: list[dict[str, Any]]) -> int:
        """Return the allowance for the built-in tools that the caller runs."""
        tokens = 0
        for tool in tools:
            if (kind := _get_type(tool)) in _FUNCTION_TOOLS:
                continue
            name = str(kind)
            is_local = kind == "shell" and _get_type(tool.get("environment")) in (None, "local")
            if is_local or tool.get("execution") == "client" or _CLIENT_TOOL.fullmatch(name):
                tokens += _TOOLSET_TOKENS if "toolset" in name else _BUILT_IN_TOOL_TOKENS
            elif name.startswith("advisor"):  # another model, which the output cap does not limit
                self._add_server_feature(name, None)
            else:
                self._add_server_feature(name, get_count(tool, "max_uses"))
        return tokens

    def _add_server_feature(self, name: str, max_uses: int | None) -> None:
        self.server_features.append(name)
        total = self.max_server_uses
        self.max_server_uses = None if total is None or max_uses is None else total + max_uses


def get_count(owner: object, name: str) -> int | None:
    """`owner[name]`, if that is a plausible count."""
    value = owner.get(name) if isinstance(owner, dict) else None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 10**12 else None


def list_objects(owner: object, name: str) -> list[dict[str, Any]]:
    values = owner.get(name) if isinstance(owner, dict) else None
    return [v for v in values if isinstance(v, dict)] if isinstance(values, list) else []


def _get_type(value: object) -> object:
    return value.get("type") if isinstance(value, dict) else None


def _is_enabled(option: object) -> bool:
    return isinstance(option, dict) and bool(option.get("enabled"))


def _has_long_ttl(cache_options: object) -> bool:
    return isinstance(cache_options, dict) and cache_options.get("ttl") == "12h"


def _list_added_tools(part: dict[str, Any]) -> list[dict[str, Any]]:
    """The definitions in OpenAI's `configuration_update` or Anthropic's `tool_addition`."""
    update = part.get("tools")
    entries = [part.get("tool"), *list_objects(update, "add"), *list_objects(update, "replace")]
    definitions = [entry.get("definition") for entry in entries if isinstance(entry, dict)]
    return [definition for definition in definitions if isinstance(definition, dict)]


def _is_text_message(item: object) -> bool:
    return (
        isinstance(item, dict)
        and len(item) == 2
        and "role" in item
        and isinstance(item.get("content"), str)
    )


def _walk_parts(value: object) -> Iterator[dict[str, Any]]:
    """Messages and their content parts. Not a tool call's arguments, which are only text."""
    if isinstance(value, list):
        for item in value:
            yield from _walk_parts(item)
    elif isinstance(value, dict):
        yield value
        for name in ("content", "output", "source", "tool_changes"):
            if isinstance(child := value.get(name), list | dict):
                yield from _walk_parts(child)


def _measure_inline_data(part: dict[str, Any]) -> int:
    """The length of a part's base64 data, which is not tokenized as text."""
    length = 0
    for name, value in part.items():
        if isinstance(value, dict):
            length += _measure_inline_data(value)
        elif name in _INLINE_DATA_FIELDS and isinstance(value, str):
            length += len(value)
    return length
