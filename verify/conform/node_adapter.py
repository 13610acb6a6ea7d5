"""The adapter for a generated TypeScript module, which runs in a Node process."""

import itertools
import json
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from .adapter import CannotTest, Refused, TooLarge

_DRIVER = Path(__file__).parent / "templates" / "driver.mjs"


class NodeAdapter:
    """The process holds the newest state. A reply includes its stored form, if that is small."""

    complete = True
    json_only = True

    def __init__(self, path: Path) -> None:
        node = shutil.which("node")
        if node is None:
            raise CannotTest(f"Testing {path} needs Node.js 26, and `node` is not on the PATH.")
        self._checkpoint_indexes = itertools.count()
        with ExitStack() as stack:
            self._errors = stack.enter_context(tempfile.TemporaryFile())
            self._process = subprocess.Popen(
                [node, "--no-warnings", _DRIVER, path.resolve()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
            )
            stack.callback(self._stop_process)
            self._reply = self._receive_reply()
            if "error" in self._reply:
                raise CannotTest(f"{path} cannot be loaded: {self._reply['error'].strip()}")
            self.tables = self._reply["tables"]
            self.close = stack.pop_all().close

    def create(self, run_id: str, params: dict[str, Any]) -> Any:
        return self._send_request("create", run_id, params)

    def send(self, run: Any, event: str, args: dict[str, Any], by: str) -> Any:
        return self._send_request("send", event, args, by)

    def restore(self, stored: Any) -> Any:
        try:
            return self._send_request("restore", stored)
        except Refused as refusal:
            raise ValueError(str(refusal)) from None

    def read(self, run: Any) -> Any:
        return self._get_result("read")

    def observe(self, run: Any) -> Any:
        return self._get_result("observe")

    def get_values(self, run: Any, names: list[str]) -> Any:
        return self._send_request("getValues", names)._get_result("call")

    def save_checkpoint(self, run: Any) -> Any:
        index = next(self._checkpoint_indexes)
        self._write_request("saveCheckpoint", index)
        return index, self._reply

    def load_checkpoint(self, saved: Any) -> Any:
        index, self._reply = saved
        self._write_request("loadCheckpoint", index)
        return self

    def _write_request(self, *request: object, flush: bool = False) -> None:
        """A request that has no reply stays in the buffer until the next that has one."""
        assert self._process.stdin is not None
        with suppress(OSError):  # if Node has exited, `_receive_reply` reports why
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            if flush:
                self._process.stdin.flush()

    def _send_request(self, *request: object) -> NodeAdapter:
        self._write_request(*request, flush=True)
        self._reply = self._receive_reply()
        self._get_result("call")
        return self

    def _receive_reply(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        line = self._process.stdout.readline()
        if not line:
            status = self._process.wait()
            self._errors.seek(0)
            output = self._errors.read()[-2000:].decode(errors="replace").strip()
            raise CannotTest(f"Node ended with status {status}. {output}".strip())
        reply: dict[str, Any] = json.loads(line)
        return reply

    def _get_result(self, part: str) -> Any:
        if part not in self._reply:
            self._send_request("readState")
        result = self._reply[part]
        if "error" in result:
            raise RuntimeError(result["error"])
        if result.get("code") == "unsafe_integer":
            raise TooLarge(result["message"])
        if "message" in result:
            raise Refused(result.get("code"), result["message"])
        return result.get("value")

    def _stop_process(self) -> None:
        with suppress(OSError), self._process:  # closes the pipes and waits
            self._process.kill()
