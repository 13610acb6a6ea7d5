"""Calls one implementation through its adapter, and compares the results with expected ones."""

import json
import marshal
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from ...language.core import REFUSAL_CODES
from .adapter import MAX_SAFE_INTEGER, Adapter, CannotTest, Refused, TooLarge

# The depth to which an adapter may omit keys, for each section of the stored form.
_OPTIONAL_DEPTHS = {"params": 1, "fields": 1, "budgets": 2, "open": 2, "effects": 2}
_STALE_MESSAGE = "it was generated from another revision of the spec. Run `statebound generate`"

_SCALARS = frozenset({str, int, bool, type(None)})

_encode_json = json.JSONEncoder(sort_keys=True, default=repr).encode


class Divergence(Exception):
    """A difference from the oracle. `system` is None if the spec violates its own checks."""

    def __init__(self, system: SystemUnderTest | None, message: str) -> None:
        super().__init__(message)
        self.system = system


class SystemUnderTest:
    """Methods raise `Divergence` on a difference, and `CannotTest` on a faulty adapter."""

    def __init__(self, adapter: Adapter) -> None:
        for method in ("create", "send", "read"):
            if not callable(getattr(adapter, method, None)):
                raise CannotTest(f"The adapter needs a method `{method}`.")
        self.adapter: Any = adapter
        self.is_complete: bool = getattr(adapter, "complete", False)
        self.is_json_only: bool = getattr(adapter, "json_only", False)
        self.unchecked = frozenset(getattr(adapter, "unchecked", ()))
        for code in self.unchecked.difference(REFUSAL_CODES):
            raise CannotTest(f"The adapter has {code!r} in `unchecked`, which is no refusal code.")
        self.can_restore = hasattr(adapter, "restore")
        self.can_observe = hasattr(adapter, "observe")
        self.run: Any = None

    def accepts_input(self, inputs: object, refusal: str | None) -> bool:
        return refusal not in self.unchecked and (not self.is_json_only or _is_portable(inputs))

    def compare_call(self, label: str, refusal: str | None, method: str, *args: Any) -> None:
        """Call `create` or `send`. `refusal` is the expected code, or None if it is accepted."""
        try:
            self.run = self._call_adapter(label, method, *args, expected_error=Refused)
        except Refused as refused:
            if refusal is None:
                detail = ": ".join(filter(None, (refused.code, str(refused))))
                message = f"the spec accepts {label}, but it was refused"
                raise Divergence(self, f"{message} ({detail})" if detail else message) from None
            if refused.code != refusal and (self.is_complete or refused.code is not None):
                message = (
                    f"the spec refuses {label} with {refusal}, but the code was {refused.code}"
                )
                raise Divergence(self, message) from None
        else:
            if refusal is not None:
                message = f"the spec refuses {label} with {refusal}, but it was accepted"
                raise Divergence(self, message)
            if self.run is None:
                raise CannotTest(f"The adapter's `{method}` must return the run.")

    def restore_state(self, stored: object, error: str | None) -> None:
        """`error` is why `stored` must be rejected, or None if it must load."""
        try:
            run = self._call_adapter(
                "restore", "restore", copy_json(stored), expected_error=ValueError
            )
        except ValueError as rejection:
            if not error:
                raise Divergence(self, f"a valid stored state was rejected: {rejection}") from None
        else:
            if error:
                raise Divergence(self, f"a stored state that must be rejected was loaded: {error}")
            self.run = run

    def save_checkpoint(self) -> Any:
        return self._call_adapter("save_checkpoint", "save_checkpoint", self.run)

    def load_checkpoint(self, saved: Any) -> None:
        self.run = self._call_adapter("load_checkpoint", "load_checkpoint", saved)

    def read_state(self) -> Mapping[str, Any]:
        actual = self._call_adapter("read", "read", self.run)
        if not isinstance(actual, Mapping) or "status" not in actual:
            raise CannotTest("The adapter's `read` must return a mapping that has `status`.")
        return actual

    def compare_observation(self, expected: dict[str, Any]) -> None:
        actual = self._call_adapter("observe", "observe", self.run)
        actual = {key: sorted(x) if isinstance(x, list) else x for key, x in actual.items()}
        self.require_equal(_select_reported(expected, actual, 1, "observe"), actual, "")

    def compare_named_values(self, expected: dict[str, Any]) -> None:
        actual = self._call_adapter("get_values", "get_values", self.run, list(expected))
        expected = _select_reported(expected, actual, 1, "get_values")
        self.require_equal(expected, actual, "the JSON value of ")

    def compare_state(
        self, actual: Mapping[str, Any], expected: dict[str, Any], context: str
    ) -> None:
        """Compare stored forms. `context` is the start of the message."""
        if _is_identical(actual, expected):
            return
        if actual.get("spec", expected["spec"]) != expected["spec"]:
            raise Divergence(self, _STALE_MESSAGE)
        if not self.is_complete:
            expected = {
                key: _select_reported(value, actual[key], _OPTIONAL_DEPTHS.get(key, 0), key)
                for key, value in _select_reported(expected, actual, 1, "read").items()
            }
        self.require_equal(expected, actual, context)

    def require_equal(self, expected: object, actual: object, context: str) -> None:
        if _is_identical(expected, actual) or _format_json(expected) == _format_json(actual):
            return
        if self.is_json_only:
            expected, actual = _normalize_numbers(expected), _normalize_numbers(actual)
        if _format_json(expected) != _format_json(actual):
            differences = islice(_find_differences("", expected, actual), 4)
            raise Divergence(self, context + "; ".join(differences))

    def _call_adapter(
        self, label: str, method: str, *args: Any, expected_error: type[Exception] = TooLarge
    ) -> Any:
        try:
            return getattr(self.adapter, method)(*args)
        except expected_error, TooLarge, CannotTest:
            raise
        except Exception as error:
            raise Divergence(self, f"{label} raised {type(error).__name__}: {error}") from error


