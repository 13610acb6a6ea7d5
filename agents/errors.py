"""What a budget raises."""

import sys
from functools import cache
from typing import Any, cast

# Anthropic's SDK wraps and retries any exception that is not its own, and the OpenAI Agents SDK
# wraps one that a tool raises. Both re-raise a subclass of their base exception unchanged.
_FOREIGN_BASES = (("anthropic", "AnthropicError"), ("agents.exceptions", "AgentsException"))


class _Refusal(RuntimeError):
    """A RuntimeError, which LangGraph's default retry policy does not retry."""

    def __reduce__(self) -> tuple[Any, ...]:
        public_class = next(cls for cls in type(self).__mro__ if "_is_adapted" not in vars(cls))
        attributes = {name: value for name, value in vars(self).items() if name != "run_data"}
        return public_class, self.args, attributes


class BudgetExceeded(_Refusal):
    """A request does not fit, so it was not made; or the time limit cut it."""

    budget: str
    """`tokens`, `cost`, `calls`, `writes`, `parallel`, or `time` in seconds."""
    level: str
    """The name that was given to `open_budget`."""
    limit: float
    used: float
    held: int
    requested: int | None
    resets_at: float | None
    """When the level's next window starts, if it has one."""


class UnboundedRequest(BudgetExceeded):
    """No upper bound on the request's tokens or cost is known, so `requested` is None."""


class ApprovalRejected(_Refusal):
    """The tool call was not approved, so it did not run."""

    approval_id: str
    actor: str | None


def create_error[E: _Refusal](error_class: type[E], message: str, **attributes: object) -> E:
    """Return an instance that also derives from the base exception of each imported SDK."""
    bases = (getattr(sys.modules.get(module), name, None) for module, name in _FOREIGN_BASES)
    error: E = _derive_class(cast(Any, error_class), tuple(filter(None, bases)))(message)
    vars(error).update(attributes)
    return error


@cache
def _derive_class(error_class: type, bases: tuple[type, ...]) -> Any:
    namespace = {"__module__": __package__, "_is_adapted": True, "run_data": None}
    return type(error_class.__name__, (error_class, *bases), namespace)
