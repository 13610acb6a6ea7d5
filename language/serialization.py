"""The stored form of a state: the reference for `to_dict` and `from_dict` of generated code."""

from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from typing import Any

from .core import Machine
from .evaluate import evaluate_expression
from .expr import (
    BOOL,
    DATA,
    INT,
    LOG,
    TEXT,
    TRUE,
    make_argument_sum,
    make_conjunction,
    make_key,
    reads_step,
)
from .interpreter import Emitted, Log, State, list_entries
from .migration import migrate_stored_state
from .model import BUDGET_PARTS, Decl, Invariant, Spec

STATE_FORMAT = 1

_KEYS = ("format", "machine", "spec", "run_id", "seq", "status", "reason", "params", "fields")
_KEYS_WITH_SECTIONS = (*_KEYS, "budgets", "open", "effects")
_COUNT = Decl(name="count", type=INT, min=0)
_TEXT = Decl(name="text", type=TEXT)
_DATA = Decl(name="data", type=DATA)
_FLAG = Decl(name="flag", type=BOOL)
_BUDGET = {part: _FLAG if part == "denied" else _COUNT for part in BUDGET_PARTS}


def to_dict(machine: Machine, state: State, spec_digest: str) -> dict[str, Any]:
    spec, values = machine.spec, state.values
    return {
        "format": STATE_FORMAT,
        "machine": spec.name,
        "spec": spec_digest,
        "run_id": state.run_id,
        "seq": state.seq,
        "status": values["status"],
        "reason": values["reason"],
        "params": {name: values[name] for name in spec.params},
        "fields": {
            name: list_entries(values[name]) if decl.type == LOG else values[name]
            for name, decl in spec.fields.items()
        },
        "budgets": {
            name: {part: values[make_key(part, name)] for part in BUDGET_PARTS}
            for name in spec.budgets
        },
        "open": [_effect_to_dict(ticket) | {"holds": ticket.holds} for ticket in state.open],
        "effects": [_effect_to_dict(effect) for effect in state.effects],
    }


def from_dict(machine: Machine, data: object, spec_digest: str) -> State:
    """Read a stored form, and migrate it first unless it carries `spec_digest`.

    Raises `ValueError` for exactly the data that generated code must reject.
    """
    spec = machine.spec
    stored = _require_keys("the stored state", data, _KEYS_WITH_SECTIONS)
    _require_value("format", stored["format"], Decl(name="", type=INT, min=1, max=STATE_FORMAT))
    if stored["machine"] != spec.name:
        raise ValueError(f"machine is {stored['machine']!r}, expected {spec.name!r}")
    if _require_value("spec", stored["spec"], _TEXT) != spec_digest:
        stored = migrate_stored_state(spec, stored)
    state = read_state(spec, stored)
    for message in StateValidator(machine).find_errors(state):
        raise ValueError(message)
    return state


def select_enforced_invariants(spec: Spec) -> list[Invariant]:
    """The invariants that a stored state must satisfy: not waived, and reading no step."""
    return [
        invariant
        for invariant in spec.invariants.values()
        if not reads_step(make_conjunction(invariant.when or TRUE, invariant.then))
        and f"invariant:{invariant.name}" not in spec.waivers
    ]


class StateValidator:
    """Checks the values of states, with the declarations of one machine."""

    def __init__(self, machine: Machine) -> None:
        self._machine, spec = machine, machine.spec
        decls = {name: d for name, d in (spec.params | spec.fields).items() if d.type != LOG}
        decls |= {make_key(p, name): d for name in spec.budgets for p, d in _BUDGET.items()}
        decls |= {var.key: Decl(name="", type=var.type) for var in (spec.status, spec.reason)}
        self._decls, self._invariants = decls, select_enforced_invariants(spec)

    def find_errors(self, state: State) -> Iterator[str]:
        """Each value outside its type or range or, if there is none, each broken invariant."""
        checks = [(key, state.values[key], decl) for key, decl in self._decls.items()]
        for effect in (*state.effects, *state.open):
            decls = self._machine.spec.effects[effect.name].args
            checks += [(f"{effect.name}.args.{n}", effect.args[n], decls[n]) for n in decls]
            checks += [(f"{effect.name}.holds.{n}", x, _COUNT) for n, x in effect.holds.items()]
        errors = [f"{key} {e}" for key, value, decl in checks if (e := decl.validate_value(value))]
        yield from errors
        for invariant in () if errors else self._invariants:
            applies = evaluate_expression(invariant.when or TRUE, state.values)
            if applies and not evaluate_expression(invariant.then, state.values):
                yield f"the state violates the invariant {invariant.name}"


