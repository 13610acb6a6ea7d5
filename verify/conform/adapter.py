"""The interface between a conformance test and an implementation."""

from collections.abc import Mapping
from typing import Any, Protocol

MAX_SAFE_INTEGER = 2**53 - 1


class Adapter(Protocol):
    """Three methods that drive one run of an implementation.

    A run is whatever `create` returns. Only the newest value of the newest run is ever passed back.

    An adapter may also have:

    - `restore(stored)`: a run made from what `read` returned. Raises ValueError if that is corrupt.
    - `observe(run)`: any of `enabled` (event names), `alarms` (`{name: seconds}` of the armed
      ones), `withdrawn` (effect names), `cancelled` (effects whose children must be cancelled) and
      `limits` (`{budget: limit}`).
    - `get_values(run, names)`: the JSON value of each of these fields and defines that it has.
    - `save_checkpoint(run)` and `load_checkpoint(saved)`: a value that later steps do not change,
      and a run that continues from it. With them, no prefix of a test case is replayed.
    - `unchecked`: refusal codes that the implementation leaves to its callers. No call that the
      spec refuses with one of them is sent. With `not_due`, timer events are sent only in order.
    - `complete = True`: `read` gives the whole stored form, each refusal has its code, and
      `restore` takes any state that the generated module would.
    - `json_only = True`: values must survive JSON, so no NaN, bytes or `1.0` is sent.
    - `tables`: those of a generated module, by name.
    - `close()`: called once, when the test is over.
    """

    def create(self, run_id: str, params: dict[str, Any]) -> Any:
        """Start a run, or raise `Refused`."""

    def send(self, run: Any, event: str, args: dict[str, Any], by: str) -> Any:
        """Return the run after the event, the same object or a new one, or raise `Refused`."""

    def read(self, run: Any) -> Mapping[str, Any]:
        """The stored form, or any part of it that has `status`."""


class Refused(Exception):
    """The implementation did not accept a call. A code, if it has one, is compared too."""

    def __init__(self, code: str | None = None, message: str = "") -> None:
        super().__init__(message)
        self.code = code


class TooLarge(Exception):
    """The step needs an int past 2**53 - 1, which the implementation cannot represent."""


class CannotTest(Exception):
    """The test could not be run, so it says nothing about the implementation."""
