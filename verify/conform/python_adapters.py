"""Adapters for the generated Python files."""

import itertools
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from .adapter import CannotTest, Refused

_package_numbers = itertools.count()


def import_files(*paths: Path) -> ModuleType:
    """Execute the files as modules of a new package, where each can import those before it."""
    package = f"_statebound_under_test_{next(_package_numbers)}"
    sys.modules[package] = module = module_from_spec(ModuleSpec(package, None, is_package=True))
    try:
        for path in paths:
            name = f"{package}.{path.stem}"
            sys.modules[name] = module = module_from_spec(ModuleSpec(name, None))
            module.__file__ = str(path)
            # Compiled from source: cached bytecode can be stale, and would be written beside it.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise CannotTest(f"{path} cannot be imported: {type(error).__name__}: {error}") from error
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
    return module


def _require_attribute(module: ModuleType, name: str) -> None:
    if not hasattr(module, name):
        location = getattr(module, "__file__", module.__name__)
        raise CannotTest(
            f"{location} was not written by `statebound generate`: it has no `{name}`."
        )


class PythonAdapter:
    complete = True

    def __init__(self, module: ModuleType) -> None:
        _require_attribute(module, "new_by_name")
        self.module, self.tables = module, vars(module)
        self._last_state: Any = None
        self._budget_indexes: list[int] | None = None
        self._reserved_names = {"open_tickets", *module.PARAMS, *module.FIELDS, *module.BUDGETS}

    def create(self, run_id: str, params: dict[str, Any]) -> Any:
        try:
            decls = self.module.PARAMS
            if not params:
                self._require_bad_argument(run_id, [])
                self._require_bad_argument(1, {})
            if params.keys() >= decls.keys():
                keywords = {decls.get(n, {}).get("keyword", n): x for n, x in params.items()}
                return self.module.new(run_id, **keywords)
            state = self.module.new_by_name(run_id, params)
            if repr(run_id) not in repr(state):
                raise AssertionError("repr(state) does not show run_id")
            return state
        except self.module.Refused as refusal:
            raise Refused(refusal.code, str(refusal)) from None

    def _require_bad_argument(self, run_id: object, params: object) -> None:
        """The harness never sends such values, but `new_by_name` must validate its input."""
        try:
            self.module.new_by_name(run_id, params)
        except self.module.Refused as refusal:
            if refusal.code == "bad_argument":
                return
        raise AssertionError(f"new_by_name({run_id!r}, {params!r}) is not a bad_argument")

    def send(self, run: Any, event: str, args: dict[str, Any], by: str) -> Any:
        try:
            if run.seq % 2:
                # States share structure, so check that a step does not modify its input.
                self.module.step(run, event, args, by)
            return self.module.step(run, event, args or None, by)
        except self.module.Refused as refusal:
            raise Refused(refusal.code, str(refusal)) from None

    def read(self, run: Any) -> Any:
        self._last_state = run
        return self.module.to_dict(run)

    def save_checkpoint(self, run: Any) -> Any:
        return run

    load_checkpoint = save_checkpoint

    def get_values(self, run: Any, names: list[str]) -> dict[str, Any]:
        values = {}
        for name in names if "CHILD_EFFECTS" in self.tables else ():
            with suppress(self.module.Refused):  # the digest does not cover the names of defines
                values[name] = self.module.get_json_value(run, name)
        return values

    def restore(self, stored: Any) -> Any:
        module = self.module
        state = module.from_dict(stored)
        # The second call reuses the logs of the first, as a store does.
        since = {name: len(stored["fields"].get(name, ())) for name in module.LOGS}
        try:
            reloaded = module.from_dict(module.to_dict(state, since), earlier=state)
        except ValueError as error:
            raise AssertionError(f"from_dict rejects what to_dict gave: {error}") from error
        if reloaded != state or hash(reloaded) != hash(state):
            raise AssertionError("from_dict(to_dict(state)) is not equal to state")
        last = self._last_state
        # Sums over open tickets are not stored, so no comparison of stored forms sees them.
        if last and last != state and module.to_dict(last) == stored:
            raise AssertionError("the loaded state is not equal to the state that was saved")
        if module.LOGS and not all(x == list(x) for x in state if isinstance(x, module.Log)):
            raise AssertionError("a log is not equal to the list of its entries")
        effects = [module.effect_from_dict(data, stored["spec"]) for data in stored["effects"]]
        if effects != [*state.effects]:
            raise AssertionError("effect_from_dict gives another effect than from_dict")
        tickets = state.open_tickets
        if [tickets[index] for index in range(-len(tickets), len(tickets))] != [*tickets] * 2:
            raise AssertionError("an index of open_tickets gives another ticket than iteration")
        attributes = state._asdict()
        for name in module.EFFECTS:
            count = sum(ticket.effect.name == name for ticket in tickets)
            key = f"open_{name}"
            if key not in self._reserved_names and attributes.get(key, count) != count:
                raise AssertionError(f"{key} is not the number of its open tickets")
        return state

    def observe(self, run: Any) -> dict[str, Any]:
        module = self.module
        should_cancel = getattr(module, "should_cancel_children", lambda run, name: False)
        if self._budget_indexes is None:  # by position, because attribute names may be escaped
            self._budget_indexes = [index for index, x in enumerate(run) if hasattr(x, "overrun")]
        budgets = zip(module.BUDGETS, self._budget_indexes, strict=True)
        return {
            "limits": {name: run[index].limit for name, index in budgets},
            "enabled": module.enabled(run),
            "alarms": module.armed_alarms(run),
            "withdrawn": [name for name in module.EFFECTS if module.is_withdrawn(run, name)],
            "cancelled": [name for name in module.EFFECTS if should_cancel(run, name)],
        }


class _Model:
    lifecycle: Any


class TransitionsAdapter:
    """Drives a model through the triggers, and checks that `state` and `may_` agree with them."""

    complete = True

    def __init__(self, module: ModuleType) -> None:
        _require_attribute(module, "Machine")
        self._core, self._machine = PythonAdapter(module.core), module.Machine(model=None)
        self._model = _Model()

    def create(self, run_id: str, params: dict[str, Any]) -> Any:
        self._model = _Model()
        self._machine.models.clear()
        return self.load_checkpoint(self._core.create(run_id, params))

    def restore(self, stored: Any) -> Any:
        return self.load_checkpoint(self._core.module.from_dict(stored))

    def save_checkpoint(self, run: Any) -> Any:
        return run.lifecycle

    def load_checkpoint(self, lifecycle: Any) -> _Model:
        self._model.lifecycle = lifecycle
        self._machine.add_model(self._model)
        return self._model

    def send(self, run: Any, event: str, args: dict[str, Any], by: str) -> Any:
        core, seq = self._core.module, run.lifecycle.seq
        try:
            if core.EVENTS.get(event, {}).get("by") != by:
                self._machine.send(run, event, args, by)
            else:
                predicted = run.may_trigger(event, **args)
                applied = False
                try:
                    applied = run.trigger(event, **args)
                finally:
                    # With no arguments, `may_` ignores the required ones.
                    if applied != predicted and (args or not core.EVENTS[event]["args"]):
                        raise AssertionError(
                            f"may_{event} returned {predicted}, but the trigger {applied}"
                        )
                if run.lifecycle.seq == seq:
                    raise run.refusal
        except core.Refused as refusal:
            raise Refused(refusal.code, str(refusal)) from None
        return run

    def read(self, run: Any) -> Any:
        return self._core.read(run.lifecycle) | {"status": run.state}
