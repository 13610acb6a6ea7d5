"""HTTP clients that reserve before each billable request, and settle however it ends."""

import asyncio
import socket
import threading
import time
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import httpx2

from ..runtime.encoding import check_count
from .calls import Call, CallContext, CallOptions, create_call, is_billable
from .ledger import Hold, Path
from .reports import EventReader, parse_json_object, read_report
from .waiting import await_until_deadline, reserve_hold, reserve_hold_async, run_in_thread

_NOT_SENT_ERRORS = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
)
_HTTP_DEFAULTS: dict[str, Any] = {"follow_redirects": True}  # as in the SDKs' own clients


class _ClientBase:
    def __init__(
        self,
        context: CallContext,
        path: Path,
        *,
        count_tokens: Callable[[dict[str, Any]], int | None] | None = None,
        default_output_tokens: int | None = None,
        unbounded_tokens: int | None = None,
        **http_options: Any,
    ) -> None:
        check_count("default_output_tokens", default_output_tokens)
        if default_output_tokens == 0:
            raise ValueError("default_output_tokens must be at least 1, not 0")
        check_count("unbounded_tokens", unbounded_tokens)
        self._call_context, self._budget_path = context, path
        self._call_options = CallOptions(count_tokens, default_output_tokens, unbounded_tokens)
        self._open_streams: weakref.WeakSet[_StreamBase] = weakref.WeakSet()
        super().__init__(**_HTTP_DEFAULTS | http_options)

    def _build_settlement(self, call: Call, response: httpx2.Response) -> Callable[[], None]:
        """`response` has been read, unless it is an error."""
        if not response.is_success:
            is_billed = any(
                _may_be_billed(each.status_code) for each in (*response.history, response)
            )
            return partial(call.settle_report, None) if is_billed else call.settle_not_billed
        body = parse_json_object(response.content)
        report = read_report(call.api, body)
        if body and body.get("status") in ("queued", "in_progress"):
            self._call_context.background_calls.put_value(str(body.get("id")), call.settle_report)
        return partial(call.settle_report, report)

    def _find_correction(self, response: httpx2.Response) -> Callable[[], None] | None:
        """A retrieved or cancelled background response shows its usage."""
        response_id = response.url.path.removesuffix("/cancel").rpartition("/responses/")[2]
        settle_report = self._call_context.background_calls.get_value(response_id)
        if settle_report and response.is_success:
            with suppress(httpx2.ResponseNotRead):
                if report := read_report("responses", parse_json_object(response.content)):
                    return partial(settle_report, report)
        return None

    def _wrap_stream(self, response: httpx2.Response, stream: _StreamBase) -> httpx2.Response:
        """`stream` yields decoded bytes, so the headers that describe the encoding are dropped."""
        headers = response.headers.copy()
        for name in ("content-encoding", "content-length"):
            headers.pop(name, None)
        self._open_streams.add(stream)
        return httpx2.Response(
            response.status_code,
            headers=headers,
            stream=stream,  # type: ignore[arg-type]
            request=response.request,
            extensions=response.extensions,
            history=response.history,
        )

    def _settle_open_streams(self) -> None:
        for stream in [*self._open_streams]:
            stream.settle_call()


class Client(_ClientBase, httpx2.Client):
    def send(
        self, request: httpx2.Request, *, stream: bool = False, **options: Any
    ) -> httpx2.Response:
        if not is_billable(request):
            response = super().send(request, stream=stream, **options)
            if correct_charge := self._find_correction(response):
                correct_charge()
            return response
        request.read()
        call = create_call(self._call_context, self._call_options, request)
        call.hold = reserve_hold(self._call_context.ledger, self._budget_path, call.choose_amounts)
        timer = _DeadlineTimer(call.hold)
        try:
            request = timer.limit_timeouts(call.build_request(), self.timeout)
            response = super().send(request, stream=True, **options)
        except BaseException as error:
            _settle_failure(call, error)
            raise
        try:
            timer.start(response)
            if _is_event_stream(call, response):
                response = self._wrap_stream(response, _Stream(call, response, timer))
                if not stream:
                    response.read()
                return response
            if response.is_success:
                response.read()
                timer.check_deadline()
                timer.cancel()
            self._build_settlement(call, response)()
            response.read()  # an error's body, which the deadline also cuts
            timer.cancel()
            return response
        except BaseException as error:
            timer.cancel()
            try:
                _settle_failure(call, error)
            finally:
                response.close()
            raise

    def close(self) -> None:
        self._settle_open_streams()
        super().close()

    def __exit__(self, *exception: Any) -> None:
        self._settle_open_streams()
        super().__exit__(*exception)


class AsyncClient(_ClientBase, httpx2.AsyncClient):
    async def send(
        self, request: httpx2.Request, *, stream: bool = False, **options: Any
    ) -> httpx2.Response:
        if not is_billable(request):
            response = await super().send(request, stream=stream, **options)
            if correct_charge := self._find_correction(response):
                await run_in_thread(correct_charge)
            return response
        await request.aread()
        call = create_call(self._call_context, self._call_options, request)
        ledger = self._call_context.ledger
        hold = call.hold = await reserve_hold_async(ledger, self._budget_path, call.choose_amounts)
        try:
            sending = super().send(call.build_request(), stream=True, **options)
            response = await await_until_deadline(hold, sending)
        except BaseException as error:
            _settle_failure(call, error)
            raise
        try:
            if _is_event_stream(call, response):
                response = self._wrap_stream(response, _AsyncStream(call, response))
                if not stream:
                    await response.aread()
                return response
            if response.is_success:
                await await_until_deadline(hold, response.aread())
            await run_in_thread(self._build_settlement(call, response))
            if not response.is_success:
                await await_until_deadline(hold, response.aread())
            return response
        except BaseException as error:
            try:
                _settle_failure(call, error)
            finally:
                await response.aclose()
            raise

    async def aclose(self) -> None:
        self._settle_open_streams()
        await super().aclose()

    async def __aexit__(self, *exception: Any) -> None:
        self._settle_open_streams()
        await super().__aexit__(*exception)