def read_state(spec: Spec, stored: Mapping[str, Any]) -> State:
    """Check the structure and the ids. `StateValidator` checks the values."""
    run_id = _require_value("run_id", stored["run_id"], _TEXT)
    seq = _require_value("seq", stored["seq"], _COUNT)
    values = {"status": stored["status"], "reason": stored["reason"]}
    values |= _require_keys("params", stored["params"], spec.params)
    values |= _require_keys("fields", stored["fields"], spec.fields)
    for name in (name for name, decl in spec.fields.items() if decl.type == LOG):
        entries = _require_list(name, values[name])
        for entry in entries:
            _require_value(name, entry, _DATA)
        values[name] = reduce(Log, entries, None)
        values[make_key("len", name)] = len(entries)

    effects = tuple(
        _read_effect(spec, item) for item in _require_list("effects", stored["effects"])
    )
    for index, effect in enumerate(effects):
        if effect.id != f"{run_id}:{seq}:{index}":
            raise ValueError(f"effects: {effect.id!r} is not an id from the last step")
    tickets = tuple(_read_ticket(spec, item) for item in _require_list("open", stored["open"]))
    if len({ticket.id for ticket in tickets}) < len(tickets):
        raise ValueError("open: a ticket id occurs twice")
    for ticket in tickets:
        owner, *numbers = ["", "", *ticket.id.rsplit(":", 2)][-3:]
        is_canonical = all(n.isdecimal() and n == str(int(n)) for n in numbers)
        if owner != run_id or not is_canonical or int(numbers[0]) > seq:
            raise ValueError(f"open: {ticket.id!r} is not an id that this run has issued")
    for name in spec.ticketed:
        values[make_key("open", name)] = sum(ticket.name == name for ticket in tickets)
    for name, argument in spec.sums:
        decl = spec.effects[name].args[argument]
        amounts = (
            _require_value(argument, t.args[argument], decl) for t in tickets if t.name == name
        )
        values[make_argument_sum(name, argument).key] = sum(amounts)
    # A stored form has no clock, so every alarm starts now.
    values |= {make_key("elapsed", alarm.name): 0 for alarm in spec.timer_alarms}

    for name, item in _require_keys("budgets", stored["budgets"], spec.budgets).items():
        parts = _require_keys(f"budgets.{name}", item, BUDGET_PARTS)
        values |= {make_key(part, name): parts[part] for part in BUDGET_PARTS}
        if parts["held"] != sum(ticket.holds.get(name, 0) for ticket in tickets):
            raise ValueError(f"budgets.{name}.held differs from the total of the open tickets")
    return State(run_id, seq, values, tickets, effects)


def _effect_to_dict(effect: Emitted) -> dict[str, Any]:
    return {"id": effect.id, "name": effect.name, "args": effect.args}


def _read_effect(spec: Spec, data: object, *extra_keys: str) -> Emitted:
    stored = _require_keys("an effect", data, ("id", "name", "args", *extra_keys))
    name = _require_value("an effect's name", stored["name"], _TEXT)
    if name not in spec.effects:
        raise ValueError(f"there is no effect {name!r}")
    args = _require_keys(f"{name}.args", stored["args"], spec.effects[name].args)
    return Emitted(_require_value("an effect's id", stored["id"], _TEXT), name, args, {})


def _read_ticket(spec: Spec, data: Any) -> Emitted:
    effect = _read_effect(spec, data, "holds")
    if effect.name not in spec.ticketed:
        raise ValueError(f"open: no event settles {effect.name}")
    holds = _require_keys(f"{effect.name}.holds", data["holds"], spec.effects[effect.name].reserve)
    for name, hold in holds.items():
        _require_value(f"{effect.name}.holds.{name}", hold, _COUNT)
    return effect._replace(holds=holds)


def _require_value(path: str, value: Any, decl: Decl) -> Any:
    if error := decl.validate_value(value):
        raise ValueError(f"{path} {error}")
    return value


def _require_keys(path: str, data: object, keys: Collection[str]) -> dict[str, Any]:
    if not isinstance(data, Mapping) or set(data) != set(keys):
        raise ValueError(f"{path} must be a mapping with exactly the keys {list(keys)}")
    return dict(data)


def _require_list(path: str, data: object) -> list[Any]:
    if not isinstance(data, list):
        raise ValueError(f"{path} must be a list")
    return data
