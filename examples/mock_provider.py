"""A model provider on loopback, for docs/agents.md, the tests and the benchmark.

It speaks Chat Completions, Responses and Messages, and bills a token for every four bytes.
Whenever a request offers a tool, it calls the first one, so an agent with a tool never stops.
"""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

type Json = dict[str, Any]


class Handler(BaseHTTPRequestHandler):
    server: MockProvider
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client has cancelled
            super().handle()

    def do_POST(self) -> None:
        size = int(self.headers.get("content-length", 0))
        if len(content := self.rfile.read(size)) < size:
            return
        self.body: Json = json.loads(content or b"{}")
        self.input_tokens = size // 4
        self.server.requests.append(self.body)
        try:
            respond = self.server.script.popleft()
        except IndexError:
            respond = Handler.send_answer
        respond(self)

    do_GET = do_POST

    def log_message(self, *_: Any, **__: Any) -> None:
        pass

    def send_answer(self) -> None:
        answer, events = self.bill_answer()
        if self.body.get("stream"):
            self.send_events(iter(events))
        else:
            self.send_json(answer)

    def send_json(self, value: object, status: int = 200) -> None:
        content = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(content)

    def send_events(self, events: Iterator[Json]) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self._write_chunk(f"{name}data: {json.dumps(event)}\n\n")
        if "/chat/" in self.path:
            self._write_chunk("data: [DONE]\n\n")
        self._write_chunk("")

    def _write_chunk(self, text: str) -> None:
        self.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())

    def bill_answer(self) -> tuple[Json, list[Json]]:
        """Return the answer, whole and as a stream."""
        body, names = self.body, ("max_tokens", "max_completion_tokens", "max_output_tokens")
        caps = [body[name] for name in names if body.get(name) is not None]
        output_tokens = min([self.server.output_tokens, *caps]) * body.get("n", 1)
        with self.server.lock:
            self.server.bills.append(self.input_tokens + output_tokens)
            serial = len(self.server.bills)
        tool = next((t.get("function", t)["name"] for t in body.get("tools", ())), None)
        build = _BUILDERS[self.path.partition("?")[0].rpartition("/")[2]]
        return build(body, serial, tool, self.input_tokens, output_tokens)


class MockProvider(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, output_tokens: int = 100) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.output_tokens = output_tokens
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.requests: list[Json] = []
        self.bills: list[int] = []
        self.script: deque[Callable[[Handler], object]] = deque()
        """Each of these answers one request, in place of `Handler.send_answer`."""
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def billed_tokens(self) -> int:
        return sum(self.bills)

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


def _build_chat(
    body: Json, serial: int, tool: str | None, input_tokens: int, output_tokens: int
) -> tuple[Json, list[Json]]:
    message: Json = {"role": "assistant", "content": None if tool else "Hello"}
    if tool:
        function = {"name": tool, "arguments": "{}"}
        call = {"index": 0, "id": f"call_{serial}", "type": "function", "function": function}
        message["tool_calls"] = [call]
    choice = {"index": 0, "finish_reason": "tool_calls" if tool else "stop"}
    usage = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
    usage["total_tokens"] = input_tokens + output_tokens
    head = {"id": f"chat_{serial}", "created": 1, "model": body["model"]}
    chunk = head | {"object": "chat.completion.chunk"}
    events: list[Json] = [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        chunk | {"choices": [choice | {"delta": {}}]},
    ]
    if body.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    choices = [choice | {"message": message}]
    return head | {"object": "chat.completion", "choices": choices, "usage": usage}, events


def _build_response(
    body: Json, serial: int, tool: str | None, input_tokens: int, output_tokens: int
) -> tuple[Json, list[Json]]:
    item: Json = {"id": f"item_{serial}", "status": "completed"}
    if tool:
        item |= {"type": "function_call", "call_id": f"call_{serial}"}
        item |= {"name": tool, "arguments": "{}"}
    else:
        text = {"type": "output_text", "text": "Hello", "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [text]}
    usage = {
        "input_tokens": input_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": input_tokens + output_tokens,
    }
    head = {"id": f"resp_{serial}", "object": "response", "created_at": 1, "model": body["model"]}
    response = head | {"status": "completed", "output": [item], "usage": usage}
    return response, [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]


def _build_message(
    body: Json, serial: int, tool: str | None, input_tokens: int, output_tokens: int
) -> tuple[Json, list[Json]]:
    block: Json = {"type": "text", "text": "Hello"}
    if tool:
        block = {"type": "tool_use", "id": f"call_{serial}", "name": tool, "input": {}}
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    head = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": body["model"]}
    usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    start = head | {"content": [], "usage": usage | {"output_tokens": 1}}
    return head | stop | {"content": [block], "usage": usage}, [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": output_tokens}},
        {"type": "message_stop"},
    ]


_BUILDERS = {"completions": _build_chat, "responses": _build_response, "messages": _build_message}
