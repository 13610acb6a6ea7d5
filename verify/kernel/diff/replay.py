"""Replays a run of a product on the two real machines. Every example comes from here."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ....language import expr as ex
from ....language import interpreter, replay, serialization
from ....language.core import Machine
from ....language.interpreter import Emitted, Refused, State, Step
from ....language.migration import get_new_name, migrate_stored_state, migrate_value
from ....language.model import BUDGET_PARTS, Decl
from ....language.trace import Repeat, Send, Steps, Trace, count_steps, unroll_steps
from .changes import OutcomeRow
from .mapping import StateMapping
from .product import OLD, PAIRED, UPGRADE
from .rewrite import decode_json


class ProductRun(NamedTuple):
    """A run of a product, with the names, values and ticket ids of the real machines."""

    params: dict[str, Any]  # of the old spec
    required_params: dict[str, Any]  # that only the new spec has
    before: Steps  # in the phase `OLD`
    after: Steps  # in the second phase
    cycle: Steps


class PairedStep(NamedTuple):
    """The result of one call in both machines. `code` is None if they agree."""

    old: Step | Refused
    new: State | None  # None unless they agree
    code: str | None = None
    outcome: tuple[OutcomeRow, ...] = ()


def split_trace(mapping: StateMapping, trace: Trace) -> ProductRun:
    """`trace` starts with a creation event, and each other event has the name of its phase."""
    old, new = mapping.old.spec, mapping.new.spec
    creation, *steps = trace.steps
    upgrades = [step for step in steps if isinstance(step, Send) and step.event == UPGRADE]
    index = steps.index(upgrades[0]) if upgrades else 0 if creation == Send(PAIRED) else len(steps)
    upgrade_seq = count_steps(tuple(steps[:index])) + 2

    def convert_send(send: Send) -> Send:
        name = send.event.removeprefix(OLD).removeprefix(PAIRED)
        decls = (new if name == send.event else old).events[name].args
        ticket = send.ticket
        if ticket:  # the creation and the upgrade are steps only in the product
            ticket = ticket[0] - 1 - bool(upgrades and ticket[0] > upgrade_seq), ticket[1]
        return replace(send, event=name, args=_decode_values(decls, send.args), ticket=ticket)

    names = mapping.base_names["params"]
    params = {name: trace.params[base] for name, base in names.items() if base in trace.params}
    required = {name: trace.params[name] for name in mapping.required_params}
    parts = (tuple(steps[:index]), tuple(steps[index + len(upgrades) :]), trace.cycle)
    before, after, cycle = (map_sends(part, convert_send) for part in parts)
    params, required = _decode_values(old.params, params), _decode_values(new.params, required)
    return ProductRun(params, required, before, after, cycle)


def _decode_values(decls: Mapping[str, Decl], values: Mapping[str, Any]) -> dict[str, Any]:
    return {n: decode_json(x) if decls[n].type == ex.DATA else x for n, x in values.items()}


def map_sends(steps: Steps, transform: Callable[[Send], Send]) -> Steps:
    return tuple(
        Repeat(step.count, map_sends(step.steps, transform))
        if isinstance(step, Repeat)
        else transform(step)
        for step in steps
    )


def run_old_spec(mapping: StateMapping, params: dict[str, Any], steps: Steps) -> Step:
    """Raises `TraceMismatch` if the old spec does not accept `steps`."""
    first = interpreter.create_run(mapping.old, replay.RUN_ID, params)
    return replay.replay_steps(mapping.old, first, steps)


def is_rejected(mapping: StateMapping, state: State) -> bool:
    """Whether `from_dict` of the new spec rejects the stored form of the old `state`."""
    try:
        serialization.from_dict(
            mapping.new, serialization.to_dict(mapping.old, state, "old"), "new"
        )
    except ValueError:
        return True
    return False


def load_state(mapping: StateMapping, state: State, required_params: dict[str, Any]) -> State:
    """The migrated old `state`, unvalidated, and without the data that loading would reject.

    Raises `ValueError` if the new spec has no such state even so.
    """
    stored, new = serialization.to_dict(mapping.old, state, "old"), mapping.new.spec
    for section in ("params", "fields", "budgets"):
        stored[section] = {name: stored[section][name] for name in mapping.new_names[section]}
    stored["params"] |= required_params
    for ticket in stored["open"]:
        if name := mapping.new_names["effects"].get(ticket["name"]):
            effect, budgets = new.effects[name], mapping.new_names["budgets"]
            args = {arg: ticket["args"][arg] for arg in mapping.effect_arguments[name]}
            ticket["args"] = {arg: decl.default for arg, decl in effect.args.items()} | args
            holds = ticket["holds"].items()
            ticket["holds"] = {b: hold for b, hold in holds if budgets.get(b) in effect.reserve}
    return serialization.read_state(new, migrate_stored_state(new, stored | {"effects": []}))


def try_event(machine: Machine, state: State, send: Send, args: dict[str, Any]) -> Step | Refused:
    try:
        return interpreter.apply_event(machine, state, send.event, args, send.by, send.wait)
    except Refused as refusal:
        return refusal


def describe_results(
    old: State, old_result: Step | Refused, new: State, new_result: Step | Refused
) -> tuple[OutcomeRow, ...]:
    """The outcome of a call that one machine refuses."""
    results = ((old, old_result), (new, new_result))
    statuses = [r.state.status if isinstance(r, Step) else state.status for state, r in results]
    answers = [
        "accepted" if isinstance(r, Step) else f"refused ({r.code}): {r}" for _, r in results
    ]
    return OutcomeRow("(call)", *answers), OutcomeRow("status", *statuses)


class LockstepInterpreter:
    """Gives both machines the same calls. The old machine's clock decides when timers fire."""

    def __init__(self, mapping: StateMapping) -> None:
        self._mapping, self._old, self._new = mapping, mapping.old, mapping.new.untimed
        # Examples share prefixes. The key is their `repr`, which distinguishes `1` from `true`.
        self._prefixes: dict[tuple[str, ...], PairedStep | None] = {}

    def replay_run(self, run: ProductRun, is_upgraded: bool) -> PairedStep | None:
        """The last step of `run`, or None if the machines diverge before it.

        The new machine loads the run after `run.before` if `is_upgraded`, and else creates it.
        """
        before, after = (run.before, run.after) if is_upgraded else ((), run.before + run.after)
        key: tuple[str, ...] = (repr((run.params, run.required_params, is_upgraded, before)),)
        if key not in self._prefixes:
            self._prefixes[key] = self._start_run(run, before, is_upgraded)
        for item in after:
            last, key = self._prefixes[key], (*key, repr(item))
            if key not in self._prefixes:
                self._prefixes[key] = self._apply_item(last, item)
        return self._prefixes[key]

    def _start_run(self, run: ProductRun, before: Steps, is_upgraded: bool) -> PairedStep | None:
        mapping = self._mapping
        old = run_old_spec(mapping, run.params, before)
        try:
            if is_upgraded:
                return PairedStep(old, load_state(mapping, old.state, run.required_params))
            params = {new: old.state.values[x] for x, new in mapping.new_names["params"].items()}
            params = self._migrate_values(self._new.spec.params, params) | run.required_params
            new = interpreter.create_run(self._new, replay.RUN_ID, params)
            return self._compare_steps(old, new)
        except ValueError, Refused:
            return None

    def _apply_item(self, last: PairedStep | None, item: Send | Repeat) -> PairedStep | None:
        for send in unroll_steps((item,)):
            if last is None or last.new is None or isinstance(last.old, Refused):
                return None
            last = self._apply_call(last.old.state, last.new, send)
        return last

    def _migrate_values(
        self, decls: Mapping[str, Decl], values: Mapping[str, Any]
    ) -> dict[str, Any]:
        return {n: migrate_value(self._new.spec, decls[n].type, x) for n, x in values.items()}

    def _apply_call(self, old: State, new: State, send: Send) -> PairedStep:
        args = replay.resolve_arguments(self._old, old, send)
        old_result = try_event(self._old, old, send, args)
        if send.event not in self._mapping.calls:
            return PairedStep(old_result, None)
        name, passed = self._mapping.calls[send.event]
        decls = self._old.spec.events[send.event].args
        args = {arg: args.get(arg, decls[arg].default) for arg in passed}
        args = self._migrate_values(self._new.spec.events[name].args, args)
        new_result = try_event(self._new, new, Send(name), args)
        if isinstance(old_result, Step) and isinstance(new_result, Step):
            return self._compare_steps(old_result, new_result)
        if isinstance(new_result, Refused) and (
            isinstance(old_result, Refused) or new_result.code == "bad_argument"
        ):
            return PairedStep(old_result, None)
        code = "call-refused" if isinstance(old_result, Step) else "call-accepted"
        return PairedStep(
            old_result, None, code, describe_results(old, old_result, new, new_result)
        )

    def _compare_steps(self, old: Step, new: Step) -> PairedStep:
        rows = tuple(self._list_differences(old.state, new.state))
        status = OutcomeRow("status", old.state.status, new.state.status)
        if not rows and self._mapping.get_successor("statuses", status.old) == status.new:
            return PairedStep(old, new.state)
        return PairedStep(old, None, "outcome-changed", (status, *rows))

    def _list_differences(self, old: State, new: State) -> Iterator[OutcomeRow]:
        """The states were equal before the step, so a log differs in its length or last entry."""
        spec, names = self._new.spec, self._mapping.new_names
        values = {"reason": get_new_name(spec, "reasons", old.values["reason"])}
        for name, new_name in names["fields"].items():
            value, new_type = old.values[name], spec.fields[new_name].type
            if new_type != ex.LOG:
                values[new_name] = migrate_value(spec, new_type, value)
                continue
            values[ex.make_key("len", new_name)] = old.values[ex.make_key("len", name)]
            if value and (log := new.values[new_name]) and not is_same_json(value.last, log.last):
                yield OutcomeRow(f"last of {new_name}", value.last, log.last)
        for name, new_name in names["budgets"].items():
            for part in BUDGET_PARTS:
                values[ex.make_key(part, new_name)] = old.values[ex.make_key(part, name)]
        for key, value in values.items():
            if not is_same_json(value, new.values[key]):
                yield OutcomeRow(key, value, new.values[key])
        matches = map(self._is_same_effect, old.effects, new.effects, strict=True)
        if len(old.effects) != len(new.effects) or not all(matches):
            yield OutcomeRow(
                "(effects)", _list_effects(self._old, old), _list_effects(self._new, new)
            )

    def _is_same_effect(self, old: Emitted, new: Emitted) -> bool:
        names, spec = self._mapping.new_names, self._new.spec
        is_ticketed = old.name in self._old.spec.ticketed
        if (names["effects"].get(old.name), is_ticketed) != (new.name, new.name in spec.ticketed):
            return False
        args = {name: old.args[name] for name in self._mapping.effect_arguments[new.name]}
        args = self._migrate_values(spec.effects[new.name].args, args)
        return all(is_same_json(value, new.args[name]) for name, value in args.items()) and all(
            old.holds.get(a, 0) == new.holds.get(b, 0) for a, b in names["budgets"].items()
        )


def _list_effects(machine: Machine, state: State) -> list[dict[str, Any]]:
    return [
        {"name": effect.name, "args": effect.args}
        | ({"holds": effect.holds} if effect.name in machine.spec.ticketed else {})
        for effect in state.effects
    ]


def is_same_json(left: object, right: object) -> bool:
    """Unlike `==`, this distinguishes `1`, `1.0` and `true`."""
    if left is right or left != right:
        return left is right
    return json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)
