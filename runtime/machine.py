"""What the runtime needs of a generated module."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol, runtime_checkable

Table = Mapping[str, Mapping[str, Any]]

_EMPTY_TABLE: Table = frozendict()
_budget_attributes: dict[type, list[str]] = {}


@runtime_checkable
class Machine(Protocol):
    """Every module that `statebound generate` writes for Python is one of these."""

    MACHINE: str
    DIGEST: str

    @property
    def STATUSES(self) -> Mapping[Any, str]: ...
    @property
    def TRANSITIONS(self) -> Sequence[Mapping[str, Any]]: ...
    @property
    def PARAMS(self) -> Table: ...
    @property
    def FIELDS(self) -> Table: ...
    @property
    def LOGS(self) -> Sequence[str]: ...
    @property
    def EVENTS(self) -> Table: ...
    @property
    def EFFECTS(self) -> Table: ...
    @property
    def BUDGETS(self) -> Table: ...
    @property
    def ALARMS(self) -> Table: ...
    @property
    def Refused(self) -> type[Any]: ...
    @property
    def new(self) -> Callable[..., Any]: ...

    def __hash__(self) -> int: ...
    def new_by_name(self, run_id: str, params: Mapping[str, object]) -> Any: ...
    def step(self, state: Any, event: str, args: Mapping[str, object] | None, by: Any) -> Any: ...
    def enabled(self, state: Any) -> Sequence[str]: ...
    def armed_alarms(self, state: Any) -> Mapping[str, int]: ...
    def is_withdrawn(self, state: Any, effect: str) -> bool: ...
    def to_dict(self, state: Any, since: Mapping[str, int] | None = ...) -> dict[str, Any]: ...
    def from_dict(self, data: object, earlier: Any = ...) -> Any: ...
    def effect_to_dict(self, effect: Any) -> dict[str, Any]: ...
    def effect_from_dict(self, data: object, digest: str = ...) -> Any: ...


def check_machine(machine: object) -> None:
    if not hasattr(machine, "DIGEST"):
        name = getattr(machine, "__name__", machine)
        raise TypeError(f"a machine is a module generated for the python target, not {name!r:.100}")


def select_loaded_machine(machines: Mapping[str, Machine], machine: Machine) -> Machine:
    """The module among a store's `machines` that has the name and revision of `machine`."""
    check_machine(machine)
    loaded = machines.get(machine.MACHINE)
    if loaded is None or loaded.DIGEST != machine.DIGEST:
        raise ValueError(f"the store was not opened with this module of {machine.MACHINE}")
    return loaded


def get_child_effects(machine: Machine) -> Table:
    """The effects that start child runs. A module of statebound 0.1.0 has no such table."""
    return getattr(machine, "CHILD_EFFECTS", _EMPTY_TABLE)


@lru_cache(1024)
def get_clock_events(machine: Machine) -> Mapping[str, str]:
    """Map each budget's `clock` event to the name of its argument."""
    return {b["clock"]: b["clock_arg"] for b in machine.BUDGETS.values() if b["clock"]}


@lru_cache(1024)
def list_capacity_budgets(machine: Machine) -> Sequence[str]:
    return [name for name, row in machine.BUDGETS.items() if row["reconcile"] == "release"]


@lru_cache(4096)
def is_clock_running(machine: Machine, clock_event: str, status: str) -> bool:
    """Whether time spent in `status` is charged to `clock_event`."""
    return machine.STATUSES[status] == "active" and any(
        row["event"] == clock_event and status in row["from"] for row in machine.TRANSITIONS
    )


def list_budgets(state: Any) -> list[Any]:
    """The budgets of `state`, in the order of `BUDGETS`. Their attribute names may be escaped."""
    if (names := _budget_attributes.get(type(state))) is None:
        # A budget with `on_shortfall: refuse` is of a subclass of the module's `Budget`.
        names = [name for name, value in state._asdict().items() if hasattr(value, "overrun")]
        _budget_attributes[type(state)] = names
    return [getattr(state, name) for name in names]