class _StreamBase:
    def __init__(self, call: Call, response: httpx2.Response) -> None:
        self._call, self._response = call, response
        self._reader = EventReader(call.api, call.hides_usage_chunk)
        self._has_charged_report = False
        call.hold.idle_since = time.monotonic()
        weakref.finalize(self, _defer_full_charge, call.hold).atexit = False

    @property
    def _has_new_report(self) -> bool:
        return self._reader.report is not None and not self._has_charged_report

    def settle_call(self) -> None:
        if self._call.hold.charge is None or self._has_new_report:
            self._has_charged_report = self._reader.report is not None
            self._call.settle_report(self._reader.report)


class _Stream(_StreamBase, httpx2.SyncByteStream):
    def __init__(self, call: Call, response: httpx2.Response, timer: _DeadlineTimer) -> None:
        super().__init__(call, response)
        self._timer = timer

    def __iter__(self) -> Iterator[bytes]:
        hold, reader = self._call.hold, self._reader
        try:
            hold.idle_since = None
            for chunk in self._response.iter_bytes():
                events = reader.feed_bytes(chunk)
                if self._has_new_report:  # the consumer may never read past these events
                    self.settle_call()
                if events:
                    hold.idle_since = time.monotonic()
                    yield events
                    hold.idle_since = None
            if reader.report is None:
                self._timer.check_deadline()
            if events := reader.flush_bytes():
                yield events
        except httpx2.TransportError:
            self._timer.check_deadline()
            raise

    def close(self) -> None:
        self._timer.cancel()
        try:
            self.settle_call()
        finally:
            self._response.close()


class _AsyncStream(_StreamBase, httpx2.AsyncByteStream):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        hold, reader, chunks = self._call.hold, self._reader, self._response.aiter_bytes()
        hold.idle_since = None
        try:
            while (chunk := await await_until_deadline(hold, anext(chunks, None))) is not None:
                events = reader.feed_bytes(chunk)
                if self._has_new_report:
                    await run_in_thread(self.settle_call)
                if events:
                    hold.idle_since = time.monotonic()
                    yield events
                    hold.idle_since = None
        except Exception, asyncio.CancelledError:
            self.settle_call()
            raise
        if events := reader.flush_bytes():
            yield events

    async def aclose(self) -> None:
        try:
            self.settle_call()  # not awaited: the task may be cancelled already
        finally:
            await self._response.aclose()


class _DeadlineTimer:
    """Ends a blocking read at the hold's deadline."""

    def __init__(self, hold: Hold) -> None:
        self._hold = hold
        self._timer: threading.Timer | None = None

    def limit_timeouts(self, request: httpx2.Request, default: httpx2.Timeout) -> httpx2.Request:
        if self._hold.deadline is not None:
            remaining = max(0.001, self._hold.deadline - time.monotonic())
            timeouts = request.extensions.get("timeout") or default.as_dict()
            limited = {
                k: min(remaining, remaining if v is None else v) for k, v in timeouts.items()
            }
            request.extensions = {**request.extensions, "timeout": limited}
        return request

    def start(self, response: httpx2.Response) -> None:
        """A read timeout restarts with each chunk, so the body needs a timer."""
        network_stream = response.extensions.get("network_stream")
        if self._hold.deadline is not None and network_stream is not None:
            delay = self._hold.deadline - time.monotonic()
            self._timer = threading.Timer(delay, _shut_down_socket, [network_stream])
            self._timer.daemon = True
            self._timer.start()

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def check_deadline(self) -> None:
        _check_deadline(self._hold)


def _shut_down_socket(network_stream: Any) -> None:
    with suppress(OSError, TypeError):
        # Not `SSLSocket.shutdown`, which discards the TLS state that the reader is using.
        socket.socket.shutdown(network_stream.get_extra_info("socket"), socket.SHUT_RDWR)


def _check_deadline(hold: Hold) -> None:
    if hold.deadline is not None and time.monotonic() >= hold.deadline:
        raise hold.create_time_error() from None


def _settle_failure(call: Call, error: BaseException) -> None:
    """Raises `BudgetExceeded` if the deadline caused `error`."""
    if isinstance(error, _NOT_SENT_ERRORS) and not _is_redirected_to_get(error):
        call.settle_not_billed()
    else:
        call.settle_report(None)
    if isinstance(error, httpx2.TransportError):
        _check_deadline(call.hold)


def _is_redirected_to_get(error: httpx2.RequestError) -> bool:
    """If the failed request is a GET, the provider has received the billable one."""
    with suppress(RuntimeError):  # `error` has no request
        return error.request.method == "GET"
    return False


def _defer_full_charge(hold: Hold) -> None:
    if hold.charge is None and hold.deferred_charge is None:
        hold.deferred_charge = hold.build_full_charge()


def _is_event_stream(call: Call, response: httpx2.Response) -> bool:
    return response.is_success and (
        call.is_streamed or "text/event-stream" in response.headers.get("content-type", "")
    )


def _may_be_billed(status_code: int) -> bool:
    """After a redirect to a result, a timeout or a server's error, the model may have run."""
    return status_code in (303, 408, 499) or (
        status_code >= 500 and status_code not in (501, 503, 529)
    )