def _is_identical(left: Any, right: Any) -> bool:
    """A fast equality test that is also false for another key order, or for a subclass."""
    try:
        return marshal.dumps(left, 2) == marshal.dumps(right, 2)  # version 2 shares no objects
    except ValueError:
        return False


def _format_json(value: object) -> str:
    """Values are compared as text, because `True == 1` in Python."""
    try:
        return _encode_json(value)
    except TypeError, ValueError:  # keys of mixed types, or a circular reference
        return repr(value)


def copy_json(value: Any) -> Any:
    """A deep copy of lists and dicts, several times as fast as `deepcopy`."""
    if isinstance(value, dict):
        return {key: x if type(x) in _SCALARS else copy_json(x) for key, x in value.items()}
    return [*map(copy_json, value)] if isinstance(value, list) else value


def _normalize_numbers(value: Any) -> Any:
    """Convert whole floats to ints, because JavaScript does not distinguish them."""
    if isinstance(value, dict):
        return {key: _normalize_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_normalize_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_portable(value: object) -> bool:
    """Whether a round trip through JavaScript's JSON preserves the value and its type."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_portable(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_is_portable, value))
    if isinstance(value, float):
        return abs(value) < MAX_SAFE_INTEGER and not value.is_integer()
    if isinstance(value, int):
        return abs(value) <= MAX_SAFE_INTEGER
    return value is None or isinstance(value, str)


def _select_reported(expected: Any, actual: Any, depth: int, section: str) -> Any:
    """`expected` without the keys, down to `depth`, that `actual` omits."""
    if depth and isinstance(expected, dict) and isinstance(actual, Mapping):
        for key in actual.keys() - expected.keys():
            # Ignoring a misspelled key would leave its value unchecked.
            known = ", ".join(expected) or "nothing"
            raise CannotTest(f"The adapter gives {key!r} in `{section}`, which has only: {known}.")
        return {key: _select_reported(expected[key], actual[key], depth - 1, key) for key in actual}
    if depth and isinstance(expected, list) and isinstance(actual, list | tuple):
        pairs = zip(expected, actual, strict=False)
        prefix = [_select_reported(*pair, depth - 1, section) for pair in pairs]
        return prefix + expected[len(prefix) :]
    return expected


def _find_differences(path: str, expected: Any, actual: Any) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(actual, Mapping):
        for key in {**expected, **actual}:
            item_path = f"{path}.{key}" if path else str(key)
            if key not in actual:
                yield f"{item_path} is missing"
            elif key not in expected:
                yield f"{item_path} is present, but the spec has no such key"
            else:
                yield from _find_differences(item_path, expected[key], actual[key])
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from _find_differences(f"{path}[{index}]", *pair)
    elif _format_json(expected) != _format_json(actual):
        actual, expected = _format_json(actual), _format_json(expected)
        yield f"{path} is {actual:.200}, but the spec says {expected:.200}"
